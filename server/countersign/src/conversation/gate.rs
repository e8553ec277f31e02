//! Puts a call before the gate, with what the gate needs to know: real paths, a command's analysis, an edit's diff.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use countersign_agents::{Call, Rewrite};
use countersign_core::action::{Action, Fate, Mode, ReadExtent};
use countersign_core::scope::Scope;
use countersign_core::verdict::{Decider, Verdict};
use countersign_core::visible;
use countersign_host::sandbox::{Tmp, WorkspaceSandbox};
use countersign_host::shell::{self, Grants};
use countersign_policy::files::is_secret;
use countersign_policy::gate::{self, Sandboxing};
use countersign_policy::rules::{Pattern, Rule};
use countersign_policy::shell::{Analysis, HereDocument};
use countersign_policy::{normalise, objects};

use super::agent::{Instructions, Process, Rest, reads};
use super::context::Context;
use super::edit::{Edit, Redirected};
use super::entry::Entry;
use super::judge::Judge;
use super::lending::{Closing, Lending};
use super::scope;
use super::switch::BranchSwitch;
use super::workplace::Workplace;
use crate::agents::Profile;
use crate::config::Policy;
use crate::failure::{Failure, Result};
use crate::project::Project;
use crate::script::{Script, Shell};

/// A copy of what the gate depends on, so that it can work off the loop.
pub struct Gate {
    project: Arc<Project>,
    policy: Arc<Policy>,
    conversation: String,
    turn: u32,
    agent: Profile,
    mode: Mode,
    sandboxing: Arc<Sandboxing>,
    sandbox: Option<WorkspaceSandbox>,
    grants: Grants,
    shell: Arc<Shell>,
    can_leave_sandbox: bool,
    is_watched: bool,
    closing: Option<Closing>,
    workplace: Workplace,
    scope: Scope,
    tmp: Option<Tmp>,
    /// Where the agent and its commands leave output for it to read.
    scratch: [PathBuf; 2],
    /// Looked up once for a call, which may be judged several times.
    hidden: OnceLock<Vec<PathBuf>>,
}

/// What was learned about a call.
#[derive(Default)]
pub struct Case {
    pub analysis: Option<Arc<Analysis>>,
    /// For a command.
    pub script: Script,
    pub lending: Lending,
    /// What "Always allow" would store.
    pub rules: Vec<Rule>,
    /// The rule for all edits or all confined commands, if it would cover the call.
    pub wide: Option<Rule>,
    /// No rule of ours may settle it.
    pub must_ask: bool,
    pub edit: Option<Edit>,
    /// For an edit that a command opens with.
    pub rest: Option<Rest>,
    /// For an edit that the user is to be asked about.
    pub entry: Option<Entry>,
    pub instructions: Vec<Instructions>,
    pub can_leave_sandbox: bool,
    /// For a plan.
    pub can_go_on_in_draft: bool,
    /// For an edit that the user is to be asked about.
    pub switch: Option<BranchSwitch>,
    /// The folders that the user's approval takes into the conversation.
    pub includes: Vec<PathBuf>,
    /// What the user should know that the call does not show.
    pub caveats: Vec<String>,
    /// What the model last said before it.
    pub note: Option<String>,
    /// For a command that runs in the read-only sandbox.
    pub read_only: Option<shell::Grant>,
    /// For a search that runs unasked: the names of the secret files that there are.
    pub secret_names: Option<Vec<String>>,
}

impl Gate {
    pub fn new(cx: &Context, process: &Process) -> Self {
        Self {
            project: cx.project.clone(),
            policy: cx.policy.clone(),
            conversation: cx.id.clone(),
            turn: cx.state().turn,
            agent: process.profile.clone(),
            mode: cx.mode(),
            sandboxing: process.sandboxing.clone(),
            sandbox: process.sandbox.clone(),
            workplace: cx.workplace.clone(),
            scope: cx.scope(),
            tmp: process.broker.tmp().cloned(),
            shell: process.shell.clone(),
            can_leave_sandbox: process.can_leave_sandbox(),
            is_watched: process.watched.is_some(),
            closing: process.closing(),
            grants: process.broker.grants().clone(),
            hidden: OnceLock::new(),
            scratch: [process.broker.agent_tmp(), process.broker.scratch()],
        }
    }

