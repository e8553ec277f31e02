//! What Countersign adds to a command of the real `claude`, beside what two other sandboxes add.

use countersign_tests::World;
use countersign_tests::bare::BareCli;
use countersign_tests::model::bash;
use serde_json::json;

use crate::peers::time_sandbox_runtime;
use crate::report::{Row, ms, times};
use crate::samples::{Samples, between};
use crate::trees::grow_repository;
use crate::turns::{approve_turn, small_project};

const RUNS: usize = 15;
const CALLS: usize = 20;
const PROMPT: &str = "Tidy up.";
const WRITES: &str = "touch made";
const READS: &str = "ls src";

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

    let cases = [(&small, WRITES, CALLS), (&large, WRITES, CALLS), (&small, READS, 0)];
    let [mut ours, mut bare] = <[[Samples; 3]; 2]>::default();
    let [mut own_sandbox, mut plain, mut runtime] = <[Samples; 3]>::default();
    for _ in 0..RUNS {
        for (case, (world, command, approvals)) in cases.into_iter().enumerate() {
            time_calls(world, command, &mut bare[case], || {
                assert_eq!(BareCli::start(world).turn(PROMPT), approvals)
            });
            time_calls(world, command, &mut ours[case], || {
                assert_eq!(approve_turn(&mut world.extension()), approvals)
            });
        }
        time_calls(&sandboxed, WRITES, &mut own_sandbox, || {
            assert_eq!(BareCli::start(&sandboxed).turn(PROMPT), CALLS)
        });
        for [without, with] in time_sandbox_runtime(&sandboxed, WRITES, CALLS) {
            plain.push(without);
            runtime.push(with);
        }
    }
    let added = |case: usize| ours[case].median_excess_over(&bare[case]);
    let row = |case: usize, what: &str| {
        Row::new(format!("Time added to {what}"), ms(added(case)))
            .beside(format!("the whole call in the bare CLI {}", ms(bare[case].median())))
    };
    let against = |name: &str, theirs: f64| {
        Row::new(format!("The same, against what {name} adds"), times(added(0) / theirs))
            .beside(ms(theirs).to_string())
            .at_most(0.25)
    };
    vec![
        row(0, "an approved command").at_most(12.0),
        against("Claude Code's own sandbox", own_sandbox.median_excess_over(&bare[0])),
        against("sandbox-runtime", runtime.median_excess_over(&plain)),
        row(1, "an approved command among 50,000 files").at_most(12.0),
        row(2, "a read-only command").at_most(20.0),
    ]
}

/// Adds the median time of a turn's calls, from one model request to the next.
fn time_calls(world: &World, command: &str, turns: &mut Samples, play: impl FnOnce()) {
    let earlier = world.model.loop_requests().len();
    world.model.script((0..CALLS).map(|_| bash(command)));
    play();
    let results = world.model.tool_results();
    let failed: Vec<_> = results.iter().filter(|result| result.is_error).collect();
    assert!(results.len() >= CALLS && failed.is_empty(), "{} ran: {failed:?}", results.len());
    let mut calls = Samples::default();
    for pair in world.model.loop_requests()[earlier..].windows(2) {
        calls.push(between(pair[0].received, pair[1].received));
    }
    turns.push(calls.median());
}
