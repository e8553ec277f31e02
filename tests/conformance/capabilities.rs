//! Each declared capability, and each declared limit, is what the real agent does.

use crate::prelude::*;

with_every_agent!(
    the_declared_capabilities_hold,
    a_turn_in_plan_mode_changes_nothing_until_its_plan_is_approved
);

fn the_declared_capabilities_hold(agent: Agent) {
    let mut world = World::with_agent(agent);
    // Someone to delegate to.
    world.install(Agent::Codex);
    let (kind, declared) = (kind(agent), kind(agent).capabilities);
    world.write("notes.txt", "as saved\n");
    let mut editor = world.editor();
    editor.open("notes.txt");
    editor.type_over("notes.txt", "as saved", "as typed");
    editor.play([read("notes.txt")]);
    assert_eq!(world.model.told().contains("as typed"), declared.unsaved_reads);
    assert_eq!(world.model.told().contains("as saved"), !declared.unsaved_reads);

    let first_request = world.model.loop_requests().remove(0).body["tools"].to_string();
    assert_eq!(first_request.contains("delegate\""), declared.delegation);
    assert_eq!(
        editor.seen().messages.join("\n").contains("untested"),
        tools::has_oldest_agents() && kind.oldest_version != kind.tested_version
    );
    assert_has!(json!(editor.transcript()), "done");
    assert_has!(cli(&world, &["doctor", "--all"]), kind.capability_summary());

    world.model.script([write("first", "x\n")]);
    let pending = editor.asks("edit", write("second", "x\n"));
    editor.start_turn("Also mind the gap");
    editor.approve(&pending);
    let pending = editor.pending("edit");
    assert_eq!(world.model.told().contains("Also mind the gap"), declared.steering);
    editor.approve(&pending);
    editor.finish_turn();
    assert_has!(world.model.told(), "Also mind the gap");

    world.model.script([start_subagent(agent), bash("touch by-subagent").route(ERRAND)]);
    editor.start_turn("go");
    if declared.subagents {
        let pending = editor.pending("command");
        assert_has!(editor.review(&pending).approval.asker, "subagent");
        editor.reject(&pending, "Not from a helper");
    }
    editor.finish_turn();
    let heard_reason = json!(world.model.requests()).to_string().contains("Not from a helper");
    assert_eq!(heard_reason, declared.subagents);
    assert!(!world.exists("by-subagent"));
}

const ERRAND: &str = "Run a small errand";

fn start_subagent(agent: Agent) -> Reply {
    match agent {
        Agent::Claude => subagent(ERRAND),
        Agent::Codex => tool("multi_agent_v1.spawn_agent", json!({ "message": ERRAND })),
        Agent::Gemini | Agent::Other => {
            tool("invoke_agent", json!({ "agent_name": "generalist", "prompt": ERRAND }))
        }
        Agent::OpenCode => tool(
            "task",
            json!({ "description": "Help", "prompt": ERRAND, "subagent_type": "general" }),
        ),
    }
}

fn a_turn_in_plan_mode_changes_nothing_until_its_plan_is_approved(agent: Agent) {
    let world = World::with_agent(agent);
    world.model.script([write("early", "x\n")]);
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "go", "mode": "plan" }));
    let told = world.model.told();
    // Claude Code keeps its plan in a file.
    let plan =
        |text: &str| match told.split_whitespace().find(|word| word.contains("/.claude/plans/")) {
            Some(file) => vec![write(file, text), tool("ExitPlanMode", json!({}))],
            None => vec![say(&format!("Here it is.\n<proposed_plan>\n{text}\n</proposed_plan>"))],
        };
    world.model.script([plan("Rush it"), plan("Take care"), vec![write("late", "x\n")]].concat());
    editor.start_turn("And your plan?");

    let first = editor.pending("plan");
    assert_has!(world.read(&first.path), "Rush it");
    editor.reject(&first, "Too hasty");
    let second = editor.pending("plan");
    assert_has!(world.model.told(), "Too hasty");
    editor.approve(&second);
    editor.approve_next("edit");
    editor.finish_turn();
    assert!(world.exists("late") && !world.exists("early"));
}