    /// Blocks. `unsaved` is the text of the buffer that an edit is aimed at.
    pub fn examine(
        &mut self,
        call: Call,
        unsaved: Option<String>,
        must_ask: bool,
    ) -> (Action, Verdict, Case) {
        if !must_ask && let Some(edit) = self.examine_here_document(&call) {
            return edit;
        }
        let caught_up = self.workplace.draft().map_or(Ok(()), |draft| draft.catch_up());
        let locate = |path: PathBuf| {
            let tmp = self
                .tmp
                .as_ref()
                .filter(|it| it.is_mounted() && it.is_own(&normalise(&path), true));
            match tmp.and_then(|it| it.resolve(&path).ok()) {
                Some(real) if real != path => {
                    (self.workplace.locate(&self.project, real).0, Some(path))
                }
                Some(_) => (path, None),
                None => self.workplace.locate(&self.project, path),
            }
        };
        let mut case = Case { can_leave_sandbox: self.can_leave_sandbox, ..Case::default() };
        let mut given = None;
        let mut edit = |path: PathBuf, fate| {
            given = Some(path.clone());
            let (path, named) = locate(path);
            Action::Edit { path, named, fate, is_held: false }
        };
        let (mut action, rewrite, asks_for) = match call {
            Call::Edit { path, rewrite } => (edit(path, Fate::Stays), Some(rewrite), None),
            Call::Move { path, to, rewrite } => {
                (edit(path, Fate::MovedTo(locate(to).0)), Some(rewrite), None)
            }
            Call::Delete { path } => (edit(path, Fate::Deleted), None, None),
            Call::Read { path, extent, pattern } => {
                let (path, named) = locate(path);
                (Action::Read { path, named, extent, pattern }, None, None)
            }
            Call::Elevated { action, mode } => (action, None, Some(mode)),
            Call::Other(Action::Command { line, cwd, description }) => {
                (Action::Command { line, cwd: locate(cwd).0, description }, None, None)
            }
            Call::Other(action) => (action, None, None),
        };
        let verdict = caught_up.map_err(Into::into).and_then(|()| {
            self.weigh(&action, (rewrite.as_deref(), given), asks_for, unsaved, &mut case)
        });
        let refuse = |why: Failure| Verdict::Refuse { by: Decider::Failure, reason: why.message };
        let mut verdict = verdict.unwrap_or_else(refuse);
        if let (Action::Edit { fate, .. }, Some(edit)) = (&mut action, &case.edit)
            && !edit.file.before.is_present()
        {
            *fate = Fate::Created;
        }
        // A draft's edits are reviewed when it lands, and a temporary file is the agent's own.
        let is_unreviewed = |it: &Edit| it.is_temporary || !self.workplace.is_real();
        if must_ask && !case.edit.as_ref().is_some_and(is_unreviewed) {
            verdict = verdict
                .asking("A rule or a hook in the agent's own settings leaves it to you.".into());
            (case.rules, case.wide, case.must_ask) = (Vec::new(), None, true);
        }
        case.instructions = Instructions::for_action(&self.project, self.agent.kind, &action);
        if let (Some(edit), Verdict::Ask { .. }) = (&case.edit, &verdict) {
            case.entry = Some(Entry::new(&self.project, edit.file.clone(), Vec::new()));
            case.switch =
                self.workplace.is_real().then(|| BranchSwitch::from_now(&self.project)).flatten();
        }
        case.can_go_on_in_draft = matches!(action, Action::Plan { .. })
            && self.sandbox.as_ref().is_some_and(|it| !it.is_draft())
            && self.agent.permits(Mode::Draft).is_ok();
        (action, verdict, case)
    }

