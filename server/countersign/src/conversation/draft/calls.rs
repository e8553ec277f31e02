//! The agent's edits and commands, carried out in the draft.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use countersign_agents::{Answer, Rewrite};
use countersign_core::action::{Action, Fate};
use countersign_core::change::Digest;
use countersign_core::decide::Input;
use countersign_core::draft::Ran;
use countersign_core::event::{CallOutcome, Confinement, Event, Grant, ItemId};
use countersign_core::state::Stage;
use countersign_core::{text, visible};
use countersign_host::draft::Draft;
use countersign_host::file_facts;
use countersign_host::shell::{self, GrantId, Release};

use super::gate::wants_network;
use super::testing;
use crate::conversation::Conversation;
use crate::failure::{Failure, Result, fail};
use crate::project::Project;
use crate::script::Tests;

const LINE_BYTES: usize = 1024;

pub(super) struct Running {
    line: String,
    /// `None` for an agent that runs its commands itself.
    grant: Option<GrantId>,
    tests: Option<Tests>,
}

/// An edit that is ready to be made in the draft.
pub struct Drafted {
    path: PathBuf,
    before: Option<Digest>,
    /// `None` deletes the file.
    after: Option<Vec<u8>>,
    moves_to: Option<PathBuf>,
    /// The agent's own tool writes just the same.
    by_agent: bool,
}

impl Drafted {
    /// Blocks. `given` is the path as the agent put it.
    pub fn plan(
        draft: &Draft,
        project: &Project,
        action: &Action,
        given: &Path,
        rewrite: Option<&dyn Rewrite>,
    ) -> Result<Self> {
        let Action::Edit { path, named, fate } = action else { fail!("This call is not an edit.") };
        let relative = |path: &Path| match path.strip_prefix(project.root())? {
            path if project.secrets.is_secret(path) => fail!(
                "`{}` may hold secrets, so a draft cannot change it. Ask the user to.",
                visible::path(path)
            ),
            path => Ok(path.to_owned()),
        };
        let path = relative(path)?;
        let bytes = draft.read(&path)?;
        if !fate.is_stays() && (bytes.is_none() || named.is_some()) {
            fail!(
                "`{}` is not an ordinary file. Use a command to move or delete it.",
                visible::path(given)
            );
        }
        let digest = bytes.as_deref().map(Digest::of);
        let Some(rewrite) = rewrite else {
            return Ok(Self { path, before: digest, after: None, moves_to: None, by_agent: false });
        };
        let before = bytes.as_deref().map(text::decode).transpose();
        let before = before.map_err(|why| {
            Failure::new(format!("`{}` cannot be edited: {why}.", visible::path(&path)))
        })?;
        let written = rewrite.apply(before.as_deref()).map_err(Failure::new)?;
        let after = Some(text::encode_like(
            bytes.as_deref().unwrap_or(written.as_bytes()),
            &text::normalize(&written),
        ));
        let is_exact = given == draft.root().join(&path)
            && rewrite.is_exact(bytes.as_deref().unwrap_or_default());
        let moves_to = match fate {
            Fate::MovedTo(to) if draft.read(&relative(to)?)?.is_some() => {
                fail!("`{}` exists, so nothing can be moved there.", visible::path(to))
            }
            Fate::MovedTo(to) => Some(relative(to)?),
            _ => None,
        };
        let by_agent = is_exact && moves_to.is_none() && file_facts::has_room_for_suffix(&path);
        Ok(Self { path, before: digest, after, moves_to, by_agent })
    }
}

