//! A pending approval as the editor is shown it: as diagnostics, and as data for an extension.

use std::path::PathBuf;

use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::event::{HunkState, ItemId};
use countersign_core::state::{Pending, Stage};
use countersign_core::{diff, visible};
use countersign_protocol::{
    self as protocol, ApprovalKind, ChangeKind, EditReview, EditSummary, Level, Review,
};

use super::calls::Waiting;
use super::edit::Edit;
use super::{Conversation, approval_id};
use crate::editor::{Marker, Span};
use crate::wire;

/// How many lines of each side of a hunk its diagnostic quotes.
const QUOTED_LINES: usize = 6;
const QUOTED_CHARS: usize = 160;

pub struct Approval<'a> {
    pub(super) conversation: &'a Conversation,
    pub call: ItemId,
    pub(super) action: &'a Action,
    subagent: bool,
    pub(super) pending: &'a Pending,
    pub(super) waiting: &'a Waiting,
    /// Other files of its draft wait too, so deciding it would not land the draft.
    pub(super) has_company: bool,
}

impl Conversation {
    /// Oldest first.
    pub fn approvals(&self) -> impl Iterator<Item = Approval<'_>> {
        let undecided = self.undecided_files();
        self.state()
            .pending()
            .filter(|(call, ..)| !self.is_staged(*call))
            .filter_map(move |(call, ..)| self.approval_among(call, &undecided))
    }

    pub fn approval(&self, call: ItemId) -> Option<Approval<'_>> {
        self.approval_among(call, &self.undecided_files())
    }

    fn approval_among(&self, call: ItemId, undecided: &[ItemId]) -> Option<Approval<'_>> {
        let (open, waiting) =
            (self.state().calls.get(&call)?, self.live.get(&call)?.waiting.as_ref()?);
        let Stage::Pending(pending) = &open.stage else { return None };
        Some(Approval {
            conversation: self,
            call,
            action: &open.action,
            subagent: open.subagent,
            pending,
            waiting,
            has_company: self.draft_of(call).is_some() && undecided.iter().any(|it| *it != call),
        })
    }

    /// Has pending edits follow their files and buffers, and says whether any had moved.
    pub fn look_at_edits(&mut self) -> bool {
        let calls: Vec<ItemId> = self.live.keys().copied().collect();
        calls.into_iter().fold(false, |moved, call| self.look_at_edit(call, false) | moved)
    }

    pub(super) fn look_at_edit(&mut self, call: ItemId, reread: bool) -> bool {
        let editor = &self.window.editor;
        let edit =
            self.live.get_mut(&call).and_then(|live| live.waiting.as_mut()?.case.edit.as_mut());
        let (Some(edit), Some(Stage::Pending(pending))) =
            (edit, self.ledger.state.calls.get(&call).map(|it| &it.stage))
        else {
            return false;
        };
        let had_file = edit.view.on_disk.is_some();
        let moved =
            edit.look(&editor.buffers.borrow(), &pending.hunks, editor.traits.encoding, reread);
        if had_file && edit.view.on_disk.is_none() {
            self.approval(call).into_iter().for_each(|approval| drop(approval.write_page()));
        }
        moved
    }
}

