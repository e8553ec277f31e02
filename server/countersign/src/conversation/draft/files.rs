//! A file that a draft changed, as an edit to review.

use std::path::Path;
use std::sync::Arc;

use countersign_core::action::{Action, Fate};
use countersign_core::change::{Content, FileChange};
use countersign_core::event::HunkState;
use countersign_core::proposal::Proposal;
use countersign_core::{limits, text, visible};
use countersign_host::checkpoint::Store;
use countersign_host::disk::{self, Cause};
use countersign_host::draft::{Draft, real_content};
use countersign_policy::conceal::has_notice;
use countersign_policy::files::steers;

use super::unusable;
use crate::conversation::changes::side;
use crate::conversation::edit::{Edit, Obstacle, View, hidden_characters};
use crate::conversation::writes::digest;
use crate::denied::Denied;
use crate::failure::Result;
use crate::project::Project;

/// The change that an edit of a draft stands for.
#[derive(Clone)]
pub struct Source {
    pub change: FileChange,
    /// It has no lines to merge, so the edit only describes it, and it lands whole or not at all.
    pub is_opaque: bool,
    /// The draft's bytes, unless it is opaque.
    bytes: Arc<[u8]>,
}

pub(super) struct File {
    pub action: Action,
    pub edit: Edit,
    pub warnings: Vec<String>,
    /// The approval of the whole names it, as it does one that steers a tool.
    pub is_flagged: bool,
    /// The hunks that the user rejected in an earlier version of it.
    pub rejected: Vec<usize>,
}

impl File {
    /// Blocks.
    pub fn new(
        change: &FileChange,
        draft: &Draft,
        project: &Project,
        denied: &Denied,
    ) -> Result<Self> {
        let (store, path) = (project.store()?, project.workspace.literally(&change.path)?);
        let bytes = |content| digest(content).map(|digest| store.get(digest)).transpose();
        let (before, after) =
            (bytes(&change.before)?.unwrap_or_default(), bytes(&change.after)?.unwrap_or_default());
        let has_link = [&change.before, &change.after]
            .iter()
            .any(|it| matches!(it, Some(Content::Symlink { .. })));
        let is_obstructed = disk::read(&path)
            .is_err_and(|error| matches!(error.cause, Cause::Folder | Cause::NotAFolder(_)));
        let texts = text::decode(&before).ok().zip(text::decode(&after).ok());
        let texts = texts.filter(|(old, new)| old != new && !has_link && !is_obstructed);

        let mut warnings = flags(change, draft, project.root());
        if has_notice(&after) && !has_notice(&before) {
            warnings.push(
                "It holds lines from a secret file's stand-in, not that file's real ones.".into(),
            );
        }
        warnings
            .extend(bar_to_landing(change, denied).map(|bar| format!("It cannot land, as {bar}.")));
        let is_flagged = !warnings.is_empty();
        warnings.extend(mode_warning(change));
        if let (Some((_, new)), Some(_), Some(_)) = (&texts, &change.before, &change.after) {
            let is_restyled = text::encode_like(&before, new) != after;
            warnings
                .extend(is_restyled.then(|| "Its line endings or encoding change too.".to_owned()));
        }
        let is_opaque = texts.is_none();
        let (old, new) = texts.unwrap_or_else(|| descriptions(&store, change));
        let proposal = Proposal::new(old.into(), new.into());
        let edit = Edit {
            hides: hidden_characters(&proposal),
            path: path.clone(),
            deletes: change.after.is_none(),
            moves_to: None,
            proposal,
            existed: change.before.is_some(),
            style: Arc::default(),
            agent_can_write_over: None,
            view: View::default(),
            source: Some(Source {
                change: change.clone(),
                is_opaque,
                bytes: if is_opaque { Arc::default() } else { after.into() },
            }),
        };
        let fate = if edit.deletes { Fate::Deleted } else { Fate::Stays };
        Ok(Self {
            action: Action::Edit { path: path.absolute().into(), named: None, fate },
            edit,
            warnings,
            is_flagged,
            rejected: Vec::new(),
        })
    }
}

/// Why a change must not land, as a clause. One that itself makes a read-only file writable is reviewed as that.
pub(super) fn bar_to_landing(change: &FileChange, denied: &Denied) -> Option<String> {
    let is_read_only = |content: &Option<Content>| content.as_ref().map(Content::is_read_only);
    let makes_writable =
        (is_read_only(&change.before), is_read_only(&change.after)) == (Some(true), Some(false));
    denied.bar_to_writing(&change.path, !makes_writable)
}

