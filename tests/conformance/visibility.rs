//! Notes, live output, background commands, waiting prompts, task lists and the context.

use crate::prelude::*;

with_every_agent!(the_user_sees_and_steers_the_turn);

fn the_user_sees_and_steers_the_turn(agent: Agent) {
    let world = World::with_agent(agent);
    if agent == Agent::Codex {
        let settings = world.home.join(agent.settings_file());
        world.write(
            &settings,
            format!("tools.update_plan.enabled = true\n{}", world.read(&settings)),
        );
    }
    let mut editor = world.editor();
    let command = editor.asks(
        "command",
        think("The build comes first.").and(bash("touch x; echo half; sleep 600")),
    );
    assert_has!(editor.review(&command).approval.model_note.unwrap(), "The build comes first.");
    editor.approve(&command);
    if kind(agent).wraps_commands {
        let item = editor.call_in(ToolState::Running, "half").id;
        editor.command::<()>(STOP, json!({ "item": item }));
        editor.finish_turn();
        editor.call_in(ToolState::Interrupted, "half");
        assert_has!(world.model.told(), "the user stopped this command");
        editor.play([bash("touch y; sleep 601 > /dev/null 2>&1 &")]);
    } else {
        eventually("the command to start", || world.exists("x"));
        assert_eq!(editor.conversation().commands, []);
        editor.command::<()>(INTERRUPT, ());
        editor.finish_turn();
    }

    editor.asks("command", bash("touch z"));
    editor.start_turn("never touch prod");
    editor.command::<()>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("go on");
    assert_eq!(world.model.told().matches("never touch prod").count(), 1);
    editor.item("the prompt", |it| it.delivery == Some(Delivery::Delivered));
    assert_eq!(editor.conversation().commands.len(), usize::from(kind(agent).wraps_commands));

    task_list(&mut editor, agent);
    if kind(agent).capabilities.compacting {
        // Neither of these may come ahead of the command.
        world.write("AGENTS.md", "House rule: be brief.\n");
        editor.command::<Value>(CONFIGURE, json!({ "mode": "plan" }));
        let requests = world.model.requests().len();
        editor.command::<Value>(COMPACT, ());
        editor.finish_turn();
        assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
        assert_has!(json!(world.model.requests()[requests..]), "summary");
        assert_lacks!(json!(world.model.requests()[requests..]), "\"/compact\"");
    } else {
        assert_has!(editor.refused(COMPACT, ()).message, "new conversation");
    }
}

/// Claude Code's default model and Gemini CLI have no tool that reports one.
fn task_list(editor: &mut Client, agent: Agent) {
    let call = match agent {
        Agent::Codex => {
            tool("update_plan", json!({ "plan": [{ "step": "Fix", "status": "in_progress" }] }))
        }
        Agent::OpenCode => tool(
            "todowrite",
            json!({ "todos": [{ "content": "Fix", "status": "in_progress", "priority": "high" }] }),
        ),
        _ => return,
    };
    editor.unasked(call);
    assert_eq!(
        editor.conversation().tasks,
        [Task { text: "Fix".into(), state: TaskState::Active }]
    );
}
