//! How soon a command's output reaches the editor, and what a flood of it costs.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use countersign_tests::model::bash;
use countersign_tests::{Client, World};

use crate::report::{Row, mib, ms, proc_mib};
use crate::samples::{Samples, since};

const LINES: u64 = 100;
const FLOOD_MB: usize = 500;

pub fn measure() -> Vec<Row> {
    let world = World::new();
    let mut client = world.extension();
    start(
        &mut client,
        &format!("for line in $(seq {LINES}); do date +%s%N; sleep 0.11; done; sleep 0.2"),
    );
    let mut delays = Samples::default();
    for line in 1..=LINES {
        let printed: u64 = client.wait("the next line", |seen| {
            let tool = seen.items.last()?.item.tool.as_ref()?;
            tool.output.lines().nth(line as usize - 1)?.parse().ok()
        });
        let delay = SystemTime::now().duration_since(UNIX_EPOCH + Duration::from_nanos(printed));
        delays.push(delay.expect("one clock").as_secs_f64() * 1000.0);
    }
    client.finish_turn();

    let line = r"\033[32mok\033[0m a line of a build, about as long as they usually are";
    start(&mut client, &format!("yes \"$(printf '{line}')\" | head -c {FLOOD_MB}MB; touch over"));
    let (began, mut answers) = (Instant::now(), Samples::default());
    while !world.exists("over") {
        answers.time(|| client.status());
        std::thread::sleep(Duration::from_millis(5));
    }
    let took = since(began);
    client.finish_turn();
    vec![
        Row::new("A command's printed line to the editor, slowest", ms(delays.percentile(100)))
            .beside(format!("median {}", ms(delays.median())))
            .at_most(100.0),
        Row::new(
            format!("Peak RSS while a command prints {FLOOD_MB} MB"),
            mib(proc_mib(&format!("{}/status", client.pid()), "VmHWM")),
        )
        .beside(format!("it takes {}", ms(took)))
        .at_most(16.0),
        Row::new("A request meanwhile, slowest", ms(answers.percentile(100))).at_most(100.0),
    ]
}

fn start(client: &mut Client, command: &str) {
    client.world.model.script([bash(command)]);
    client.start_turn("Go.");
    client.approve_next("command");
}
