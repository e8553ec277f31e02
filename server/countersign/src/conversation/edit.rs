//! A proposed edit, and how it stands against the file and the buffer as they are now.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use countersign_agents::Rewrite;
use countersign_core::action::Fate;
use countersign_core::change::Digest;
use countersign_core::event::HunkState;
use countersign_core::proposal::Proposal;
use countersign_core::text::{self, PositionEncoding};
use countersign_core::{diff, limits, merge, visible};
use countersign_host::disk;
use countersign_host::file_facts::{self, Stamp};
use countersign_host::paths::{Workspace, WorkspacePath};

use crate::editor::{Buffers, Span, same};
use crate::failure::{Failure, Result, fail};

#[derive(Clone)]
pub struct Edit {
    pub path: WorkspacePath,
    pub deletes: bool,
    pub moves_to: Option<WorkspacePath>,
    pub proposal: Proposal,
    /// Whether there was a file when the proposal was made.
    pub existed: bool,
    /// What gives a new file its line endings: the model's own text.
    pub style: Arc<[u8]>,
    /// The agent's own tool writes exactly the proposal, provided that the file still has these bytes, or is missing.
    pub agent_can_write_over: Option<Option<Digest>>,
    /// A diff view shows the text as it is, so characters that it would hide need a warning.
    pub hides: Option<String>,
    /// For a file of a draft.
    pub source: Option<super::draft::Source>,
    pub view: View,
}

#[derive(Clone, Default)]
pub struct View {
    /// What it was made from: the buffer's revision, the file's stamp and the hunks' states.
    pub made_from: Option<(Option<u64>, Option<Stamp>, Vec<HunkState>)>,
    pub on_disk: Option<Arc<[u8]>>,
    /// The file as the user has it, unsaved changes included.
    pub current: Arc<str>,
    pub is_unsaved: bool,
    /// What approving would write. In a conflict it has markers.
    pub merged: Arc<str>,
    pub obstacle: Option<Obstacle>,
    /// Where each hunk is in the editor's text.
    pub spans: Vec<Span>,
}

/// Why an edit cannot be approved as it is.
#[derive(Clone)]
pub enum Obstacle {
    /// An amendment can resolve it.
    Conflict(&'static str),
    Unusable(String),
}

impl Obstacle {
    pub fn explain(&self) -> String {
        match self {
            Self::Conflict(what) => format!(
                "Conflict: {what}, so nothing can be written. Amend the proposal, or reject it."
            ),
            Self::Unusable(why) => format!("Conflict: {why}"),
        }
    }
}

impl Edit {
    /// Blocks. With no `rewrite`, the file is emptied, as for a deletion.
    pub fn propose(
        workspace: &Workspace,
        path: &Path,
        named: Option<&Path>,
        fate: &Fate,
        rewrite: Option<&dyn Rewrite>,
        unsaved: Option<String>,
    ) -> Result<Self> {
        let path = workspace.confine(path)?;
        let (bytes, saved) = read(&path)?;
        let moves_to = match fate {
            Fate::MovedTo(to) if to.symlink_metadata().is_ok() => {
                fail!("`{}` exists, so nothing can be moved there.", visible::path(to))
            }
            Fate::MovedTo(to) => Some(workspace.confine(to)?),
            _ => None,
        };
        if !fate.is_stays() && (bytes.is_none() || named.is_some_and(Path::is_symlink)) {
            fail!(
                "`{}` is not an ordinary file. Use a command to move or delete it.",
                visible::path(named.unwrap_or(path.relative()))
            );
        }
        let apply = |before: Option<&str>| {
            rewrite.map_or(Ok(String::new()), |rewrite| rewrite.apply(before))
        };
        let (base, written, is_from_disk) = match (apply(saved.as_deref()), unsaved) {
            (Ok(written), _) => (saved.unwrap_or_default(), written, true),
            (Err(_), Some(unsaved)) => {
                (unsaved.clone(), apply(Some(&unsaved)).map_err(Failure::new)?, false)
            }
            (Err(why), None) => fail!("{why}"),
        };
        if written.len() > limits::FILE_BYTES {
            fail!(
                "The file would be larger than {} MiB, which is too much to review.",
                limits::FILE_BYTES >> 20
            );
        }
        let proposal = Proposal::new(base.into(), text::normalize(&written).into());
        if fate.is_stays() && bytes.is_some() && proposal.hunks.is_empty() {
            fail!("The file already holds this text, so there is nothing to change.");
        }
        let is_plain = fate.is_stays() && is_from_disk && named.is_none();
        let is_exact = is_plain
            && rewrite
                .is_some_and(|rewrite| rewrite.is_exact(bytes.as_deref().unwrap_or_default()));
        Ok(Self {
            deletes: *fate == Fate::Deleted,
            existed: bytes.is_some(),
            style: if bytes.is_some() { Arc::default() } else { written.into_bytes().into() },
            agent_can_write_over: is_exact.then(|| bytes.as_deref().map(Digest::of)),
            hides: hidden_characters(&proposal),
            source: None,
            view: View::default(),
            path,
            moves_to,
            proposal,
        })
    }

    pub fn digest(&self) -> Digest {
        self.proposal.digest(self.path.absolute())
    }

    /// Names [`View::current`].
    pub fn base(&self) -> String {
        Digest::of(self.view.current.as_bytes()).to_string()
    }

    /// Whether the user has turned down every part of it, by hunks or by amending it away.
    pub fn keeps_nothing(&self, states: &[HunkState]) -> bool {
        let is_pure_edit = self.existed && !self.deletes && self.moves_to.is_none();
        states.iter().all(|state| *state == HunkState::Rejected)
            && (is_pure_edit || !states.is_empty())
    }