impl Approval<'_> {
    pub fn id(&self) -> String {
        approval_id(&self.conversation.id, self.call)
    }

    pub fn since(&self) -> tokio::time::Instant {
        self.waiting.since
    }

    /// Editors keep showing a file's old text, so each version of a proposal has a page of its own.
    pub fn page(&self) -> PathBuf {
        let Pending { digest, hunks, .. } = self.pending;
        let version = match self.edit().filter(|_| !self.needs_page()) {
            Some(edit) => Digest::of(
                format!(
                    "{digest} {hunks:?} {:?}",
                    self.is_blocked().then_some(edit.view.merged.len())
                )
                .as_bytes(),
            ),
            None => *digest,
        };
        self.conversation.page(&format!("approval-{}-{}", self.call, &version.to_string()[..6]))
    }

    /// Whether it has no line in the workspace to sit on.
    pub fn needs_page(&self) -> bool {
        self.edit().is_none_or(|edit| edit.view.on_disk.is_none())
    }

    /// The file that its diagnostics are on.
    pub fn anchor(&self) -> PathBuf {
        self.edit()
            .filter(|_| !self.needs_page())
            .map_or_else(|| self.page(), |edit| edit.path.absolute().into())
    }

    /// Where its diagnostics are: one for each undecided hunk, or else one for the whole.
    pub fn places(&self) -> Vec<(Span, Option<usize>)> {
        let Some(edit) = self.edit().filter(|_| !self.needs_page()) else {
            return vec![(Span::HEADING, None)];
        };
        let hunks = edit.view.spans.iter().zip(&self.pending.hunks).enumerate();
        let undecided: Vec<_> = hunks
            .filter(|(_, (_, state))| **state == HunkState::Undecided)
            .map(|(hunk, (span, _))| (*span, Some(hunk)))
            .collect();
        if undecided.is_empty() {
            vec![(edit.view.spans.first().copied().unwrap_or_default(), None)]
        } else {
            undecided
        }
    }

    pub fn markers(&self) -> Vec<Marker> {
        let (title, detail, warnings) = (self.title(), self.detail(), self.warnings());
        let is_whole = title.contains(&detail)
            || matches!(self.action, Action::Plan { .. } | Action::Draft { .. });
        let body: String = (!is_whole)
            .then_some(&detail)
            .into_iter()
            .chain(&warnings)
            .map(|line| format!("\n{line}"))
            .collect();
        let sides = self.edit().map(|edit| {
            (
                &edit.proposal.hunks,
                diff::lines(&edit.proposal.base),
                diff::lines(&edit.proposal.proposed),
            )
        });
        let marker = |(span, hunk): (Span, Option<usize>)| {
            let (mut position, mut quote) = (String::new(), String::new());
            if let (Some(index), Some((hunks, old, new))) = (hunk, &sides) {
                position = if hunks.len() > 1 {
                    format!(", hunk {} of {}", index + 1, hunks.len())
                } else {
                    position
                };
                quote = quoted('-', &old[hunks[index].old.clone()])
                    + &quoted('+', &new[hunks[index].new.clone()]);
            }
            Marker {
                path: self.anchor(),
                span,
                level: if self.is_blocked() { Level::Error } else { Level::Warning },
                code: self.code(),
                message: format!("{}: {title}{position}{body}{quote}", self.asker()),
                id: self.id(),
                hunk,
            }
        };
        self.places().into_iter().map(marker).collect()
    }

    pub fn summary(&self) -> protocol::Approval {
        let editor = self.conversation.editor();
        let (folder, model_description) = match self.action {
            Action::Command { cwd, description, .. } => (
                Some(visible::path(cwd)),
                description.as_deref().map(|it| visible::headline(it, 300)),
            ),
            _ => (None, None),
        };
        let questions =
            if let Action::Question { questions } = self.action { &questions[..] } else { &[] };
        let question = |it: &countersign_core::action::Question| protocol::Question {
            text: visible::text(&it.text),
            options: it.options.iter().map(wire::choice).collect(),
            multiple: it.multiple,
        };
        protocol::Approval {
            id: self.id(),
            digest: self.pending.digest.to_string(),
            conversation: self.conversation.id.clone(),
            kind: wire::kind(self.action),
            title: self.title(),
            asker: self.asker(),
            uri: editor.uri_of(&self.anchor()),
            line: self.places().first().map_or(0, |(span, _)| span.start.line),
            page: editor.uri_of(&self.page()),
            detail: self.detail(),
            folder,
            model_description,
            warnings: self.warnings(),
            edit: self.edit().map(|edit| EditSummary {
                uri: editor.uri_of(edit.path.absolute()),
                path: visible::path(edit.path.relative()),
                change: match (edit.existed, edit.deletes) {
                    (false, _) => ChangeKind::Added,
                    (true, true) => ChangeKind::Deleted,
                    (true, false) => ChangeKind::Modified,
                },
                added: diff::added(&edit.proposal.hunks) as u32,
                removed: diff::removed(&edit.proposal.hunks) as u32,
                unsaved: edit.view.is_unsaved,
                conflict: self.is_blocked(),
                draft: self.conversation.draft_of(self.call),
            }),
            questions: questions.iter().map(question).collect(),
            actions: self.decisions(),
        }
    }

    pub fn review(&self) -> Review {
        let states = &self.pending.hunks;
        let edit = self.edit().map(|edit| {
            let places = edit
                .hunks_in(&edit.view.current)
                .into_iter()
                .zip(edit.proposal.hunks_in(&edit.view.merged, states));
            let hunks =
                places.zip(states).enumerate().map(|(index, ((current, proposed), state))| {
                    protocol::Hunk {
                        index,
                        state: wire::hunk_state(*state),
                        current: wire::lines(&current),
                        proposed: wire::lines(&proposed),
                    }
                });
            EditReview {
                current: edit.view.current.to_string(),
                base: edit.base(),
                proposed: edit.view.merged.to_string(),
                hunks: hunks.collect(),
            }
        });
        Review { approval: self.summary(), edit }
    }

    /// The text whose lines a comment counts.
    pub(super) fn commented_text(&self) -> std::sync::Arc<str> {
        self.edit().map_or_else(|| self.detail().into(), |edit| edit.view.merged.clone())
    }

    pub(super) fn edit(&self) -> Option<&Edit> {
        self.waiting.case.edit.as_ref()
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.edit().is_some_and(|edit| edit.view.obstacle.is_some())
    }

    pub(super) fn asker(&self) -> String {
        self.conversation.asker(self.subagent)
    }

    pub(super) fn title(&self) -> String {
        let title = self.action.title(self.conversation.project.root());
        let Some(Edit { existed, proposal, .. }) = self.edit() else { return title };
        let title = if *existed { title } else { title.replacen("Edit", "Create", 1) };
        format!("{title} (+{} -{})", diff::added(&proposal.hunks), diff::removed(&proposal.hunks))
    }

    /// The whole request, exactly, with nothing in it hidden.
    pub(super) fn detail(&self) -> String {
        match self.action {
            Action::Command { line: text, .. }
            | Action::Fetch { url: text }
            | Action::Tool { input: text, .. } => visible::text(text),
            Action::Plan { text } | Action::Draft { summary: text, .. } => {
                visible::characters(text).into()
            }
            Action::Delegate { agent, task, mode } => {
                visible::text(&format!("{agent}, in {} mode:\n{task}", mode.name()))
            }
            Action::Read { path, .. } => visible::path(path),
            Action::Edit { .. } | Action::Question { .. } | Action::Bookkeeping { .. } => {
                String::new()
            }
        }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let of_edit = self.edit().into_iter().flat_map(|edit| {
            // A diff view shows one path.
            let moved = edit.moves_to.as_ref().map(|to| {
                visible::text(&format!(
                    "It also moves the file to `{}`.",
                    visible::path(to.relative())
                ))
            });
            edit.view.obstacle.iter().map(|it| it.explain()).chain(edit.hides.clone()).chain(moved)
        });
        let recorded = self.pending.warnings.iter().map(|warning| visible::text(warning));
        of_edit.chain(recorded).chain(self.conversation.untested_amendment(self.call)).collect()
    }

    fn code(&self) -> &'static str {
        match wire::kind(self.action) {
            ApprovalKind::Edit => "edit",
            ApprovalKind::Command => "command",
            ApprovalKind::Question => "question",
            ApprovalKind::Plan => "plan",
            ApprovalKind::Tool => "tool",
            ApprovalKind::Draft => "draft",
        }
    }
}

fn quoted(sign: char, lines: &[&str]) -> String {
    let quote = |line: &&str| {
        let line = visible::characters(line.trim_end_matches('\n'));
        let cut = if line.chars().nth(QUOTED_CHARS).is_some() { "…" } else { "" };
        format!("\n{sign}{}{cut}", line.chars().take(QUOTED_CHARS).collect::<String>())
    };
    let more = lines
        .len()
        .checked_sub(QUOTED_LINES)
        .filter(|more| *more > 0)
        .map(|more| format!("\n{sign} … and {more} more"));
    lines.iter().take(QUOTED_LINES).map(quote).chain(more).collect()
}
