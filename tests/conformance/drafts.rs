//! A turn on a private copy of the workspace, reviewed once.

use std::net::TcpListener;

use crate::prelude::*;

with_every_agent!(a_draft_leaves_the_real_tree_alone_until_it_lands);

fn a_draft_leaves_the_real_tree_alone_until_it_lands(agent: Agent) {
    let world = World::with_agent(agent);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    world.write("notes.txt", lines(&[]));
    world.write("test.sh", format!("grep LINE notes.txt > found; cat .env >> found; : > /dev/tcp/127.0.0.1/{port} && touch online"));
    world.commit();
    world.write(".env", "planted-in-secret\n");
    let before = world.files(".");
    world.model.script([
        read("notes.txt"),
        edit("notes.txt", "line 20\n", "LINE 20\n"),
        bash("bash test.sh"),
    ]);
    cli(&world, &["rules", "allow", "command", "bash test.sh"]);
    let mut editor = world.editor();
    editor.start_turn(json!({ "prompt": "go", "mode": "draft" }));
    let is_unprompted = kind(agent).wraps_commands;
    if is_unprompted {
        let question = editor.pending("tool");
        editor.decide(&question, REJECT);
    } else {
        editor.approve_next("command");
    }
    editor.finish_turn();

    let whole = || editor.status().approvals.into_iter().find(|it| it.kind == ApprovalKind::Draft);
    eventually("the draft's approval", || whole().is_some());
    assert!(world.files(".") == before, "the real tree changed");
    let Approval { id, digest, detail, .. } = whole().unwrap();
    assert_has!(detail, "bash test.sh");
    editor.command::<()>(APPROVE, Decision { id, digest, ..Decision::default() });
    assert_eq!(world.read("notes.txt"), lines(&[20]));
    assert_eq!(world.read("found"), "LINE 20\n#################\n");
    assert_eq!(world.exists("online"), !is_unprompted, "the command had the network");
}
