//! What every topic imports: the harness, and shorthand for the steps that most tests take.

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use countersign_protocol::methods::*;
pub use countersign_protocol::*;
pub use countersign_tests::client::{Options, Pending, path_of};
pub use countersign_tests::model::{
    ToolResult, bash, edit, read, say, subagent, think, tool, write,
};
pub use countersign_tests::process::{self, Process};
pub use countersign_tests::world::{Sandbox, TOKEN};
pub use countersign_tests::{Client, Reply, World, eventually, tools};
use lsp_types::{Diagnostic, NumberOrString};
pub use serde_json::{Value, json};

/// Asserts that a text holds each of the parts, in either case.
macro_rules! assert_has {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(text.to_lowercase().contains(&$part.to_lowercase()), "{:?} is not in:\n{text}", $part);)+
    }};
}

macro_rules! assert_lacks {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(!text.contains(&*$part), "{:?} is in:\n{text}", $part);)+
    }};
}

/// Makes tests of functions that take a world: as the current user and an ordinary one, under each sandbox.
/// `cargo xtask test` runs two of the four, unless it is given `--whole-matrix`.
macro_rules! on_every_machine {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_every_machine!(@case $test, as_current_user_in_whole_matrix, false, Best);
            on_every_machine!(@case $test, as_ordinary_user, true, Best);
            #[cfg(target_os = "linux")]
            on_every_machine!(@case $test, under_landlock_as_current_user, false, Landlock);
            #[cfg(target_os = "linux")]
            on_every_machine!(@case $test, under_landlock_as_ordinary_user_in_whole_matrix, true, Landlock);
        }
    )+};
    (@case $test:ident, $name:ident, $ordinary:literal, $sandbox:ident) => {
        #[test]
        fn $name() {
            super::$test(crate::support::machine($ordinary, crate::support::Sandbox::$sandbox));
        }
    };
}

/// As `on_every_machine`, with only the best sandbox.
macro_rules! as_every_user {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_every_machine!(@case $test, as_current_user, false, Best);
            on_every_machine!(@case $test, as_ordinary_user, true, Best);
        }
    )+};
}

/// As `on_every_machine`, with one user for each sandbox.
macro_rules! under_each_sandbox {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_every_machine!(@case $test, as_ordinary_user, true, Best);
            #[cfg(target_os = "linux")]
            on_every_machine!(@case $test, under_landlock_as_current_user, false, Landlock);
        }
    )+};
}

pub fn machine(ordinary_user: bool, sandbox: Sandbox) -> World {
    let mut world = World::new();
    if ordinary_user {
        world.become_ordinary_user();
    }
    world.limit_sandbox(sandbox);
    world
}

/// A world whose project has one file.
pub fn world_with(path: &str, content: impl AsRef<[u8]>) -> World {
    let world = World::new();
    world.write(path, content);
    world
}

/// Thirty lines, "line 0" to "line 29", with those listed in capitals.
pub fn lines(changed: &[usize]) -> String {
    (0..30)
        .map(|line| format!("{} {line}\n", if changed.contains(&line) { "LINE" } else { "line" }))
        .collect()
}

/// A path in the home folder, which is outside the workspace.
pub fn in_home(world: &World, path: &str) -> String {
    world.home.join(path).display().to_string()
}

pub fn last_result(world: &World) -> ToolResult {
    world.model.tool_results().pop().expect("the model was told a tool's result")
}

pub fn claude_settings(world: &World, settings: Value) {
    world.write(world.home.join(".claude/settings.json"), settings.to_string());
}

