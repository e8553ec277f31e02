//! Start-up and whole turns with the real `claude`, side by side with the peers.
//!
//! The contenders take it in turns, each in a new world, so that a slow spell of the machine falls on all alike.

use std::thread::sleep;
use std::time::{Duration, Instant};

use countersign_protocol::methods;
use countersign_tests::bare::BareCli;
use countersign_tests::model::edit;
use countersign_tests::{Client, World, process};
use serde_json::json;

use crate::peers::Adapter;
use crate::report::{Row, mib, ms, proc_mib, times};
use crate::review::source;
use crate::samples::{Samples, between};

const RUNS: usize = 21;
/// A turn's time varies by more than the margin of its target.
const TURN_RUNS: usize = 61;
const CALLS: usize = 20;
const PROMPT: &str = "Tidy up.";
/// Until what a program does after `initialize` is over.
const SETTLING: Duration = Duration::from_millis(300);
const TYPING: Duration = Duration::from_millis(1500);

pub fn start() -> Vec<Row> {
    let world = small_project();
    let [mut ours, mut theirs, mut our_memory, mut their_memory, mut private] =
        <[Samples; 5]>::default();
    let idle_memory = |pid: u32| {
        sleep(SETTLING);
        proc_mib(&format!("{pid}/status"), "VmRSS")
    };
    for _ in 0..RUNS {
        their_memory.push(idle_memory(theirs.time(|| Adapter::start(&world)).pid()));
        let client = ours.time(|| world.extension());
        our_memory.push(idle_memory(client.pid()));
        private.push(proc_mib(&format!("{}/status", client.pid()), "RssAnon"));
    }
    let (ours, theirs) = (ours.median(), theirs.median());
    vec![
        Row::new("Spawn to `initialize` reply", ms(ours))
            .beside(format!("adapter {}", ms(theirs)))
            .at_most(10.0),
        Row::new("The same, as a speed-up on the adapter", times(theirs / ours)).at_least(50.0),
        Row::new("Idle RSS", mib(our_memory.median()))
            .beside(format!(
                "{} of it private; adapter {}",
                mib(private.median()),
                mib(their_memory.median())
            ))
            .at_most(10.0),
    ]
}

/// Where a turn's edits go, and who approves them.
#[derive(Clone, Copy)]
enum Edits {
    /// One in each of 20 files, through an extension.
    Spread,
    /// All in one file of 1,000 lines, through a plain LSP client.
    InOneFile,
}

pub fn cold_turn() -> Vec<Row> {
    let cases = [
        (Edits::Spread, "to 20 files"),
        (Edits::InOneFile, "to one file of 1,000 lines, by plain LSP"),
    ];
    let rows = |(edits, name)| {
        let [mut ours, mut bare, mut hooked, mut adapter] = <[Samples; 4]>::default();
        for run in 0..TURN_RUNS {
            bare.push(edit_turn(edits, |world| {
                (BareCli::start(world).turn(PROMPT), Instant::now())
            }));
            hooked.push(edit_turn(edits, |world| {
                (BareCli::start_with_callbacks(world).turn(PROMPT), Instant::now())
            }));
            ours.push(edit_turn(edits, |world| {
                let mut client =
                    if let Edits::Spread = edits { world.extension() } else { world.editor() };
                let played = (approve_turn(&mut client), Instant::now());
                end_whole(client);
                played
            }));
            // The adapter is slow, and no target depends on it.
            if run % 6 == 0 {
                adapter.push(edit_turn(edits, |world| {
                    (Adapter::start(world).turn(world, PROMPT), Instant::now())
                }));
            }
        }
        let against = |name: &str, theirs: &Samples| {
            Row::new(format!("The same, against {name}"), times(ours.median_ratio_to(theirs)))
                .beside(ms(theirs.median()).to_string())
                .at_most(1.1)
        };
        [
            Row::new(format!("Cold turn of 20 approved edits {name}"), ms(ours.median()))
                .beside(format!("adapter {}", ms(adapter.median()))),
            against("the bare CLI", &bare),
            against("the CLI with callbacks", &hooked),
        ]
    };
    cases.into_iter().flat_map(rows).collect()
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
        ours.push(between(entered, world.model.loop_times()[0]));
    }
    let (ours, bare) = (ours.median(), bare.median());
    vec![
        Row::new("Enter to first model request, agent started while typing", ms(ours))
            .beside(format!("bare CLI's cold start {}", ms(bare))),
        Row::new("The same, against that cold start", times(ours / bare)).at_most(0.25),
    ]
}

/// From spawning the bare CLI to its first request.
pub fn bare_cold_start(world: &World) -> f64 {
    let (earlier, spawned) = (world.model.loop_times().len(), Instant::now());
    BareCli::start(world).turn(PROMPT);
    between(spawned, world.model.loop_times()[earlier])
}

pub fn small_project() -> World {
    let world = World::new();
    (0..CALLS).for_each(|number| world.write(file(number), source(200)));
    world.commit();
    world
}

fn file(number: usize) -> String {
    format!("src/module_{number}.rs")
}

pub fn approve_turn(client: &mut Client) -> usize {
    client.start_turn(PROMPT);
    client.approve_all().len()
}

/// An agent outlasts its server by a second, in which it would slow the next contender.
fn end_whole(client: Client) {
    let started = process::below(client.pid());
    drop(client);
    started.iter().for_each(|it| _ = it.try_kill());
    process::wait_until_ended(&started);
}

/// From the spawn to the end of the turn. `play` returns how many edits it approved, and when the turn ended.
fn edit_turn(edits: Edits, play: impl FnOnce(&World) -> (usize, Instant)) -> f64 {
    let world = small_project();
    let place = |number| match edits {
        Edits::Spread => (file(number), "value_100 ".to_owned()),
        Edits::InOneFile => (file(0), format!("value_{} ", number * 50)),
    };
    if let Edits::InOneFile = edits {
        world.write(file(0), source(1_000));
        world.commit();
    }
    world.model.script((0..CALLS).map(place).map(|(file, old)| edit(&file, &old, "renamed ")));
    let spawned = Instant::now();
    let (approved, ended) = play(&world);
    assert_eq!(approved, CALLS, "{:?}", world.model.tool_results());
    assert!((0..CALLS).map(place).all(|(file, old)| !world.read(file).contains(&old)));
    between(spawned, ended)
}
