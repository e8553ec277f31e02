//! The checks of `countersign doctor`. They block.

use std::ffi::OsStr;
use std::path::Path;

use countersign_core::{limits, visible};
use countersign_host::folders;
use countersign_host::process::{self, Output, Spec};
use countersign_host::programs::Program;
use countersign_protocol::Check;
use countersign_protocol::Level::{self, Error, Info, Warning};

use crate::agents::Profile;
use crate::config::{Policy, Switch};
use crate::failure::Result;
use crate::project::Project;
use crate::script::Shell;

pub fn check(project: &Project) -> Vec<Check> {
    let mut doctor = Doctor { project, checks: Vec::new() };
    let policy = doctor.config();
    doctor.state();
    doctor.sandbox(&policy);
    if let Err(failure) = Profile::named(&policy.config.default_agent, &policy.config) {
        doctor.say(Error, "default_agent", failure);
    }
    for agent in Profile::all(&policy.config).iter().filter(|agent| agent.takes_tasks()) {
        let Profile { name, kind, .. } = agent;
        let is_wanted =
            *name == policy.config.default_agent || policy.config.agents.contains_key(name);
        let earlier = doctor.checks.len();
        match agent.program(&project.setup) {
            Ok(program) => doctor.agent(agent, &program, is_wanted),
            Err(failure) if is_wanted => doctor.say(Error, name, failure),
            Err(_) => doctor.say(Info, name, format!("Not installed. {}.", kind.install_hint)),
        }
        doctor.checks[earlier..].iter_mut().for_each(|it| it.detail |= !is_wanted);
    }
    [vec![verdict(&doctor.checks)], doctor.checks].concat()
}

fn verdict(checks: &[Check]) -> Check {
    let count = |level| checks.iter().filter(|it| it.level == level && !it.detail).count();
    let (level, message) = match (count(Error), count(Warning)) {
        (0, 0) => (Info, "All is well.".into()),
        (0, warnings) => {
            (Warning, format!("It will work, with {}.", visible::count(warnings, "warning")))
        }
        (errors, _) => (Error, format!("It needs {} fixed.", visible::count(errors, "problem"))),
    };
    Check { level, subject: "Countersign".into(), message, detail: false }
}

struct Doctor<'a> {
    project: &'a Project,
    checks: Vec<Check>,
}

