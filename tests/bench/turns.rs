//! Start-up and whole turns with the real `claude`, side by side with the peers.
//!
//! The contenders take it in turns, each in a new world, so that a slow spell of the machine falls on all alike.

use std::thread::sleep;
use std::time::{Duration, Instant};

use countersign_protocol::methods;
use countersign_tests::model::{bash, edit};
use countersign_tests::{Client, World};
use serde_json::json;

use crate::peers::Adapter;
use crate::report::{Row, mib, ms, proc_mib, times};
use crate::review::source;
use crate::samples::{Samples, between};
use countersign_tests::bare::BareCli;

const RUNS: usize = 7;
const TURN_RUNS: usize = 21;
const CALLS: usize = 20;
const PROMPT: &str = "Tidy up.";
/// Until what a program does after `initialize` is over.
const SETTLING: Duration = Duration::from_millis(300);
const TYPING: Duration = Duration::from_millis(1500);

pub fn start() -> Vec<Row> {
    let world = small_project();
    let [mut ours, mut theirs, mut our_memory, mut their_memory] = <[Samples; 4]>::default();
    let idle_memory = |pid: u32| {
        sleep(SETTLING);
        proc_mib(&format!("{pid}/status"), "VmRSS")
    };
    for _ in 0..RUNS {
        their_memory.push(idle_memory(theirs.time(|| Adapter::start(&world)).pid()));
        our_memory.push(idle_memory(ours.time(|| world.extension()).pid()));
    }
    let (ours, theirs) = (ours.median(), theirs.median());
    vec![
        Row::new("Spawn to `initialize` reply", ms(ours))
            .beside(format!("adapter {}", ms(theirs)))
            .at_most(10.0),
        Row::new("The same, as a speed-up on the adapter", times(theirs / ours)).at_least(50.0),
        Row::new("Idle RSS", mib(our_memory.median()))
            .beside(format!("adapter {}", mib(their_memory.median())))
            .at_most(10.0),
    ]
}

pub fn cold_turn() -> Vec<Row> {
    let [mut ours, mut bare, mut hooked, mut adapter] = <[Samples; 4]>::default();
    for _ in 0..TURN_RUNS {
        bare.push(edit_turn(|world| (BareCli::start(world).turn(PROMPT), Instant::now())));
        hooked.push(edit_turn(|world| {
            (BareCli::start_with_callbacks(world).turn(PROMPT), Instant::now())
        }));
        ours.push(edit_turn(|world| (approve_turn(&mut world.extension()), Instant::now())));
        adapter
            .push(edit_turn(|world| (Adapter::start(world).turn(world, PROMPT), Instant::now())));
    }
    let [ours, bare, hooked, adapter] = [ours, bare, hooked, adapter].map(|it| it.median());
    vec![
        Row::new("Cold turn of 20 approved edits", ms(ours)).beside(format!(
            "bare CLI {}, adapter {}",
            ms(bare),
            ms(adapter)
        )),
        Row::new("The same, against the bare CLI", times(ours / bare))
            .beside(format!(
                "the CLI with callbacks {}, adapter {}",
                times(hooked / bare),
                times(adapter / bare)
            ))
            .at_most(1.1),
    ]
}

pub fn enter() -> Vec<Row> {
    let [mut ours, mut bare] = <[Samples; 2]>::default();
    for _ in 0..RUNS {
        bare.push(bare_cold_start(&small_project()));

        let world = small_project();
        let mut client = world.extension();
        client.command::<()>(methods::WARM_UP, json!({}));
        sleep(TYPING);
        let entered = Instant::now();
        client.turn(PROMPT);
        ours.push(between(entered, world.model.loop_requests()[0].received));
    }
    let (ours, bare) = (ours.median(), bare.median());
    vec![
        Row::new("Enter to first model request, agent started while typing", ms(ours))
            .beside(format!("bare CLI's cold start {}", ms(bare))),
        Row::new("The same, against that cold start", times(ours / bare)).at_most(0.25),
    ]
}

pub fn commands() -> Vec<Row> {
    let kinds = [("an approved", "touch made", CALLS), ("a read-only", "ls src", 0)];
    let row = |(kind, command, approvals): (&str, &str, usize)| {
        let [mut ours, mut bare] = <[Samples; 2]>::default();
        for _ in 0..RUNS {
            command_turn(command, &mut bare, |world| {
                assert_eq!(BareCli::start(world).turn(PROMPT), approvals)
            });
            command_turn(command, &mut ours, |world| {
                assert_eq!(approve_turn(&mut world.extension()), approvals)
            });
        }
        Row::new(
            format!("Time added to {kind} command, sandboxed"),
            ms(ours.median() - bare.median()),
        )
        .beside(format!("the whole call in the bare CLI {}", ms(bare.median())))
        .at_most(20.0)
    };
    kinds.map(row).into()
}

/// From spawning the bare CLI to its first request.
pub fn bare_cold_start(world: &World) -> f64 {
    let (earlier, spawned) = (world.model.loop_requests().len(), Instant::now());
    BareCli::start(world).turn(PROMPT);
    between(spawned, world.model.loop_requests()[earlier].received)
}

fn small_project() -> World {
    let world = World::new();
    (0..CALLS).for_each(|number| world.write(file(number), source(200)));
    world.commit();
    world
}

fn file(number: usize) -> String {
    format!("src/module_{number}.rs")
}

fn approve_turn(client: &mut Client) -> usize {
    client.start_turn(PROMPT);
    client.approve_all().len()
}

/// From the spawn to the end of the turn. `play` returns how many edits it approved, and when the turn ended.
fn edit_turn(play: impl FnOnce(&World) -> (usize, Instant)) -> f64 {
    let world = small_project();
    world.model.script((0..CALLS).map(|number| edit(&file(number), "value_100 ", "renamed ")));
    let spawned = Instant::now();
    let (approved, ended) = play(&world);
    assert_eq!(approved, CALLS, "{:?}", world.model.tool_results());
    assert!((0..CALLS).all(|number| world.read(file(number)).contains("renamed")));
    between(spawned, ended)
}

/// Adds the time that each call took, from one model request to the next.
fn command_turn(command: &str, calls: &mut Samples, play: impl FnOnce(&World)) {
    let world = small_project();
    world.model.script((0..CALLS).map(|_| bash(command)));
    play(&world);
    let results = world.model.tool_results();
    let failed: Vec<_> = results.iter().filter(|result| result.is_error).collect();
    assert!(results.len() == CALLS && failed.is_empty(), "{} ran: {failed:?}", results.len());
    for pair in world.model.loop_requests().windows(2) {
        calls.push(between(pair[0].received, pair[1].received));
    }
}
