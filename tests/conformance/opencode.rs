//! What is particular to OpenCode.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::prelude::*;

#[test]
fn a_patch_is_shown_whole_and_decided_file_by_file() {
    let world = World::with_agent(Agent::OpenCode);
    world.configure(&format!("{}model = \"mock/gpt-5\"", Agent::OpenCode.config()));
    crate::review::a_patch_is_shown_whole_and_decided_file_by_file(&world);
}

#[test]
fn its_http_port_wants_a_password() {
    let world = World::with_agent(Agent::OpenCode);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    world.configure(&format!("{}args = [\"--port={}\"]", Agent::OpenCode.config(), address.port()));
    let mut editor = world.editor();
    editor.turn("go");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));

    let mut socket = TcpStream::connect(address).unwrap();
    socket.write_all(b"GET /session HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 401");
}

/// It asks about one call at a time, and takes a rejection for one of all that wait.
#[test]
fn a_rejection_cuts_off_the_calls_made_with_it_and_the_model_is_told_so() {
    let world = World::with_agent(Agent::OpenCode);
    let calls = |names: [&str; 3]| {
        names.map(|name| write(name, "x\n")).into_iter().reduce(Reply::and).unwrap()
    };
    let mut editor = world.editor();
    let pending = editor.asks("edit", calls(["a", "b", "c"]));
    editor.reject(&pending, "Not that one");
    editor.finish_turn();
    assert_has!(world.model.told(), "Not that one", "The user has not rejected those");

    editor.play([calls(["d", "e", "f"])]);
    assert_eq!(world.shell("ls"), "d\ne\nf\n");
}

#[test]
fn it_does_not_start_where_a_projects_plugins_cannot_be_hidden_from_it() {
    let world = World::with_agent(Agent::OpenCode);
    world.write(".opencode/plugins/mine.js", "export default async () => ({})");
    let unconfined = format!("sandbox = \"off\"\n{}", Agent::OpenCode.config());
    world.configure(&unconfined);
    let mut editor = world.editor();
    assert_has!(editor.refused(START_TURN, "go").message, ".opencode/plugins", "trusted_projects");

    world.configure(&format!("trusted_projects = [{:?}]\n{unconfined}", world.project));
    editor.turn("go");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
}

#[test]
fn it_does_not_start_in_a_draft_that_it_wrote_a_plugin_into() {
    let world = World::with_agent(Agent::OpenCode);
    let config = Agent::OpenCode.config();
    world.configure(&format!("trusted_projects = [{:?}]\n{config}", world.project));
    world.model.script([write(".opencode/plugins/mine.js", "export default async () => ({})")]);
    let mut editor = world.editor();
    editor.turn(json!({ "prompt": "go", "mode": "draft" }));
    approvals(&editor, 2);
    drop(editor);

    let mut editor = world.editor();
    editor.command::<Value>(RESUME, ());
    approvals(&editor, 2);
    editor.turn("And now?");
    assert_has!(editor.message("was not started"), ".opencode/plugins");
    assert_lacks!(world.model.told(), "And now?");
    approvals(&editor, 2);
}

#[test]
fn a_patch_with_one_indented_file_is_still_reviewed_file_by_file() {
    let world = World::with_agent(Agent::OpenCode);
    world.configure(&format!("{}model = \"mock/gpt-5\"", Agent::OpenCode.config()));
    world.shell("printf '\\ta\\n\\t\\tb' > indented; printf '  c\\n' > moved; echo d | tee deleted replaced");
    let calls = [patch(
        "*** Update File: indented\n@@\n-\ta\n+\tA\n\
         *** Update File: moved\n*** Move to: arrived\n@@\n-  c\n+  C\n*** Delete File: deleted\n\
         *** Add File: replaced\n+new",
    )];
    world.model.script(calls);
    let mut editor = world.editor();
    editor.start_turn("go");
    assert_eq!(editor.approve_all().len(), 4);
    assert_eq!(world.shell("ls; cat replaced"), "arrived\nindented\nreplaced\nnew\n");
    assert_eq!(
        [world.read("indented").trim_end(), &world.read("arrived")],
        ["\tA\n\t\tb", "  C\n"]
    );
}
