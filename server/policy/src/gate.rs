//! The gate: the steps that every action meets, in order. The first that answers wins.

use std::collections::HashSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use countersign_core::action::{Action, Fate, Mode, ReadExtent};
use countersign_core::verdict::{Decider, Risk, Verdict};

use crate::files::{is_in_git_folder, is_secret, steers};
use crate::paths::{is_under, may_be_under, normalise, shown};
use crate::rules::matching::invokes;
use crate::rules::{Effect, Pattern, Rule};
use crate::shell::{Access, Analysis, Part};

/// A prompt lists no more files than this for one reason.
const FILES_NAMED: usize = 5;

/// These hold the system's own files and none of the user's work, so a command in a draft reads them unasked.
const SYSTEM_FOLDERS: &str =
    "/bin /dev /etc /lib /lib64 /nix /opt/homebrew /proc /sbin /sys /usr /System /private/etc";

/// What the gate knows besides the action. The paths are absolute, with symlinks resolved.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub workspace: &'a Path,
    /// The other folders that the conversation has taken in.
    pub included: &'a [PathBuf],
    /// Those of the action's paths that are among the agent's own temporary files.
    pub temporary: &'a [PathBuf],
    /// Those that are among the user's skills or installed dependencies, with no secret file beneath if they are searched.
    pub installed: &'a [PathBuf],
    /// The command needs no host, login or store, its network is closed, and none of its searches meets a secret file.
    pub is_confined: bool,
    pub home: &'a Path,
    /// Already checked against the ceiling.
    pub mode: Mode,
    pub rules: &'a [Rule],
    /// Countersign's config and state, and the agents' login files.
    pub hidden: &'a [PathBuf],
    /// Files with a secret's name that hold nothing secret, as when they are committed.
    pub public: &'a [PathBuf],
    /// Paths of which a command can print nothing: missing ones, and folders that it does not search.
    pub contentless: &'a [PathBuf],
    pub sandbox: &'a Sandboxing,
}

/// How far commands can be confined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sandboxing {
    /// The sandbox can also give a read-only workspace, with no network and with secret files masked.
    Full,
    WritesOnly,
    /// The user set `sandbox = "off"`.
    Off,
    /// `why` gives the cause and its fix.
    Unavailable {
        why: String,
    },
}

/// A command needs its `analysis`; without one it counts as unparsed.
pub fn judge(action: &Action, analysis: Option<&Analysis>, context: &Context) -> Verdict {
    if let Action::Question { .. }
    | Action::Plan { .. }
    | Action::Draft { .. }
    | Action::Loss { .. }
    | Action::Edit { is_held: true, .. } = action
    {
        return Verdict::Ask { warnings: Vec::new() };
    }
    let analysis = match (action, analysis) {
        (Action::Command { .. }, Some(analysis)) => analysis,
        (Action::Command { .. }, None) => &Analysis::unparsed("it was not analysed"),
        _ => &Analysis::default(),
    };
    let input = GateInput { action, analysis, context };
    input
        .floor()
        .or_else(|| input.containment())
        .or_else(|| input.deny_rules())
        .or_else(|| input.mode())
        .or_else(|| input.missing_sandbox())
        .or_else(|| input.temporary())
        .or_else(|| input.draft())
        .or_else(|| input.warnings())
        .or_else(|| input.built_in_rules())
        .or_else(|| input.allow_rules())
        .or_else(|| input.confined_rule())
        .unwrap_or(Verdict::Ask { warnings: Vec::new() })
}

struct GateInput<'a> {
    action: &'a Action,
    analysis: &'a Analysis,
    context: &'a Context<'a>,
}

