//! Plays a case twice, from the same files, and compares what became of it.

use std::path::PathBuf;

use countersign_tests::bare::BareCli;

use crate::state::{self, Backup};
use crate::support::*;

/// Whether the user is an ordinary one, and the sandbox.
const MACHINES: [(bool, Sandbox); 6] = [
    (false, Sandbox::Best),
    (true, Sandbox::Best),
    (false, Sandbox::WithoutOverlays),
    (true, Sandbox::WithoutOverlays),
    (false, Sandbox::Landlock),
    (true, Sandbox::Landlock),
];

/// Makes tests of functions that take a world. Each is followed by the machine that it gets when it gets just one.
macro_rules! cases {
    ($($case:ident: $machine:literal),+ $(,)?) => {
        mod same {$(
            #[test]
            fn $case() {
                crate::case::on_machines($machine, super::$case);
            }
        )+}
    };
}

pub fn on_machines(usual: usize, case: fn(World)) {
    let chosen = match std::env::var("COUNTERSIGN_PARITY").as_deref() {
        Ok("all") => &MACHINES[..],
        Ok(number) => &MACHINES[number.parse().unwrap()..][..1],
        Err(_) => &MACHINES[usual..][..1],
    };
    for &(is_ordinary, sandbox) in chosen {
        eprintln!("ordinary user: {is_ordinary}, sandbox: {sandbox:?}");
        let mut world = machine(is_ordinary, sandbox);
        for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
            world.set_env(name, "2026-01-01T12:00:00Z");
        }
        case(world);
    }
}

#[derive(Default)]
pub struct Case<'a> {
    /// What the model does, in one turn. Each call must succeed.
    pub calls: Vec<Reply>,
    /// The most that Countersign may ask.
    pub approvals: usize,
    /// A last command, which is meant to go differently.
    pub stopped: Option<Stopped<'a>>,
    /// What the user then runs in a plain terminal. It must succeed.
    pub afterwards: &'a str,
    /// The endings of the paths that differ from one run to the next, as they hold times or random names.
    pub unstable: &'a [&'a str],
    /// The folder that is opened, if it is not the project.
    pub root: Option<PathBuf>,
}

pub struct Stopped<'a> {
    pub command: &'a str,
    /// The user and the model are both told this.
    pub explanation: &'a str,
    /// The title of the one action that makes it go as under the bare CLI.
    pub action: &'a str,
}

pub fn commands(lines: &[&str]) -> Vec<Reply> {
    lines.iter().map(|line| bash(line)).collect()
}

impl Case<'_> {
    #[track_caller]
    pub fn check(self, world: &mut World) {
        let (project, backup) = (world.project.clone(), Backup::take(world));
        world.project = self.root.clone().unwrap_or(project);
        let last = self.stopped.as_ref().map(|it| bash(it.command));
        world.model.script(self.calls.iter().cloned().chain(last));
        BareCli::start(world).turn("go");
        let bare = world.model.tool_results();
        assert!(bare.iter().all(|it| !it.is_error), "the case fails under the bare CLI: {bare:#?}");
        let (theirs, their_terminal) =
            (state::of(world, self.unstable), world.shell(self.afterwards));
        backup.restore();

        let (results, asked) = self.under_countersign(world);
        let texts = |results: &[ToolResult]| {
            Vec::from_iter(results.iter().map(|it| (it.is_error, state::steady(&it.text))))
        };
        assert_eq!(texts(&results), texts(&bare), "the model was told otherwise");
        state::assert_same(&state::of(world, self.unstable), &theirs);
        assert_eq!(state::steady(&world.shell(self.afterwards)), state::steady(&their_terminal));
        assert!(asked.len() <= self.approvals, "{} approvals: {asked:#?}", asked.len());
    }

    /// As [`Self::check`], with the calls made in a draft that is then landed. Each decision counts as an approval.
    #[track_caller]
    pub fn check_as_draft(self, world: &mut World) {
        let backup = Backup::take(world);
        let outcome = |world: &World| {
            let git = world.shell("git status -sb; git log --format=%s%d; git ls-files");
            (git, state::steady(&world.shell(self.afterwards)))
        };
        world.model.script(self.calls.clone());
        BareCli::start(world).turn("go");
        let theirs = outcome(world);
        backup.restore();

        let editor = world.editor();
        world.model.script(self.calls.clone());
        editor.start_turn(json!({ "prompt": "go", "mode": "draft" }));
        let mut decided = Vec::new();
        eventually("the project to be ready", || {
            let Status { approvals, conversations, .. } = editor.status();
            for Approval { title, actions, .. } in
                approvals.into_iter().filter(|it| it.edit.is_none())
            {
                editor.pick(
                    actions.iter().find(|it| it.title.contains("fetches")).unwrap_or(&actions[0]),
                );
                decided.push(title);
            }
            conversations[0].activity == Activity::Idle && conversations[0].changed.is_some()
        });
        let results = world.model.tool_results();
        assert!(results.iter().all(|it| !it.is_error), "{results:?}");
        assert_eq!(outcome(world), theirs, "{decided:?}");
        assert!(decided.len() <= self.approvals, "{decided:?}");
    }

    /// Returns what the model was told, and what the user was asked.
    fn under_countersign(&self, world: &World) -> (Vec<ToolResult>, Vec<String>) {
        let mut editor = world.editor();
        let play = |editor: &mut Client, calls: Vec<Reply>, start: &dyn Fn(&Client)| {
            let count = calls.len();
            world.model.script(calls);
            start(editor);
            let mut asked = editor.approve_all();
            // What the last command did to git's settings outlasts the turn.
            while let Some(Approval { id, digest, .. }) = editor.status().approvals.pop() {
                asked.extend(editor.seen().pending().find(|it| it.id == id));
                editor.command::<()>(APPROVE, Decision { id, digest, ..Decision::default() });
            }
            let results = world.model.tool_results();
            (
                results[results.len() - count..].to_vec(),
                Vec::from_iter(asked.into_iter().map(|it| it.diagnostic.message)),
            )
        };
        let go = |editor: &Client| editor.start_turn("go");
        let (mut results, mut asked) = play(&mut editor, self.calls.clone(), &go);
        let notices = editor
            .seen()
            .diagnostics
            .values()
            .flatten()
            .map(|it| it.message.clone())
            .collect::<String>();
        assert_lacks!(notices, "sandbox stopped", "sandbox blocked");
        if let Some(Stopped { command, explanation, action }) = self.stopped {
            let (told, more) = play(&mut editor, vec![bash(command)], &go);
            assert_has!(told[0].text, explanation, "Run outside the sandbox");
            assert_has!(editor.notice("blocked").message, explanation);
            let action = editor.offered_by("blocked", action);
            let (again, none) =
                play(&mut editor, vec![bash(command)], &|editor| editor.pick(&action));
            assert_eq!(none, [""; 0], "the action approves the command");
            results.extend(again);
            asked.extend(more);
        }
        (results, asked)
    }
}

/// The last call of a draft's case.
pub const COMMIT: &str = "git switch -qc feature && git add -A && git commit -qm Feature";

/// Puts a pinned tool's folder on the PATH.
pub fn install(world: &mut World, tool: &str) {
    let path = format!(
        "{}:{}",
        world.env["PATH"].display(),
        tools::pinned(&format!("{tool}/bin")).display()
    );
    world.set_env("PATH", path);
}