    /// A command that opens by writing a file of the workspace is first that edit, and then the rest of its line.
    fn examine_here_document(&mut self, call: &Call) -> Option<(Action, Verdict, Case)> {
        let Call::Other(Action::Command { line, cwd, description }) = call else { return None };
        if self.mode != Mode::Confirm || !self.agent.kind.wraps_commands {
            return None;
        }
        let HereDocument { path, text, appends, rest } = HereDocument::opening(line, cwd)?;
        let (real, _) = self.workplace.locate(&self.project, path.clone());
        let name = visible::path(real.strip_prefix(self.project.root()).ok()?);
        let rewrite = Box::new(Redirected { text, appends });
        match self.examine(Call::Edit { path, rewrite }, None, false) {
            (_, Verdict::Refuse { by, .. }, _) if !matches!(by, Decider::Rule { .. }) => None,
            (action, verdict, case) => {
                let (cwd, description) = (cwd.clone(), description.clone());
                let rest = Some(Rest { written: name, line: rest, cwd, description });
                Some((action, verdict, Case { rest, ..case }))
            }
        }
    }

    /// The gate's verdict under the rules as they are now, and the rules that would let the action through.
    pub fn judge(
        &self,
        action: &Action,
        analysis: Option<&Analysis>,
        lending: &Lending,
    ) -> Result<(Verdict, Vec<Rule>)> {
        let (verdict, rules) = self.judge_of(action, analysis)?.judge(action, analysis, lending);
        let can_be_offline = self.agent.kind.wraps_commands;
        let asking = self.workplace.asking_for_network(action, analysis, &verdict, can_be_offline);
        Ok(asking.map_or((verdict, rules), |asking| (asking, Vec::new())))
    }

