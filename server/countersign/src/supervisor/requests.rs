//! Routes each command and request. Whatever happens, it gets one reply.

use countersign_core::decide::{Input, Refusal};
use countersign_core::event::{Direction, Event, HunkState, ItemId, TurnOutcome};
use countersign_core::visible;
use countersign_protocol::methods::*;
use countersign_protocol::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Supervisor;
use super::conversations::Aim;
use crate::conversation::{Conversation, Mail, parse_approval_id};
use crate::editor::Notice;
use crate::failure::{Cause, Failure, Reply, Result, fail};
use crate::{attachments, wire};

const TITLE_CHARS: usize = 200;

impl Supervisor {
    /// A handler that answers later takes `reply` with it.
    pub(super) fn on_request(
        &mut self,
        method: &str,
        params: &Value,
        reply: &mut Reply,
    ) -> Result<()> {
        let result = match method {
            START_TURN => json!(self.start_turn(parse(params, "prompt")?, reply)?),
            WARM_UP => {
                json!(self.with_settings(parse(params, "conversation")?, reply, |it| it.prepare())?)
            }
            CONFIGURE => json!(self.with_settings(
                parse(params, "conversation")?,
                reply,
                |it| Ok(reference(it))
            )?),
            NEW_CONVERSATION => {
                let settings: Settings = parse(params, "agent")?;
                let project = self.project(settings.root.as_deref())?;
                let conversation = self.create(&project, &settings)?;
                conversation.configure(&settings)?;
                json!(reference(conversation))
            }
            INTERRUPT => json!(self.interrupt(conversation_in(params)?)?),
            RESUME => json!(ConversationRef {
                conversation: Some(self.resume(conversation_in(params)?)?)
            }),
            RENAME => json!(self.rename(parse(params, "title")?)?),
            DELETE => json!(self.delete(conversation_in(params)?.as_deref())?),
            EXPORT => json!(self.export(parse(params, "conversation")?, reply)?),

            APPROVE | REJECT | ACCEPT_HUNK | REJECT_HUNK | AMEND | ANSWER | ALLOW_ALWAYS
            | RUN_UNSANDBOXED => self.decide(method, &parse(params, "id")?, reply)?,
            REVIEW => {
                let (conversation, call) =
                    self.approval(&parse::<ApprovalRef>(params, "id")?.id)?;
                json!(conversation.review(call)?)
            }

            REVISE_DRAFT => {
                let revision: Revision = parse(params, "prompt")?;
                let conversation = self.find(revision.conversation.as_deref())?;
                json!(conversation.revise_draft(&revision).map(|()| reference(conversation))?)
            }
            RUN_IN_DRAFT => {
                let DraftCommand { conversation, command } = parse(params, "command")?;
                json!(self.find(conversation.as_deref())?.run_in_draft(&command, reply)?)
            }

            UNDO => json!(self.revert(Direction::Undo, parse(params, "conversation")?, reply)?),
            REDO => json!(self.revert(Direction::Redo, parse(params, "conversation")?, reply)?),
            CHANGES => {
                let query: ChangesQuery = parse(params, "conversation")?;
                let conversation = self.find(query.conversation.as_deref())?;
                json!(conversation.changes(&query, reply.defer(), |_, changes| Ok(changes)))
            }

            RULES => json!(self.rules(conversation_in(params)?)?),
            ADD_RULE => json!(self.add_rule(&parse(params, "pattern")?)?),
            REVOKE_RULE => json!(self.revoke_rule(&parse::<IdRef>(params, "id")?.id)?),
            DISMISS => {
                json!(self.editor().notices.borrow_mut().dismiss(&parse::<IdRef>(params, "id")?.id))
            }
            SHOW => json!(self.show(parse(params, "what")?, reply)?),
            STATUS => {
                self.refresh();
                json!(self.status())
            }
            TRANSCRIPT => json!(self.transcript(parse(params, "conversation")?, reply)?),
            HISTORY => json!(self.history(reply)),
            CONTEXT => json!(self.preview_context(parse(params, "prompt")?, reply)?),
            COMPLETE => json!(self.complete(parse(params, "text")?, reply)?),
            AGENTS => json!(self.agents()?),
            DOCTOR => json!(self.doctor(reply)?),
            _ => {
                return Err(Failure::because(
                    Cause::UnknownMethod,
                    format!("Countersign has no `{method}`. It may need an update."),
                ));
            }
        };
        reply.defer().send(Ok(result));
        Ok(())
    }