/// Two texts that differ, for a change that has no lines of its own.
fn descriptions(store: &Store, change: &FileChange) -> (String, String) {
    let mut room = limits::SHOWN_CHANGES_BYTES;
    let (old, new) =
        (side(store, &change.before, &mut room), side(store, &change.after, &mut room));
    let describe = |content: &Option<Content>| match content {
        Some(Content::File { .. })
            if new.is_empty() && change.before.is_some() != change.after.is_some() =>
        {
            "(an empty file)\n".into()
        }
        Some(Content::File { mode, .. }) if digest(&change.before) == digest(&change.after) => {
            format!("(the same content, with mode {mode:o})\n")
        }
        Some(Content::File { digest, .. }) => {
            format!("(the same text, in other line endings or encoding; content {digest:.8})\n")
        }
        Some(Content::Symlink { .. }) => "(a symlink)\n".into(),
        None => String::new(),
    };
    if old == new { (describe(&change.before), describe(&change.after)) } else { (old, new) }
}

fn flags(change: &FileChange, draft: &Draft, root: &Path) -> Vec<String> {
    let steering = steers(&change.path).map(|steered| {
        format!("It steers {steered}, so a change to it can act later without asking.")
    });
    let link = match &change.after {
        Some(Content::Symlink { target }) => {
            let stays_inside =
                draft.resolve(&root.join(&change.path)).is_ok_and(|it| it.starts_with(root));
            let names_the_copy = draft.root() != root && target.starts_with(draft.root());
            (!stays_inside || names_the_copy).then(|| {
                format!("It is a symlink that leaves the workspace, to {}.", visible::path(target))
            })
        }
        _ => None,
    };
    steering.into_iter().chain(link).collect()
}

fn mode_warning(change: &FileChange) -> Option<String> {
    match (&change.before, &change.after) {
        (Some(Content::File { mode: old, .. }), Some(Content::File { mode: new, .. }))
            if old != new =>
        {
            Some(format!("Its mode changes from {old:o} to {new:o}."))
        }
        (None, Some(Content::File { mode, .. })) if mode & 0o7111 != 0 => {
            Some(format!("It is executable, with mode {mode:o}."))
        }
        _ => None,
    }
}

impl Source {
    /// How an opaque change stands against the workspace. It has no place in the file, so it is shown on a page.
    pub fn view(&self, edit: &Edit, is_unsaved: bool) -> View {
        let is_unchanged = real_content(edit.path.workspace(), &self.change.path)
            .is_ok_and(|now| now == self.change.before || now == self.change.after);
        let why = "you have changed this file too, and the two changes cannot be merged. Reject this one, or undo yours.";
        View {
            current: edit.proposal.base.clone(),
            merged: edit.proposal.proposed.clone(),
            obstacle: (!is_unchanged || is_unsaved).then(|| Obstacle::Unusable(why.into())),
            ..View::default()
        }
    }

    /// The bytes for `text`. They are the draft's own where nothing else has a say, and otherwise in the style of `over`.
    pub(super) fn encode(&self, text: &str, over: Option<&[u8]>) -> Vec<u8> {
        let is_untouched =
            over.map(countersign_core::change::Digest::of).as_ref() == digest(&self.change.before);
        text::encode_like(
            over.filter(|_| !is_untouched || self.bytes.is_empty()).unwrap_or(&self.bytes),
            text,
        )
    }
}

impl Edit {
    /// Whether the user has turned down this file of a draft.
    pub(super) fn is_dropped(&self, states: &[HunkState]) -> bool {
        let is_opaque = self.source.as_ref().is_some_and(|source| source.is_opaque);
        self.keeps_nothing(states) || is_opaque && states.contains(&HunkState::Rejected)
    }

    /// Makes the draft hold this edit as the user has amended it, without the hunks that they rejected.
    pub(super) fn write_to_draft(
        &self,
        draft: &Draft,
        states: &[HunkState],
        project: &Project,
    ) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        let change = &source.change;
        if self.is_dropped(states) {
            return draft.restore(&change.path).map_err(unusable);
        }
        let before = digest(&change.before)
            .map(|digest| project.store()?.get(digest).map_err(crate::failure::Failure::from))
            .transpose()?;
        let style = self.view.on_disk.as_deref().or(before.as_deref()).unwrap_or(&source.bytes);
        let is_same_base = before
            .as_deref()
            .map(text::decode)
            .transpose()?
            .is_some_and(|it| *it == *self.proposal.base);
        let base = if is_same_base {
            before.clone()
        } else {
            self.existed.then(|| text::encode_like(style, &self.proposal.base))
        };
        let bytes = source.encode(&self.proposal.kept(states), before.as_deref());
        draft.amend(&change.path, base.as_deref(), &bytes).map_err(unusable)
    }
}