impl GateInput<'_> {
    fn floor(&self) -> Option<Verdict> {
        (self.analysis.risk == Risk::Deny)
            .then(|| refuse(Decider::Floor, self.analysis.reasons.join(" ")))
    }

    fn containment(&self) -> Option<Verdict> {
        let is_hidden =
            |path: &&PathBuf| self.context.hidden.iter().any(|hidden| may_be_under(path, hidden));
        let reason = if let Some(path) = self.touched().find(is_hidden) {
            format!(
                "{} holds Countersign's own files or an agent's login, which no agent may use.",
                self.show(path)
            )
        } else if let Some(path) = edited(self.action).find(|path| !self.context.holds(path)) {
            format!(
                "{} is outside the workspace, {}.",
                self.show(path),
                self.context.workspace.display()
            )
        } else if let Action::Edit { .. } = self.action {
            let path = self.written().find(|path| is_in_git_folder(&self.relative(path)))?;
            format!("{} is inside `.git`, which only git may change.", self.show(path))
        } else {
            return None;
        };
        Some(refuse(Decider::Containment, reason))
    }

    fn deny_rules(&self) -> Option<Verdict> {
        let mut rules = self.context.rules(Effect::Deny);
        let rule = rules.find(|rule| rule.pattern.forbids(self.action, self.analysis))?;
        let reason = format!("A rule forbids this: {rule}.");
        Some(refuse(Decider::Rule { rules: vec![rule.to_string()] }, reason))
    }

    fn mode(&self) -> Option<Verdict> {
        let plan_only = |what| {
            refuse(
                Decider::PlanMode,
                format!("Plan mode only reads, so {what}. Present a plan first."),
            )
        };
        match (self.context.mode, self.action) {
            (Mode::Plan, Action::Edit { .. }) => Some(plan_only("files cannot be edited")),
            (Mode::Plan, Action::Command { .. }) if self.analysis.only_reads() => None,
            (Mode::Plan, Action::Command { .. })
                if self.analysis.writes.iter().any(|it| is_under(it, self.context.workspace)) =>
            {
                Some(plan_only("no command can change a file"))
            }
            // Any other is judged as usual, and then runs with nothing writable.
            (Mode::Plan, Action::Command { .. }) if *self.context.sandbox != Sandboxing::Full => {
                Some(plan_only("only plainly read-only commands can run here"))
            }
            (Mode::Draft, Action::Command { .. })
                if self
                    .analysis
                    .invocations
                    .iter()
                    .any(|it| invokes(it, &["git".into(), "push".into()])) =>
            {
                let reason = "Nothing is pushed from a draft, as the user has yet to review it. Run the rest without the push. \
                              Your commits land with the draft, and the push can follow that, outside draft mode.";
                Some(refuse(Decider::DraftMode, reason.into()))
            }
            (Mode::Plan, Action::Delegate { mode, .. }) if *mode != Mode::Plan => {
                Some(plan_only("a task can only be delegated in plan mode"))
            }
            // An unknown tool may write, so no rule speaks for it here.
            (Mode::Plan, Action::Tool { .. }) => Some(Verdict::Ask { warnings: Vec::new() }),
            (Mode::Dangerous, _) => Some(self.unprompted(Decider::DangerousMode)),
            _ => None,
        }
    }

    /// Only the agent and its commands have these files, and they end with it.
    fn temporary(&self) -> Option<Verdict> {
        let is_temporary = |path| self.context.temporary.contains(path);
        let applies = match self.action {
            Action::Edit { .. } => edited(self.action).all(is_temporary),
            Action::Read { path, .. } => is_temporary(path) && self.secrets().next().is_none(),
            _ => false,
        };
        applies.then_some(Verdict::Allow { by: Decider::TemporaryFile })
    }

    /// Nothing in a draft lands without review, so only what could leak from it needs a decision.
    fn draft(&self) -> Option<Verdict> {
        let stays_inside = self.context.mode == Mode::Draft
            && match self.action {
                Action::Edit { .. } => self.secrets().next().is_none(),
                // Only this sandbox cuts off the network and masks secret files.
                Action::Command { .. } => {
                    *self.context.sandbox == Sandboxing::Full
                        && self.withheld_beneath_a_search().next().is_none()
                        && !self.reads_users_other_files()
                }
                _ => false,
            };
        stays_inside.then(|| self.unprompted(Decider::DraftMode))
    }

    /// Whether a command is seen to print a file outside the workspace, or names a secret one there. Nothing masks those.
    fn reads_users_other_files(&self) -> bool {
        let Self { analysis, context, .. } = self;
        let is_systems = |path: &Path| {
            let mut folders = SYSTEM_FOLDERS.split(' ').map(Path::new);
            folders.any(|it| is_under(path, it)) && !is_under(path, context.home)
        };
        // A search of a folder that is not known counts as one of `/`.
        let searched = analysis.searched.iter().filter(|it| it.parent().is_some());
        let has_content = |it: &&PathBuf| it.is_absolute() && !context.contentless.contains(it);
        let mut printed = analysis.reads.iter().chain(searched).filter(has_content);
        printed.any(|it| !is_systems(it) && context.cover_for_reading(it).is_none())
            || self.secrets().filter(has_content).any(|it| !context.holds(it))
    }

    /// With no prompt to fall back on, what the floor could not check does not run.
    fn unprompted(&self, by: Decider) -> Verdict {
        if matches!(self.action, Action::Command { .. }) && !self.analysis.complete {
            let reason = format!("{} Write it more simply.", self.analysis.reasons.join(" "));
            return refuse(Decider::Failure, reason);
        }
        Verdict::Allow { by }
    }

    fn missing_sandbox(&self) -> Option<Verdict> {
        let (Action::Command { .. }, Sandboxing::Unavailable { why }) =
            (self.action, self.context.sandbox)
        else {
            return None;
        };
        let reason = format!(
            "Commands cannot run, because there is no sandbox: {}. To run them unconfined instead, set \
             `sandbox = \"off\"` in your own config.toml.",
            why.trim_end_matches('.')
        );
        Some(refuse(Decider::Sandbox, reason))
    }

    fn warnings(&self) -> Option<Verdict> {
        let secrets = self.secrets().map(|path| format!("{} may hold secrets.", self.show(path)));
        let steering = self.written().filter_map(|path| {
            let steered = steers(&self.relative(path))?;
            Some(format!(
                "{} steers {steered}, so a change to it can act later without asking.",
                self.show(path)
            ))
        });
        let searched = self.withheld_beneath_a_search();
        let searched = searched.map(|path| {
            format!("The search takes in {}, which is not to be read.", self.show(path))
        });
        let warnings =
            [self.analysis.reasons.clone(), a_few(secrets), a_few(steering), a_few(searched)]
                .concat();
        (!warnings.is_empty() || self.analysis.risk != Risk::Ok)
            .then_some(Verdict::Ask { warnings })
    }

    fn built_in_rules(&self) -> Option<Verdict> {
        // Secret files are masked in the workspace alone, so a search of another folder asks.
        let searches = self.analysis.parts.iter().any(|part| part.access == Access::Searches);
        let inside = |path: &PathBuf| match searches {
            true => is_under(path, self.context.workspace) || self.context.temporary.contains(path),
            false => self.context.holds(path),
        };
        let is_installed = |path: &PathBuf| self.context.installed.contains(path);
        let by = match self.action {
            Action::Bookkeeping { .. } => Decider::Bookkeeping,
            Action::Read { path, .. } if inside(path) => Decider::WorkspaceRead,
            Action::Read { path, .. } if is_installed(path) => Decider::InstalledRead,
            Action::Command { cwd, .. }
                if *self.context.sandbox == Sandboxing::Full
                    && self.analysis.only_reads()
                    && self
                        .analysis
                        .reads
                        .iter()
                        .chain([cwd])
                        .all(|it| inside(it) || is_installed(it)) =>
            {
                Decider::ReadOnlyCommand
            }
            _ => return None,
        };
        Some(Verdict::Allow { by })
    }

    fn allow_rules(&self) -> Option<Verdict> {
        let (context, analysis) = (self.context, self.analysis);
        let covers: Vec<CoveredBy> = match self.action {
            Action::Command { .. } if !analysis.literal => return None,
            Action::Command { .. }
                if !analysis.temporary_outputs.iter().all(|it| context.temporary.contains(it)) =>
            {
                return None;
            }
            Action::Command { .. } => {
                let reads = analysis.reads.iter().map(|path| context.cover_for_reading(path));
                let parts = analysis.parts.iter().map(|part| context.cover_for_part(part));
                reads.chain(parts).collect::<Option<_>>()?
            }
            Action::Edit { .. } => edited(self.action)
                .map(|path| context.cover_for_editing(path))
                .collect::<Option<_>>()?,
            Action::Read { path, .. } => vec![context.cover_for_reading(path)?],
            action => vec![context.cover(|pattern| pattern.covers(action))?],
        };
        let rules = distinct(covers.iter().filter_map(|cover| match cover {
            CoveredBy::Rule(rule) => Some(rule.to_string()),
            CoveredBy::BuiltIn => None,
        }));
        (!rules.is_empty()).then_some(Verdict::Allow { by: Decider::Rule { rules } })
    }

    /// It comes after the narrow rules, since those also grant the hosts that their program is there to reach.
    fn confined_rule(&self) -> Option<Verdict> {
        let Context { sandbox, is_confined, .. } = self.context;
        let rule =
            self.context.rules(Effect::Allow).find(|it| it.pattern == Pattern::Confined {})?;
        // A path is relative only if its folder is not known. The sandbox stops such a write if it must.
        let stays_inside = |path: &PathBuf| {
            path.is_relative()
                || self.context.holds(path)
                || ["/tmp", "/dev"].iter().any(|it| is_under(path, Path::new(it)))
        };
        let applies = matches!(self.action, Action::Command { .. })
            && matches!(sandbox, Sandboxing::Full | Sandboxing::WritesOnly)
            && *is_confined
            && self.analysis.complete
            && self.analysis.writes.iter().all(stays_inside);
        applies.then(|| Verdict::Allow { by: Decider::Rule { rules: vec![rule.to_string()] } })
    }

    fn written(&self) -> impl Iterator<Item = &PathBuf> {
        written(self.action, self.analysis)
    }

    fn secrets(&self) -> impl Iterator<Item = &PathBuf> {
        self.touched()
            .filter(|path| is_secret(&normalise(path)) && !self.context.public.contains(path))
    }

    fn touched(&self) -> impl Iterator<Item = &PathBuf> {
        touched(self.action, self.analysis)
    }

    /// The hidden or denied paths that lie beneath a folder whose contents are searched.
    fn withheld_beneath_a_search(&self) -> impl Iterator<Item = &PathBuf> {
        let roots = match self.action {
            Action::Read { path, extent: ReadExtent::Search, .. } => std::slice::from_ref(path),
            _ if self.analysis.parts.iter().any(|part| part.access == Access::Searches) => {
                &self.analysis.reads[..]
            }
            _ => &[],
        };
        let denied = self.context.rules(Effect::Deny).filter_map(|rule| match &rule.pattern {
            Pattern::Read { folder } => Some(folder),
            _ => None,
        });
        let withheld = self.context.hidden.iter().chain(denied);
        withheld.filter(move |path| roots.iter().any(|root| may_be_under(path, root)))
    }

    fn relative(&self, path: &Path) -> PathBuf {
        let path = normalise(path);
        path.strip_prefix(self.context.workspace).map(Path::to_owned).unwrap_or(path)
    }

    fn show(&self, path: &Path) -> String {
        format!("`{}`", shown(&normalise(path), self.context.workspace))
    }
}

