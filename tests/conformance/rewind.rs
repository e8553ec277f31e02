//! A rewind and a fork take each agent's memory back, by the means that it declares.

use crate::prelude::*;

with_every_agent!(the_model_forgets_what_was_rewound_or_left_out_of_a_fork);

/// All that the model was last sent, its own words included.
fn memory(world: &World) -> String {
    world.model.loop_requests().pop().unwrap().body.to_string()
}

fn the_model_forgets_what_was_rewound_or_left_out_of_a_fork(agent: Agent) {
    let mut world = World::with_agent(agent);
    // Someone to delegate to.
    world.install(Agent::Codex);
    let declared = kind(agent).capabilities;
    let mut editor = world.extension();
    for word in ["apple", "banana", "cherry"] {
        world.model.script([write(&format!("{word}.txt"), "x\n"), say(&format!("Wrote {word}"))]);
        editor.start_turn(format!("Make {word}"));
        editor.approve_all();
    }

    let rewound: Rewound = editor.command(REWIND, json!({ "turn": 2 }));
    assert_eq!(rewound.prompt, "Make banana");
    assert_eq!(world.shell("ls"), "apple.txt\n");
    // The copy that this makes of the session may never be stored.
    editor.command::<Value>(WARM_UP, ());
    editor.kill();

    let mut editor = world.extension();
    let original: ConversationRef = editor.command(RESUME, ());
    world.model.script([bash("touch damson.txt")]);
    editor.start_turn("Make damson");
    editor.approve_next("command");
    editor.finish_turn();
    assert!(world.exists("damson.txt"));
    assert_has!(memory(&world), "Make apple", "Wrote apple", "Make damson");
    assert_lacks!(memory(&world), "banana", "cherry");
    assert_eq!(memory(&world).contains("its transcript so far"), !declared.rewinding);
    let tools = world.model.loop_requests().pop().unwrap().body["tools"].to_string();
    assert_eq!(tools.contains("delegate\""), declared.delegation);
    editor.turn("Make elder");

    let forked: Rewound = editor.command(FORK, json!({ "turn": 5 }));
    assert_eq!(forked.prompt, "Make elder");
    editor.turn("Make fig");
    assert_has!(memory(&world), "Wrote apple", "Make damson", "Make fig");
    assert_lacks!(memory(&world), "banana", "elder");
    assert_eq!(
        memory(&world).matches("its transcript so far").count(),
        usize::from(!declared.rewinding)
    );

    editor.turn(json!({ "prompt": "Make grape", "conversation": original.conversation }));
    assert_has!(memory(&world), "Make apple", "Make elder", "Make grape");
    assert_lacks!(memory(&world), "banana", "Make fig");

    editor.command::<Value>(UNDO, json!({ "turn": 4 }));
    editor.turn("/no-such-command");
    editor.turn("And now?");
    assert_has!(world.model.told(), "undid your changes of turn 4");
}

#[test]
fn codex_goes_back_to_an_interrupted_turn_and_by_the_transcript_once_it_has_lost_its_threads() {
    let world = World::with_agent(Agent::Codex);
    let mut editor = world.extension();
    editor.asks("command", bash("touch apple"));
    editor.command::<Value>(INTERRUPT, ());
    editor.finish_turn();
    editor.turn("Make banana");
    editor.command::<Value>(REWIND, json!({ "turn": 2 }));
    editor.turn("Make cherry");
    assert_has!(memory(&world), "touch apple");
    assert_lacks!(memory(&world), "banana", "its transcript so far");

    editor.command::<Value>(REWIND, json!({ "turn": 3 }));
    world.shell(&format!("rm -r '{}'", in_home(&world, ".codex/sessions")));
    editor.turn("Make damson");
    assert_has!(memory(&world), "its transcript so far", "touch apple", "Make damson");
    assert_lacks!(memory(&world), "banana", "cherry");
}
