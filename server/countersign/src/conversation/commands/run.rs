//! One command, from its grant to the end of its last process.

use std::path::PathBuf;
use std::time::SystemTime;

use countersign_core::event::{Confinement, ItemId};
use countersign_host::sandbox::TmpEntry;
use countersign_host::shell;
use countersign_host::watch::Watch;
use countersign_policy::gate::Sandboxing;
use countersign_policy::normalise;

use super::sorting::Author;
use crate::conversation::agent::Process;
use crate::conversation::context::Context;
use crate::conversation::gate::Case;
use crate::conversation::lending::Lending;
use crate::failure::{Failure, Result, fail};
use crate::script::Tests;

/// A tool that Countersign does not know counts as one too, as there is no telling what it writes.
pub struct Run {
    pub call: ItemId,
    pub turn: u32,
    pub line: String,
    pub cwd: PathBuf,
    pub began: SystemTime,
    /// The paths that it visibly writes, and the words of its programs.
    pub writes: Vec<PathBuf>,
    pub words: Vec<String>,
    pub confinement: Confinement,
    /// `None` for what the agent runs itself. It is worthless until the agent learns its placeholder.
    pub grant: Option<shell::Grant>,
    /// What it gets beyond the workspace.
    pub lending: Lending,
    /// The user decided on it, and so saw all of that.
    pub is_users_decision: bool,
    pub tests: Option<Tests>,
    /// The title of the hook that it is. A hook has no row in the transcript.
    pub hook: Option<String>,
    /// It was being waited for when the turn was stopped. The agent may report its end before we have seen it.
    pub was_cut_off: bool,
    /// Its own, or the agent's if that runs it. With none, checkpoints find what it changes.
    pub watch: Option<Watch>,
    _temporary: Vec<TmpEntry>,
}

impl Run {
    pub fn of_tool(cx: &Context, call: ItemId) -> Self {
        Self {
            call,
            turn: cx.state().turn,
            line: String::new(),
            cwd: PathBuf::new(),
            began: SystemTime::now(),
            writes: Vec::new(),
            words: Vec::new(),
            confinement: Confinement::Unconfined,
            grant: None,
            lending: Lending::default(),
            is_users_decision: false,
            tests: None,
            hook: None,
            was_cut_off: false,
            watch: None,
            _temporary: Vec::new(),
        }
    }

    /// Nothing runs until the agent is answered.
    pub fn of_command(
        cx: &Context,
        process: &Process,
        (call, line, cwd): (ItemId, String, PathBuf),
        case: &mut Case,
        outside_sandbox: bool,
    ) -> Result<Self> {
        let analysis = case.analysis.clone().unwrap_or_default();
        let writes = Vec::from_iter(analysis.writes.iter().map(|it| normalise(it)));
        let words = analysis.invocations.concat();
        let named = Vec::from_iter(analysis.mentions.iter().chain([&cwd]).map(|it| normalise(it)));
        let mut temporary = Vec::new();
        match process.broker.tmp() {
            Some(tmp) if outside_sandbox => {
                for path in &named {
                    temporary.extend(tmp.lend(path).map_err(|error| {
                        Failure::new(format!(
                            "The command cannot run outside the sandbox: {error}."
                        ))
                    })?);
                }
            }
            Some(tmp) => {
                let is_written = |path: &&PathBuf| writes.iter().any(|it| path.starts_with(it));
                named.iter().filter(|it| !is_written(it)).for_each(|path| tmp.show(path));
                let unwatched = writes.iter().filter(|_| process.watched.is_none());
                temporary.extend(unwatched.filter_map(|path| tmp.claim(path)));
            }
            None => {}
        }
        let run =
            Self { line, cwd, writes, words, _temporary: temporary, ..Self::of_tool(cx, call) };
        if outside_sandbox && case.read_only.is_some() {
            fail!("In plan mode, this command can only run with nothing writable.");
        }
        if let grant @ Some(_) = case.read_only.take() {
            return Ok(Self { confinement: Confinement::ReadOnly, grant, ..run });
        }
        let is_off = *process.sandboxing == Sandboxing::Off;
        let is_wrapped = process.profile.kind.wraps_commands;
        if outside_sandbox && !cx.workplace.is_real() {
            fail!("No command can leave a draft's sandbox, as it would change your real files.");
        }
        if outside_sandbox && !is_off && !process.can_leave_sandbox() {
            fail!(
                "{}'s commands share its own sandbox, so none can run outside it. Run this one in a terminal.",
                process.profile.name
            );
        }
        let confinement = match is_off || outside_sandbox {
            true => Confinement::Unconfined,
            false => cx.workplace.confinement(&run.line, is_wrapped),
        };
        let has_powers = outside_sandbox || !case.lending.loan.logins.is_empty();
        let script = match has_powers && !is_off && !cx.policy.trusts(process.profile.kind) {
            true => case.script.with_own_variables(),
            false => case.script.with_users_path(),
        };
        let grant = || process.broker.grant(&script, for_broker(confinement));
        let grant = is_wrapped.then(grant).transpose();
        let grant =
            grant.map_err(|error| Failure::new(format!("The command cannot run: {error}.")))?;
        let lending = matches!(confinement, Confinement::Workspace | Confinement::Draft)
            .then(|| case.lending.clone());
        let mut lending = lending.unwrap_or_default();
        lending.loan.unguarded.is_watched = process.watched.is_some();
        lending
            .places
            .extend(lending.loan.gpg.as_ref().and(process.broker.gpg_home()).map(Into::into));
        if let Some(grant) = &grant {
            process.broker.grants().lend(grant.id, lending.loan.clone());
        }
        Ok(Self { confinement, grant, lending, tests: case.script.tests.clone(), ..run })
    }

    pub fn author(&self) -> Author {
        let seen_words = if self.is_users_decision { self.words.clone() } else { Vec::new() };
        Author { line: self.line.clone(), seen_words }
    }

    /// Its working folder from the workspace root, if it is within that.
    pub fn folder(&self, cx: &Context) -> Option<PathBuf> {
        self.cwd.strip_prefix(cx.project.root()).ok().map(Into::into)
    }

    pub fn grant_id(&self) -> Option<shell::GrantId> {
        self.grant.as_ref().map(|grant| grant.id)
    }

    /// Whether it can change the real workspace.
    pub fn may_write(&self) -> bool {
        matches!(self.confinement, Confinement::Workspace | Confinement::Unconfined)
    }

    /// Whether its connections are to be asked about, where that can be done.
    pub fn needs_gate(&self) -> bool {
        matches!(self.confinement, Confinement::Workspace | Confinement::Draft)
            && !self.lending.has_network
    }

    pub fn needs_checkpoints(&self) -> bool {
        self.may_write() && self.watch.is_none()
    }
}

pub fn for_broker(confinement: Confinement) -> shell::Confinement {
    match confinement {
        Confinement::ReadOnly => shell::Confinement::ReadOnly,
        Confinement::Draft => shell::Confinement::Offline,
        Confinement::Workspace | Confinement::DraftWithNetwork => shell::Confinement::Workspace,
        Confinement::Unconfined => shell::Confinement::Unconfined,
    }
}
