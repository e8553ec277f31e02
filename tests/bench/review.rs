//! From the agent's request to the diagnostic in the editor, and from the approval to the checked write.

use std::fs;
use std::time::Instant;

use countersign_protocol::methods;
use countersign_tests::client::Pending;
use countersign_tests::{Client, World, tools};
use serde_json::{Value, json};

use crate::report::{Row, ms};
use crate::samples::{Samples, since};
use crate::stand_in::StandIn;

const FILE: &str = "src/main.rs";

#[derive(Default)]
pub struct EditTimes {
    pub shown: Samples,
    pub written: Samples,
}

/// Code-like text, where every fourth line is the same.
pub fn source(lines: usize) -> String {
    let line = |number| match number % 4 {
        3 => "}\n".into(),
        _ => format!("    let value_{number} = compute(input, {number});\n"),
    };
    (0..lines).map(line).collect()
}

pub fn edits() -> Vec<Row> {
    let world = World::new();
    let (mut agent, client) = (StandIn::install(&world), &mut world.extension());
    agent.begin_turn(client, "Edit.");
    let [usual, large, huge] = [(1_000, 500), (10_000, 50), (100_000, 100)]
        .map(|(lines, count)| approve_edits(client, &mut agent, lines, count));
    let shown = |lines, times: &EditTimes| {
        Row::new(
            format!("Edit request to diagnostic, {lines} lines, p99"),
            ms(times.shown.percentile(99)),
        )
        .beside(format!("median {}", ms(times.shown.median())))
    };
    vec![
        shown("1,000", &usual).at_most(5.0),
        shown("100,000", &huge).at_most(200.0),
        pathological(client, &mut agent),
        Row::new("Approval to checked write, 1,000 lines", ms(usual.written.median())),
        Row::growth(
            "request to diagnostic, 1,000 to 10,000 lines",
            usual.shown.median(),
            large.shown.median(),
        ),
        Row::growth(
            "approval to checked write, 1,000 to 10,000 lines",
            usual.written.median(),
            large.written.median(),
        ),
    ]
}

/// Within a running turn. Each edit changes one line, at a new place.
pub fn approve_edits(
    client: &mut Client,
    agent: &mut StandIn,
    lines: usize,
    count: usize,
) -> EditTimes {
    let (world, mut text, mut times) = (client.world, source(lines), EditTimes::default());
    world.write(FILE, &text);
    for round in 0..count {
        let number = round * 148 % lines;
        let (old, new) = (format!("(input, {number})"), format!("(input, {number}) + {round}"));
        let input = json!({ "file_path": world.path(FILE), "old_string": old, "new_string": new });
        text = text.replacen(&old, &new, 1);
        let pending = times.shown.time(|| {
            agent.ask("Edit", &input);
            client.pending("edit")
        });
        times.written.time(|| {
            approve(client, agent, &pending, |agent| {
                world.write(FILE, &text);
                agent.finish(true);
            })
        });
        client.gone(&pending);
    }
    times
}

/// `approve` is answered only when the agent has written the file, so the agent plays its part on another thread.
fn approve(
    client: &Client,
    agent: &mut StandIn,
    pending: &Pending,
    act: impl FnOnce(&mut StandIn) + Send,
) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!(agent.is_allowed());
            act(agent);
        });
        client.approve(pending);
    });
}

/// Two unrelated shuffles of a few distinct lines are the worst case for a diff.
fn pathological(client: &mut Client, agent: &mut StandIn) -> Row {
    let mut seed = 1_u64;
    let mut shuffled = || -> String {
        let line = |_| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            format!("line {}\n", seed >> 60)
        };
        (0..100_000).map(line).collect()
    };
    client.world.write(FILE, shuffled());
    let input = json!({ "file_path": client.world.path(FILE), "content": shuffled() });
    let mut shown = Samples::default();
    for _ in 0..5 {
        let pending = shown.time(|| {
            agent.ask("Write", &input);
            client.pending("edit")
        });
        assert_eq!(client.seen().pending().count(), 1, "the diff did not fall back to one hunk");
        client.decide(&pending, methods::REJECT);
        assert!(!agent.is_allowed());
        client.gone(&pending);
    }
    Row::new("Pathological rewrite of 100,000 lines, shown as one hunk", ms(shown.median()))
        .at_most(200.0)
}

/// Each command that defines the floor, as text. The time ends when the editor is told of the ruling.
pub fn shell_check() -> Vec<Row> {
    let corpus = tools::repository().join("server/policy/tests/commands/defining.jsonl");
    let corpus = fs::read_to_string(corpus).expect("the commands that define the floor");
    let world = World::new();
    let (mut agent, client) = (StandIn::install(&world), world.extension());
    agent.begin_turn(&client, "Run.");
    let mut checks = Samples::default();
    for line in corpus.lines() {
        let case: Value = serde_json::from_str(line).expect("a case");
        let (known, asked) =
            (client.seen().items.iter().map(|it| it.item.id).max(), Instant::now());
        agent.ask("Bash", &json!({ "command": case["command"] }));
        client.wait("a ruling", |seen| {
            seen.items.last().filter(|it| Some(it.item.id) > known).map(drop)
        });
        checks.push(since(asked));
        for approval in client.status().approvals {
            let pending = client
                .wait("its diagnostic", |seen| seen.pending().find(|it| it.id == approval.id));
            client.decide(&pending, methods::REJECT);
        }
        agent.is_allowed();
        agent.finish(false);
    }
    vec![
        Row::new("Shell command to ruling, the analyser's process included", ms(checks.median()))
            .beside(format!("p90 {}", ms(checks.percentile(90))))
            .at_most(5.0),
    ]
}
