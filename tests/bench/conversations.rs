//! Memory under a flood of output, and the cost of a long history.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, sleep};
use std::time::Duration;

use countersign_protocol::{Transcript, methods};
use countersign_tests::World;
use serde_json::{Value, json};

use crate::report::{Row, mib, ms, proc_mib};
use crate::review::approve_edits;
use crate::samples::Samples;
use crate::stand_in::StandIn;

const BLOCKS: usize = 5_000;
const PIECES: usize = 200;
const PIECE: &str = "words ";
/// An agent that gets nothing out for this long is being made to wait.
const STALL: Duration = Duration::from_secs(1);

/// The editor reads nothing until the agent has stalled, and then reads it all.
pub fn stream() -> Vec<Row> {
    let world = World::new();
    let (mut agent, client) = (StandIn::install(&world), world.extension());
    agent.begin_turn(&client, "Talk.");
    let peak = || mib(proc_mib(&format!("{}/status", client.pid()), "VmHWM"));
    let (sent, not_reading) = (AtomicUsize::new(0), client.seen());
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..BLOCKS {
                agent.say(PIECE, PIECES);
                sent.fetch_add(1, Ordering::Relaxed);
            }
            agent.end_turn();
        });
        let mut before = None;
        while before.replace(sent.load(Ordering::Relaxed)) != Some(sent.load(Ordering::Relaxed))
            || before == Some(0)
        {
            sleep(STALL);
        }
        let stalled = peak();
        drop(not_reading);

        let (mut received, mut has_ended) = (0, false);
        while !has_ended {
            client.wait("more text", |seen| {
                (seen.turns_ended > 0 || !seen.deltas.is_empty()).then_some(())
            });
            let mut seen = client.seen();
            received += seen.deltas.drain(..).map(|delta| delta.text.len()).sum::<usize>();
            has_ended = seen.turns_ended > 0;
            seen.log.clear();
            drop(seen);
            sleep(Duration::from_millis(50));
        }
        assert_eq!(received, BLOCKS * PIECES * PIECE.len());
        vec![
            Row::new("Peak RSS while the editor reads nothing", stalled).at_most(16.0),
            Row::new("Peak RSS over a million streamed events", peak()).at_most(16.0),
        ]
    })
}

pub fn resume() -> Vec<Row> {
    let [(short, edit_in_short), (long, edit_in_long)] = [10_000, 100_000].map(|events| {
        let world = World::new();
        store_conversation(&world, events);
        let (mut resumes, mut latest) = (Samples::default(), None);
        for _ in 0..7 {
            drop(latest.take());
            let client = latest.insert(world.extension());
            let transcript: Transcript = resumes.time(|| {
                client.command::<Value>(methods::RESUME, ());
                client.call(methods::TRANSCRIPT, json!({}))
            });
            assert!(transcript.more && transcript.items.iter().all(|item| item.turn > 1));
        }
        let (mut agent, client) = (StandIn::install(&world), latest.as_mut().expect("a server"));
        agent.begin_turn(client, "Go on.");
        let edits = approve_edits(client, &mut agent, 1_000, 50);
        (resumes.median(), edits.shown.median() + edits.written.median())
    });
    vec![
        Row::new("Resuming 100,000 events, with the transcript's latest page", ms(long))
            .at_most(300.0),
        Row::growth("resuming, 10,000 to 100,000 events", short, long),
        Row::flat("one approved edit, after 10,000 to 100,000 events", edit_in_short, edit_in_long),
    ]
}

/// Plays one turn of text and approved edits, then repeats its records under new numbers.
fn store_conversation(world: &World, events: usize) {
    const IDS_PER_TURN: u64 = 100;
    let (mut agent, mut client) = (StandIn::install(world), world.extension());
    agent.begin_turn(&client, "Rename the values.");
    for _ in 0..5 {
        agent.say(PIECE, 50);
        approve_edits(&mut client, &mut agent, 1_000, 1);
    }
    agent.end_turn();
    client.finish_turn();
    drop(client);

    let mut stored = world.files(world.state_folder()).into_keys();
    let path = stored.find(|path| path.extension() == Some("jsonl".as_ref())).expect("a journal");
    let mut journal = world.read(&path);
    let records: Vec<Value> = journal.lines().map(|line| line.parse().expect("a record")).collect();
    let turn = records.iter().skip_while(|record| record["event"] != "turn_started");
    for repeat in 1..events.div_ceil(turn.clone().count()) as u64 {
        for mut record in turn.clone().cloned() {
            let bodies = record["event"].as_object_mut().into_iter().flat_map(|it| it.values_mut());
            for (name, value) in bodies.filter_map(Value::as_object_mut).flatten() {
                match (name.as_str(), value.as_u64()) {
                    ("item" | "call", Some(id)) => *value = (id + repeat * IDS_PER_TURN).into(),
                    ("turn", Some(turn)) => *value = (turn + repeat).into(),
                    _ => {}
                }
            }
            journal += &format!("{record}\n");
        }
    }
    world.write(path, journal);
}