/// What lets one part of a command, or one of its reads, go unasked.
pub(crate) enum CoveredBy<'a> {
    BuiltIn,
    Rule(&'a Rule),
}

impl<'a> Context<'a> {
    fn holds(&self, path: &Path) -> bool {
        is_under(path, self.workspace)
            || self.included.iter().any(|folder| is_under(path, folder))
            || self.temporary.iter().any(|it| it == path)
    }

    fn rules(&self, effect: Effect) -> impl Iterator<Item = &'a Rule> + use<'a> {
        self.rules.iter().filter(move |rule| rule.effect == effect)
    }

    fn cover(&self, covers: impl Fn(&Pattern) -> bool) -> Option<CoveredBy<'a>> {
        self.rules(Effect::Allow).find(|rule| covers(&rule.pattern)).map(CoveredBy::Rule)
    }

    pub(crate) fn cover_for_reading(&self, path: &Path) -> Option<CoveredBy<'a>> {
        if self.holds(path) || self.installed.iter().any(|it| it == path) {
            return Some(CoveredBy::BuiltIn);
        }
        self.cover(|it| matches!(it, Pattern::Read { folder } if is_under(path, folder)))
    }

    pub(crate) fn cover_for_editing(&self, path: &Path) -> Option<CoveredBy<'a>> {
        self.cover(|it| matches!(it, Pattern::Edit { folder } if is_under(path, folder)))
    }

    /// Beside a part that a rule covers, secret files are not masked, so a search needs a rule of its own.
    pub(crate) fn cover_for_part(&self, part: &Part) -> Option<CoveredBy<'a>> {
        let built_in = (part.access == Access::Reads).then_some(CoveredBy::BuiltIn);
        self.cover(|pattern| pattern.covers_part(part)).or(built_in)
    }
}

