//! Checkpoints, drafts and mention completion in generated projects.

use std::fs;
use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use countersign_protocol::{ApprovalKind, Completions, methods};
use countersign_tests::{Client, World, tools};
use serde_json::json;

use crate::report::{Row, ms, times};
use crate::samples::{Samples, between};
use crate::stand_in::StandIn;
use crate::turns::bare_cold_start;

const RUNS: usize = 7;
const WORDS: [&str; 10] = [
    "server", "client", "model", "parser", "render", "config", "session", "widget", "storage",
    "index",
];
const IGNORED: &str = "node_modules/\n/target\ndist/\n*.log\n*.tmp\n.DS_Store\n**/coverage\n";
const QUERIES: [&str; 6] = ["s", "se", "serv", "parser_42", "pkgsrvidx", "server/render/ind"];
/// A file as new as the last checkpoint, or as git's index, is read again by each.
const AGEING: Duration = Duration::from_secs(2);

pub fn checkpoints() -> Vec<Row> {
    let mut worlds = [5_000, 50_000].map(|files| {
        let mut world = World::new();
        world.take_the_listener();
        grow_repository(&world, 0..files);
        world
    });
    let first_words = first_request(&mut worlds[1], "meanwhile");
    let [small, large] = time_checkpoints(&worlds);
    let (warm, git) = (large.warm.median(), large.git.median());
    vec![
        Row::new("Warm checkpoint of 50,000 files", ms(warm))
            .beside(format!("`git status` {}", ms(git))),
        Row::new("The same, against `git status`", times(warm / git)).at_most(1.5),
        Row::new(
            "First checkpoint of 50,000 files, in the background",
            ms(large.first.percentile(100)),
        ),
        first_words,
        Row::growth("warm checkpoint, 5,000 to 50,000 files", small.warm.median(), warm)
            .beside(format!("`git status` {}", times(git / small.git.median()))),
    ]
}

pub fn cold_start() -> Vec<Row> {
    let mut world = World::new();
    grow_repository(&world, 0..50_000);
    world.shell("sync");
    vec![first_request(&mut world, "among 50,000 files")]
}

pub fn drafts() -> Vec<Row> {
    let worlds = [5_000, 50_000].map(|files| {
        let world = World::new();
        generate(&world, 0..files, 40);
        world
    });
    sleep(AGEING);
    let mut clients = worlds.each_ref().map(World::extension);
    let (mut starts, mut collected) = (Samples::default(), <[Samples; 3]>::default());
    for _ in 0..2 * RUNS {
        for ((tree, count), times) in [(0, 10), (1, 10), (1, 100)].into_iter().zip(&mut collected) {
            let starts = if tree == 1 { &mut starts } else { &mut Samples::default() };
            time_draft(&mut clients[tree], count, starts, times);
        }
    }
    let [in_small, ten, hundred] = collected.map(|it| it.median());
    vec![
        Row::new(
            "Draft of 50,000 files, Enter until the agent has the prompt",
            ms(starts.median()),
        )
        .beside(format!("the project's first {}", ms(starts.percentile(100))))
        .at_most(300.0),
        Row::new("Collecting 10 changed files from that draft", ms(ten)),
        Row::growth("collecting, 10 to 100 changed files", ten, hundred),
        Row::flat("collecting 10 changed files, among 5,000 to 50,000", in_small, ten),
    ]
}

pub fn mentions() -> Vec<Row> {
    let world = World::new();
    let [small, large] = [0..10_000, 10_000..100_000].map(|files| {
        generate(&world, files, 0);
        let client = world.extension();
        let complete = |query: &str| -> Completions {
            client.call(methods::COMPLETE, json!({ "text": format!("@{query}") }))
        };
        while complete("").partial {}
        let time = |query| {
            let mut times = Samples::default();
            for _ in 0..RUNS {
                let found = times.time(|| complete(query));
                assert!(!found.items.is_empty() && !found.partial, "{query} found {found:?}");
            }
            times.median()
        };
        QUERIES.map(time).into_iter().fold(0.0, f64::max)
    });
    vec![
        Row::new("Mention completion in 100,000 files, warm, slowest query", ms(large))
            .at_most(30.0),
        Row::growth("mention completion, 10,000 to 100,000 files", small, large),
    ]
}

#[derive(Default)]
struct CheckpointTimes {
    first: Samples,
    warm: Samples,
    git: Samples,
}

