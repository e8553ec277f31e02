//! A pending approval as the editor is shown it: as diagnostics, and as data for an extension.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::event::HunkState;
use countersign_core::review::{Comment, Obstacle};
use countersign_core::state::{Call, Stage};
use countersign_core::{diff, text, visible};
use countersign_protocol::{
    self as protocol, ApprovalKind, ChangeKind, EditReview, EditSummary, Level, LineComment, Review,
};

use super::offers::Offers;
use super::pages::REPLY_HEADING;
use crate::conversation::{
    Approvals, Context, Conversation, DraftReview, Entry, Subject, Summary, Waiting,
};
use crate::editor::{Marker, Span};
use crate::wire;

/// How many lines of each side of a hunk its diagnostic quotes.
const QUOTED_LINES: usize = 6;
const QUOTED_CHARS: usize = 160;
/// The most that a card shows of a diff, and the unchanged lines around each hunk there.
const CARD_LINES: usize = 20;
const CARD_BYTES: usize = 1600;
const CARD_CONTEXT_LINES: usize = 2;

#[derive(Clone, Copy)]
pub struct Approval<'a> {
    pub(super) cx: &'a Context,
    pub(super) subject: Subject,
    /// For a file of a draft, this is the draft's.
    pub(super) call: &'a Call,
    pub(super) digest: Digest,
    /// `None` for a draft and its files.
    pub(super) waiting: Option<&'a Waiting>,
    pub(super) approvals: &'a Approvals,
    pub(super) draft: &'a DraftReview,
    /// For a change to a file.
    pub(super) edit: Option<&'a Entry>,
    /// Oldest first, and a draft's files by path and ahead of it.
    pub(super) order: (Instant, usize),
}

impl<'a> Approval<'a> {
    pub fn of(conversation: &'a Conversation, subject: Subject) -> Option<Self> {
        let (cx, approvals) = (&conversation.cx, conversation.approvals());
        let (draft, entry) = (&approvals.draft, approvals.entry(subject));
        let (id, place) = match subject {
            Subject::Call(call) => (call, usize::MAX),
            Subject::File(file) => (draft.offer()?.seen.call, draft.entry(file)?.0),
        };
        let (call, waiting) = (cx.state().calls.get(&id)?, approvals.waiting(id));
        let Stage::Pending(pending) = &call.stage else { return None };
        if waiting.is_some_and(|it| it.is_put_off) {
            return None;
        }
        let offer = draft.offer().filter(|offer| offer.seen.call == id);
        let since = waiting.map(|it| it.since).or(offer.map(|it| it.since))?;
        let digest = entry.map_or(pending.marks.digest, |entry| entry.file.marks.digest);
        let edit = entry.filter(|_| !matches!(call.action, Action::Plan { .. }));
        Some(Self {
            cx,
            subject,
            call,
            digest,
            waiting,
            approvals,
            draft,
            edit,
            order: (since, place),
        })
    }

    pub fn id(&self) -> String {
        self.subject.id(&self.cx.id)
    }

