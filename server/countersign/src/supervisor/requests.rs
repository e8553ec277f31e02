//! Routes each command and request. Whatever happens, it gets one reply.

use countersign_core::decide::Refusal;
use countersign_core::event::{Event, HunkState};
use countersign_core::visible;
use countersign_protocol::methods::*;
use countersign_protocol::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Supervisor;
use super::conversations::Aim;
use crate::conversation::{Conversation, Mail, Message, Request, Subject, Verb};
use crate::editor::Notice;
use crate::failure::{Cause, Failure, Reply, Result, fail};
use crate::mailbox::off_loop;
use crate::present::{self, changes};
use crate::{attachments, doctor, wire};

const DECISIONS: [(&str, Verb); 12] = [
    (APPROVE, Verb::Approve),
    (ALLOW_ALWAYS, Verb::AllowAlways),
    (RUN_UNSANDBOXED, Verb::RunUnsandboxed),
    (ANSWER, Verb::Answer),
    (REJECT, Verb::Reject),
    (ACCEPT_HUNK, Verb::Hunk(HunkState::Accepted)),
    (REJECT_HUNK, Verb::Hunk(HunkState::Rejected)),
    (AMEND, Verb::Amend),
    (COMMENT, Verb::Comment),
    (RESOLVE, Verb::Resolve),
    (REOPEN, Verb::Reopen),
    (RESET, Verb::Reset),
];
const TITLE_CHARS: usize = 200;

impl Supervisor {
    /// A handler that has a result, or answers later, takes `reply` with it.
    pub(super) fn on_request(
        &mut self,
        method: &str,
        params: &Value,
        reply: &mut Reply,
    ) -> Result<()> {
        match method {
            START_TURN => self.start_turn(parse(params, "prompt")?, reply),
            WARM_UP | CONFIGURE => {
                let settings: Settings = parse(params, "conversation")?;
                let request = if method == WARM_UP { Request::WarmUp } else { Request::Configure };
                self.choose(&settings, Aim::SetUp)?.request(request(settings), reply)
            }
            NEW_CONVERSATION => {
                let settings: Settings = parse(params, "agent")?;
                let project = self.project(settings.root.as_deref())?;
                self.create(&project, &settings, None)?.request(Request::Configure(settings), reply)
            }
            INTERRUPT => self.interrupt(conversation_in(params)?),
            STOP | WITHDRAW => {
                let ItemRef { conversation, item } = parse(params, "item")?;
                let request = if method == STOP { Request::Stop } else { Request::Withdraw };
                self.find(conversation.as_deref())?.request(request(item), reply)
            }
            COMPACT => {
                self.find(conversation_in(params)?.as_deref())?.request(Request::Compact, reply)
            }
            RESUME => self.resume(conversation_in(params)?)?.request(Request::Resume, reply),
            CONTINUE_IN_TERMINAL => {
                self.find(conversation_in(params)?.as_deref())?.request(Request::HandOver, reply)
            }
            RENAME => self.rename(parse(params, "title")?, reply),
            DELETE => self.delete(conversation_in(params)?.as_deref(), reply),
            EXPORT => self.export(parse(params, "conversation")?, reply),

            REVIEW => reply.with(self.review(&parse::<ApprovalRef>(params, "id")?.id)?.review()),
            REVISE_DRAFT => {
                let revision: Revision = parse(params, "prompt")?;
                let conversation = self.find(revision.conversation.as_deref())?;
                conversation.request(Request::Revise(revision), reply)
            }
            RUN_IN_DRAFT => {
                let DraftCommand { conversation, command } = parse(params, "command")?;
                self.find(conversation.as_deref())?.request(Request::RunInDraft(command), reply)
            }
            TEST_DRAFT | OPEN_TERMINAL => {
                let request =
                    if method == TEST_DRAFT { Request::TestDraft } else { Request::OpenTerminal };
                self.find(conversation_in(params)?.as_deref())?.request(request, reply)
            }
            RUN_AGAIN => {
                let again: RunAgain = parse(params, "conversation")?;
                self.find(Some(&again.conversation))?.request(Request::RunAgain(again), reply)
            }
            INCLUDE => {
                let Include { conversation, folder } = parse(params, "folder")?;
                self.find(conversation.as_deref())?.request(Request::Include(folder), reply)
            }
            UNDO | REDO | REWIND => {
                let revert: Revert = parse(params, "conversation")?;
                let direction = match method {
                    UNDO => Direction::Undo,
                    REDO => Direction::Redo,
                    _ => Direction::Rewind,
                };
                let conversation = self.find(revert.conversation.as_deref())?;
                conversation.request(Request::Revert(direction, revert), reply)
            }
            FORK => self.fork(parse(params, "conversation")?, reply),
            CHANGES => {
                let query: ChangesQuery = parse(params, "conversation")?;
                reply.when(changes::query(self.for_changes(&query)?, &query)?)
            }

            RULES => reply.when(self.rules(conversation_in(params)?)?),
            ADD_RULE => self.add_rule(parse(params, "pattern")?, reply),
            REVOKE_RULE => self.revoke_rule(parse::<IdRef>(params, "id")?.id, reply),
            TRUST_PROJECT | IMPORT_RULES => {
                let mut choice: SetupChoice = parse(params, "root")?;
                choice.agent = choice.agent.or(self.current().map(|it| it.state().agent.clone()));
                let (project, method, reply) =
                    (self.project(choice.root.as_deref())?, method.to_owned(), reply.defer());
                self.mailbox.offload(move || {
                    let served = super::own_setup::serve(&project, &method, choice);
                    super::Message::OwnSetup(project, served, reply)
                });
                Ok(())
            }
            DISMISS => {
                self.editor.notices.borrow_mut().dismiss(&parse::<IdRef>(params, "id")?.id);
                Ok(())
            }
            SHOW => self.show(parse(params, "what")?, reply),
            STATUS => reply.with(self.status()),
            TRANSCRIPT => self.transcript(parse(params, "conversation")?, reply),
            HISTORY => reply.when(self.history()),
            PROMPTS => reply.when(self.prompts()?),
            CONTEXT => self.preview_context(parse(params, "prompt")?, reply),
            COMPLETE => self.complete(parse(params, "text")?, reply),
            AGENTS => reply.when(self.agents()),
            DOCTOR => {
                let project = self.project(None)?;
                reply.when(off_loop(move || Ok(doctor::check(&project))))
            }
            _ => match DECISIONS.iter().find(|(command, _)| *command == method) {
                Some((_, verb)) => self.decide(*verb, parse(params, "id")?, reply),
                None => {
                    let message = format!("Countersign has no `{method}`. It may need an update.");
                    Err(Failure::because(Cause::UnknownMethod, message))
                }
            },
        }
    }