    /// Brings the view up to date, and says whether it had to. `reread` does not trust the file's stamp.
    pub fn look(
        &mut self,
        buffers: &Buffers,
        states: &[HunkState],
        encoding: PositionEncoding,
        reread: bool,
    ) -> bool {
        let buffer = buffers.get(self.path.absolute());
        let made_from = Some((
            buffer.map(|it| it.revision),
            file_facts::stamp(self.path.absolute()),
            states.to_vec(),
        ));
        if made_from == self.view.made_from && !reread {
            return false;
        }
        if let Some(source) = self.source.as_ref().filter(|source| source.is_opaque) {
            let is_unsaved = buffers.unsaved(self.path.absolute()).is_some();
            self.view = View { made_from, ..source.view(self, is_unsaved) };
            return true;
        }
        let mut view = View { made_from, ..View::default() };
        let (bytes, saved) = read(&self.path).unwrap_or_else(|failure| {
            view.obstacle = Some(Obstacle::Unusable(failure.message));
            (None, None)
        });
        let (in_editor, saved) =
            (buffer.map(|buffer| text::normalize(&buffer.text)), saved.unwrap_or_default());
        let typed = buffer
            .zip(in_editor.as_deref())
            .filter(|(buffer, typed)| buffer.is_edited() && !same(typed, &saved));
        (view.on_disk, view.is_unsaved) = (bytes.map(Into::into), typed.is_some());
        view.current = match typed {
            None => saved.into(),
            Some((buffer, typed)) => merge::three_way(&buffer.saved, typed, &saved).map_or_else(
                |_| {
                    let why = "the file changed on disk, and so did the same lines of its buffer. Save or reload it first.";
                    view.obstacle = Some(Obstacle::Unusable(why.into()));
                    typed.into()
                },
                Into::into,
            ),
        };
        let (merged, conflict) = self.merge(&view, states);
        (view.merged, view.obstacle) =
            (merged.into(), view.obstacle.or(conflict.map(Obstacle::Conflict)));

        let shown = in_editor.as_deref().unwrap_or(&view.current);
        let lines = diff::lines(shown);
        view.spans =
            self.hunks_in(shown).iter().map(|range| Span::over(&lines, range, encoding)).collect();
        self.view = view;
        true
    }

    /// Where each hunk's old lines are in a later text.
    pub fn hunks_in(&self, text: &str) -> Vec<Range<usize>> {
        diff::follow(&self.proposal.base, text, &self.proposal.hunks)
    }

    /// Makes `text` the proposal, and returns the states of its hunks. `base` names the text that the user started from.
    pub fn amend(
        &mut self,
        text: &str,
        base: Option<&str>,
        states: &[HunkState],
    ) -> Result<Vec<HunkState>> {
        let text = text::normalize(text);
        if let Some(line) = merge::stray_marker(
            &text,
            [&self.view.current, &self.proposal.proposed],
            self.view.obstacle.is_some(),
        ) {
            fail!(
                "Line {} still has one of the conflict markers. Resolve the conflict first.",
                line + 1
            );
        }
        if *text == *self.view.merged && self.view.obstacle.is_none() {
            return Ok(states.to_vec());
        }
        if self.deletes {
            fail!("A deletion cannot be amended. Approve it or reject it.");
        }
        if text.len() > limits::FILE_BYTES {
            fail!("The amended file is larger than {} MiB.", limits::FILE_BYTES >> 20);
        }
        let is_from_current = base == Some(&self.base());
        let start = if is_from_current { &self.view.current } else { &self.proposal.base };
        let (proposal, states) = self.proposal.amend(start.clone(), text.into(), states);
        self.existed = if is_from_current { self.view.on_disk.is_some() } else { self.existed };
        self.hides = hidden_characters(&proposal);
        (self.proposal, self.agent_can_write_over, self.view.made_from) = (proposal, None, None);
        Ok(states)
    }

    fn merge(&self, view: &View, states: &[HunkState]) -> (String, Option<&'static str>) {
        if self.existed && view.on_disk.is_none() {
            return (
                self.proposal.kept(states),
                Some("the file has been deleted since this was proposed"),
            );
        }
        if self.deletes && view.current != self.proposal.base {
            return (String::new(), Some("the file has changed since its deletion was proposed"));
        }
        match self.proposal.onto(&view.current, states) {
            Ok(merged) => (merged, None),
            Err(conflict) => (conflict.marked, Some("your own changes overlap this edit")),
        }
    }
}

/// A file's bytes and its reviewable text, or neither if it is missing.
fn read(path: &WorkspacePath) -> Result<(Option<Vec<u8>>, Option<String>)> {
    let bytes = disk::read(path)?;
    match bytes.as_deref().map(text::decode).transpose() {
        Ok(text) => Ok((bytes, text)),
        Err(why) => fail!("`{}` cannot be edited: {why}.", visible::path(path.relative())),
    }
}

pub(super) fn hidden_characters(proposal: &Proposal) -> Option<String> {
    let lines = diff::lines(&proposal.proposed);
    let mut added = proposal.hunks.iter().flat_map(|hunk| hunk.new.clone());
    let (line, hidden) = added
        .find_map(|line| Some((line, lines[line].chars().find(|it| visible::is_hidden(*it))?)))?;
    Some(format!(
        "Line {} of the proposal has an invisible character, {}.",
        line + 1,
        visible::characters(&hidden.to_string())
    ))
}
