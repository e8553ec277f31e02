//! Starts a round of work: makes the draft or takes its review down, and only then starts the agent in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use countersign_agents::Prompt;
use countersign_core::decide::Input;
use countersign_core::event::{Event, HunkState, TurnOutcome};
use countersign_core::proposal::quote_comments;
use countersign_core::visible;
use countersign_host::draft::{Draft, Error};
use countersign_policy::blocked::NETWORK_MARK;
use countersign_protocol::{Level, Revision, StartTurn};

use super::unusable;
use crate::agents::Agent;
use crate::attachments::Sources;
use crate::conversation::edit::Edit;
use crate::conversation::turn::Phase;
use crate::conversation::{Conversation, parse_approval_id};
use crate::editor::{Notice, Progress};
use crate::failure::{Result, fail};

const PROGRESS_EVERY: Duration = Duration::from_millis(250);

/// Shared with the thread that makes the draft.
#[derive(Default)]
struct Copying {
    percent: AtomicU64,
    has_begun: AtomicBool,
    is_stopped: AtomicBool,
}

impl Conversation {
    /// What can be known before a draft is made, so that `startTurn` itself is refused.
    pub(in crate::conversation) fn check_draft(&self, agent: &Agent) -> Result<()> {
        agent.program(&self.project.setup)?;
        self.draft_options().map(drop)
    }

    pub fn revise_draft(&mut self, revision: &Revision) -> Result<()> {
        self.under_review()?;
        let mut typed: Vec<&str> =
            revision.prompt.as_deref().filter(|it| !it.trim().is_empty()).into_iter().collect();
        let mut parts = Vec::new();
        if let Some(prompt) = typed.first() {
            parts.push(match &revision.about {
                Some(id) => {
                    format!(
                        "About {}:\n{prompt}",
                        visible::path(self.file_named(id)?.path.relative())
                    )
                }
                None => prompt.to_string(),
            });
        }
        for file in revision.files.iter().flatten().filter(|file| !file.comments.is_empty()) {
            let edit = self.file_named(&file.id)?;
            let comments = file.comments.iter().map(|it| (it.line as usize, it.text.as_str()));
            let quoted = quote_comments(&edit.view.merged, comments).join("\n");
            parts.push(format!("In {}:\n{quoted}", visible::path(edit.path.relative())));
            typed.extend(file.comments.iter().map(|it| it.text.as_str()));
        }
        if parts.is_empty() {
            fail!("Say what the agent should change, in a prompt or in comments on lines.");
        }
        let (prompt, diagnostics) = (parts.join("\n\n"), Ok(Vec::new()));
        let mut turn = StartTurn { prompt, ..StartTurn::default() };
        // The names of files and the quoted lines are the model's words, so mentions are taken from the rest alone.
        if Some(&turn.prompt) != revision.prompt.as_ref() {
            let sources = Sources {
                project: &self.project,
                editor: self.editor(),
                diagnostics: &diagnostics,
            };
            turn.attachments = Some(sources.mentioned_in(&typed.join("\n")));
            turn.literal = Some(true);
        }
        self.prompt(&turn, &diagnostics)
    }

    /// The draft's file whose approval has this id.
    fn file_named(&self, id: &str) -> Result<&Edit> {
        let wanted = parse_approval_id(id).filter(|(conversation, _)| *conversation == self.id);
        match self.draft_files().find(|(call, ..)| Some(*call) == wanted.map(|(_, call)| call)) {
            Some((_, edit, _)) => Ok(edit),
            None => fail!("`{id}` is not a file of this draft as it is now. Nothing was sent."),
        }
    }

    /// Takes what the user rejected out of the draft, and withdraws its approvals. Returns what to tell the model.
    pub(in crate::conversation) fn end_review(&mut self) -> Result<Vec<String>> {
        let Some(draft) = self.draft.open.clone().filter(|_| self.draft.offer.is_some()) else {
            return Ok(self.withdraw_review(Vec::new()));
        };
        let mut rejected: Vec<_> =
            self.draft_files().filter(|(.., it)| it.hunks.contains(&HunkState::Rejected)).collect();
        // A new file may be in the way of one that comes back.
        rejected.sort_by_key(|(_, edit, _)| edit.existed);
        for (_, edit, pending) in rejected {
            edit.write_to_draft(&draft, &pending.hunks, &self.project)?;
        }
        let news = self.review_news();
        Ok(self.withdraw_review(news))
    }

    fn withdraw_review(&mut self, news: Vec<String>) -> Vec<String> {
        if !self.state().running {
            (self.draft.offer, self.draft.trial) = (None, None);
            let calls: Vec<_> = self.state().calls.keys().copied().collect();
            calls.into_iter().for_each(|call| self.withdraw_offer(call));
        }
        news
    }