    /// An approval that the user is looking at, as it stands against its file now.
    pub(super) fn review(&mut self, id: &str) -> Result<present::Approval<'_>> {
        let (conversation, subject) = self.owner_of(id)?;
        conversation.note_review(subject);
        Ok(present::Approval::of(conversation, subject).ok_or(Refusal::NotPending)?)
    }

    /// The conversation that a query is about, once its changes are known.
    pub(super) fn for_changes(&mut self, query: &ChangesQuery) -> Result<&Conversation> {
        self.shown.update(&self.editor, &mut self.conversations, query.draft == Some(true));
        match self.find(query.conversation.as_deref())? {
            found if found.is_reading() => {
                Err(Failure::busy("The conversation is still being read."))
            }
            found => Ok(found),
        }
    }

    fn owner_of(&mut self, id: &str) -> Result<(&mut Conversation, Subject)> {
        let (conversation, subject) = Subject::parse(id).ok_or(Refusal::NotPending)?;
        // Once the user looks at a draft from before a restart, their next prompt or undo is about it.
        if self.unchosen.remove(conversation) {
            self.current.get_or_insert_with(|| conversation.into());
        }
        Ok((self.opened_mut(conversation).ok_or(Refusal::NotPending)?, subject))
    }

    fn decide(&mut self, verb: Verb, mut decision: Decision, reply: &mut Reply) -> Result<()> {
        let (conversation, subject) = self.owner_of(&decision.id)?;
        if verb == Verb::Reject && decision.reason.is_none() {
            let approval = present::Approval::of(conversation, subject);
            decision.reason = approval.and_then(|it| it.reason_to_reject());
        }
        conversation.request(Request::Decide(subject, verb, Box::new(decision)), reply)?;
        let pending = present::Approval::of(conversation, subject).filter(|_| !verb.decides());
        reply.with(pending.map(|approval| approval.review()))
    }

    fn start_turn(&mut self, turn: StartTurn, reply: &mut Reply) -> Result<()> {
        let (editor, mail) = (self.editor.clone(), self.mail());
        let open_before = self.open_ids();
        let conversation = self.choose(&turn.settings, Aim::Prompt)?;
        let (id, wants_diagnostics) =
            (conversation.cx.id.clone(), attachments::wants_diagnostics(&turn));
        let is_first = !open_before.contains(&id);
        let prompt =
            move |diagnostics| Request::Prompt { turn: Box::new(turn), diagnostics, is_first };
        if !wants_diagnostics {
            return conversation.request(prompt(Ok(Vec::new())), reply);
        }
        let reply = reply.defer();
        mail.when(async move {
            Mail::For(id, Message::Request(prompt(editor.diagnostics().await), reply))
        });
        Ok(())
    }

    /// With nothing running there is nothing to do, which is no error: the turn may just have ended.
    fn interrupt(&mut self, id: Option<String>) -> Result<()> {
        if let Some(id) = id.or(self.current.clone()) {
            if let Some(named) = self.opened_mut(&id) {
                let was_running = named.state().running;
                named.request(Request::Interrupt, &mut Reply::default())?;
                if was_running {
                    return Ok(());
                }
            } else if !self.is_opening() && !self.lookups.is_reading() {
                self.locate(Some(&id))?;
            }
        }
        for other in self.conversations.iter().filter(|it| it.state().running && !it.is_worker()) {
            let title = &other.state().title;
            let message = format!(
                "No turn is running in this conversation. Another is still at work: {title}"
            );
            let stop = wire::offer("Interrupt that one", INTERRUPT, other.reference());
            self.editor.tell(Notice::new(Level::Info, message).offering(stop));
        }
        Ok(())
    }

    fn rename(&mut self, Rename { conversation, title }: Rename, reply: &mut Reply) -> Result<()> {
        let title = visible::headline(&title, TITLE_CHARS);
        if title.is_empty() {
            fail!("The title is empty.");
        }
        self.find(conversation.as_deref())?
            .request(Request::Record(Event::Renamed { title }), reply)
    }
}

pub fn is_decision(method: &str) -> bool {
    DECISIONS.iter().any(|(command, _)| *command == method)
}

fn conversation_in(params: &Value) -> Result<Option<String>> {
    Ok(parse::<ConversationRef>(params, "conversation")?.conversation)
}

/// A string alone stands for the field `shorthand`. Lua sends an empty table as a list.
fn parse<T: DeserializeOwned>(params: &Value, shorthand: &str) -> Result<T> {
    let params = match params {
        Value::String(_) => &json!({ shorthand: params }),
        _ if params.is_null() || *params == json!([]) => &json!({}),
        params => params,
    };
    T::deserialize(params).map_err(|error| {
        Failure::because(Cause::BadArgument, format!("The argument is not valid: {error}."))
    })
}