    pub fn offers(self) -> Offers<'a> {
        Offers(self)
    }

    /// Its change to a file, if that has lines in the workspace to sit on.
    fn in_workspace(&self) -> Option<&'a Entry> {
        self.edit.filter(|it| !it.file.is_opaque && it.view.current.disk.digest().is_some())
    }

    /// Editors keep showing a file's old text, so each version of a proposal has a page of its own.
    pub fn page(&self) -> PathBuf {
        let version = self.in_workspace().map_or(self.digest, |Entry { file, view, .. }| {
            let conflict = self.is_blocked().then(|| view.name());
            Digest::of_value(&(self.digest, &file.marks.hunks, conflict))
        });
        let name = self.subject.id("approval");
        self.cx.page(&format!("{name:.22}-{version:.6}"))
    }

    pub fn needs_page(&self) -> bool {
        self.in_workspace().is_none()
    }

    /// The file that its diagnostics are on.
    pub fn anchor(&self) -> PathBuf {
        let root = self.cx.project.root();
        self.in_workspace().map_or_else(|| self.page(), |edit| root.join(&edit.file.path))
    }

    /// A draft's file that has been decided has no diagnostics, and its decisions can still be changed.
    pub fn is_decided(&self) -> bool {
        matches!(self.subject, Subject::File(_)) && self.edit.is_some_and(Entry::is_decided)
    }

    /// Where each hunk is in the editor's text.
    pub fn spans(&self) -> Vec<Span> {
        let Some(Entry { file, view, .. }) = self.in_workspace() else { return Vec::new() };
        let (buffers, encoding) = (self.cx.editor.buffers.borrow(), self.cx.editor.traits.encoding);
        let in_editor = buffers.get(&self.anchor()).map(|buffer| text::normalize(&buffer.text));
        let shown = in_editor.as_deref().unwrap_or(&view.text);
        let lines = diff::lines(shown);
        let hunks = file.proposal.hunks_in_current(shown);
        hunks.iter().map(|it| Span::over(&lines, it, encoding)).collect()
    }

    /// Where its diagnostics are: one for each hunk that is undecided or in conflict, or else one for the whole.
    pub fn places(&self) -> Vec<(Span, Option<usize>)> {
        let Some(edit) = self.in_workspace() else { return vec![(Span::HEADING, None)] };
        let (spans, conflicts) = (self.spans(), self.conflicts_by_hunk());
        let is_open = |hunk: usize| {
            edit.file.marks.hunks[hunk] == HunkState::Undecided || !conflicts[hunk].is_empty()
        };
        let open: Vec<_> =
            (0..spans.len()).filter(|it| is_open(*it)).map(|it| (spans[it], Some(it))).collect();
        let first = spans.first().copied().unwrap_or_default();
        if open.is_empty() { vec![(first, None)] } else { open }
    }

    pub fn markers(&self) -> Vec<Marker> {
        if self.is_decided() {
            return Vec::new();
        }
        let (title, detail, warnings) = (self.title(), self.detail(), self.warnings());
        let is_whole = title.contains(&detail)
            || matches!(self.kind(), ApprovalKind::Plan | ApprovalKind::Draft);
        let (code, conflicts, access) = (self.code(), self.conflicts_by_hunk(), self.access());
        let is_placed = conflicts.iter().any(|of_hunk| !of_hunk.is_empty());
        let proposal = self.edit.map(|edit| &edit.file.proposal);
        let sides =
            proposal.map(|it| (&it.hunks, diff::lines(&it.base), diff::lines(&it.proposed)));
        let marker = |(span, hunk): (Span, Option<usize>)| {
            // A conflict is marked on its own hunks alone. Its warning comes first.
            let is_elsewhere = is_placed && hunk.is_some_and(|hunk| conflicts[hunk].is_empty());
            let (mut position, mut body) = (String::new(), String::new());
            let warnings = &warnings[usize::from(is_elsewhere)..];
            for line in (!is_whole).then_some(&detail).into_iter().chain(warnings).chain(&access) {
                body += &format!("\n{line}");
            }
            if let (Some(index), Some((hunks, old, new))) = (hunk, &sides) {
                if hunks.len() > 1 {
                    position = format!(", hunk {} of {}", index + 1, hunks.len());
                }
                body += &quoted('-', &old[hunks[index].old.clone()]);
                body += &quoted('+', &new[hunks[index].new.clone()]);
            }
            let is_error = self.is_blocked() && !is_elsewhere;
            let level = if is_error { Level::Error } else { Level::Warning };
            let message = format!("{}: {title}{position}{body}", self.asker());
            Marker { path: self.anchor(), span, level, code, message, id: self.id(), hunk }
        };
        self.places().into_iter().map(marker).collect()
    }

    pub fn summary(&self) -> protocol::Approval {
        let (editor, action) = (&self.cx.editor, &self.call.action);
        let (folder, claim) = match action {
            Action::Command { cwd, description, .. } => (Some(cwd), description.as_deref()),
            _ => (None, None),
        };
        let questions =
            if let Action::Question { questions } = action { &questions[..] } else { &[] };
        let questions = questions.iter().map(|it| protocol::Question {
            text: visible::text(&it.text),
            options: it.options.iter().map(wire::choice).collect(),
            multiple: it.multiple,
        });
        let draft = self.draft.whole().filter(|_| matches!(self.subject, Subject::File(_)));
        let edit = self.edit.map(|edit @ Entry { file, view, .. }| EditSummary {
            uri: editor.uri_of(&self.cx.project.root().join(&file.path)),
            path: visible::path(&file.path),
            change: change_kind([file.before.is_present(), file.after.is_present()]),
            renamed_to: file.renamed_to.as_ref().map(visible::path),
            added: file.size().0 as u32,
            removed: file.size().1 as u32,
            diff: draft.is_none().then(|| short_diff(edit)).flatten(),
            unsaved: view.is_unsaved(),
            conflict: self.is_blocked(),
            draft: draft.map(|whole| whole.id(&self.cx.id)),
            state: match edit.is_decided() {
                false => protocol::HunkState::Undecided,
                true if file.is_dropped() => protocol::HunkState::Rejected,
                true => protocol::HunkState::Accepted,
            },
        });
        protocol::Approval {
            id: self.id(),
            digest: self.digest.to_string(),
            conversation: self.cx.id.clone(),
            kind: self.kind(),
            title: self.title(),
            asker: self.asker(),
            uri: editor.uri_of(&self.anchor()),
            line: self.places().first().map_or(0, |(span, _)| span.start.line),
            page: editor.uri_of(&self.page()),
            detail: self.detail(),
            folder: folder.map(visible::path),
            model_description: claim.map(|it| visible::headline(it, 300)),
            model_note: self.note().map(Into::into),
            warnings: self.warnings(),
            access: self.access(),
            edit,
            questions: questions.collect(),
            actions: self.offers().on_whole(),
        }
    }

    pub fn review(&self) -> Review {
        let edit = self.edit.map(|Entry { file, view, .. }| {
            let in_merged = self.hunks_in_merged();
            let places = file.proposal.hunks_in_current(&view.text).into_iter().zip(&in_merged);
            let hunks = places.enumerate().map(|(index, (current, proposed))| protocol::Hunk {
                index,
                state: wire::hunk_state(file.marks.hunks[index]),
                current: wire::lines(&current),
                proposed: wire::lines(proposed),
                actions: self.offers().on_hunk(index),
            });
            let conflict = |lines: Range<usize>, index: Option<usize>| protocol::Conflict {
                proposed: wire::lines(&lines),
                actions: index.map(|index| self.offers().on_conflict(index)).unwrap_or_default(),
            };
            let conflicts = match view.obstacle.as_ref().filter(|_| self.is_blocked()) {
                Some(Obstacle::WholeFile(_)) => {
                    vec![conflict(in_merged.first().cloned().unwrap_or(0..0), Some(0))]
                }
                Some(Obstacle::Lines { marker: Some(line), conflicts }) if conflicts.is_empty() => {
                    vec![conflict(*line..line + 1, None)]
                }
                _ => (view.conflicts().iter().zip(0..))
                    .map(|(it, index)| conflict(it.opening..it.closing + 1, Some(index)))
                    .collect(),
            };
            let comment = |(line, it): (usize, &Comment)| LineComment {
                line: line as u32,
                text: it.text.clone(),
            };
            EditReview {
                current: view.text.to_string(),
                base: view.name().to_string(),
                proposed: view.merged.to_string(),
                hunks: hunks.collect(),
                comments: file.comments_in(&view.merged).map(comment).collect(),
                conflicts,
            }
        });
        Review { approval: self.summary(), edit, reply: self.reply() }
    }

    /// What the user has typed at the end of the page.
    pub(super) fn reply(&self) -> Option<String> {
        let buffers = self.cx.editor.buffers.borrow();
        let (_, typed) = buffers.get(&self.page())?.text.rsplit_once(REPLY_HEADING)?;
        Some(typed.trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// The reason for a rejection that gives none. On a whole draft's page, the reply may be meant for its commit.
    pub fn reason_to_reject(&self) -> Option<String> {
        let is_whole_draft =
            matches!(self.call.action, Action::Draft { .. }) && self.edit.is_none();
        self.reply().filter(|_| !is_whole_draft)
    }

    /// For each hunk, the indexes of the conflicts that it is part of.
    pub(super) fn conflicts_by_hunk(&self) -> Vec<Vec<usize>> {
        let Some(Entry { file, view, .. }) = self.edit else { return Vec::new() };
        if view.conflicts().is_empty() {
            return vec![Vec::new(); file.proposal.hunks.len()];
        }
        let of_hunk = |(lines, state): (&Range<usize>, &HunkState)| {
            let blocks =
                view.conflicts().iter().enumerate().filter(|_| *state != HunkState::Rejected);
            blocks
                .filter(|(_, it)| lines.start <= it.closing + 1 && it.opening <= lines.end)
                .map(|it| it.0)
                .collect()
        };
        self.hunks_in_merged().iter().zip(&file.marks.hunks).map(of_hunk).collect()
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.edit.is_some_and(|edit| edit.view.obstacle.is_some() && !edit.file.marks.rejects_all())
    }

    pub(super) fn kind(&self) -> ApprovalKind {
        if self.edit.is_some() { ApprovalKind::Edit } else { wire::kind(&self.call.action) }
    }

    /// Who asks.
    pub(super) fn asker(&self) -> String {
        let working_for = self.cx.delegators.last().map(|agent| format!(" (for {agent})"));
        let subagent = if self.call.subagent { " subagent" } else { "" };
        format!("{}{subagent}{}", self.cx.caller(), working_for.unwrap_or_default())
    }

    pub(super) fn title(&self) -> String {
        if let Some(offer) = self.draft.offer().filter(|_| self.is_whole_draft()) {
            return Summary::title(&offer.summary, self.draft.entries());
        }
        let Some(Entry { file, .. }) = self.edit else {
            let plan = self.amended_plan().map(|text| Action::Plan { text: text.into() });
            return plan.as_ref().unwrap_or(&self.call.action).title(self.cx.project.root());
        };
        let (name, (added, removed)) = (visible::path(&file.path), file.size());
        let what = match &file.renamed_to {
            Some(to) => format!("Move {name} to {}", visible::path(to)),
            None if file.deletes() => format!("Delete {name}"),
            None if file.before.is_present() => format!("Edit {name}"),
            None => format!("Create {name}"),
        };
        format!("{what} (+{added} -{removed})")
    }

    /// The whole request, exactly, with nothing in it hidden.
    pub(super) fn detail(&self) -> String {
        match &self.call.action {
            _ if self.edit.is_some() => String::new(),
            Action::Command { line: text, .. }
            | Action::Fetch { url: text }
            | Action::Loss { title: text, .. }
            | Action::Tool { input: text, .. } => visible::text(text),
            Action::Connect { title, to, .. } => {
                visible::text(&format!("`{}` wants to reach {to}", visible::headline(title, 120)))
            }
            Action::Plan { text } => {
                visible::characters(self.amended_plan().unwrap_or(text)).into()
            }
            Action::Draft { .. } => {
                self.draft.summary().map(|it| it.text(self.draft.entries())).unwrap_or_default()
            }
            Action::Delegate { agent, task, mode } => {
                visible::text(&format!("{agent}, in {mode} mode:\n{task}"))
            }
            Action::Read { path, .. } => visible::path(path),
            Action::Edit { .. } | Action::Question { .. } | Action::Bookkeeping { .. } => {
                String::new()
            }
        }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let recorded = match (&self.call.stage, self.draft.offer()) {
            (_, Some(offer)) if self.is_whole_draft() => {
                Summary::warnings(&offer.summary, self.draft.entries())
            }
            (Stage::Pending(pending), _) if self.waiting.is_some() => pending.warnings.clone(),
            _ => Vec::new(),
        };
        let of_edit = self.edit.map(Entry::warnings).unwrap_or_default();
        let of_draft =
            self.draft.offer().filter(|_| self.is_whole_draft()).and_then(|it| it.switch.as_ref());
        let switch = self
            .waiting
            .and_then(|it| it.case.switch.as_ref())
            .or(of_draft)
            .and_then(|it| it.warning());
        of_edit
            .into_iter()
            .chain(switch)
            .chain(recorded.iter().map(|warning| visible::text(warning)))
            .collect()
    }

    /// The model's own words.
    pub(super) fn note(&self) -> Option<&str> {
        self.waiting?.case.note.as_deref().filter(|_| self.kind() != ApprovalKind::Plan)
    }

    pub(super) fn access(&self) -> Vec<String> {
        match self.waiting {
            Some(waiting) => waiting.case.lending.sentences(),
            None if self.is_whole_draft() => self.draft.servers.clone(),
            None => Vec::new(),
        }
    }

    fn is_whole_draft(&self) -> bool {
        self.draft.whole() == Some(self.subject)
    }

    fn amended_plan(&self) -> Option<&str> {
        let file = &self.waiting?.entry.as_ref().filter(|_| self.edit.is_none())?.file;
        file.marks.amendment.as_ref().map(|_| &*file.proposal.proposed)
    }

    fn hunks_in_merged(&self) -> Vec<Range<usize>> {
        let places =
            |it: &Entry| it.file.proposal.hunks_in_merged(&it.view.merged, &it.file.marks.hunks);
        self.edit.map(places).unwrap_or_default()
    }

    fn code(&self) -> &'static str {
        match self.kind() {
            ApprovalKind::Edit => "edit",
            ApprovalKind::Command => "command",
            ApprovalKind::Question => "question",
            ApprovalKind::Plan => "plan",
            ApprovalKind::Tool => "tool",
            ApprovalKind::Draft => "draft",
        }
    }
}

