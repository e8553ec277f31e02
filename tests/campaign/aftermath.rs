//! The checks that follow every kill, and what a kill leaves on disk.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use countersign_protocol::{Level, methods};
use countersign_tests::process::{self, Process};
use countersign_tests::{Client, DEADLINE, World};
use rustix::process::{WaitOptions, wait};
use serde_json::Value;
use walkdir::WalkDir;

/// The text of each file in the project, by relative path.
pub type Tree = BTreeMap<String, String>;

/// Makes whatever outlives its parent a child of this process, however it has detached itself.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).expect("a subreaper");
    #[cfg(not(target_os = "linux"))]
    eprintln!("Orphans of the server are only found on Linux.");
}

/// Returns once all that it sent has been read, and all that it started has ended.
pub fn kill_server(editor: &mut Client) {
    editor.cut_off();
    expect_no_orphans(None, || !reap());
}

pub fn expect_only_the_server(editor: &Client) {
    let server = Some(editor.pid());
    expect_no_orphans(server, || {
        reap();
        descendants_but(server).is_empty()
    });
}

/// Collects the dead as `init` would, since a process namespace cannot end while it has a zombie.
/// Says whether a living child is left.
fn reap() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_reaped)) => {}
            Ok(None) => return true,
            Err(_no_children) => return false,
        }
    }
}

fn expect_no_orphans(server: Option<u32>, have_ended: impl Fn() -> bool) {
    let start = Instant::now();
    while !have_ended() {
        if start.elapsed() > DEADLINE {
            let orphans = descendants_but(server);
            orphans.iter().rev().for_each(Process::kill);
            panic!("orphans: {orphans:#?}");
        }
        sleep(Duration::from_millis(2) + start.elapsed() / 2);
    }
}

fn descendants_but(server: Option<u32>) -> Vec<Process> {
    let mut below = process::below(std::process::id());
    below.retain(|process| Some(process.pid) != server && !process.is("ps"));
    below
}

/// Starts the server again, and takes up the stored conversation if a record of it was written.
pub fn restart(world: &World) -> Client<'_> {
    let editor = world.extension();
    if !events(world).is_empty() {
        editor.command::<Value>(methods::RESUME, ());
    }
    editor.call::<Value>(methods::RULES, ());
    // A file that had to be read from its backup is a warning.
    let notices = editor.seen().notices.clone();
    assert!(notices.iter().all(|it| it.level == Level::Info), "unreadable state: {notices:#?}");
    editor
}

pub fn tree(world: &World) -> Tree {
    let entry = |(path, bytes): (PathBuf, Vec<u8>)| {
        let name = path.strip_prefix(&world.project).expect("a path in the project");
        (name.display().to_string(), String::from_utf8_lossy(&bytes).into_owned())
    };
    world.files("").into_iter().map(entry).collect()
}

/// The files that differ, with what was expected and what was found.
pub fn differences(expected: &Tree, found: &Tree) -> Vec<String> {
    let names = expected.keys().chain(found.keys().filter(|name| !expected.contains_key(*name)));
    let differing = names.filter(|name| expected.get(*name) != found.get(*name));
    differing
        .map(|name| format!("{name}: {:?}, not {:?}", found.get(name), expected.get(name)))
        .collect()
}

/// The entries of the project's state folder, down to its journals.
pub fn stored(world: &World) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(world.state_folder().join("projects")).max_depth(3);
    entries.into_iter().flatten().map(|entry| entry.into_path())
}

/// The name and fields of each whole record in the journal.
pub fn events(world: &World) -> Vec<(String, Value)> {
    let journals = stored(world).filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let bytes: Vec<u8> = journals.flat_map(|journal| world.bytes(journal)).collect();
    let event = |line: &[u8]| match serde_json::from_slice::<Value>(line).ok()?["event"].take() {
        Value::Object(fields) => fields.into_iter().next(),
        name => Some((name.as_str()?.into(), Value::Null)),
    };
    bytes.split(|byte| *byte == b'\n').filter_map(event).collect()
}
