//! What the editor shows, as a projection of the state: diagnostics, status, code actions, lenses and hovers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::visible;
use countersign_protocol::*;

use super::documents::{self, PROJECT_PAGES};
use super::{OtherProblem, Spot, Supervisor};
use crate::conversation::{Approval, Conversation};
use crate::editor::{Marker, Span, real_path, task_in};
use crate::wire::offer;

/// What the editor was last sent.
#[derive(Default)]
pub struct Shown {
    /// By real path: the URI used, and the diagnostics.
    markers: BTreeMap<PathBuf, (String, Vec<Marker>)>,
    pub status: Status,
    /// A pending edit's text has moved since.
    is_stale: bool,
}

impl Shown {
    /// Neovim drops a buffer's diagnostics when it reloads, so they are sent again.
    pub fn forget(&mut self, uri: &str) {
        if let Some((_, markers)) = real_path(uri).ok().and_then(|path| self.markers.get_mut(&path))
        {
            markers.clear();
        }
    }
}

impl Supervisor {
    pub(super) fn refresh(&mut self) {
        self.look_at_edits();
        let status = self.status();
        let has_published = self.publish_markers();
        let editor = &self.window.editor;
        if (has_published || self.shown.status.approvals != status.approvals)
            && editor.traits.refreshes_lenses
        {
            editor.outbox.refresh_lenses();
        }
        if std::mem::take(&mut self.shown.is_stale) || self.shown.status != status {
            editor.outbox.notify(methods::DID_CHANGE_STATUS, &status);
            self.shown.status = status;
        }
        editor.flush_progress();
    }

    pub(super) fn status(&self) -> Status {
        let mut approvals: Vec<_> = self.approvals().collect();
        approvals.sort_by_key(Approval::since);
        Status {
            current: self.current.clone(),
            conversations: self.conversations.iter().map(|it| it.summary()).collect(),
            approvals: approvals.iter().map(Approval::summary).collect(),
            roots: self.roots.iter().map(|root| self.editor().uri_of(root)).collect(),
        }
    }

    pub(super) fn actions(&mut self, spot: &Spot, problems: &[OtherProblem]) -> Vec<OfferedAction> {
        self.look_at_edits();
        let Ok(path) = real_path(&spot.uri) else { return Vec::new() };
        let here = self.approvals_at(&path, spot.span);
        let mut offers: Vec<_> = here
            .iter()
            .flat_map(|(approval, hunks)| approval.actions(hunks, here.len() > 1))
            .collect();
        offers.extend(self.editor().notices.borrow().actions(&path));
        let buffers = self.editor().buffers.borrow();
        let buffer = buffers.get(&path);
        let line_at = |line: u32| buffer.and_then(|it| it.text.lines().nth(line as usize));
        let line = line_at(spot.span.start.line).unwrap_or_default();
        if path.starts_with(&self.setup.folders.state) {
            offers.extend(on_list_page(&path, line));
            let owner = self.conversations.iter().find(|it| {
                path.parent().is_some_and(|folder| folder == it.project.folder.pages(&it.id))
            });
            offers.extend(self.conversation_actions(owner));
        } else if self.roots.iter().any(|root| path.starts_with(root)) {
            if let Some(task) = task_in(line) {
                let literal = buffer.map(|it| it.untyped.has_part_of(task));
                let turn = about_line(&spot.uri, spot.span.start.line, Some(line));
                let turn = StartTurn { prompt: task.into(), literal, ..turn };
                offers.push(ask("Ask the agent", task, turn));
                offers.extend(self.conversation_actions(self.current()));
            }
            // An extension has its own action for this.
            for problem in problems.iter().filter(|_| !self.editor().is_extension) {
                let turn = StartTurn {
                    prompt: format!("Fix this problem: {}", problem.message),
                    literal: Some(true),
                    ..about_line(&spot.uri, problem.line, line_at(problem.line))
                };
                offers.push(ask("Fix with the agent", &problem.message, turn));
            }
        }
        offers
    }

    pub(super) fn lenses(&mut self, uri: &str) -> Vec<(Span, OfferedAction)> {
        self.look_at_edits();
        let Ok(path) = real_path(uri) else { return Vec::new() };
        let on_notice = self
            .editor()
            .notices
            .borrow()
            .actions(&path)
            .into_iter()
            .map(|offer| (Span::HEADING, offer));
        self.approvals()
            .filter(|approval| approval.anchor() == path)
            .flat_map(|approval| approval.lenses())
            .chain(on_notice)
            .collect()
    }

    pub(super) fn hover(&mut self, spot: &Spot) -> Option<String> {
        self.look_at_edits();
        let here = self.approvals_at(&real_path(&spot.uri).ok()?, spot.span);
        let hovers: Vec<_> =
            here.iter().map(|(approval, hunks)| approval.hover(hunks.first().copied())).collect();
        let reviewed: Vec<String> = here.iter().map(|(approval, _)| approval.id()).collect();
        reviewed.iter().for_each(|id| {
            self.approval(id).into_iter().for_each(|(conversation, _)| conversation.restart_clock())
        });
        (!hovers.is_empty()).then(|| hovers.join("\n---\n\n"))
    }

