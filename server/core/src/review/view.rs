//! How a change stands against the file as the user has it now.

use std::sync::Arc;

use super::File;
use crate::change::Digest;
use crate::merge::{self, Block};
use crate::text;
use crate::version::Version;

const AT_ODDS: &str =
    "the file changed on disk, and so did the same lines of its buffer. Save or reload it first.";

/// A file on disk and in the editor.
#[derive(Clone, Debug, Default)]
pub struct Current {
    pub disk: Version,
    pub typing: Option<Typing>,
    /// Why the file cannot be read, or its new name cannot be taken.
    pub fault: Option<String>,
}

/// A buffer that was edited. Both texts are reviewable.
#[derive(Clone, Debug, PartialEq)]
pub struct Typing {
    pub text: String,
    /// The text when buffer and file last agreed.
    pub saved: String,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub current: Current,
    /// The file as the user has it, unsaved changes included. For an opaque change it is a description.
    pub text: Arc<str>,
    /// The buffer's text merged with the disk's, if they differ.
    unsaved: Option<Arc<str>>,
    /// What approving would write. In a conflict it has markers.
    pub merged: Arc<str>,
    pub obstacle: Option<Obstacle>,
}

/// Why a change cannot be written as it is.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The user changed the same lines, or left a marker of that in their amendment.
    Lines {
        marker: Option<usize>,
        conflicts: Vec<Block>,
    },
    /// The user changed the file in a way that cannot be merged.
    WholeFile(&'static str),
    Unusable(String),
}

impl Obstacle {
    pub fn explain(&self) -> String {
        match self {
            Self::Lines { marker: Some(line), conflicts } if conflicts.is_empty() => {
                format!("Conflict: line {} still has one of the conflict markers.", line + 1)
            }
            Self::Lines { .. } => "Conflict: your own changes overlap this edit. Keep yours, take \
                                   theirs, or replace the conflict markers with your own text."
                .into(),
            Self::WholeFile(what) => format!("Conflict: {what}. Keep yours, or take theirs."),
            Self::Unusable(why) => format!("Conflict: {why}"),
        }
    }
}

impl View {
    /// The file alone, before any change is set against it.
    pub fn of(current: Current) -> Self {
        let mut obstacle = current.fault.clone().map(Obstacle::Unusable);
        let unsaved = current.typing.as_ref().and_then(|Typing { text, saved }| {
            let on_disk = current.disk.text().unwrap_or_default();
            if text::same(text, &on_disk) {
                return None;
            }
            let merged = merge::three_way(saved, text, &on_disk);
            if merged.is_err() {
                obstacle = Some(Obstacle::Unusable(AT_ODDS.into()));
            }
            Some(merged.as_deref().unwrap_or(text).into())
        });
        Self { current, unsaved, obstacle, ..Self::default() }
    }

    pub fn new(file: &File, current: Current) -> Self {
        let mut view = Self::of(current);
        let own_text = match &view.unsaved {
            Some(unsaved) => Some(unsaved.clone()),
            None if file.is_opaque => None,
            None if view.current.disk.has_bytes_of(&file.before) => {
                Some(file.original.base.clone())
            }
            None => view.current.disk.text().map(Arc::from),
        };
        let (base, kept) = (&file.proposal.base, file.kept());
        let is_restyled = file.is_opaque && file.restyled(&view.own()).is_some();
        view.text = match &own_text {
            _ if is_restyled => base.clone(),
            _ if file.is_withheld && view.own() == file.before => base.clone(),
            _ if file.is_withheld => match view.own().digest() {
                Some(digest) => {
                    format!("(your changed file, which is not shown; content {digest:.8})\n").into()
                }
                None => view.current.disk.shown().into(),
            },
            Some(text) => text.clone(),
            None if view.current.disk == file.before => base.clone(),
            None => view.current.disk.shown().into(),
        };
        let whole_file = match own_text {
            _ if is_restyled || file.moves_secret() && view.own().digest().is_some() => None,
            _ if file.is_opaque => {
                let own = view.own();
                (own != file.before && own != file.after)
                    .then_some("you have changed this file too, and the two cannot be merged")
            }
            None => Some("the file is no longer text"),
            Some(_) if file.before.is_present() && !view.current.disk.is_present() => {
                Some("the file has been deleted since this was proposed")
            }
            Some(text) if file.deletes() && text != *base => {
                Some("the file has changed since its deletion was proposed")
            }
            Some(_) => None,
        };
        let (merged, obstacle) = match whole_file {
            Some(_) if file.marks.replaces == Some(view.name()) => (kept, None),
            Some(what) => (kept, Some(Obstacle::WholeFile(what))),
            None if file.is_opaque || view.text == *base => (kept, None),
            None => match merge::three_way(base, &view.text, &kept) {
                Ok(merged) => (merged.into(), None),
                Err(conflict) => (conflict.marked.into(), Some(overlap(None))),
            },
        };
        view.merged = merged;
        let sides = [&*view.text, &*file.original.proposed];
        let left_marker = || {
            let amendment = file.marks.amendment.as_ref()?;
            merge::stray_marker(&view.merged, sides, amendment.had_markers)
        };
        let mut obstacle = obstacle.or_else(|| left_marker().map(|line| overlap(Some(line))));
        if let Some(Obstacle::Lines { conflicts, .. }) = &mut obstacle {
            *conflicts = merge::blocks(&view.merged, sides);
        }
        view.obstacle = view.obstacle.or(obstacle);
        view
    }

    pub fn is_unsaved(&self) -> bool {
        self.unsaved.is_some()
    }

    /// The file as it would be once saved.
    pub fn own(&self) -> Version {
        let disk = &self.current.disk;
        self.unsaved.as_ref().map_or_else(|| disk.clone(), |text| disk.with_text(text))
    }

    /// Names [`Self::text`].
    pub fn name(&self) -> Digest {
        Digest::of(self.text.as_bytes())
    }

    pub fn conflicts(&self) -> &[Block] {
        match &self.obstacle {
            Some(Obstacle::Lines { conflicts, .. }) => conflicts,
            _ => &[],
        }
    }
}

fn overlap(marker: Option<usize>) -> Obstacle {
    Obstacle::Lines { marker, conflicts: Vec::new() }
}
