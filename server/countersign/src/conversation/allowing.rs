//! Journals exactly what an allowed call may do, and only then starts it.

use std::path::PathBuf;

use countersign_agents::Answer;
use countersign_core::action::{Action, Mode};
use countersign_core::change::Changes;
use countersign_core::decide::{Input, Refusal};
use countersign_core::event::{CallOutcome, Event, Grant, ItemId};
use countersign_core::structure::FolderChange;
use countersign_core::verdict::Decider;
use countersign_core::version::Version;
use countersign_core::visible;
use countersign_host::file_facts;
use countersign_host::folders;
use countersign_policy::{reach, rules};

use super::agent::{Agent, reads};
use super::approvals::Consent;
use super::commands::{Commands, Run};
use super::context::{Context, Effect};
use super::delegation::Delegation;
use super::edit::Edit;
use super::gate::Case;
use super::refusing::{Target, refuse};
use super::writer::EditTask;
use crate::failure::{Result, fail};
use crate::mailbox::Mailbox;

pub struct Allowed<'a> {
    pub target: Target,
    pub by: Decider,
    pub consent: Consent,
    pub case: &'a mut Case,
    /// For the model.
    pub note: Option<String>,
}

pub enum Message {
    /// The answer to an allowed read, and a note for the model.
    Read(ItemId, Answer, Option<String>),
    /// An edit was made in the draft. The notes are for the model.
    Drafted(ItemId, Result<Vec<String>>),
}

pub fn handle(cx: &mut Context, agent: &mut Agent, message: Message) {
    match message {
        Message::Read(call, answer, note) => agent.answer(call, answer, note),
        Message::Drafted(call, Err(failure)) => agent.give_up(cx, call, failure.message),
        Message::Drafted(call, Ok(notes)) => {
            cx.record(Event::Finished { call, outcome: CallOutcome::Done, output: String::new() });
            agent.answer_edit(call, true, notes);
        }
    }
}

/// An edit of the real workspace is returned instead, for the writer to journal once it has checked the disk.
pub fn carry_out(
    cx: &mut Context,
    agent: &mut Agent,
    (commands, delegation): (&mut Commands, &mut Delegation),
    mailbox: &Mailbox<Message>,
    allowed: Allowed,
) -> Result<Option<Box<EditTask>>> {
    let Allowed { target: (call, seen), by, consent, case, note } = allowed;
    let action = cx.state().calls.get(&call).ok_or(Refusal::NotPending)?.action.clone();
    let commit =
        |cx: &mut Context, grant| cx.commit(Input::Allow { call, seen, by: by.clone(), grant });
    match (action, consent, case.edit.clone()) {
        (action, _, Some(Edit { file, is_exact, is_temporary: false }))
            if cx.workplace.is_real() || action.is_held() =>
        {
            let task = EditTask {
                call,
                seen,
                by,
                file,
                is_exact,
                may_save: false,
                is_held: action.is_held(),
                last_hunk: None,
                rules: Vec::new(),
            };
            return Ok(Some(Box::new(task)));
        }
        (_, _, Some(edit)) => {
            commit(cx, Grant::Drafted)?;
            write_unreviewed(cx, agent, mailbox, call, edit);
        }
        (Action::Command { line, cwd, .. }, consent, _) => {
            let Some(process) = agent.process() else { fail!("The agent has stopped.") };
            let is_outside = matches!(consent, Consent::OutsideSandbox);
            let includes = if is_outside { Vec::new() } else { std::mem::take(&mut case.includes) };
            let needs_restart = !includes.is_empty() && !process.profile.kind.wraps_commands;
            includes.iter().try_for_each(|folder| include(cx, agent, folder.clone()))?;
            // An undo may have removed a folder that is still taken in.
            let again = case.analysis.iter().flat_map(|it| reach::new_checkouts(it));
            let again = again.map(|(it, _)| it).filter(|it| cx.state().included.contains(it));
            let folders = Vec::from_iter(includes.into_iter().chain(again).filter(|_| !is_outside));
            let make_folders = |cx: &mut Context| {
                folders.into_iter().try_for_each(|folder| make_if_missing(cx, call, folder))
            };
            if needs_restart {
                make_folders(cx)?;
                let reason = "The user has taken that folder in, and your commands can write it from their next prompt. \
                                  End your turn, and tell them so.";
                refuse(cx, agent, (call, seen), Decider::Failure, reason.into());
                return Ok(None);
            }
            if rules::is_by_confined(&by) {
                case.lending.withhold_hosts();
            }
            let mut run = Run::of_command(cx, process, (call, line, cwd), case, is_outside)?;
            run.is_users_decision = by == Decider::User;
            let (logins, has_network) = (run.lending.names(), run.lending.has_network);
            commit(cx, Grant::Run { confinement: run.confinement, logins, has_network })?;
            match make_folders(cx) {
                Ok(()) => commands.start(cx, agent, run, note),
                Err(error) => {
                    let why = format!("Its folder could not be made: {error}.");
                    agent.give_up(cx, call, why)
                }
            }
        }
        (_, Consent::Answers(answers), _) => {
            commit(cx, Grant::Answers { answers: answers.clone() })?;
            agent.answer(call, Answer::Answers(answers), note);
        }
        (action, Consent::Plan { amended, in_draft }, _) => {
            commit(cx, Grant::Plan { amended: amended.clone() })?;
            if let (Action::Plan { text }, true) = (action, in_draft) {
                cx.record(Event::done(call));
                let prompt = format!("Carry out the plan.\n\n{}", amended.unwrap_or(text));
                cx.effects.extend(
                    visible::joined([prompt].into_iter().chain(note), "\n\n")
                        .map(|it| Effect::GoOn(Mode::Draft, it)),
                );
            } else {
                agent.answer(call, Answer::Plan { amended }, note);
            }
        }
        (Action::Read { path, extent, .. }, ..) => {
            commit(cx, Grant::AsAsked)?;
            let (project, workplace) = (cx.project.clone(), cx.workplace.clone());
            let edited = cx.editor.buffers.borrow().edited(&path);
            let (names, notes) = (case.secret_names.take(), agent.instructions_for(call));
            let tmp = agent.process().and_then(|it| it.broker.tmp()).cloned();
            mailbox.offload(move || {
                if let Some(Err(cause)) = tmp.map(|it| it.show_to_agent(&path)) {
                    let message = format!("{} cannot be read: {cause}.", visible::path(&path));
                    return Message::Read(call, Answer::Deny { message }, None);
                }
                let (answer, own) =
                    reads::answer((&project, &workplace), (&path, extent), edited, names);
                let notes = notes.into_iter().chain(own.map(Into::into)).chain(note);
                Message::Read(call, answer, visible::joined(notes, "\n\n"))
            });
        }
        (Action::Delegate { agent: worker, task, mode }, ..) => {
            commit(cx, Grant::AsAsked)?;
            if let Err(why) = delegation.delegate(cx, call, worker, task, mode) {
                agent.give_up(cx, call, why);
            }
        }
        (Action::Loss { .. } | Action::Connect { .. }, ..) => {
            commit(cx, Grant::AsAsked)?;
            commands.questions.allow(cx, call);
            cx.record(Event::done(call));
        }
        (Action::Tool { .. }, ..) => {
            commit(cx, Grant::AsAsked)?;
            commands.start(cx, agent, Run::of_tool(cx, call), note);
        }
        _ => {
            commit(cx, Grant::AsAsked)?;
            agent.answer(call, Answer::Allow, note);
        }
    }
    Ok(None)
}

