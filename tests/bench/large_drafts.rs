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
const DECISIONS: usize = 40;
/// A file that is open in the editor, and in no draft.
const ELSEWHERE: &str = "elsewhere.txt";

pub fn measure() -> Vec<Row> {
    let worlds = [World::new(), World::new()];
    let names = [200, 2_000].map(file_names);
    let [_, git] = [0, 1].map(|size| commit_and_time_checkout(&worlds[size], &names[size]));
    let [mut small, mut large] = [0, 1].map(|size| Reviewer::new(&worlds[size], &names[size]));
    for _ in 0..RUNS {
        small.ask_for_draft();
        large.ask_for_draft();
        for file in 0..DECISIONS {
            small.type_and_decide(file);
            large.type_and_decide(file);
        }
        small.land_and_undo();
        large.land_and_undo();
    }
    let (small, large) = (small.times, large.times);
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

fn file_names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("src/{}/{number}.rs", number / 20)).collect()
}

/// Commits the files, and returns how long git takes to make the change that a draft will.
fn commit_and_time_checkout(world: &World, names: &[String]) -> f64 {
    for name in names {
        world.write(name, format!("// {name}\n{}", source(40)));
    }
    world.write(ELSEWHERE, "0\n");
    world.shell("git config --global gc.auto 0; git config --global maintenance.auto false");
    world.commit();
    world.shell("git tag old; for file in src/*/*; do echo changed >> $file; done; git commit -qam New; git tag new");
    let mut times = Samples::default();
    for tag in ["old", "new", "old", "new", "old"] {
        world.shell("sync");
        let ran = times
            .time(|| world.command(tools::system("git")).args(["checkout", "-q", tag]).output());
        assert!(ran.is_ok_and(|output| output.status.success()));
    }
    times.median()
}

#[derive(Default)]
struct Times {
    keystroke: Samples,
    decision: Samples,
    landing: Samples,
    undo: Samples,
}

/// The user of one project, in which each draft changes every file.
struct Reviewer<'a> {
    client: Client<'a>,
    names: &'a [String],
    /// The latest draft's agent and approvals.
    agent: Option<StandIn>,
    approvals: Vec<Approval>,
    keystrokes: usize,
    times: Times,
}

impl<'a> Reviewer<'a> {
    fn new(world: &'a World, names: &'a [String]) -> Self {
        let client = world.extension();
        client.open(ELSEWHERE);
        let (agent, approvals, keystrokes, times) = Default::default();
        Self { client, names, agent, approvals, keystrokes, times }
    }

    fn ask_for_draft(&mut self) {
        let agent = self.agent.insert(StandIn::install(self.client.world));
        agent.begin_turn(&self.client, json!({ "prompt": "Draft.", "mode": "draft" }));
        agent.append_to(self.names);
        agent.end_turn();
        self.client.finish_turn();
        self.client.wait("every diagnostic", |seen| {
            (seen.diagnostics.values().flatten().count() > self.names.len()).then_some(())
        });
        self.approvals = self.client.status().approvals;
    }

    fn type_and_decide(&mut self, file: usize) {
        let Self { client, times, approvals, keystrokes, .. } = self;
        // The server answers this only once it has sent all that the message before it led to.
        let settle = |client: &Client| (0..2).for_each(|_| drop(client.lenses(ELSEWHERE)));
        let (old, new) = (format!("{keystrokes}\n"), format!("{}\n", *keystrokes + 1));
        *keystrokes += 1;
        times.keystroke.time(|| {
            client.type_over(ELSEWHERE, &old, &new);
            settle(client);
        });
        times.decision.time(|| {
            client.command::<()>(methods::APPROVE, decision_on(&approvals[file]));
            settle(client);
        });
    }

    fn land_and_undo(&mut self) {
        let Self { client, times, approvals, names, .. } = self;
        let whole = approvals.iter().find(|it| it.kind == ApprovalKind::Draft).expect("the draft");
        client.world.shell("sync");
        times.landing.time(|| client.command::<Value>(methods::APPROVE, decision_on(whole)));
        client.wait("the draft to go", |seen| seen.pending().next().is_none().then_some(()));
        sleep(Duration::from_secs(1));
        client.world.shell("sync");
        let undone = times.undo.time(|| client.command::<Reverted>(methods::UNDO, ()));
        assert_eq!(undone.restored.len(), names.len());
    }
}

fn decision_on(approval: &Approval) -> Value {
    json!({ "id": approval.id, "digest": approval.digest })
}
