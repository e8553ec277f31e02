//! One agent hands a task to another, behind the same gate and under the worker's ceiling.

use countersign_core::limits::DELEGATIONS_PER_TURN;

use crate::prelude::*;

const TASK: &str = "Give a second opinion";

fn team(delegator: Agent, worker: Agent) -> World {
    let mut world = World::with_agent(delegator);
    world.install(worker);
    world
}

fn delegate(from: Agent, to: Agent, task: &str, mode: &str) -> Reply {
    let name = if from == Agent::Claude { "mcp__countersign__delegate" } else { "delegate" };
    tool(name, json!({ "agent": to.name(), "task": task, "permission_mode": mode }))
}

/// Waits until this many turns have ended, the workers' included.
#[track_caller]
fn turns_end(editor: &mut Client, count: usize) {
    (0..count).for_each(|_| editor.finish_turn());
}

#[test]
fn claude_delegates_to_codex() {
    a_worker_asks_under_its_own_name_and_can_be_stopped_and_undone(Agent::Claude, Agent::Codex);
}

#[test]
fn codex_delegates_to_claude() {
    a_worker_asks_under_its_own_name_and_can_be_stopped_and_undone(Agent::Codex, Agent::Claude);
}

#[test]
fn codex_delegates_to_an_acp_agent() {
    a_worker_asks_under_its_own_name_and_can_be_stopped_and_undone(Agent::Codex, Agent::OpenCode);
}

fn a_worker_asks_under_its_own_name_and_can_be_stopped_and_undone(from: Agent, to: Agent) {
    let world = team(from, to);
    let errand = delegate(from, to, TASK, "confirm");
    let mut editor = world.editor();

    let pending = editor.asks("tool", errand.clone());
    assert_has!(editor.hover(&pending), TASK, to.name());
    editor.reject(&pending, "Do it yourself");
    editor.finish_turn();
    assert_has!(last_result(&world).text, "Do it yourself");

    assert_has!(editor.unasked(delegate(from, to, TASK, "dangerous")).text, "max_permission_mode");
    assert_has!(cli(&world, &["log"]), "max_permission_mode");
    assert_eq!(editor.seen().turns_begun, 2, "a worker was started");

    world
        .model
        .script([write("opinion.txt", "x\n").route(TASK), say("The walrus is right").route(TASK)]);
    let pending = editor.asks("tool", errand.clone());
    editor.approve(&pending);
    let pending = editor.pending("edit");
    assert_eq!(
        editor.review(&pending).approval.asker,
        format!("{} (for {})", to.name(), from.name())
    );
    editor.approve(&pending);
    turns_end(&mut editor, 2);
    assert_has!(world.model.told(), "The walrus is right");
    assert_eq!(editor.conversation().agent, from.name());
    assert_has!(cli(&world, &["log"]), "Do it yourself", format!("Delegate to {}", to.name()));
    assert_eq!(world.read("opinion.txt"), "x\n");
    editor.command::<Reverted>(UNDO, ());
    assert!(!world.exists("opinion.txt"));

    let before = process::below(editor.pid());
    world.model.script([bash("touch started; tail -f /dev/null").route(TASK)]);
    let pending = editor.asks("tool", errand);
    editor.approve(&pending);
    editor.approve_next("command");
    eventually("the worker's command", || world.exists("started"));
    let mut workers = process::below(editor.pid());
    workers.retain(|process| !before.contains(process));
    editor.command::<()>(INTERRUPT, ());
    turns_end(&mut editor, 2);
    process::wait_until_ended(&workers);
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));
    editor.command::<Reverted>(UNDO, ());
    assert!(!world.exists("started"));
}

#[test]
fn a_workers_worker_cannot_delegate() {
    let (claude, codex) = (Agent::Claude, Agent::Codex);
    let world = team(codex, claude);
    world.model.script([
        delegate(claude, codex, "Second errand", "plan").route("First errand"),
        delegate(codex, claude, "Third errand", "plan").route("Second errand"),
    ]);
    let mut editor = world.editor();
    let pending = editor.asks("tool", delegate(codex, claude, "First errand", "confirm"));
    editor.approve(&pending);
    editor.approve_next("tool");
    turns_end(&mut editor, 3);
    assert_eq!(editor.seen().turns_begun, 3);
    assert_has!(json!(world.model.tool_results()), "unsupported call: delegate");
}

#[test]
fn a_turn_delegates_only_so_often() {
    let world = team(Agent::Claude, Agent::Codex);
    let errands = (0..=DELEGATIONS_PER_TURN).map(|number| format!("Errand {number}"));
    world.model.script(errands.map(|task| delegate(Agent::Claude, Agent::Codex, &task, "plan")));
    world.model.script([say("An answer").route("Errand ").sticky()]);
    let mut editor = world.editor();
    editor.start_turn("go");
    for _ in 0..=DELEGATIONS_PER_TURN {
        editor.approve_all();
    }
    assert_eq!(editor.seen().turns_begun, 1 + DELEGATIONS_PER_TURN);
    assert_has!(last_result(&world).text, format!("{DELEGATIONS_PER_TURN} times"));
}
