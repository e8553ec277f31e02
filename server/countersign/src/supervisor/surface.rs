//! The editor's questions about a place in a file: code actions, lenses and hovers.

use std::path::Path;

use countersign_core::state::Queued;
use countersign_core::visible;
use countersign_protocol::*;

use super::documents::{self, PROJECT_PAGES};
use super::{OtherProblem, Spot, Supervisor};
use crate::conversation::{Context, Conversation, gauge};
use crate::editor::{Span, real_path, task_in};
use crate::present::{self, Approval, pages};
use crate::wire::{offer, show};
use crate::{attachments, transcript};

impl Supervisor {
    pub(super) fn refresh(&mut self) {
        if self.editor.disk_may_differ.take() {
            self.conversations.iter_mut().for_each(Conversation::sweep_soon);
        }
        self.shown.update(&self.editor, &mut self.conversations, false);
        self.shown.send(&self.editor, &self.conversations, self.bare_status());
        self.editor.flush_progress();
    }

    pub(super) fn status(&mut self) -> Status {
        self.shown.update(&self.editor, &mut self.conversations, true);
        self.refresh();
        self.shown.whole(self.bare_status())
    }

    /// With no approvals.
    pub(super) fn bare_status(&self) -> Status {
        let roots = self.root_uris.clone();
        let conversations = self.conversations.iter().map(present::conversation).collect();
        let current = self.current().map(|it| it.cx.id.clone());
        Status { current, conversations, roots, ..Status::default() }
    }