/// The trees take it in turns. A slow spell of the machine then falls on both alike.
fn time_checkpoints(worlds: &[World; 2]) -> [CheckpointTimes; 2] {
    let mut all = worlds.each_ref().map(|world| {
        let (mut agent, mut client) = (StandIn::install(world), world.extension());
        let mut times = CheckpointTimes::default();
        agent.begin_turn(&client, "Build.");
        warm_up(&mut client, &mut agent, &mut times.first);
        (world, agent, client, times)
    });
    for run in 0..3 * RUNS {
        for (world, agent, client, CheckpointTimes { warm, git, .. }) in &mut all {
            let changed = world.path(file(run * 200));
            fs::write(changed, format!("changed {run}")).expect("a writable file");
            let status = git.time(|| world.command(tools::system("git")).arg("status").output());
            assert!(status.is_ok_and(|output| output.status.success()));
            checkpoint(client, agent, warm);
        }
    }
    all.map(|(.., times)| times)
}

/// The copying of one checkpoint is bounded in time, so a slow disk needs a few to hold the whole tree.
fn warm_up(client: &mut Client, agent: &mut StandIn, times: &mut Samples) {
    (0..3).for_each(|_| checkpoint(client, agent, times));
}

/// An approved command is let go once a checkpoint is taken, so the time also holds the decision's sync.
fn checkpoint(client: &mut Client, agent: &mut StandIn, times: &mut Samples) {
    agent.ask("Bash", &json!({ "command": "make" }));
    let pending = client.pending("command");
    let approve = client.action(&pending, methods::APPROVE);
    times.time(|| {
        client.pick(&approve);
        assert!(agent.is_allowed());
    });
    agent.finish(false);
}

/// With the real CLI and nothing stored, so that the first checkpoint has every file to copy.
fn first_request(world: &mut World, when: &str) -> Row {
    world.write_program(
        world.bin.join("claude"),
        &format!("exec '{}' \"$@\"", tools::claude().display()),
    );
    let [mut ours, mut bare] = <[Samples; 2]>::default();
    for run in 0..3 * RUNS {
        bare.push(bare_cold_start(world));
        world.set_env("XDG_STATE_HOME", world.home.join(format!("state-{run}")));
        let (earlier, spawned) = (world.model.loop_times().len(), Instant::now());
        world.extension().turn("Hello.");
        ours.push(between(spawned, world.model.loop_times()[earlier]));
    }
    world.set_env("XDG_STATE_HOME", world.home.join("state"));
    let (ours, bare) = (ours.median(), bare.median());
    Row::new(
        format!("Cold start to first model request {when}, against the bare CLI"),
        times(ours / bare),
    )
    .beside(format!("bare CLI {}", ms(bare)))
    .at_most(1.1)
}

/// Adds the time to start a draft, and the time to collect `count` changed files from it.
fn time_draft(client: &mut Client, count: usize, starts: &mut Samples, collected: &mut Samples) {
    let mut agent = StandIn::install(client.world);
    client.command::<serde_json::Value>(methods::NEW_CONVERSATION, json!({}));
    starts.time(|| agent.begin_turn(client, json!({ "prompt": "Draft.", "mode": "draft" })));
    agent.append_to(&(0..count).map(|number| file(number * 49)).collect::<Vec<_>>());
    let draft = collected.time(|| {
        agent.end_turn();
        client.wait("the draft", |seen| {
            let approvals = &seen.status.approvals;
            let files = approvals.iter().filter(|it| it.edit.is_some());
            let whole = approvals.iter().find(|it| it.kind == ApprovalKind::Draft);
            whole.filter(|_| files.count() == count).cloned()
        })
    });
    client.command::<()>(methods::REJECT, json!({ "id": draft.id, "digest": draft.digest }));
    client.wait("the draft to go", |seen| seen.status.approvals.is_empty().then_some(()));
}

pub fn grow_repository(world: &World, files: Range<usize>) {
    generate(world, files, 40);
    sleep(AGEING);
    // Git would otherwise start packing in the background.
    world.shell("git config --global gc.auto 0; git config --global maintenance.auto false");
    world.commit();
}

fn generate(world: &World, files: Range<usize>, lines: usize) {
    world.write(".gitignore", IGNORED);
    for number in files {
        let path = world.path(file(number));
        if number % 10 == 0 {
            fs::create_dir_all(path.with_file_name("")).expect("a new folder");
        }
        fs::write(path, format!("export const value = {number};\n").repeat(lines))
            .expect("a new file");
    }
}

/// Ten files to a folder, five folders deep.
fn file(number: usize) -> String {
    let [a, b, c, d, name] = [10_000, 1_000, 100, 10, 1].map(|place| WORDS[number / place % 10]);
    let more = "_".repeat(number / 100_000);
    format!("packages{more}/{a}/{b}/{c}/{d}/{name}_{number}.ts")
}