pub(super) fn change_kind([existed, exists]: [bool; 2]) -> ChangeKind {
    match (existed, exists) {
        (false, _) => ChangeKind::Added,
        (_, false) => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    }
}

/// The whole diff or none, since a part would pass for the whole.
fn short_diff(Entry { file, view, .. }: &Entry) -> Option<String> {
    let (added, removed) = file.size();
    if file.is_opaque || view.obstacle.is_some() || added + removed > CARD_LINES {
        return None;
    }
    let hunks = diff::hunks(&view.text, &view.merged);
    let diff = diff::unified(&view.text, &view.merged, &hunks, CARD_CONTEXT_LINES);
    let fits = (1..=CARD_LINES).contains(&diff.lines().count()) && diff.len() <= CARD_BYTES;
    fits.then(|| visible::characters(&diff).into())
}

fn quoted(sign: char, lines: &[&str]) -> String {
    let quote = |line: &&str| {
        let line = visible::characters(line.trim_end_matches('\n'));
        let cut = if line.chars().nth(QUOTED_CHARS).is_some() { "…" } else { "" };
        format!("\n{sign}{}{cut}", line.chars().take(QUOTED_CHARS).collect::<String>())
    };
    let more = lines.len().saturating_sub(QUOTED_LINES);
    let more = (more > 0).then(|| format!("\n{sign} … and {more} more"));
    lines.iter().take(QUOTED_LINES).map(quote).chain(more).collect()
}
