//! Nothing outlives its keeper, and limits hold.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use countersign_host::process::{self, RunError, Spec};
use tokio::io::AsyncWriteExt;

use crate::support::{Setting, World, eventually, finish, is_held, worlds};

const MIB: usize = 1 << 20;
const AMPLE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn streams_environment_and_exit_code_pass_through() {
    let world = World::new(Setting::BUBBLEWRAP);
    let mut kept = world.spawn(
        "head -n 1; env | cut -d= -f1 | LC_ALL=C sort | xargs; ls /proc/$$/fd; echo err >&2; exit 7",
        None,
    );
    kept.stdin.take().unwrap().write_all(b"in\n").await.unwrap();
    let ran = finish(kept).await;
    assert_eq!(
        (ran.code, ran.output.as_str()),
        (7, "in\nHOME PATH PWD SHLVL TEST_TOKEN _\n0\n1\n2\nerr\n")
    );
}

#[tokio::test]
async fn an_agent_that_dies_passes_its_signal_on_and_takes_its_detached_children_along() {
    for world in worlds() {
        let confinement = world.agents_sandbox(&Default::default());
        let mut kept = world.spawn(
            &format!("setsid {} read; kill -KILL $$", world.holder("child")),
            Some(confinement),
        );
        world.until_held("child").await;
        kept.stdin.take().unwrap().write_all(b"\n").await.unwrap();
        assert_eq!(kept.wait().await.unwrap().signal(), Some(libc::SIGKILL));
        assert!(!is_held(&world.workspace, "child"));
    }
}

#[tokio::test]
async fn stopping_asks_first_even_through_a_shim_and_then_kills() {
    let world = World::new(Setting::BUBBLEWRAP);
    let agent = "trap ': >asked; exit' TERM; : >listening; while :; do sleep 1 & wait; done";
    let mut kept =
        world.spawn(&format!("setsid {} bash -c \"{agent}\"; exit", world.holder("child")), None);
    world.until_held("child").await;
    eventually("the agent", || world.workspace.join("listening").exists()).await;
    kept.stop();
    assert_eq!(kept.wait().await.unwrap().signal(), Some(libc::SIGTERM));
    assert!(world.workspace.join("asked").exists() && !is_held(&world.workspace, "child"));
}

#[test]
fn a_signal_that_the_editor_ignores_can_still_be_trapped() {
    let mut under_nohup = std::process::Command::new("/bin/sh");
    under_nohup.args(["-c", "trap '' HUP INT TERM; exec \"$0\" --role-trapping"]);
    let output = under_nohup.arg(std::env::current_exe().unwrap()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "HUP\nINT\nTERM\n", "{output:?}");
}

#[tokio::test]
async fn dropping_ends_the_tree() {
    let world = World::new(Setting::BUBBLEWRAP);
    let kept = world.spawn(&format!("(setsid {}); sleep 600", world.holder("child")), None);
    world.until_held("child").await;
    drop(kept);
    world.until_ended("child").await;
}

#[tokio::test]
async fn a_killed_sidecar_leaves_no_process_and_the_next_one_sweeps_its_folder() {
    for (index, setting) in Setting::ALL.into_iter().enumerate() {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let mut sidecar = command
            .args(["--role-sidecar", &index.to_string()])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(sidecar.stdout.take().unwrap())
            .lines()
            .map(|line| PathBuf::from(line.unwrap()));
        let (root, wrapper) = (lines.next().unwrap(), lines.next().unwrap());
        sidecar.kill().unwrap();
        sidecar.wait().unwrap();

        let next = World::new(setting);
        let workspace = root.join(next.workspace.file_name().unwrap());
        eventually("both to end", || {
            !is_held(&workspace, "server") && !is_held(&workspace, "agent")
        })
        .await;
        eventually("the sweep", || !wrapper.parent().unwrap().exists()).await;
        assert!(next.broker.wrapper().exists());
        std::fs::remove_dir_all(root).unwrap();
    }
}

#[tokio::test]
async fn a_program_that_cannot_start_is_named() {
    let mut world = World::new(Setting::BUBBLEWRAP);
    world.cwd = world.root.join("gone");
    let ran = finish(world.spawn(":", None)).await;
    assert!(
        ran.code == 126 && ran.output.contains("cannot enter") && ran.output.contains("gone"),
        "{ran:?}"
    );
}

#[tokio::test]
async fn a_run_to_completion_is_bounded_in_time_and_output() {
    let world = World::new(Setting::BUBBLEWRAP);
    let run = |script: &str, time| {
        let (program, args) = (world.finder.find("sh").unwrap(), vec!["-c".into(), script.into()]);
        process::run(
            Spec { program, args, env: world.env.clone(), cwd: "/".into(), confinement: None },
            time,
            MIB,
        )
    };
    let output = run("sleep 600 & echo out; echo err >&2; exit 3", AMPLE).unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..], &output.stderr[..]),
        (Some(3), &b"out\n"[..], &b"err\n"[..])
    );
    assert!(matches!(
        run("exec >&- 2>&-; sleep 600", Duration::from_millis(100)),
        Err(RunError::TimedOut(_))
    ));
    assert!(matches!(run("yes", AMPLE), Err(RunError::TooMuchOutput(MIB))));
}

pub static LIMITED: process::Limited =
    process::Limited::new("--role-limited", 64 * MIB, Duration::from_secs(2));

#[test]
fn a_limited_child_answers_or_fails_without_taking_us_along() {
    let ask = |question: &str| LIMITED.ask::<String>(&question);
    let long = "x".repeat(MIB / 4);
    assert_eq!(ask(&long).unwrap(), long);
    assert!(matches!(ask("allocate"), Err(RunError::Failed(_))));
    assert!(matches!(ask("sleep"), Err(RunError::TimedOut(_))));
    // The child is kept, unless it was slow to answer.
    let pids = std::iter::repeat_with(|| [ask("pid").unwrap(), ask("pid").unwrap()]);
    let [kept, _] = pids.take(20).find(|[first, second]| first == second).unwrap();
    let _ = rustix::process::kill_process(
        rustix::process::Pid::from_raw(kept.parse().unwrap()).unwrap(),
        rustix::process::Signal::KILL,
    );
    assert_ne!(ask("pid").unwrap(), kept);
}