/// Only what exists can be opened to a command, and git takes an empty folder for a new checkout. Undo removes it again.
fn make_if_missing(cx: &mut Context, call: ItemId, path: PathBuf) -> std::io::Result<()> {
    if !path.exists() {
        folders::create(&path)?;
        let (after, mut changes) = (file_facts::mode(&path), Changes::default());
        changes.structure.folders.push(FolderChange { path, before: None, after });
        cx.record(Event::Changed { call, turn: cx.state().turn, changes });
    }
    Ok(())
}

/// For a file of a draft, or a temporary one.
fn write_unreviewed(
    cx: &Context,
    agent: &mut Agent,
    mailbox: &Mailbox<Message>,
    call: ItemId,
    edit: Edit,
) {
    let (Edit { file, is_exact, is_temporary }, notes) = (edit, agent.instructions_for(call));
    if is_exact {
        return agent.answer_edit(call, false, notes);
    }
    let tmp = agent.process().and_then(|it| it.broker.tmp()).filter(|_| is_temporary).cloned();
    let (draft, synced, none) =
        (cx.workplace.draft().cloned(), cx.syncs.waiter(), Version::default());
    let write = move || {
        synced()?;
        match (tmp, draft, &file.renamed_to) {
            (Some(tmp), _, None) => tmp.write(&file.path, &file.before, &file.after)?,
            (Some(tmp), _, Some(to)) => tmp
                .write(to, &none, &file.after)
                .and_then(|()| tmp.write(&file.path, &file.before, &none))?,
            (None, Some(draft), to) => {
                draft.edit(&file.path, &file.before, &file.after, to.as_deref())?
            }
            (None, None, _) => fail!("The agent has stopped."),
        }
        Ok(notes)
    };
    mailbox.offload(move || Message::Drafted(call, write()));
}

/// Journals that the user has taken a folder in, and opens it to the next command.
pub fn include(cx: &mut Context, agent: &Agent, folder: PathBuf) -> Result<()> {
    if cx.mode() == Mode::Draft {
        fail!("A draft has only the workspace. Choose another mode to work in other folders.");
    }
    if !cx.scope().holds(&folder) {
        let item = cx.next_item();
        cx.commit(Event::Included { item, folder }.into())?;
    }
    if let Some(sandbox) = agent.process().and_then(|it| it.sandbox.as_ref()) {
        sandbox.include(&cx.state().included);
    }
    Ok(())
}