/// Every path that the action is seen to read, change or name.
pub fn touched<'a>(
    action: &'a Action,
    analysis: &'a Analysis,
) -> impl Iterator<Item = &'a PathBuf> {
    let read = match action {
        Action::Read { path, named, .. } => [Some(path), named.as_ref()],
        _ => [None, None],
    };
    let by_command = analysis.reads.iter().chain(&analysis.mentions);
    read.into_iter().flatten().chain(by_command).chain(written(action, analysis))
}

/// Every path that the action is seen to change.
fn written<'a>(action: &'a Action, analysis: &'a Analysis) -> impl Iterator<Item = &'a PathBuf> {
    let named = match action {
        Action::Edit { named, .. } => named.as_ref(),
        _ => None,
    };
    edited(action).chain(named).chain(&analysis.writes)
}

/// The real paths that an edit changes: its file, and where that is moved to.
pub fn edited(action: &Action) -> impl Iterator<Item = &PathBuf> {
    let paths = match action {
        Action::Edit { path, fate: Fate::MovedTo(to), .. } => [Some(path), Some(to)],
        Action::Edit { path, .. } => [Some(path), None],
        _ => [None, None],
    };
    paths.into_iter().flatten()
}

fn refuse(by: Decider, reason: String) -> Verdict {
    Verdict::Refuse { by, reason }
}

/// Keeps the first of each.
pub(crate) fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

fn a_few(lines: impl Iterator<Item = String>) -> Vec<String> {
    distinct(lines).into_iter().take(FILES_NAMED).collect()
}