    fn look_at_edits(&mut self) {
        self.conversations
            .iter_mut()
            .for_each(|conversation| self.shown.is_stale |= conversation.look_at_edits());
    }

    fn approvals(&self) -> impl Iterator<Item = Approval<'_>> {
        self.conversations.iter().flat_map(|conversation| conversation.approvals())
    }

    /// The approvals on these lines, each with its hunks there. Anywhere on an approval's own page counts.
    fn approvals_at(&self, path: &Path, span: Span) -> Vec<(Approval<'_>, Vec<usize>)> {
        let at = |approval: &Approval| {
            let places: Vec<_> = approval
                .places()
                .into_iter()
                .filter(|(place, _)| place.shares_a_line_with(span))
                .collect();
            let hunks = (approval.anchor() == path && !places.is_empty())
                .then(|| places.into_iter().filter_map(|(_, hunk)| hunk).collect());
            hunks.or_else(|| (approval.page() == path).then(Vec::new))
        };
        self.approvals()
            .filter_map(|approval| at(&approval).map(|hunks| (approval, hunks)))
            .collect()
    }

    /// Says whether anything was sent.
    fn publish_markers(&mut self) -> bool {
        let editor = &self.window.editor;
        let mut wanted: BTreeMap<PathBuf, (String, Vec<Marker>)> = BTreeMap::new();
        for marker in self
            .approvals()
            .flat_map(|approval| approval.markers())
            .chain(editor.notices.borrow().markers())
        {
            wanted
                .entry(marker.path.clone())
                .or_insert_with_key(|path| (editor.uri_of(path), Vec::new()))
                .1
                .push(marker);
        }
        if wanted == self.shown.markers {
            return false;
        }
        let gone = self
            .shown
            .markers
            .iter()
            .filter(|(path, (uri, _))| wanted.get(*path).is_none_or(|(now, _)| now != uri));
        gone.for_each(|(_, (uri, _))| editor.outbox.publish(uri, &[]));
        let new = wanted.iter().filter(|(path, now)| self.shown.markers.get(*path) != Some(now));
        new.for_each(|(_, (uri, markers))| editor.outbox.publish(uri, markers));
        self.shown.markers = wanted;
        true
    }

    /// An editor with no plugin has no other place for these.
    fn conversation_actions(&self, conversation: Option<&Conversation>) -> Vec<OfferedAction> {
        let Some(conversation) =
            conversation.filter(|it| it.state().turn > 0 && !self.editor().is_extension)
        else {
            return Vec::new();
        };
        let (id, state) = (&conversation.id, conversation.state());
        let show = |title, what| {
            let changes = ChangesQuery { conversation: Some(id.clone()), ..Default::default() };
            offer(title, methods::SHOW, Show { what, id: None, changes })
        };
        let mut offers = vec![show("Show the transcript", Document::Transcript)];
        offers.extend(state.running.then(|| offer("Interrupt the turn", methods::INTERRUPT, id)));
        offers.extend(
            state
                .history
                .latest_turn()
                .map(|_| show("Show the last turn's changes", Document::Changes)),
        );
        offers
    }
}

fn on_list_page(page: &Path, line: &str) -> Vec<OfferedAction> {
    let name = page
        .file_name()
        .filter(|_| page.parent().is_some_and(|folder| folder.ends_with(PROJECT_PAGES)));
    match (name.unwrap_or_default().to_string_lossy().split('-').next(), documents::id_on(line)) {
        (Some("rules"), Some(id)) => vec![offer("Revoke this rule", methods::REVOKE_RULE, id)],
        (Some("history"), Some(id)) => {
            [("Resume", methods::RESUME), ("Export", methods::EXPORT), ("Delete", methods::DELETE)]
                .map(|(verb, command)| offer(format!("{verb} this conversation"), command, id))
                .into()
        }
        _ => Vec::new(),
    }
}

/// A turn with no prompt yet, which carries one line of a file.
fn about_line(uri: &str, line: u32, text: Option<&str>) -> StartTurn {
    let here = Attachment {
        kind: AttachmentKind::Selection,
        uri: Some(uri.into()),
        lines: Some(Lines { start: line, end: line.saturating_add(1) }),
        text: text.map(String::from),
        data: None,
        insist: None,
    };
    let settings = Settings { root: Some(uri.into()), ..Settings::default() };
    StartTurn { settings, attachments: Some(vec![here]), ..StartTurn::default() }
}

fn ask(verb: &str, subject: &str, turn: StartTurn) -> OfferedAction {
    offer(format!("{verb}: {}", visible::headline(subject, 60)), methods::START_TURN, turn)
}
