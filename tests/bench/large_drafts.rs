//! Working beside, deciding, landing and undoing a draft of many files, and interrupting while the store is locked.

use std::fs::File;
use std::thread::sleep;
use std::time::Duration;

use countersign_protocol::{Approval, ApprovalKind, Reverted, methods};
use countersign_tests::{Client, World, tools};
use serde_json::{Value, json};

use crate::report::{Row, ms, times};
use crate::review::source;
use crate::samples::Samples;
use crate::stand_in::StandIn;

const RUNS: usize = 5;

#[derive(Default)]
struct Times {
    keystroke: Samples,
    decision: Samples,
    landing: Samples,
    undo: Samples,
    git: Samples,
}

pub fn measure() -> Vec<Row> {
    let [small, large] = [200, 2_000].map(time_drafts);
    let git = large.git.median();
    let against_git = |what: &str, own: &Samples| {
        Row::new(format!("{what} 2,000 files, against `git checkout`"), times(own.median() / git))
            .beside(format!("{}, and git {}", ms(own.median()), ms(git)))
            .at_most(3.0)
    };
    let (few, many) = (small.decision.median(), large.decision.median());
    vec![
        Row::new("Interrupt while the store is locked, slowest", ms(time_interrupts()))
            .at_most(100.0),
        Row::new("Keystroke elsewhere, with a draft of 2,000 files", ms(large.keystroke.median()))
            .at_most(2.0),
        Row::flat("a decision, in a draft of 200 to 2,000 files", few, many)
            .beside(ms(many).to_string()),
        against_git("Landing", &large.landing),
        against_git("Undoing", &large.undo),
    ]
}

fn time_interrupts() -> f64 {
    let (world, mut times) = (World::new(), Samples::default());
    let (mut agent, client) = (StandIn::install(&world), &mut world.extension());
    for _ in 0..RUNS {
        agent.begin_turn(client, "Edit.");
        agent.ask("Write", &json!({ "file_path": world.path("new.txt"), "content": "new\n" }));
        let pending = client.pending("edit");
        sleep(Duration::from_millis(500));
        let mut projects = world.state_folder().join("projects").read_dir().expect("the state");
        let project = projects.next().expect("a project").expect("its folder").path();
        let lock = File::create(project.join("checkpoints/lock")).expect("the store's lock");
        lock.lock().expect("the store locks");
        client.send_command(methods::APPROVE, client.decision(&pending, methods::APPROVE));
        sleep(Duration::from_millis(50));
        times.time(|| client.command::<()>(methods::INTERRUPT, ()));
        agent.end_turn();
        client.finish_turn();
    }
    times.percentile(100)
}

fn time_drafts(count: usize) -> Times {
    let (world, mut times) = (World::new(), Times::default());
    let names: Vec<_> =
        (0..count).map(|number| format!("src/{}/{number}.rs", number / 20)).collect();
    for name in &names {
        world.write(name, format!("// {name}\n{}", source(40)));
    }
    world.write("elsewhere.txt", "0\n");
    world.shell("git config --global gc.auto 0; git config --global maintenance.auto false");
    world.commit();
    world.shell("git tag old; for file in src/*/*; do echo changed >> $file; done; git commit -qam New; git tag new");
    let mut checkout = |tag: &str| {
        world.shell("sync");
        let ran = times
            .git
            .time(|| world.command(tools::system("git")).args(["checkout", "-q", tag]).output());
        assert!(ran.is_ok_and(|output| output.status.success()));
    };
    ["old", "new", "old", "new", "old"].into_iter().for_each(&mut checkout);

    let client = &mut world.extension();
    client.open("elsewhere.txt");
    for run in 0..RUNS {
        let mut agent = StandIn::install(&world);
        agent.begin_turn(client, json!({ "prompt": "Draft.", "mode": "draft" }));
        agent.append_to(&names);
        agent.end_turn();
        client.finish_turn();
        client.wait("every diagnostic", |seen| {
            (seen.diagnostics.values().flatten().count() > count).then_some(())
        });
        let approvals = client.status().approvals;
        let on = |approval: &Approval| json!({ "id": approval.id, "digest": approval.digest });
        // The server answers this only once it has sent all that the message before it led to.
        let settle = |client: &Client| (0..2).for_each(|_| drop(client.lenses("elsewhere.txt")));
        for (step, file) in approvals.iter().take(40).enumerate() {
            let typed = run * 40 + step;
            times.keystroke.time(|| {
                client.type_over(
                    "elsewhere.txt",
                    &format!("{typed}\n"),
                    &format!("{}\n", typed + 1),
                );
                settle(client);
            });
            times.decision.time(|| {
                client.command::<()>(methods::APPROVE, on(file));
                settle(client);
            });
        }
        let whole = approvals.iter().find(|it| it.kind == ApprovalKind::Draft).expect("the draft");
        world.shell("sync");
        times.landing.time(|| client.command::<Value>(methods::APPROVE, on(whole)));
        client.wait("the draft to go", |seen| seen.pending().next().is_none().then_some(()));
        sleep(Duration::from_secs(1));
        world.shell("sync");
        let undone = times.undo.time(|| client.command::<Reverted>(methods::UNDO, ()));
        assert_eq!(undone.restored.len(), count);
    }
    times
}
