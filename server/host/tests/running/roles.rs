//! Lets this test executable stand in for `countersign`, whose `main` it cannot share with the test harness.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use countersign_host::shell::Confinement;

use crate::support::{PATH, Setting, World};

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = play_role;

extern "C" fn play_role() {
    // SAFETY: this is what Rust itself does before `main`, and there is one thread.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    countersign_host::helper::run_if_helper();
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--role-limited"] => {
            let answer = |question: String| match &*question {
                "allocate" => std::hint::black_box(vec![1_u8; 256 << 20]).len().to_string(),
                "sleep" => format!("{:?}", std::thread::sleep(std::time::Duration::from_secs(600))),
                "pid" => std::process::id().to_string(),
                _ => question,
            };
            crate::process::LIMITED.serve(answer).unwrap()
        }
        ["--role-sidecar", setting] => sidecar(Setting::ALL[setting.parse::<usize>().unwrap()]),
        ["--role-trapping"] => trapping(),
        _ => return,
    }
    std::io::stdout().flush().unwrap();
    std::process::exit(0);
}

/// Starts a server through a command and a long-running agent, prints where they are, and waits to be killed.
fn sidecar(setting: Setting) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut world = World::new(setting);
        world.run(Confinement::Workspace, &format!("setsid {}", world.holder("server"))).await.ok();
        let _agent = world.spawn(&format!("setsid {} wait", world.holder("agent")), None);
        world.until_held("server").await;
        world.until_held("agent").await;
        println!("{}\n{}", world.root.display(), world.broker.wrapper().display());
        std::future::pending::<()>().await;
    });
}

/// Prints the signals that a command could trap.
fn trapping() {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let command = "for it in HUP INT TERM; do trap \"echo $it\" $it; kill -$it $$; done";
        print!("{}", World::new(Setting::BUBBLEWRAP).confined(command).await.ok());
    });
}

/// Namespaces and overlays work differently without root. For anyone else, the other tests are that run already.
#[test]
fn the_sandbox_and_drafts_work_for_an_ordinary_user() {
    const NOBODY: u32 = 65534;
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    let copy = folder.path().join("tests");
    let mut install = Command::new("/bin/sh");
    install.args(["-c", "cp \"$0\" \"$1\" && chmod -R a+rX \"${1%/*}\""]);
    assert!(install.arg(std::env::current_exe().unwrap()).arg(&copy).status().unwrap().success());

    let mut tests = Command::new(copy);
    tests.env_clear().env("PATH", PATH).current_dir("/");
    let filters: &[&str] = if rustix::process::geteuid().is_root() {
        tests.uid(NOBODY).gid(NOBODY);
        &["broker::", "confinement::", "drafts::"]
    } else {
        &["drafts::every_kind_of_change"]
    };
    let output = tests.args(filters).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}");
    for filter in filters {
        assert!(
            printed.contains(&format!("test {filter}")),
            "no test matches {filter}:\n{printed}"
        );
    }
}
