//! The agents that Countersign knows, and what it takes to start one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use countersign_core::action::Mode;

use crate::credentials::Search;
use crate::sessions::Sessions;
use crate::{Adapter, Capabilities, OwnSetup, acp, claude, codex, demo};

pub type Environment = BTreeMap<OsString, OsString>;

/// Everything that is particular to one agent.
pub struct Kind {
    pub name: &'static str,
    pub description: &'static str,
    /// The program to look for, or `None` for Countersign's own executable.
    pub program: Option<&'static str>,
    pub install_hint: &'static str,
    pub login_hint: &'static str,
    pub tested_version: Option<&'static str>,
    /// The oldest that the conformance tests pass with.
    pub oldest_version: Option<&'static str>,
    /// Arguments that make the agent exit with 0 when it is logged in.
    pub login_check: &'static [&'static str],
    /// The credentials that a stored token replaces.
    pub token_variables: &'static [&'static str],
    /// Finds the agent's other credentials.
    pub find_credentials: fn(&mut Search),
    /// The variable that a stored token goes in.
    pub variable_for_token: fn(&str) -> &'static str,
    /// The workspace's files and folders of instructions that the agent loads itself, with whatever they import.
    pub own_instructions: &'static [&'static str],
    /// The instruction files that the agent does not load from subfolders itself.
    pub nested_instructions: &'static [&'static str],
    /// The workspace's instruction file that the agent does not load itself, since it is told not to trust the project.
    pub root_instructions: Option<&'static str>,
    /// A project's files that the agent would run code from, whatever it is told. They are hidden from its process.
    pub unsafe_project_files: &'static [&'static str],
    /// The git that the agent runs by itself obeys a repository's config, which can name programs.
    pub runs_git_unguarded: bool,
    /// What is switched off to keep the gate whole.
    pub switched_off: &'static [&'static str],
    /// Models to offer before the agent has named its own.
    pub models: &'static [&'static str],
    /// Each command goes through [`Setting::shell_wrapper`]. If not, commands share the agent's own confinement.
    pub wraps_commands: bool,
    /// The agent may edit without asking, so it gets no prompt until the turn has a checkpoint.
    pub may_edit_unasked: bool,
    /// A slash command still works with other text ahead of it.
    pub commands_take_context: bool,
    /// The slash commands that it answers without the model. Text sent with one would pile up in its session.
    pub local_commands: &'static [&'static str],
    /// Whether the agent stages an edit under the file's name plus this suffix, before it renames that into place.
    pub is_staging_suffix: fn(&str) -> bool,
    /// Tells an administrator's hook that comes to [`Setting::shell_wrapper`] by the start of its input.
    pub is_hook_input: Option<fn(&[u8]) -> bool>,
    pub own_setup: Option<OwnSetup>,
    pub sessions: Option<Sessions>,
    /// Parts a script for the wrapper into the command and the file that the script writes its working folder to.
    pub split_cwd_file: fn(&str) -> Option<(&str, &Path)>,
    pub capabilities: Capabilities,
    pub footprint: fn(home: &Path, &Environment) -> Footprint,
    pub launch: fn(Setting) -> Launch,
}

impl Kind {
    pub fn is_local_command(&self, prompt: &str) -> bool {
        let name = prompt.split_whitespace().next().and_then(|it| it.strip_prefix('/'));
        name.is_some_and(|name| self.local_commands.contains(&name))
    }

    /// The oldest supported version, if `version` is known to be older.
    pub fn needs_update(&self, version: &str) -> Option<&'static str> {
        self.oldest_version
            .filter(|oldest| numbers(version).is_some_and(|it| Some(it) < numbers(oldest)))
    }

    /// The tested version, if `version` is another.
    pub fn tested_instead_of(&self, version: &str) -> Option<&'static str> {
        self.tested_version.filter(|tested| numbers(version) != numbers(tested))
    }
}

/// The numbers of the first version in a text.
fn numbers(text: &str) -> Option<Vec<u32>> {
    let mut words =
        text.split(|it: char| !it.is_ascii_digit() && it != '.').filter(|it| it.contains('.'));
    words.find_map(|it| it.split('.').map(|number| number.parse().ok()).collect())
}

