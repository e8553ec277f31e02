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

#[test]
fn calls_made_at_once_are_decided_one_by_one() {
    let world = World::with_agent(Agent::OpenCode);
    world.write(".env", "planted-in-secret\n");
    world.model.script([write("first", "x\n").and(write("second", "x\n")).and(read(".env"))]);
    let editor = world.editor();
    editor.start_turn("go");
    approvals(&editor, 3);
    let mut pending: Vec<_> = editor.seen().pending().collect();
    // OpenCode takes one rejection for a rejection of all that wait.
    pending.sort_by_key(|pending| pending.path.ends_with("second"));
    editor.reject(&pending[0], "No");
    editor.reject(&pending[1], "No");
    editor.approve(&pending[2]);
    editor.wait("the end of the turn", |seen| (seen.turns_ended == 1).then_some(()));
    assert!(world.exists("second") && !world.exists("first"));
    assert_lacks!(world.model.told(), "planted-in-secret");
}