impl Doctor<'_> {
    fn say(&mut self, level: Level, subject: &str, message: impl ToString) {
        let message =
            visible::characters(&self.project.setup.redactor().redact(&message.to_string()))
                .into_owned();
        self.checks.push(Check { level, subject: subject.into(), message, detail: false });
    }

    fn config(&mut self) -> Policy {
        let file = self.project.setup.folders.config_file();
        let policy = match self.project.policy() {
            Ok(policy) => policy,
            Err(failure) => {
                self.say(Error, "config", failure);
                return Policy::default();
            }
        };
        let state =
            if file.exists() { "is valid" } else { "does not exist, so the defaults apply" };
        self.say(Info, "config", format!("{} {state}.", file.display()));
        if let Some(warning) = policy.warning() {
            self.say(Warning, "config", warning);
        }
        if policy.is_trusted || !policy.trusted_setups.is_empty() {
            let agents = if policy.is_trusted {
                "every agent".into()
            } else {
                policy.trusted_setups.join(", ")
            };
            self.say(
                Info,
                "config",
                format!("This project is trusted for {agents}: its hooks and MCP servers load."),
            );
        }
        policy
    }

    fn state(&mut self) {
        let folders = &self.project.setup.folders;
        let (level, finding) = match folders::replace(&folders.logs().join(".probe"), b"") {
            Ok(()) => (Info, "holds journals, rules, checkpoints and logs".into()),
            Err(why) => {
                (Error, format!("cannot be written: {why}. No turn can start until it can"))
            }
        };
        self.say(level, "state", format!("{} {finding}.", folders.state.display()));
        match self.project.rules.warning() {
            Ok(None) => {}
            Ok(Some(warning)) => self.say(Warning, "rules", warning),
            Err(failure) => self.say(Error, "rules", failure),
        }
    }

    fn sandbox(&mut self, policy: &Policy) {
        if let Some(caveat) = self.project.setup.bash().ok().as_ref().and_then(Shell::caveat) {
            self.say(Warning, "bash", caveat);
        }
        let shell = self.project.setup.environment.get(OsStr::new("SHELL"));
        if shell.is_some_and(|it| Path::new(it).ends_with("zsh")) {
            let message = "Commands run in bash, so they do not get the aliases and functions in ~/.zshrc. Put those that the agent needs in ~/.bashrc.";
            self.say(Info, "bash", message);
        }
        if policy.config.sandbox == Switch::Off {
            let off = "Off: approved commands can write wherever you can, and every command asks.";
            return self.say(Warning, "sandbox", off);
        }
        match self.project.setup.sandbox() {
            Ok(sandbox) => {
                let mechanism = sandbox.mechanism();
                self.say(Info, "sandbox", format!("{mechanism} confines commands and the agent."));
                sandbox.limits().iter().for_each(|limit| self.say(Info, "sandbox", limit));
                let undo = match policy.config.watch_writes == Switch::On
                    && countersign_host::watch::is_possible()
                {
                    true => "Each command's writes are watched, so undo takes back those alone.",
                    false => "Writes are not watched here, so undo goes by checkpoints, and asks.",
                };
                self.say(Info, "undo", undo);
            }
            Err(unavailable) => {
                self.say(Error, "sandbox", format!("Commands are refused, as {unavailable}"))
            }
        }
    }

    fn agent(&mut self, agent: &Profile, program: &Program, is_wanted: bool) {
        let Profile { name, kind, .. } = agent;
        let trouble = if is_wanted { Error } else { Warning };
        let version = match self.run(agent, program, &["--version"]) {
            Ok(output) if output.status.success() => {
                visible::headline(&String::from_utf8_lossy(&output.stdout), 80)
            }
            // As a shim does whose program has been moved.
            Ok(Output { stderr, status, .. }) => {
                let said = visible::headline(&String::from_utf8_lossy(&stderr), 200);
                let finding =
                    format!("{program} does not run ({status}): {said}. {}.", kind.install_hint);
                return self.say(trouble, name, finding);
            }
            Err(failure) => {
                return self.say(trouble, name, format!("{program} does not run: {failure}."));
            }
        };
        self.say(Info, name, format!("{program}, {version}"));
        if let Some(oldest) = kind.needs_update(&version) {
            let finding = format!("This version is not supported. Update it to {oldest} or later.");
            self.say(trouble, name, finding);
        } else if let Some(tested) = kind.tested_instead_of(&version) {
            let note = format!("This version is untested; Countersign was tested with {tested}.");
            self.say(Warning, name, note);
        }
        if !kind.login_check.is_empty()
            && !self.run(agent, program, kind.login_check).is_ok_and(|it| it.status.success())
        {
            self.say(trouble, name, format!("Not logged in. {}.", kind.login_hint));
        }
        self.say(Info, name, format!("{}.", agent.description()));
        self.checks.last_mut().into_iter().for_each(|it| it.detail = true);
        for feature in kind.switched_off {
            self.say(Info, name, format!("Switched off: {feature}."));
        }
    }

    /// In the home folder, where the project's files cannot steer it.
    fn run(&self, agent: &Profile, program: &Program, arguments: &[&str]) -> Result<Output> {
        let setup = &self.project.setup;
        let spec = Spec {
            program: program.clone(),
            args: arguments.iter().map(Into::into).collect(),
            env: agent.environment(setup)?.into_iter().collect(),
            cwd: setup.folders.home.clone(),
            confinement: None,
        };
        Ok(process::run(spec, limits::AGENT_START_TIME, limits::TOOL_OUTPUT_BYTES)?)
    }
}