    pub(super) fn actions(&mut self, spot: &Spot, problems: &[OtherProblem]) -> Vec<OfferedAction> {
        let Some(path) = self.look_at(&spot.uri) else { return Vec::new() };
        let here = self.approvals_at(&path, spot.span);
        let mut offers = Vec::new();
        for (approval, hunks) in &here {
            offers.extend(approval.offers().actions(hunks, here.len() > 1));
        }
        offers.extend(self.editor.notices.borrow().actions(&path));
        let buffers = self.editor.buffers.borrow();
        let buffer = buffers.get(&path);
        let line_at = |line: u32| buffer.and_then(|it| it.text.lines().nth(line as usize));
        let line = line_at(spot.span.start.line).unwrap_or_default();
        if path.starts_with(&self.setup.folders.state) {
            offers.extend(on_list_page(&path, line));
            let is_owner =
                |it: &&Conversation| path.parent() == Some(&it.cx.project.folder.pages(&it.cx.id));
            let owner = self.conversations.iter().find(is_owner);
            let (cx, text) = (owner.map(|it| &it.cx), buffer.map_or("", |it| &it.text));
            offers.extend(cx.and_then(|cx| cx.prompt_page.as_ref()?.action(&path, text)));
            offers.extend(self.conversation_actions(owner));
            if let Some(cx) = cx.filter(|cx| path == cx.page("transcript")) {
                let turn = transcript::turn_at(text, spot.span.start.line as usize);
                offers.extend(going_back(cx, turn.or(cx.state().timeline.latest_turn())));
            }
        } else if self.roots.iter().any(|root| path.starts_with(root)) {
            if let Some(task) = task_in(line) {
                let literal = buffer.map(|it| it.untyped.has_part_of(task));
                let turn = about_line(&spot.uri, spot.span.start.line, Some(line));
                let turn = StartTurn { prompt: task.into(), literal, ..turn };
                offers.push(ask("Ask the agent", task, turn));
                offers.extend(self.conversation_actions(self.current()));
                if let Some(Conversation { cx, .. }) = self.current() {
                    offers.extend(going_back(cx, cx.state().timeline.latest_turn()));
                }
            }
            // An extension has its own action for this.
            for problem in problems.iter().filter(|_| !self.editor.is_extension) {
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
        let Some(path) = self.look_at(uri) else { return Vec::new() };
        let on_notice = self.editor.notices.borrow().actions(&path);
        let here = self.shown.anchored_at(&self.conversations, &path).into_iter();
        let on_approvals = here.flat_map(|approval| approval.offers().lenses());
        on_approvals.chain(on_notice.into_iter().map(|offer| (Span::HEADING, offer))).collect()
    }

    pub(super) fn hover(&mut self, spot: &Spot) -> Option<String> {
        let path = self.look_at(&spot.uri)?;
        let here = self.approvals_at(&path, spot.span);
        let hovers: Vec<_> =
            here.iter().map(|(it, hunks)| pages::hover(*it, hunks.first().copied())).collect();
        for id in here.iter().map(|(approval, _)| approval.id()).collect::<Vec<_>>() {
            let _ = self.review(&id);
        }
        (!hovers.is_empty()).then(|| hovers.join("\n---\n\n"))
    }

    /// Has the approvals of a file follow it, and returns its real path.
    fn look_at(&mut self, uri: &str) -> Option<std::path::PathBuf> {
        let path = real_path(uri).ok()?;
        self.editor.buffers.borrow_mut().touched.push(path.clone());
        self.shown.update(&self.editor, &mut self.conversations, false);
        Some(path)
    }

    /// The approvals on these lines, each with its hunks there, decided or not. Anywhere on an approval's own page counts.
    fn approvals_at(&self, path: &Path, span: Span) -> Vec<(Approval<'_>, Vec<usize>)> {
        let hunks_of = |approval: &Approval| {
            let spans =
                approval.spans().into_iter().enumerate().filter(|_| approval.anchor() == path);
            let hunks: Vec<usize> =
                spans.filter(|(_, it)| it.shares_a_line_with(span)).map(|it| it.0).collect();
            let is_on_whole =
                || approval.places().iter().any(|(it, _)| it.shares_a_line_with(span));
            (!hunks.is_empty() || approval.page() == path || is_on_whole()).then_some(hunks)
        };
        let here = self.shown.at(&self.conversations, path).into_iter();
        here.filter_map(|approval| Some((approval, hunks_of(&approval)?))).collect()
    }

    /// An editor with no plugin has no other place for these.
    fn conversation_actions(&self, conversation: Option<&Conversation>) -> Vec<OfferedAction> {
        let Some(conversation) =
            conversation.filter(|it| it.state().turn > 0 && !self.editor.is_extension)
        else {
            return Vec::new();
        };
        let (cx, state) = (&conversation.cx, conversation.state());
        let mut offers = vec![show("Show the transcript", Document::Transcript, cx.changes())];
        if state.running {
            offers.push(offer("Interrupt the turn", methods::INTERRUPT, &cx.id));
        }
        let item = |item| ItemRef { conversation: Some(cx.id.clone()), item };
        for RunningCommand { item: call, title, .. } in conversation.commands() {
            let output = ChangesQuery { item: Some(call), ..cx.changes() };
            offers.push(offer(format!("Stop `{title}`"), methods::STOP, item(call)));
            offers.push(show(&format!("Show the output of `{title}`"), Document::Output, output));
        }
        for (prompt, Queued { text, .. }) in &state.queued {
            let title = format!("Withdraw the waiting prompt: {}", visible::headline(text, 60));
            offers.push(offer(title, methods::WITHDRAW, item(*prompt)));
        }
        if let Some(ContextGauge { used, size, can_compact: true, .. }) =
            gauge(cx).filter(|_| !state.running)
        {
            let title =
                format!("Compact the context, which is {}% full", used.saturating_mul(100) / size);
            offers.push(offer(title, methods::COMPACT, &cx.id));
        }
        if state.history.latest_turn().is_some() {
            offers.push(show("Show the last turn's changes", Document::Changes, cx.changes()));
        }
        offers
    }
}

/// The ways back to before a turn, unless that has been rewound.
fn going_back(cx: &Context, turn: Option<u32>) -> Vec<OfferedAction> {
    let Some(number) = turn.filter(|it| cx.state().timeline.start(*it).is_some()) else {
        return Vec::new();
    };
    let conversation = Some(cx.id.clone());
    let mut offers = Vec::new();
    if !cx.state().running && cx.state().draft.is_none() {
        let preview = ChangesQuery { turn, preview: Some(Direction::Rewind), ..cx.changes() };
        let rewind = Revert { conversation: conversation.clone(), turn, ..Revert::default() };
        offers.push(show(
            &format!("Preview a rewind to before turn {number}"),
            Document::Changes,
            preview,
        ));
        offers.push(offer(format!("Rewind to before turn {number}"), methods::REWIND, rewind));
    }
    let fork = Fork { conversation, turn: number };
    offers.push(offer(format!("Fork from before turn {number}"), methods::FORK, fork));
    offers
}

fn on_list_page(page: &Path, line: &str) -> Vec<OfferedAction> {
    let name = page.file_name().filter(|_| page.with_file_name("").ends_with(PROJECT_PAGES));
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
        lines: Some(Lines { start: line, end: line.saturating_add(1) }),
        text: text.map(String::from),
        ..attachments::of_file(AttachmentKind::Selection, uri.into())
    };
    let settings = Settings { root: Some(uri.into()), ..Settings::default() };
    StartTurn { settings, attachments: Some(vec![here]), ..StartTurn::default() }
}

fn ask(verb: &str, subject: &str, turn: StartTurn) -> OfferedAction {
    offer(format!("{verb}: {}", visible::headline(subject, 60)), methods::START_TURN, turn)
}