/// Puts a shim around the real `claude` that runs `script` each time the agent announces a turn.
pub fn add_to_agent_output(world: &World, script: &str) {
    let each_line =
        format!(r#"printf '%s\n' "$line"; case $line in *'"subtype":"init"'*) {script};; esac"#);
    let shim = format!(
        r#"'{}' "$@" | while IFS= read -r line; do {each_line}; done"#,
        tools::claude().display()
    );
    world.write_program(world.bin.join("claude"), &shim);
}

pub fn journals(world: &World) -> Vec<PathBuf> {
    let files = world.files(world.state_folder()).into_keys();
    files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")).collect()
}

/// What a command of the CLI prints when it succeeds.
#[track_caller]
pub fn cli(world: &World, arguments: &[&str]) -> String {
    let ran = world.cli(arguments, "");
    assert!(ran.success, "{arguments:?} failed: {ran:?}");
    ran.stdout
}

pub trait Steps {
    /// Starts a turn in which the model makes this call, and waits for its approval.
    fn asks(&mut self, code: &str, call: Reply) -> Pending;
    /// Plays a turn in which this call must wait for approval, rejects it, and returns its hover.
    fn asks_and_is_rejected(&mut self, code: &str, call: Reply) -> String;
    /// Plays a turn in which this call must be settled with no prompt.
    fn unasked(&mut self, call: Reply) -> ToolResult;
    /// Plays a turn of these calls, approving whatever asks, and returns the last one's result.
    fn play(&mut self, calls: impl IntoIterator<Item = Reply>) -> ToolResult;
    /// Plays a command that must succeed, and returns its output.
    fn run(&mut self, command: &str) -> String;
    /// Starts a turn with a command that runs until it is stopped, and returns its processes.
    fn start_long_command(&mut self) -> Vec<Process>;
    /// Waits for the diagnostic of a notice.
    fn notice(&self, code: &str) -> Diagnostic;
    /// The code action of that notice whose title holds this text.
    fn offered_by(&self, code: &str, title: &str) -> OfferedAction;
    /// The code action whose title holds this text.
    fn titled(&self, pending: &Pending, title: &str) -> OfferedAction;
    fn review(&self, pending: &Pending) -> Review;
    fn conversation(&self) -> Conversation;
    fn transcript(&self) -> Vec<Item>;
    fn tool_states(&self) -> Vec<ToolState>;
    fn agent(&self) -> Process;
    /// Waits until an item, as it was last sent, is the wanted one.
    fn item(&self, what: &str, is_wanted: impl Fn(&Item) -> bool) -> Item;
    /// The same for a call in this state, whose output holds this text.
    fn call_in(&self, state: ToolState, output: &str) -> Item;
}

impl Steps for Client<'_> {
    #[track_caller]
    fn asks(&mut self, code: &str, call: Reply) -> Pending {
        self.world.model.script([call]);
        self.start_turn("go");
        self.pending(code)
    }

    #[track_caller]
    fn asks_and_is_rejected(&mut self, code: &str, call: Reply) -> String {
        let pending = self.asks(code, call);
        let hover = self.hover(&pending);
        self.decide(&pending, REJECT);
        self.finish_turn();
        hover
    }

    #[track_caller]
    fn unasked(&mut self, call: Reply) -> ToolResult {
        self.world.model.script([call]);
        self.start_turn("go");
        self.finish_turn();
        last_result(self.world)
    }

    #[track_caller]
    fn play(&mut self, calls: impl IntoIterator<Item = Reply>) -> ToolResult {
        self.world.model.script(calls);
        self.start_turn("go");
        self.approve_all();
        last_result(self.world)
    }

    #[track_caller]
    fn run(&mut self, command: &str) -> String {
        let result = self.play([bash(command)]);
        assert!(!result.is_error, "`{command}` failed: {}", result.text);
        result.text
    }

    #[track_caller]
    fn start_long_command(&mut self) -> Vec<Process> {
        let pending = self.asks("command", bash("echo once >> started; tail -f /dev/null"));
        self.approve(&pending);
        let sleepers =
            || process::below(self.pid()).into_iter().filter(|process| process.is("tail"));
        eventually("the command to start", || sleepers().count() > 0);
        sleepers().collect()
    }

    #[track_caller]
    fn notice(&self, code: &str) -> Diagnostic {
        let wanted = Some(NumberOrString::String(code.into()));
        self.wait(&format!("a diagnostic with the code {code}"), |seen| {
            seen.diagnostics
                .values()
                .flatten()
                .find(|diagnostic| diagnostic.code == wanted)
                .cloned()
        })
    }

    #[track_caller]
    fn offered_by(&self, code: &str, title: &str) -> OfferedAction {
        let diagnostic = self.notice(code);
        let path =
            self.seen().diagnostics.iter().find(|it| it.1.contains(&diagnostic)).unwrap().0.clone();
        self.titled(&Pending { id: String::new(), code: code.into(), path, diagnostic }, title)
    }

    #[track_caller]
    fn titled(&self, pending: &Pending, title: &str) -> OfferedAction {
        let actions = self.actions(pending);
        let found = actions.iter().find(|action| action.title.contains(title));
        found
            .unwrap_or_else(|| panic!("no action has {title:?} in its title: {actions:#?}"))
            .clone()
    }

    #[track_caller]
    fn review(&self, pending: &Pending) -> Review {
        self.call(REVIEW, ApprovalRef { id: pending.id.clone() })
    }

    #[track_caller]
    fn conversation(&self) -> Conversation {
        let Status { current, conversations, .. } = self.status();
        conversations
            .into_iter()
            .find(|open| Some(&open.id) == current.as_ref())
            .expect("a current conversation")
    }

    #[track_caller]
    fn transcript(&self) -> Vec<Item> {
        self.call::<Transcript>(TRANSCRIPT, TranscriptQuery::default()).items
    }

    #[track_caller]
    fn tool_states(&self) -> Vec<ToolState> {
        self.transcript().into_iter().filter_map(|item| item.tool).map(|tool| tool.state).collect()
    }

    #[track_caller]
    fn item(&self, what: &str, is_wanted: impl Fn(&Item) -> bool) -> Item {
        self.wait(what, |seen| {
            let latest = BTreeMap::from_iter(
                seen.items.iter().map(|it| ((&it.conversation, it.item.id), &it.item)),
            );
            latest.into_values().find(|item| is_wanted(item)).cloned()
        })
    }

    #[track_caller]
    fn call_in(&self, state: ToolState, output: &str) -> Item {
        self.item(&format!("a call that is {state:?}, with {output:?}"), |item| {
            item.tool.as_ref().is_some_and(|it| it.state == state && it.output.contains(output))
        })
    }

    #[track_caller]
    fn agent(&self) -> Process {
        let below = process::below(self.pid());
        below
            .iter()
            .find(|process| process.is("claude"))
            .unwrap_or_else(|| panic!("no claude in {below:#?}"))
            .clone()
    }
}

pub fn offers(actions: &[OfferedAction], command: &str) -> bool {
    actions.iter().any(|action| action.command == command)
}

/// A command that waits until the test writes this file.
pub fn until(file: &str) -> String {
    format!("until test -e {file}; do sleep 0.05; done")
}

pub fn in_background(command: &str) -> Reply {
    tool("Bash", json!({ "command": command, "run_in_background": true }))
}