impl Conversation {
    pub(in crate::conversation) fn write_in_draft(
        &mut self,
        call: ItemId,
        action: &Action,
        drafted: Drafted,
    ) {
        let (Some(draft), Action::Edit { path, .. }) = (self.draft.open.clone(), action) else {
            return self.give_up(call, "There is no draft.".into());
        };
        let notes = self.nested_instructions(call, path);
        let note = move |own: Option<&str>| {
            Some(notes.iter().map(String::as_str).chain(own).collect::<Vec<_>>().join("\n\n"))
                .filter(|it| !it.is_empty())
        };
        if drafted.by_agent {
            return self.answer(call, Answer::Allow, note(None));
        }
        let Drafted { path, before, after, moves_to, .. } = drafted;
        let write =
            move || draft.edit(&path, before.as_ref(), after.as_deref(), moves_to.as_deref());
        self.mailbox.offload(write, move |conversation, written| match written {
            Err(error) => conversation.give_up(call, error.to_string()),
            Ok(()) => {
                conversation.record(Input::Finish {
                    call,
                    outcome: CallOutcome::Done,
                    output: String::new(),
                });
                let own =
                    "Countersign wrote the file for you. Read it again before you next change it.";
                conversation.answer(call, Answer::Written, note(Some(own)));
                conversation.live.remove(&call);
            }
        });
    }

    /// How a command is confined in the draft, if there is one.
    pub(in crate::conversation) fn confinement_in_draft(
        &self,
        line: &str,
    ) -> Option<(Confinement, shell::Confinement)> {
        let can_be_offline = self.process.as_ref()?.agent.kind.wraps_commands;
        self.draft.open.as_ref().map(|_| match can_be_offline && !wants_network(line) {
            true => (Confinement::Draft, shell::Confinement::Offline),
            false => (Confinement::DraftWithNetwork, shell::Confinement::Workspace),
        })
    }

    pub(in crate::conversation) fn expect_in_draft(
        &mut self,
        call: ItemId,
        grant: Option<GrantId>,
        tests: Option<Tests>,
    ) {
        if let Some(line) = self.command_in_draft(call) {
            self.draft.commands.insert(call, Running { line, grant, tests });
        }
    }

    /// The agent hears of the end only afterwards, so that its next edit does not count as tested.
    pub(in crate::conversation) fn exited_in_draft(
        &mut self,
        grant: GrantId,
        status: ExitStatus,
        release: Release,
    ) {
        let ended = self.draft.commands.extract_if(|_, it| it.grant == Some(grant)).next();
        if let Some((_, Running { line, tests, .. })) = ended {
            // A command that was stopped may have had more to test.
            let tests =
                if status.signal().is_some() { tests.map(Tests::unfinished) } else { tests };
            self.record_run(line, shell::exit_code(status), tests, false, move |_| drop(release));
        }
    }

    /// An agent that runs its commands itself has finished a call.
    pub(in crate::conversation) fn finished_in_draft(&mut self, call: ItemId, succeeded: bool) {
        let ended =
            self.draft.commands.extract_if(|id, it| *id == call && it.grant.is_none()).next();
        if let Some((_, Running { line, tests, .. })) = ended {
            self.record_run(line, i32::from(!succeeded), tests, false, |_| {});
        }
    }

    pub(super) fn record_run(
        &mut self,
        line: String,
        status: i32,
        tests: Option<Tests>,
        by_user: bool,
        then: impl FnOnce(&mut Self) + 'static,
    ) {
        let Some(draft) = self.draft.open.clone() else { return then(self) };
        let look = move || {
            let is_readable = draft.catch_up().is_ok();
            let (test_status, ended) = tests.as_ref().map(Tests::outcome).unwrap_or_default();
            (tests.map(|_| testing::tested(is_readable.then_some(&draft), ended)), test_status)
        };
        self.mailbox.offload(look, move |conversation, (tested, test_status)| {
            let line = visible::shorten(&line, LINE_BYTES).into_owned();
            let ran = Ran { line, status, by_user, tested, test_status };
            conversation.record(Input::Record(Event::DraftRan(ran)));
            then(conversation);
        });
    }

    fn command_in_draft(&self, call: ItemId) -> Option<String> {
        let call = self.state().calls.get(&call)?;
        match (&call.action, &call.stage) {
            (
                Action::Command { line, .. },
                Stage::Allowed(Grant::Run {
                    confinement: Confinement::Draft | Confinement::DraftWithNetwork,
                }),
            ) => Some(line.clone()),
            _ => None,
        }
    }
}