pub type ReadFile = fn(&Path) -> Option<Vec<u8>>;
pub type ListFolder = fn(&Path) -> Vec<PathBuf>;

pub const KINDS: &[&Kind] =
    &[&claude::KIND, &codex::KIND, &acp::gemini::KIND, &acp::opencode::KIND, &demo::KIND];

/// The kind of an agent that is known only by its `command`.
pub const ACP: &Kind = &acp::generic::KIND;

/// No command gets these, whichever agent runs it, since the editor may have inherited them from another agent.
pub const PRIVATE_VARIABLES: &[&str] = claude::PRIVATE_VARIABLES;

pub fn kind(name: &str) -> Option<&'static Kind> {
    KINDS.iter().copied().find(|kind| kind.name == name)
}

/// Where an agent keeps its own files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    /// Folders that the agent process must write.
    pub folders: Vec<PathBuf>,
    /// Files that the agent process must write.
    pub files: Vec<PathBuf>,
    /// What the agent will not start without, with the text to create each with. They stay read-only.
    pub expected: Vec<(PathBuf, &'static str)>,
    /// Paths inside `folders` that stay read-only: they could make the agent run something unconfined later.
    pub settings: Vec<PathBuf>,
    /// Files that are hidden from the agent's tools.
    pub logins: Vec<PathBuf>,
    /// What the agent's commands must be able to read.
    pub for_commands: Vec<PathBuf>,
    /// The folders of the user's own skills and plugins, which any agent may read unasked.
    pub skills: Vec<PathBuf>,
}

/// What a launch depends on.
pub struct Setting {
    pub workspace: PathBuf,
    pub home: PathBuf,
    pub environment: Environment,
    /// The variables that hold a provider's credential, which the programs that the agent starts must not inherit.
    pub credentials: Vec<String>,
    pub model: Option<String>,
    /// From an earlier [`crate::Heard::Session`].
    pub resume: Option<String>,
    /// From an earlier [`crate::Heard::Reached`]: go on in a copy of that session, which ends there.
    pub resume_at: Option<String>,
    /// The user lets this project's own settings and MCP servers load.
    pub trusted: bool,
    /// The real folder, which `workspace` may be a draft of.
    pub origin: PathBuf,
    /// The user trusts that folder. Unlike `trusted`, this holds in a draft too.
    pub trusts_origin: bool,
    /// The session to resume was left in plan mode.
    pub was_planning: bool,
    /// Globs for the absolute paths of secret and denied files, which the agent must not load by itself.
    pub unreadable: Vec<String>,
    /// The editor can answer [`crate::Heard::WantsDiagnostics`].
    pub offers_diagnostics: bool,
    /// The agents that this one may hand a task to. With none, it is offered no `delegate` tool.
    pub delegates: Vec<String>,
    /// The mode at launch. Between `plan` and `confirm` it can change with a prompt; any other change relaunches.
    pub mode: Mode,
    /// The arguments after the program, from `[agents.NAME] args`.
    pub arguments: Vec<String>,
    pub shell: PathBuf,
    /// The program that every command must go through.
    pub shell_wrapper: PathBuf,
    /// It acts as `shell`, and is quicker to get a command to the wrapper.
    pub shell_front: PathBuf,
    /// A private folder that the agent may write.
    pub scratch: PathBuf,
    /// Reads one of the agent's settings files.
    pub read: ReadFile,
    /// The paths in a folder.
    pub list: ListFolder,
    /// Where a path that exists really leads.
    pub resolve: fn(&Path) -> Option<PathBuf>,
    /// Explains a command's output to the model when the sandbox blocked it.
    pub explain_output: fn(&str) -> Option<String>,
}

pub struct Launch {
    pub arguments: Vec<String>,
    pub environment: Environment,
    /// Files to create in the scratch folder first, with their folders. One that starts with `#!` is executable.
    pub files: Vec<(PathBuf, String)>,
    /// Shell text to run ahead of each command.
    pub prelude: &'static str,
    pub adapter: Box<dyn Adapter>,
}
