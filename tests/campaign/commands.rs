//! Kills while a command writes, removes and commits. Whatever it got done, undo must bring back all that was there.

use std::collections::BTreeSet;
use std::time::Duration;

use countersign_protocol::methods::UNDO;
use countersign_tests::model::bash;
use countersign_tests::{World, eventually};
use serde_json::json;

use crate::{Round, aftermath};

const COMMAND: &str = "echo > started; exec 3>> open.log; rm -r data; echo more >&3; : > .env; mv src lib; \
    chmod 700 lib; git switch -qc fix; git add -A; git commit -qm Fix; echo later > lib/1; git stash -q; touch done";
/// About what the command takes for its files, and again for git.
const HALF_TIME: Duration = Duration::from_millis(150);

/// The files with their modes and contents, and what git says of them.
fn everything(world: &World) -> BTreeSet<String> {
    let printed = world.shell(
        "find . -path ./.git -prune -o -printf '%p %m\\n' -type f -exec cksum {} + | sort; find .git -name '*.lock'
         git status; git for-each-ref; git ls-files -s",
    );
    printed.lines().map(Into::into).collect()
}

pub fn play(round: &mut Round) {
    let world = World::new();
    world.write(".gitignore", "data\n.env\n*.log\n");
    world.shell("mkdir -p src data/empty; for n in $(seq 60); do echo $n | tee src/$n data/$n; done; echo x | tee .env open.log");
    world.commit();
    let (original, mut editor) = (everything(&world), world.extension());
    while !round.is_over() {
        world.model.clear_script();
        world.model.script([bash(COMMAND)]);
        editor.start_turn("Change everything");
        editor.approve_next("command");
        let sign = if round.random.bool() { "started" } else { "lib" };
        eventually("the command to get so far", || world.exists(sign));
        std::thread::sleep(HALF_TIME.mul_f64(round.random.f64()));
        aftermath::kill_server(&mut editor);
        match () {
            _ if world.exists("done") => {}
            _ if world.exists(".git/refs/heads/fix") => round.count("in git"),
            _ => round.count("among its files"),
        }
        editor = aftermath::restart(&world);
        let undone: serde_json::Value = editor.command(UNDO, json!({ "concerns": "overwrite" }));
        let now = everything(&world);
        let wrong: Vec<_> = now.symmetric_difference(&original).collect();
        assert!(
            wrong.is_empty(),
            "the command could not be undone: {wrong:#?} {}",
            undone["message"]
        );
    }
}
