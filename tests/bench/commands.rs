//! What Countersign adds to a command of the real `claude`, beside what two other sandboxes add.
//!
//! The machine's speed can change within a second, by more than what is measured here. So the contenders stay running, and
//! take short turns.

use std::thread::sleep;
use std::time::Duration;

use countersign_tests::World;
use countersign_tests::bare::BareCli;
use countersign_tests::model::bash;
use serde_json::json;

use crate::peers::SandboxRuntime;
use crate::report::{Row, ms, times};
use crate::samples::{Samples, between};
use crate::trees::grow_repository;
use crate::turns::{approve_turn, small_project};

/// How often the contenders are started.
const RUNS: usize = 15;
const TURNS: usize = 4;
const CALLS: usize = 5;
/// Until the last contender has done what follows its turn.
const SETTLING: Duration = Duration::from_millis(20);
const PROMPT: &str = "Tidy up.";
const WRITES: &str = "touch made";
const READS: &str = "ls src";

/// One sample for each turn.
#[derive(Default)]
struct Times {
    bare: Samples,
    added: Samples,
    added_by_own_sandbox: Samples,
    added_by_runtime: Samples,
}

pub fn measure() -> Vec<Row> {
    let (small, large, sandboxed) = (small_project(), World::new(), small_project());
    grow_repository(&large, 0..50_000);
    large.shell("sync");
    let sandbox =
        json!({ "enabled": true, "failIfUnavailable": true, "autoAllowBashIfSandboxed": false });
    sandboxed.write(
        sandboxed.home.join(".claude/settings.json"),
        json!({ "sandbox": sandbox }).to_string(),
    );

    let [mut approved, mut in_large_tree, mut read_only] = <[Times; 3]>::default();
    for _ in 0..RUNS {
        approved.add_run(&small, (WRITES, CALLS), Some(&sandboxed));
        in_large_tree.add_run(&large, (WRITES, CALLS), None);
        read_only.add_run(&small, (READS, 0), None);
    }
    for world in [&small, &large, &sandboxed] {
        let results = world.model.tool_results();
        let failed: Vec<_> = results.iter().filter(|result| result.is_error).collect();
        assert!(results.len() >= RUNS * TURNS * CALLS && failed.is_empty(), "{failed:?}");
    }

    let against = |name: &str, theirs: &Samples| {
        let share = times(approved.added.median_ratio_to(theirs));
        Row::new(format!("The same, against what {name} adds"), share)
            .beside(ms(theirs.median()).to_string())
            .at_most(0.25)
    };
    vec![
        approved.row("an approved command").at_most(12.0),
        against("Claude Code's own sandbox", &approved.added_by_own_sandbox),
        against("sandbox-runtime", &approved.added_by_runtime),
        in_large_tree.row("an approved command among 50,000 files").at_most(12.0),
        read_only.row("a read-only command").at_most(20.0),
    ]
}

impl Times {
    /// `approvals` is how many a turn takes. The two other sandboxes work in `for_others`, if it is given.
    fn add_run(
        &mut self,
        world: &World,
        (command, approvals): (&str, usize),
        for_others: Option<&World>,
    ) {
        let (mut cli, mut client) = (BareCli::start(world), world.extension());
        let mut others =
            for_others.map(|it| (it, BareCli::start(it), SandboxRuntime::start(it, command)));
        for _ in 0..TURNS {
            let bare = time_calls(world, command, || assert_eq!(cli.turn(PROMPT), approvals));
            let ours =
                time_calls(world, command, || assert_eq!(approve_turn(&mut client), approvals));
            self.bare.push(bare);
            self.added.push(ours - bare);

            let Some((world, cli, runtime)) = &mut others else { continue };
            let mut added = Samples::default();
            sleep(SETTLING);
            for _ in 0..CALLS {
                added.push(runtime.time_added());
            }
            self.added_by_runtime.push(added.median());
            let own = time_calls(world, command, || assert_eq!(cli.turn(PROMPT), approvals));
            self.added_by_own_sandbox.push(own - bare);
        }
    }

    fn row(&self, what: &str) -> Row {
        Row::new(format!("Time added to {what}"), ms(self.added.median()))
            .beside(format!("the whole call in the bare CLI {}", ms(self.bare.median())))
    }
}

/// The median time of a turn's calls, from one model request to the next.
fn time_calls(world: &World, command: &str, play: impl FnOnce()) -> f64 {
    let earlier = world.model.loop_times().len();
    world.model.script((0..CALLS).map(|_| bash(command)));
    sleep(SETTLING);
    play();
    let mut calls = Samples::default();
    for pair in world.model.loop_times()[earlier..].windows(2) {
        calls.push(between(pair[0], pair[1]));
    }
    calls.median()
}