    fn judge_of(&self, action: &Action, analysis: Option<&Analysis>) -> Result<Judge<'_>> {
        let stored = self.project.rules.in_force(Some(&self.conversation))?.into_iter();
        let stored = stored.filter(|entry| entry.turn.is_none_or(|turn| turn == self.turn));
        let mut rules: Vec<Rule> =
            stored.map(|entry| entry.rule).chain(self.policy.deny.clone()).collect();
        rules.extend(self.scratch.clone().map(|folder| Rule::allow(Pattern::Read { folder })));
        if let Action::Connect { .. } = action {
            rules.extend(self.policy.open_hosts.clone());
        }
        Ok(Judge {
            project: &self.project,
            rules,
            hidden: self.hidden.get_or_init(|| self.project.setup.hidden()),
            included: if self.workplace.is_real() { &self.scope.included } else { &[] },
            temporary: self.temporary_files(action, analysis),
            mode: self.mode,
            sandbox: &self.sandboxing,
        })
    }

    fn weigh(
        &mut self,
        action: &Action,
        (rewrite, given): (Option<&dyn Rewrite>, Option<PathBuf>),
        asks_for: Option<Mode>,
        unsaved: Option<String>,
        case: &mut Case,
    ) -> Result<Verdict> {
        let ceiling = match (action, asks_for) {
            (Action::Delegate { agent, mode, .. }, _) => {
                Profile::named(agent, &self.policy.config)?.permits(*mode)
            }
            (_, Some(mode)) => self.agent.permits(mode),
            _ => Ok(()),
        };
        if let Err(refusal) = ceiling {
            return Ok(Verdict::Refuse { by: Decider::Ceiling, reason: refusal.to_string() });
        }
        let mut only_looks = false;
        if let Action::Command { line, cwd, .. } = action {
            let analysis = self.workplace.analyse(&self.project, line, cwd);
            only_looks = self.mode == Mode::Plan && !analysis.only_reads();
            let lend =
                |closing| Lending::of(&self.project, &self.policy, (line, cwd), &analysis, closing);
            case.lending = match self.closing {
                _ if only_looks => Lending::read_only(),
                Some(closing) if self.workplace.is_real() => lend(closing)?,
                Some(closing) => lend(closing).unwrap_or_default().in_draft(),
                None => Lending::default(),
            };
            case.can_leave_sandbox &= !only_looks;
            case.analysis = Some(Arc::new(analysis));
        }
        let temporary = self.temporary_files(action, case.analysis.as_deref());
        let is_temporary = matches!(action, Action::Edit { .. }) && !temporary.is_empty();
        let is_confined = self.sandbox.is_some() || matches!(action, Action::Edit { .. });
        if self.workplace.is_real() && is_confined && !is_temporary && !only_looks {
            let is_writable = |path: &Path| {
                self.policy.config.sandbox_writable.iter().any(|it| path.starts_with(it))
            };
            let is_open = |path: &Path| {
                self.scope.holds(path) || case.analysis.is_some() && is_writable(path)
            };
            let is_own = |path: &Path| self.tmp.as_ref().is_some_and(|it| it.is_own(path, true));
            case.includes =
                scope::wanted(&self.project, is_open, is_own, action, case.analysis.as_deref());
            self.scope.included.extend(case.includes.clone());
        }
        let (mut verdict, mut rules) =
            self.judge(action, case.analysis.as_deref(), &case.lending)?;
        for folder in &case.includes {
            (verdict, rules) = (verdict.asking(scope::warning(&self.project, folder)), Vec::new());
        }
        // A rule made in the demonstration would outlast it.
        case.rules = if self.agent.takes_tasks() { rules } else { Vec::new() };
        if let (Action::Command { line, .. }, Some(analysis)) = (action, &case.analysis)
            && !matches!(verdict, Verdict::Refuse { .. })
        {
            case.script = self.shell.script(line, analysis, self.agent.kind.wraps_commands)?;
        }
        match (action, &mut verdict) {
            (_, Verdict::Refuse { .. }) => {}
            (Action::Edit { .. }, _) => {
                let tmp = self.tmp.as_ref().filter(|_| is_temporary);
                let place = (&*self.project, &self.workplace, tmp);
                let edit = case.edit.insert(Edit::propose(place, action, given, rewrite, unsaved)?);
                edit.is_exact &= tmp.is_none_or(|it| it.is_mounted() || self.is_watched);
                if !self.workplace.is_real() && !is_temporary {
                    verdict = Verdict::Allow { by: Decider::DraftMode };
                }
            }
            (Action::Command { .. }, _) if only_looks => {
                let grant = self.grant_read_only(case, &case.script.with_own_variables());
                case.read_only = Some(grant.map_err(|why| {
                    Failure::new(format!("It cannot run in plan mode, as {why}."))
                })?);
                return Ok(verdict);
            }
            (Action::Command { .. }, Verdict::Allow { by: Decider::ReadOnlyCommand }) => {
                match self.grant_read_only(case, &case.script.with_agents_path()) {
                    Ok(grant) => case.read_only = Some(grant),
                    Err(error) => {
                        return Ok(Verdict::Ask {
                            warnings: vec![format!("It only reads, but {error}.")],
                        });
                    }
                }
            }
            (
                Action::Read { path, extent: ReadExtent::Search, .. },
                Verdict::Allow { by: Decider::WorkspaceRead },
            ) if path.starts_with(self.project.root()) => {
                case.secret_names = reads::secret_names(&self.project);
            }
            (_, Verdict::Ask { warnings })
                if case.analysis.as_ref().is_some_and(|it| it.discards_uncommitted)
                    && self.workplace.is_real() =>
            {
                warnings.extend(self.uncommitted_work());
            }
            _ => {}
        }
        if let Verdict::Ask { .. } | Verdict::Allow { by: Decider::Rule { .. } } = verdict
            && let Some(warning) = case.analysis.as_ref().and_then(|it| self.beyond_undo(it))
        {
            verdict = verdict.asking(warning);
        }
        if verdict == (Verdict::Ask { warnings: Vec::new() }) && self.agent.takes_tasks() {
            let analysis = case.analysis.as_deref();
            case.wide = self.judge_of(action, analysis)?.wide_rule(action, analysis, &case.lending);
        }
        Ok(verdict)
    }

    /// The error says what the command could read that cannot be masked.
    fn grant_read_only(&self, case: &Case, script: &str) -> Result<shell::Grant, String> {
        if let Some(Analysis { parts, reads, .. }) = case.analysis.as_deref() {
            if reads.iter().any(|path| objects::is_in_store(path)) {
                return Err("git's store may hold a secret that was never committed".into());
            }
            let revisions = objects::named_by_id(parts);
            self.project.secrets.expect(&revisions, reads).map_err(|error| error.to_string())?;
        }
        self.grants.grant(script, shell::Confinement::ReadOnly).map_err(|error| error.to_string())
    }

    /// Where writes are not watched: what a command visibly changes, and a checkpoint would not hold.
    fn beyond_undo(&self, analysis: &Analysis) -> Option<String> {
        let written = analysis.writes.iter().filter(|path| path.exists());
        let written: Vec<_> =
            written.filter_map(|it| it.strip_prefix(self.project.root()).ok()).collect();
        if self.is_watched || !self.workplace.is_real() || written.is_empty() {
            return None;
        }
        let left_out = self.project.store().ok()?.would_leave_out(&written).ok()?;
        let names = visible::list(left_out.iter().map(|it| visible::because(&it.path, it.why)));
        (!left_out.is_empty()).then(|| format!("Undo could not bring back {names}."))
    }

    /// Those of the action's files that are the agent's own temporary ones. An edit's are, only if all of them are.
    fn temporary_files(&self, action: &Action, analysis: Option<&Analysis>) -> Vec<PathBuf> {
        let Some(tmp) = &self.tmp else { return Vec::new() };
        let is_own = |path: &PathBuf, is_replaced| {
            let is_own = |it: &Path| tmp.is_own(it, is_replaced) && !self.scope.holds(it);
            is_own(&normalise(path)) && tmp.resolve(path).is_ok_and(|real| is_own(&real))
        };
        let paths: Vec<_> = match action {
            Action::Edit { .. } if gate::edited(action).all(|it| is_own(it, true)) => {
                return gate::edited(action).cloned().collect();
            }
            Action::Read { path, .. } => vec![path],
            Action::Command { cwd, .. } => {
                let named = analysis.iter().flat_map(|it| {
                    let secrets = it.mentions.iter().chain(&it.writes).filter(|it| is_secret(it));
                    it.reads.iter().chain(&it.searched).chain(&it.temporary_outputs).chain(secrets)
                });
                named.chain([cwd]).collect()
            }
            _ => Vec::new(),
        };
        paths.into_iter().filter(|it| is_own(it, false)).cloned().collect()
    }

    /// Only in the read-only sandbox, since a repository's config can make `git status` run anything.
    fn uncommitted_work(&self) -> Option<String> {
        let git = self.project.setup.finder().find("git").ok()?;
        let arguments = ["status", "--porcelain", "-z", "--no-renames"];
        let status = self.sandbox.as_ref()?.run_read_only(&git, &arguments).ok()?;
        let listing = String::from_utf8_lossy(&status.stdout);
        let (untracked, changed): (Vec<&str>, Vec<&str>) =
            listing.split_terminator('\0').partition(|entry| entry.starts_with("??"));
        let sentence = |(label, entries): (&str, Vec<&str>)| {
            let names = visible::list(entries.iter().filter_map(|entry| entry.get(3..)));
            (!entries.is_empty()).then(|| format!("{label}: {names}."))
        };
        let kinds = [("Uncommitted changes at risk", changed), ("Untracked", untracked)];
        visible::joined(kinds.into_iter().filter_map(sentence), " ")
    }
}
