//! Runs a command of the user's own inside a draft that is under review.

use countersign_core::limits;
use countersign_host::shell::{self, Broker, Confinement};
use countersign_protocol::CommandResult;
use tokio::sync::oneshot;

use super::gate::{analyse, wants_network};
use crate::agents::Agent;
use crate::conversation::Conversation;
use crate::failure::{Failure, Reply, Result, fail};
use crate::script::Shell;

impl Conversation {
    /// `reply` is answered once the review shows whatever the command changed.
    pub fn run_in_draft(&mut self, line: &str, reply: &mut Reply) -> Result<()> {
        let failure = self.under_review()?.failure.clone();
        let Some(draft) = self.draft.open.clone() else { return failure.map_or(Ok(()), Err) };
        if line.trim().is_empty() {
            fail!("The command is empty. Say what to run in the draft.");
        }
        if self.draft.trial.as_ref().is_some_and(|running| !running.is_closed()) {
            fail!(
                "A command of yours is still running in the draft. Wait for it, or interrupt it."
            );
        }
        let setup = &self.project.setup;
        let agent = Agent::named(&self.state().agent, &self.policy.config)?;
        let secret = Vec::from_iter(self.credentials(&agent).variables);
        let environment = shell::Environment { secret, ..Default::default() };
        let sandbox = Some(draft.sandbox().clone());
        let (bash, finder) = (setup.bash()?, setup.finder());
        let options = shell::Options {
            bash: bash.program.clone(),
            sandbox,
            environment,
            private_variables: countersign_agents::PRIVATE_VARIABLES,
            split_cwd_file: |_| None,
        };
        let (broker, _) = Broker::start(options)?;
        let shell = Shell::new(
            bash,
            "",
            &finder,
            self.project.root(),
            draft.root(),
            Some(broker.scratch()),
        );
        // The script turns this PATH into the user's, as it does an agent's.
        let mut env = setup.environment.clone();
        env.insert("PATH".into(), finder.search_path());
        let (env, line, project) =
            (env.into_iter().collect(), line.to_owned(), self.project.clone());
        let confinement =
            if wants_network(&line) { Confinement::Workspace } else { Confinement::Offline };
        let (running, stopped) = oneshot::channel();
        self.draft.trial = Some(running);

        let (command, reply) = (line.clone(), reply.defer());
        let run = async move {
            let root = draft.root().to_owned();
            let prepare = move || {
                draft.catch_up().map_err(super::unusable)?;
                shell.script(&command, &analyse(&draft, &command, project.root(), &project), true)
            };
            let script = tokio::task::spawn_blocking(prepare).await??;
            let text = script.with_users_path();
            let ran = tokio::select! {
                ran = broker.run(&text, confinement, root, env, limits::DRAFT_OUTPUT_BYTES) => ran,
                _ = stopped => fail!("The command was stopped."),
            };
            let ran =
                ran.map_err(|error| Failure::new(format!("The command cannot run: {error}.")))?;
            Ok((ran, script.tests, broker))
        };
        self.mailbox.await_then(
            run,
            |conversation, ran: Result<(shell::Ran, _, Broker)>| match ran {
                Err(failure) => conversation.refresh_review(|| reply.fail(failure)),
                Ok((ran, tests, broker)) => {
                    conversation.record_run(line, ran.code, tests, true, move |conversation| {
                        // Its scratch folder held the tests' statuses.
                        drop(broker);
                        let cut = if ran.is_cut { "(earlier output was cut)\n" } else { "" };
                        let output = format!("{cut}{}", String::from_utf8_lossy(&ran.output));
                        conversation.refresh_review(move || {
                            reply.send(Ok(CommandResult { status: ran.code, output }))
                        });
                    })
                }
            },
        );
        Ok(())
    }

    pub(in crate::conversation) fn stop_trial(&mut self) {
        self.draft.trial = None;
    }

    fn refresh_review(&mut self, then: impl FnOnce() + 'static) {
        if self.under_review().is_ok() { self.review_again(|_| then()) } else { then() }
    }
}
