//! The text that bash is given for an approved command line.
//!
//! It does what the line does. But it has the user's PATH, is safe for an old bash, and may note how its tests end.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_host::bash::{self, Bash};
use countersign_host::programs::Finder;
use countersign_host::{file_facts, folders};
use countersign_policy::shell::{Analysis, TestRuns, quoted, with_messages_apart};

use crate::failure::{Result, fail};

/// From this version on, no bash was seen to run any of the text inside `$(…)` that the analyser takes for data.
const SAFE_BASH: bash::Version = (5, 1);

/// A variable whose name ends so chooses an account or a place within one. A command that went without it would act on another.
const CHOOSERS: [&str; 7] =
    ["ACCOUNT", "CONTEXT", "NAMESPACE", "PROFILE", "PROJECT", "REGION", "SUBSCRIPTION"];

/// How one agent's commands are run.
#[derive(Clone)]
pub struct Shell {
    bash: Bash,
    /// Shell text that the agent needs ahead of each command.
    prelude: &'static str,
    /// Shell text that turns the agent's PATH into the user's.
    restores_path: String,
    /// Where tests' statuses are noted, in a draft.
    scratch: Option<PathBuf>,
    /// What hooks have set for commands.
    variables: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Script {
    prelude: &'static str,
    restores_path: String,
    variables: BTreeMap<String, String>,
    text: String,
    pub tests: Option<Tests>,
}

/// The test runs of one command.
#[derive(Clone)]
pub struct Tests {
    runs: TestRuns,
    record: Option<PathBuf>,
}

impl Shell {
    /// `root` is where commands find the workspace, and `scratch` is given if they run in a draft.
    pub fn new(
        bash: Bash,
        prelude: &'static str,
        finder: &Finder,
        workspace: &Path,
        root: &Path,
        scratch: Option<PathBuf>,
    ) -> Self {
        let in_root = |folder: &PathBuf| match folder.strip_prefix(workspace) {
            Ok(inside) if root != workspace && root.join(inside).exists() => root.join(inside),
            _ => folder.clone(),
        };
        let join =
            |folders: &[PathBuf]| env::join_paths(folders.iter().map(in_root)).unwrap_or_default();
        let mut restores_path = String::new();
        if !finder.skipped().is_empty() {
            let paths = [finder.search_path(), join(&finder.users_path()), join(finder.skipped())];
            let [agents, users, skipped] = paths.map(|path| quoted(&path.to_string_lossy()));
            // The agent may have added folders of its own around ours, or a login shell may have reordered them.
            restores_path = format!(
                "case $PATH in *{agents}*) PATH=${{PATH%%{agents}*}}{users}${{PATH#*{agents}}};; \
                 *) PATH={skipped}:$PATH;; esac; "
            );
        }
        Self { bash, prelude, restores_path, scratch, variables: BTreeMap::new() }
    }

    pub fn set(&mut self, variables: Vec<(String, String)>) {
        self.variables.extend(variables);
    }

    /// Fails if bash could run something other than what `analysis` found. `can_rewrite` is false for an agent that runs
    /// its commands itself.
    pub fn script(&self, line: &str, analysis: &Analysis, can_rewrite: bool) -> Result<Script> {
        let found = analysis.misreading;
        let version =
            if can_rewrite && !found.in_script { self.bash.version } else { self.bash.oldest };
        if version < SAFE_BASH
            && (found.in_line || found.in_script || found.in_messages && !can_rewrite)
        {
            let (major, minor) = version;
            fail!(
                "The command has a here-document, comment or `case` inside `$(…)` or `<(…)`, and this machine's bash \
                 {major}.{minor} could run some of that text as commands. Move it out of the brackets, for instance \
                 into a file or a function."
            );
        }
        let mut text = line.to_owned();
        let mut tests = None;
        if let Some(scratch) = self.scratch.as_ref().filter(|_| !analysis.tests.is_empty()) {
            let record = scratch.join(format!(".tests-{}", folders::new_id()?));
            text = analysis.tests.noting(line, &record);
            tests =
                Some(Tests { runs: analysis.tests.clone(), record: can_rewrite.then_some(record) });
        }
        if found.in_messages && self.bash.version < bash::CURRENT {
            text = with_messages_apart(&text);
        }
        Ok(Script {
            prelude: self.prelude,
            restores_path: self.restores_path.clone(),
            variables: self.variables.clone(),
            text,
            tests,
        })
    }

    /// What `doctor` says of an old bash.
    pub fn caveat(bash: &Bash) -> Option<String> {
        let (major, minor) = bash.version;
        (bash.version < SAFE_BASH).then(|| {
            format!(
                "{} is version {major}.{minor}, so a few commands that it could misread are refused. Install bash 5.2 or later.",
                bash.program
            )
        })
    }
}

impl Script {
    /// For a command that the user, a rule of theirs or a draft lets run the project's programs.
    pub fn with_users_path(&self) -> String {
        [self.prelude, &self.restores_path, &self.exports(true), &self.text].concat()
    }

    /// For one that has a login, leaves the sandbox, or runs unasked in plan mode. A hook may have taken its variables from
    /// the project, and one such as PATH would hand that power to the project's code.
    pub fn with_own_variables(&self) -> String {
        [self.prelude, &self.restores_path, &self.exports(false), &self.text].concat()
    }

    /// For one that runs unasked, and could print a secret that a hook has loaded.
    pub fn with_agents_path(&self) -> String {
        [self.prelude, &self.lookups(), &self.exports(false), &self.text].concat()
    }

    /// Has `which` and `command -v` name the program that an approved command would get. They run none.
    fn lookups(&self) -> String {
        let Self { restores_path: path, text, .. } = self;
        if path.is_empty() || !text.contains("which") && !text.contains("command") {
            return String::new();
        }
        format!(
            "function which {{ ({path}builtin type -P \"$@\"); }}; \
             function command {{ case $1 in -v) ({path}builtin command \"$@\");; *) builtin command \"$@\";; esac; }}; "
        )
    }

    fn exports(&self, takes_all: bool) -> String {
        let only_chooses = |name: &str, value: &str| {
            CHOOSERS.iter().any(|it| name.ends_with(it)) && !value.contains('/')
        };
        let taken =
            self.variables.iter().filter(|(name, value)| takes_all || only_chooses(name, value));
        taken.map(|(name, value)| format!("export {name}={}; ", quoted(value))).collect()
    }
}

impl Tests {
    /// With a status that cannot be known.
    pub fn unfinished(self) -> Self {
        Self { record: None, ..self }
    }

    /// The test programs' own exit status if it is known, and when the last of them ended. Blocks.
    pub fn outcome(&self) -> (Option<i32>, Option<SystemTime>) {
        let Some(record) = &self.record else { return (None, None) };
        let noted = file_facts::contents(record).unwrap_or_default();
        (self.runs.status(&String::from_utf8_lossy(&noted)), file_facts::modified(record))
    }
}