    pub(super) fn approval(&mut self, id: &str) -> Result<(&mut Conversation, ItemId)> {
        let (conversation, call) = parse_approval_id(id).ok_or(Refusal::NotPending)?;
        Ok((
            self.conversations
                .iter_mut()
                .find(|it| it.id == conversation)
                .ok_or(Refusal::NotPending)?,
            call,
        ))
    }

    pub(super) fn apply_rules(&mut self) {
        self.conversations.iter_mut().for_each(Conversation::apply_rules);
    }

    fn start_turn(&mut self, turn: StartTurn, reply: &mut Reply) -> Result<()> {
        let (window, wants_diagnostics) =
            (self.window.clone(), attachments::wants_diagnostics(&turn));
        let open_before: Vec<String> = self.conversations.iter().map(|it| it.id.clone()).collect();
        let conversation = self.choose(&turn.settings, Aim::Prompt)?;
        let (reply, mail) = (reply.defer(), window.post.mail.clone());
        let send = move |conversation: &mut Conversation, diagnostics| {
            conversation.when_free(move |it| {
                let started = it.prompt(&turn, &diagnostics).map(|()| reference(it));
                // The next prompt must not find itself with the agent or the mode that was just refused.
                if started.is_err() && it.state().turn == 0 && !open_before.contains(&it.id) {
                    let _ = mail.send(Mail::Retire(it.id.clone()));
                }
                reply.send(started);
            });
        };
        match wants_diagnostics {
            true => conversation
                .mailbox
                .await_then(async move { window.editor.diagnostics().await }, send),
            false => send(conversation, Ok(Vec::new())),
        }
        Ok(())
    }

    fn with_settings<T: serde::Serialize>(
        &mut self,
        settings: Settings,
        reply: &mut Reply,
        then: impl FnOnce(&mut Conversation) -> Result<T> + 'static,
    ) -> Result<()> {
        let conversation = self.choose(&settings, Aim::SetUp)?;
        let reply = reply.defer();
        conversation
            .when_free(move |it| reply.send(it.configure(&settings).and_then(|()| then(it))));
        Ok(())
    }

    /// With nothing running there is nothing to do, which is no error: the turn may just have ended.
    fn interrupt(&mut self, id: Option<String>) -> Result<()> {
        let id = match id.or(self.current.clone()) {
            Some(id) => Some(self.locate(Some(&id))?.1),
            None => None,
        };
        if let Some(named) = self.conversations.iter_mut().find(|it| Some(&it.id) == id.as_ref()) {
            let was_running = named.state().running;
            named.interrupt(TurnOutcome::Interrupted);
            if was_running {
                return Ok(());
            }
        }
        for other in self.conversations.iter().filter(|it| it.state().running && !it.is_worker()) {
            let message = format!(
                "No turn is running in this conversation. Another is still at work: {}",
                other.state().title
            );
            let stop = wire::offer("Interrupt that one", INTERRUPT, reference(other));
            self.editor().tell(Notice::new(Level::Info, message).offering(stop));
        }
        Ok(())
    }

    fn rename(&mut self, Rename { conversation, title }: Rename) -> Result<()> {
        let title = visible::headline(&title, TITLE_CHARS);
        if title.is_empty() {
            fail!("The title is empty.");
        }
        self.find(conversation.as_deref())?.commit(Input::Record(Event::Renamed { title }))
    }

    fn decide(&mut self, command: &str, decision: &Decision, reply: &mut Reply) -> Result<Value> {
        let (conversation, call) = self.approval(&decision.id)?;
        match command {
            AMEND => return Ok(json!(conversation.amend(call, decision)?)),
            APPROVE => conversation.approve(call, decision, reply)?,
            ACCEPT_HUNK => conversation.decide_hunk(call, decision, HunkState::Accepted, reply)?,
            REJECT_HUNK => conversation.decide_hunk(call, decision, HunkState::Rejected, reply)?,
            ANSWER => conversation.answer_questions(call, decision)?,
            RUN_UNSANDBOXED => conversation.run_unsandboxed(call, decision)?,
            ALLOW_ALWAYS => {
                conversation.allow_always(call, decision, reply)?;
                self.apply_rules();
            }
            _ => conversation.reject(call, decision, reply)?,
        }
        Ok(Value::Null)
    }

    fn revert(&mut self, direction: Direction, request: Revert, reply: &mut Reply) -> Result<()> {
        let conversation = self.find(request.conversation.as_deref())?;
        let mut reply = reply.defer();
        conversation.when_free(move |it| {
            it.revert(direction, request, &mut reply).unwrap_or_else(|failure| reply.fail(failure))
        });
        Ok(())
    }
}

fn reference(conversation: &Conversation) -> ConversationRef {
    ConversationRef { conversation: Some(conversation.id.clone()) }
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
