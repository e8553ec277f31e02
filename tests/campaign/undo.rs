//! Kills while a turn is undone and redone, and while a restart finishes that. The agent starts once in a round.

use countersign_protocol::methods::{REDO, UNDO};
use countersign_tests::World;
use countersign_tests::model::bash;

use crate::Round;
use crate::aftermath::{self, Tree, differences};
use crate::aim::Pace;

/// Changes, deletes and creates files, and puts a folder where a file was.
pub const CHANGES: &str = "for n in 1 2 3; do echo once >> changed/$n; mv moved/$n moved-$n; done; \
    mv swapped kept; mkdir -p swapped/deep; echo new > swapped/deep/file";
/// The same kills must leave git all or nothing too.
const IN_GIT: &str =
    "git stash -q; git stash apply -q; git switch -qc fix; git add -A; git commit -qm Fix";

pub fn world_to_change() -> World {
    let world = World::new();
    for name in ["changed/1", "changed/2", "changed/3", "moved/1", "moved/2", "moved/3", "swapped"]
    {
        world.write(name, format!("{name}\n"));
    }
    world
}

/// The files, and in place of git's own folder what git says of it.
pub fn tree(world: &World) -> Tree {
    let mut tree = aftermath::tree(world);
    tree.retain(|name, _| !name.starts_with(".git/"));
    let git = "git symbolic-ref HEAD; git for-each-ref; git stash list; git ls-files -s; find .git -name '*.lock'";
    tree.insert(".git".into(), world.shell(git));
    tree
}

pub fn play(round: &mut Round) {
    let (world, mut pace) = (world_to_change(), Pace::default());
    world.commit();
    let original = tree(&world);
    let mut editor = world.extension();
    world.model.script([bash(&format!("{CHANGES}; {IN_GIT}"))]);
    editor.start_turn("Change the files");
    editor.approve_all();
    let changed = tree(&world);
    assert_ne!(changed, original, "the command did not run");
    // The next command, with the tree that it starts from and the one that it makes.
    let next = || match tree(&world) == changed {
        true => (UNDO, &changed, &original),
        false => (REDO, &original, &changed),
    };

    while !round.is_over() {
        for _ in 0..round.random.u8(1..=2) {
            let (command, _, to) = next();
            pace.finish(&editor, command, ());
            assert_eq!(differences(to, &tree(&world)), [""; 0], "{command} was not exact");
        }
        let ((command, from, to), records) = (next(), aftermath::events(&world).len());
        let acknowledged = pace.cut_off(editor, &mut round.random, command, ());
        let has_begun = aftermath::events(&world).len() > records;
        match () {
            _ if acknowledged => {}
            _ if !has_begun => round.count("being planned"),
            _ => round.count(progress(&tree(&world), from, to)),
        }
        if is_open(&world) && !round.is_over() && round.random.u8(..3) == 0 {
            let mut recovering = world.extension();
            pace.wait_partway(&mut round.random);
            aftermath::kill_server(&mut recovering);
            if is_open(&world) {
                round.count("in the restart that finishes it");
            }
        }

        editor = aftermath::restart(&world);
        let expected = if has_begun || acknowledged { to } else { from };
        let wrong = differences(expected, &tree(&world));
        assert!(wrong.is_empty(), "{command} is neither finished nor not begun: {wrong:#?}");
    }
}

pub fn progress(now: &Tree, from: &Tree, to: &Tree) -> &'static str {
    match () {
        _ if now == from => "no file written",
        _ if now == to => "every file written, not acknowledged",
        _ => "some files written",
    }
}

fn is_open(world: &World) -> bool {
    aftermath::events(world).last().is_some_and(|(name, _)| name == "revert_started")
}
