//! Each package, installed as `docs/install.md` says by an ordinary user, plays a turn of the real `claude`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::*;

/// A machine with no Countersign on it, and the packages in `~/Downloads`.
fn newcomer() -> World {
    let mut world = World::new();
    world.become_ordinary_user();
    fs::remove_file(world.bin.join("countersign")).unwrap();
    for (path, bytes) in world.files(tools::repository().join("target/dist")) {
        world.write(world.home.join("Downloads").join(path.file_name().unwrap()), bytes);
    }
    let (home, bin) = (world.home.display(), world.bin.display());
    world.set_env("PATH", format!("{home}/.local/bin:{home}/.cargo/bin:{bin}:/usr/bin:/bin"));
    assert_ne!(world.shell("id -u"), "0\n");
    assert_eq!(follow(&world, "--check").matches(": OK").count(), 3);

    world.write(NOTES, "old\n");
    world.model.script([
        edit(NOTES, "old", "new"),
        bash("cp notes.txt copy.txt"),
        say("All done."),
    ]);
    world
}

/// Runs the page's code block that holds `marker`.
#[track_caller]
fn follow(world: &World, marker: &str) -> String {
    world.shell(&format!("cd ~/Downloads\n{}", documented("install.md", marker)))
}

#[track_caller]
fn assert_both_took_effect(world: &World) {
    assert_eq!([world.read(NOTES), world.read("copy.txt")], ["new\n", "new\n"]);
}

fn play_in_the_terminal(world: &World) {
    let printed = world.shell("printf 'y\\ny\\n' | countersign run Go");
    assert_has!(printed, "+new", "cp notes.txt copy.txt", "All done.");
    assert_eq!(printed.matches("Approve?").count(), 2, "{printed}");
    assert_both_took_effect(world);
}

#[test]
#[ignore = "`cargo xtask dist --check` builds the packages and runs this"]
fn the_server_archive() {
    let world = newcomer();
    follow(&world, "--strip-components");
    play_in_the_terminal(&world);

    assert_has!(world.read(world.home.join(".local/share/man/man1/countersign.1")), "doctor");
    let complete = ". ~/.local/share/bash-completion/completions/countersign.bash; \
        COMP_WORDS=(countersign doc) COMP_CWORD=1; _countersign countersign doc countersign; echo $COMPREPLY";
    assert_eq!(world.shell(&format!("bash -c '{complete}'")), "doctor\n");
}

#[test]
#[ignore = "`cargo xtask dist --check` builds the packages and runs this"]
fn cargo_install_from_git() {
    let world = newcomer();
    let built = world.bytes(tools::repository().join("target/installed/bin/countersign"));
    world.write(world.home.join(".cargo/bin/countersign"), built);
    world.shell("chmod +x ~/.cargo/bin/countersign");
    play_in_the_terminal(&world);
}

#[test]
#[ignore = "`cargo xtask dist --check` builds the packages and runs this"]
fn the_neovim_archive() {
    let world = newcomer();
    follow(&world, "--strip-components");
    follow(&world, "neovim.tar.gz");

    let terminal = Terminal::start(&world, (132, 28), &tools::nvim(), &["-n", NOTES]);
    terminal.sees(NOTES);
    terminal.types(":Countersign ask Go\n");
    terminal.sees("(:Countersign review)");
    terminal.types(":Countersign review\n");
    terminal.sees("1 hunk");
    assert_eq!(world.read(NOTES), "old\n");
    terminal.types("\\A");
    terminal.sees("asks to run a command");
    assert!(!world.exists("copy.txt"));
    terminal.decides("\\A");
    terminal.sees("All done.");
    assert_both_took_effect(&world);
}

#[test]
#[ignore = "`cargo xtask dist --check` builds the packages and runs this"]
fn the_vscode_extension() {
    let mut world = newcomer();
    world.set_env("EXTENSIONS_GALLERY", "{}");
    let code_server = tools::pinned("code-server/bin");
    // Left to itself, this build keeps extensions in its own folder.
    let launch = "exec code-server --extensions-dir ~/.vscode/extensions \"$@\"";
    let stand_in = format!("PATH='{}':$PATH {launch}", code_server.display());
    world.write_program(world.bin.join("code"), &stand_in);
    follow(&world, "--install-extension");
    // VS Code takes PATH from a login shell, so `claude` goes where its installer puts it.
    world.shell("mkdir -p ~/.local/bin; ln -s \"$(command -v claude)\" ~/.local/bin");
    let settings = json!({
        "workbench.startupEditor": "none",
        "workbench.welcomePage.walkthroughs.openOnInstall": false,
        "workbench.secondarySideBar.defaultVisibility": "hidden",
        "chat.disableAIFeatures": true,
    });
    let file = world.home.join(".local/share/code-server/User/settings.json");
    world.write(file, settings.to_string());

    let mut code = world.command(world.bin.join("code"));
    code.args(["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-workspace-trust"]);
    code.args(["--disable-telemetry", "--disable-update-check", "--disable-proxy"]);
    let mut group =
        Group(code.arg(&world.project).stdout(Stdio::piped()).process_group(0).spawn().unwrap());
    let mut lines = BufReader::new(group.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let url =
        lines.find_map(|line| Some(line.split_once("HTTP server listening on ")?.1.to_owned()));
    std::thread::spawn(|| lines.count());

    let mut person = std::process::Command::new(tools::system("node"));
    person.arg(tools::repository().join("editors/vscode/test/support/approve-a-turn.mjs"));
    assert!(person.arg(url.unwrap()).status().unwrap().success());
    assert_both_took_effect(&world);
}

/// A process group, which ends with the test.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}