    /// `begins` says whether the prompt starts the turn.
    pub(in crate::conversation) fn prompt_in_draft(&mut self, prompt: Prompt, begins: bool) {
        match &mut self.draft.preparing {
            Some(waiting) => waiting.push(prompt),
            None if begins => self.prepare_draft(vec![prompt]),
            None => self.send_prompt(prompt),
        }
    }

    fn prepare_draft(&mut self, prompts: Vec<Prompt>) {
        let options = match self.draft_options() {
            Ok(options) => options,
            Err(failure) => return self.abort(failure),
        };
        self.draft.preparing = Some(prompts);
        let (open, is_new) = (self.draft.open.clone(), self.state().draft.is_none());
        let copying = Arc::new(Copying::default());
        self.report_copying(copying.clone());
        let work = move || {
            let earlier = match open {
                None if !is_new => Draft::reopen(options.clone())?.map(Arc::new),
                open => open,
            };
            if let Some(draft) = earlier {
                return draft.begin_round().map(|()| draft);
            }
            let created = Draft::create(options, &mut |now| {
                copying.has_begun.store(true, Ordering::Relaxed);
                copying
                    .percent
                    .store(now.copied_bytes * 100 / now.total_bytes.max(1), Ordering::Relaxed);
                !copying.is_stopped.load(Ordering::Relaxed)
            });
            created.map(Arc::new)
        };
        self.mailbox.offload(work, |conversation, prepared| {
            if let Err(failure) = conversation.start_round(prepared) {
                conversation.abort(failure);
            }
        });
    }

    fn report_copying(&mut self, copying: Arc<Copying>) {
        if self.draft.preparing.is_none() || Arc::strong_count(&copying) == 1 {
            return;
        }
        if self.phase != Phase::Free || !self.state().running {
            return copying.is_stopped.store(true, Ordering::Relaxed);
        }
        if copying.has_begun.load(Ordering::Relaxed) {
            let detail =
                format!("Copying the workspace: {}%", copying.percent.load(Ordering::Relaxed));
            self.editor().progress(&self.progress_token(), Progress::Report(&detail));
            self.detail = Some(detail);
        }
        self.mailbox.after(PROGRESS_EVERY, |conversation| conversation.report_copying(copying));
    }

    /// An interrupted turn's prompts are not for the next one.
    pub(super) fn forget_waiting_prompts(&mut self) {
        self.draft.preparing.iter_mut().for_each(Vec::clear);
    }

    fn start_round(&mut self, prepared: Result<Arc<Draft>, Error>) -> Result<()> {
        let prompts = self.draft.preparing.take().unwrap_or_default();
        self.detail = None;
        if self.phase != Phase::Free || prompts.is_empty() {
            match (&self.state().draft, prepared) {
                (Some(_), Ok(draft)) => self.draft.open = Some(draft),
                (Some(_), Err(_)) => {}
                (None, _) => self.remove_draft_files(),
            }
            // With no prompts its turn is over already, and another may be running.
            if !prompts.is_empty() {
                self.end_turn(TurnOutcome::Interrupted, None);
            }
            return Ok(());
        }
        let draft = match prepared {
            Err(Error::Stopped) => {
                self.prepare_draft(prompts);
                return Ok(());
            }
            Err(error) if self.state().draft.is_none() => fail!("No draft could be made: {error}."),
            prepared => prepared.map_err(unusable)?,
        };
        self.draft.open = Some(draft.clone());
        if self.state().draft.is_none() {
            self.commit(Input::Record(Event::DraftOpened))?;
            if let caveats @ [_, ..] = &draft.caveats()[..] {
                self.editor().tell(Notice::new(Level::Info, caveats.join(" ")));
                self.note(caveats.join(" "));
            }
        }
        let agent = Agent::named(&self.state().agent, &self.policy.config)?;
        let mut context = vec![briefing(&draft, self.project.root(), agent.kind.wraps_commands)];
        self.ensure_agent(agent)?;
        context.extend(self.root_instructions());
        for mut prompt in prompts {
            prompt.context.splice(0..0, std::mem::take(&mut context));
            self.send_prompt(prompt);
        }
        Ok(())
    }
}

fn briefing(draft: &Draft, workspace: &std::path::Path, is_offline: bool) -> String {
    let mut text = "You are working in a private draft of the workspace. Edit, build and test freely: the user reviews all \
                    of your changes once, when your turn ends. Ignored files, secret files and `.git` never leave the \
                    draft, so do not commit."
        .to_owned();
    if draft.root() != workspace {
        text += &format!(
            " The draft is at {}; {} is read-only.",
            draft.root().display(),
            workspace.display()
        );
    }
    if is_offline {
        text += &format!(
            " Commands have no network and cannot read secret files. If one needs the network, run it again with the \
             comment `{NETWORK_MARK}` at its end, and the user will be asked."
        );
    }
    text
}
