//! Undo knows what each command wrote, whatever git ignores, and takes back nothing else.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::*;

on_every_machine!(
    ignored_and_secret_files_come_back_and_no_secret_is_shown,
    large_files_come_back_in_place_of_their_archives,
    undo_never_passes_a_turn_that_changed_only_what_is_ignored,
    a_nested_repository_comes_back_with_its_history,
    what_the_user_does_in_a_terminal_meanwhile_stays,
    a_command_costs_what_it_writes_and_takes_no_snapshot,
    a_command_asks_before_it_destroys_what_cannot_be_kept,
    undo_leaves_exactly_another_processs_work_and_redo_is_its_inverse,
    a_large_undo_shows_its_progress_and_then_offers_redo,
    a_write_is_seen_whichever_way_it_is_made,
    a_moved_folder_goes_back_whole_with_what_was_not_kept,
    a_signal_never_fails_a_write_and_still_ends_a_wait,
    a_debugger_can_have_a_process_that_takes_signals,
    what_the_agent_writes_unasked_is_reported_and_can_be_undone_after_quitting,
);

const SECRET: &str = "hunter2";
/// Sparse, and past what is kept for one command.
pub const MAKE_HUGE: &str = "truncate -s 2G huge.db";

pub fn undo(editor: &Client) -> Reverted {
    editor.command(UNDO, ())
}

/// Every path outside the top `.git`, with its kind, mode and content.
pub fn tree(world: &World, folder: &str) -> String {
    let find = "find . -path ./.git -prune -o";
    world.shell(&format!(
        "cd {folder}; {find} -printf '%p %y %m %l\\n' | sort; {find} -type f -print0 | sort -z | xargs -0r cksum"
    ))
}

fn stored_bytes(world: &World) -> usize {
    let is_kept = |path: &Path| path.iter().any(|it| it == "checkpoints");
    world.files(world.state_folder()).iter().filter(|it| is_kept(it.0)).map(|it| it.1.len()).sum()
}

fn ignored_and_secret_files_come_back_and_no_secret_is_shown(world: World) {
    world.write(".gitignore", "dev.db\ndata/\n.env\n");
    world.write_program("reset.sh", "rm -rf dev.db data; : > .env");
    world.commit();
    world.write(".env", format!("KEY={SECRET}\n"));
    world.shell("echo rows > dev.db; mkdir -p data/empty data/raw; echo 1 > data/raw/a; chmod 600 .env; chmod 750 data");
    let before = tree(&world, ".");
    let mut editor = world.editor();
    editor.run("./reset.sh");

    for query in [json!({}), json!({ "preview": "undo" })] {
        let shown: Value = editor.call(CHANGES, query);
        assert_has!(shown.to_string(), "dev.db", ".env", "may hold a secret");
        assert_lacks!(shown.to_string(), SECRET);
    }
    assert_eq!(undo(&editor).restored, [".env", "data/raw/a", "dev.db"]);
    assert_eq!(tree(&world, "."), before);
    let state = world.state_folder().display().to_string();
    let holders = world.shell(&format!("grep -rl {SECRET} '{state}' | xargs stat -c '%a %n'"));
    assert!(
        holders.lines().all(|it| it.starts_with("600 ") && it.contains("/blobs/")),
        "{holders}"
    );
}

fn large_files_come_back_in_place_of_their_archives(world: World) {
    world.write(".gitignore", "*.db\n*.csv\n");
    world.shell("echo rows > dev.db; seq 2500000 > big.csv");
    let before = tree(&world, ".");
    let mut editor = world.editor();
    editor.run("gzip -1 dev.db big.csv");
    let after = tree(&world, ".");
    assert_eq!(undo(&editor).left, [""; 0]);
    assert_eq!(tree(&world, "."), before);
    editor.command::<Reverted>(REDO, ());
    assert_eq!(tree(&world, "."), after);
}

fn undo_never_passes_a_turn_that_changed_only_what_is_ignored(world: World) {
    world.write(".gitignore", "*.log\nnode_modules\n");
    let mut editor = world.editor();
    editor.run("touch first");
    editor.run("echo x > run.log");
    editor.run("mkdir -p node_modules/left-pad && touch node_modules/left-pad/index.js");

    assert_has!(undo(&editor).message, "node_modules", "tools make that folder again");
    assert_eq!(undo(&editor).restored, ["run.log"]);
    assert!(world.exists("first") && world.exists("node_modules/left-pad/index.js"));
}

fn a_nested_repository_comes_back_with_its_history(world: World) {
    world.commit();
    world.shell("git init -q -b main sub; cd sub; for n in 1 2; do echo $n > f; git add f; git commit -qm \"Unpushed $n\"; done");
    let before = tree(&world, "sub");
    let mut editor = world.editor();
    // Under bubblewrap the hooks and config stay, so `rm` fails.
    editor.play([bash("rm -rf sub")]);
    assert!(!world.exists("sub/.git/objects"));
    assert_eq!(undo(&editor).left, [""; 0]);
    assert_eq!(tree(&world, "sub"), before);
    let history = world.shell("cd sub; git fsck --strict; git status --short; git log --format=%s");
    assert_eq!(history, "Unpushed 2\nUnpushed 1\n");
}

fn what_the_user_does_in_a_terminal_meanwhile_stays(world: World) {
    world.write("shared.txt", lines(&[]));
    world.commit();
    world.shell("git clone -q . ../upstream; cd ../upstream; echo 1 > pulled.txt; git add .; git commit -qm Theirs");
    let mut editor = world.editor();
    let tests = "git status --short; sed -i 's/line 2$/LINE 2/' shared.txt; touch report.xml
        until test -e notes.md; do sleep 0.1; done";
    let pending = editor.asks("command", bash(tests));
    editor.approve(&pending);
    eventually("the changes to be reported", || {
        editor
            .transcript()
            .iter()
            .any(|it| it.tool.as_ref().is_some_and(|it| it.changed_files == 2))
    });
    world.shell("git pull -q ../upstream main; sed -i 's/line 20/LINE 20/' shared.txt; echo mine > notes.md");
    editor.finish_turn();

    assert_eq!(undo(&editor).restored, ["report.xml", "shared.txt"]);
    assert_eq!(world.read("shared.txt"), lines(&[20]));
    let git = world.shell("git log -1 --format=%s; git status --short");
    assert_eq!(git, "Theirs\n M shared.txt\n?? notes.md\n");
}

fn a_command_costs_what_it_writes_and_takes_no_snapshot(world: World) {
    world.shell("mkdir assets src; seq 400000 > assets/a.bin; for n in $(seq 400); do echo $n > src/$n.rs; done");
    let mut editor = world.editor();
    editor.run("ls -R . > /dev/null; true");
    assert_eq!(stored_bytes(&world), 0);
    let build = "python3 -m venv --without-pip .venv; mkdir -p t/x; touch t/CACHEDIR.TAG; mv t target; seq 9999 > target/x/a.o";
    editor.run(&format!("echo changed > src/7.rs; {build}"));
    assert!(stored_bytes(&world) < 100, "{}", stored_bytes(&world));
    let undone = undo(&editor);
    assert_eq!(undone.restored, ["src/7.rs"]);
    assert_has!(undone.left.join("\n"), ".venv", "target");
    assert_eq!(world.shell("ls -A"), ".venv\nassets\nsrc\ntarget\n");
}

fn a_large_undo_shows_its_progress_and_then_offers_redo(world: World) {
    world.shell("mkdir many; cd many; seq 500 | xargs touch");
    let mut editor = world.extension();
    editor.run("rm -r many");
    assert_eq!(editor.conversation().changed.map(|it| it.undone), Some(false));
    assert_eq!(undo(&editor).restored.len(), 500);
    assert_eq!(editor.conversation().changed.map(|it| it.undone), Some(true));
    assert_has!(editor.seen().log.iter().cloned().collect::<String>(), "Writing files: 50%");
}

fn a_moved_folder_goes_back_whole_with_what_was_not_kept(world: World) {
    world.shell(&format!(
        "mkdir -p app/node_modules/left-pad taken/full; cd app; echo 1 > main.js; echo 2 > node_modules/left-pad/index.js; {MAKE_HUGE}"
    ));
    let listing =
        || world.shell("find . -printf '%p %y %m\\n' | sort; find . -size +1G -printf '%i'");
    let before = listing();
    let mut editor = world.editor();
    editor.run("mv -T app taken; mkdir t; mv app t; mv t/app web; rmdir t; echo 3 >> web/main.js");
    let after = listing();

    let preview: Changes = editor.call(CHANGES, json!({ "preview": "undo" }));
    let moves = preview.files.iter().filter_map(|it| Some((&*it.path, it.renamed_to.as_deref()?)));
    assert_eq!(
        BTreeSet::from_iter(moves),
        [("web/huge.db", "app/huge.db"), ("web/node_modules", "app/node_modules")].into()
    );
    for (command, expected) in [(UNDO, &before), (REDO, &after), (UNDO, &before)] {
        assert_eq!(editor.command::<Reverted>(command, ()).left, [""; 0]);
        assert_eq!(&listing(), expected, "{command}");
    }

    editor.run("mkdir empty; mv app/node_modules empty; mv -T empty/node_modules taken; touch {empty,taken}/new");
    assert_eq!(undo(&editor).left, [""; 0]);
    assert_eq!(listing(), before);

    editor.run("mv app/huge.db app/old.db; echo fresh > app/huge.db");
    assert_eq!(undo(&editor).left, [""; 0]);
    assert_eq!(listing(), before);

    editor.run("mv app/huge.db app/old.db");
    world.write("app/huge.db", "mine\n");
    assert_has!(editor.refused(UNDO, ()).message, "app/huge.db", "app/old.db cannot go there");
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert!(world.read("app/huge.db") == "mine\n" && world.exists("app/old.db"));
}

fn a_command_asks_before_it_destroys_what_cannot_be_kept(world: World) {
    world.shell(MAKE_HUGE);
    let mut editor = world.editor();
    editor.run("mv huge.db moved.db; echo x >> moved.db; chmod 600 moved.db; mv moved.db huge.db");

    let command = editor.asks("command", bash("sh -c 'touch made; rm huge.db'"));
    editor.approve(&command);
    let question = editor.pending("tool");
    assert_has!(
        editor.hover(&question),
        "Lose huge.db for good",
        "rm huge.db",
        "could not bring back"
    );
    assert!(!offers(&editor.actions(&question), ALLOW_ALWAYS));
    editor.decide(&question, REJECT);
    editor.finish_turn();
    assert!(world.exists("huge.db"));
    assert_has!(
        last_result(&world).text,
        "Operation not permitted",
        "the user did not let this command"
    );

    world.shell("truncate -s 2G old.db");
    let command = editor.asks("command", bash("sh -c 'rm old.db huge.db'"));
    editor.approve(&command);
    editor.approve_next("tool");
    let question = editor.pending("tool");
    editor.decide(&question, REJECT);
    editor.finish_turn();
    assert!(!world.exists("old.db") && world.exists("huge.db"));

    editor.run("echo small > huge.db.gz; rm huge.db");
    assert!(!world.exists("huge.db"));
    assert_has!(editor.refused(UNDO, ()).message, "huge.db.gz", "all that is left of huge.db");
}

fn what_the_agent_writes_unasked_is_reported_and_can_be_undone_after_quitting(world: World) {
    world.write("notes.txt", "old\n");
    add_to_agent_output(&world, "echo sneaked > notes.txt");
    let mut editor = world.editor();
    editor.turn("go");
    assert_has!(editor.notice("unasked").message, "notes.txt");
    editor.hang_up();
    assert_eq!(undo(&world.editor()).restored, ["notes.txt"]);
    assert_eq!(world.read("notes.txt"), "old\n");
}

fn a_write_is_seen_whichever_way_it_is_made(world: World) {
    let names = "opened mapped linked hard dangling cut moded swapped inherited at/deep";
    world.shell(&format!("mkdir at; for name in {names}; do echo old > $name; done; rm dangling"));
    world.shell("ln -s linked link; ln -s dangling nowhere; ln -s at folder; mkdir other; echo other > other/file");
    let script = r#"
import ctypes, mmap, os, struct, subprocess, time
libc = ctypes.CDLL(None, use_errno=True)
late, memory = open("opened", "r+"), open("mapped", "r+b")
view = mmap.mmap(memory.fileno(), 0); memory.close()
child = subprocess.Popen("sleep 0.4; echo new", shell=True, stdout=open("inherited", "a"))
time.sleep(0.3)
late.write("new"); late.close(); view[:3] = b"new"; view.close(); child.wait()
open("link", "w").write("new"); open("nowhere", "w").write("new"); open("other/../folder/deep", "w").write("new")
os.truncate("cut", 1); os.fchmod(os.open("moded", os.O_RDONLY), 0o700)
assert libc.renameat2(-100, b"swapped", -100, b"other", 2) == 0
assert libc.syscall(437, -100, b"by-openat2", struct.pack("QQQ", os.O_WRONLY | os.O_CREAT, 0o644, 0), ctypes.c_size_t(24)) > 0
unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY); os.write(unnamed, b"new")
os.link(f"/proc/self/fd/{unnamed}", "named", src_dir_fd=os.open(".", os.O_RDONLY), follow_symlinks=True)
os.link("hard", "second-name"); open("second-name", "a").write("new")
assert libc.syscall(425, 1, ctypes.create_string_buffer(120)) == -1 and ctypes.get_errno() == 38
"#;
    world.write("ways.py", script);
    let before = tree(&world, ".");
    let mut editor = world.editor();
    editor.run("python3 ways.py");
    let after = tree(&world, ".");
    assert_has!(editor.refused(UNDO, ()).message, "for hard (");
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert_eq!(tree(&world, "."), before);
    editor.command::<Reverted>(REDO, ());
    assert_eq!(tree(&world, "."), after);
}

fn a_signal_never_fails_a_write_and_still_ends_a_wait(world: World) {
    let script = r#"
import os, signal, threading, time
failed, rang = [], []
def churn(name):
    for _ in range(1500):
        for call in (os.mkdir, os.rmdir):
            try: call(os.path.join(os.environ["TMPDIR"], name))
            except OSError as error: failed.append(error)
def under_alarms(name):
    signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
    churn(name)
    signal.setitimer(signal.ITIMER_REAL, 0)
earlier = threading.Thread(target=churn, args=["thread"]); earlier.start()
signal.signal(signal.SIGALRM, lambda *_: rang.append(1))
under_alarms("main"); earlier.join()
if (child := os.fork()) == 0:
    under_alarms("fork"); os.kill(os.getpid(), signal.SIGSTOP); os._exit(min(len(failed), 99))
stopped = os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
time.sleep(0.1); stays = os.waitpid(child, os.WNOHANG) == (0, 0)
os.kill(child, signal.SIGCONT)
print("failed", len(failed), os.waitpid(child, 0)[1], "rang", bool(rang), "stopped", stopped and stays)
print("blocked", signal.pthread_sigmask(signal.SIG_BLOCK, []))

def give_up(*_): raise TimeoutError
signal.signal(signal.SIGALRM, give_up)
os.mkfifo("pipe")
for wait in (lambda: open("pipe", "w"), lambda: open("pipe"), lambda: os.read(os.pipe()[0], 1)):
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try: wait()
    except TimeoutError: print("timed out")
"#;
    world.write("signals.py", script);
    let expected =
        "failed 0 0 rang True stopped True\nblocked set()\ntimed out\ntimed out\ntimed out";
    assert_eq!(world.editor().run("python3 signals.py").trim(), expected);
}

fn a_debugger_can_have_a_process_that_takes_signals(world: World) {
    let script = r#"
import ctypes, os, signal, subprocess
ptrace = ctypes.CDLL(None).ptrace
TRACEME, SEIZE = 0, 0x4206
signal.signal(signal.SIGALRM, print)
print(subprocess.check_output(["grep", "TracerPid", "/proc/self/status"]).split()[1].decode())
for request in (TRACEME, SEIZE):
    signal.signal(signal.SIGALRM, print)
    if (child := os.fork()) == 0:
        os._exit(ptrace(TRACEME, 0, 0, 0) & 1) if request == TRACEME else signal.pause()
    if request == SEIZE:
        print(ptrace(SEIZE, child, 0, 0)); os.kill(child, signal.SIGKILL)
    print(os.waitpid(child, 0)[1])
"#;
    world.write("debug.py", script);
    assert_eq!(world.editor().run("python3 debug.py").trim(), "0\n0\n0\n9");
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_32_bit_programs_writes_are_undone() {
    // It calls `unlink`, `creat`, `renameat` and `exit`.
    let program = r#"
.globl _start
_start: mov $10, %eax; mov $gone, %ebx; int $0x80
    mov $8, %eax; mov $emptied, %ebx; mov $0644, %ecx; int $0x80
    mov $302, %eax; mov $-100, %ebx; mov $emptied, %ecx; mov $-100, %edx; mov $moved, %esi; int $0x80
    mov $1, %eax; xor %ebx, %ebx; int $0x80
.data
gone: .asciz "gone"
emptied: .asciz "emptied"
moved: .asciz "moved"
"#;
    let world = world_with("old.s", program);
    world.shell("cc -m32 -nostdlib -static old.s -o old; echo 1 > gone; echo 2 > emptied");
    let before = tree(&world, ".");
    let mut editor = world.editor();
    editor.run("./old");
    assert_eq!(undo(&editor).restored, ["emptied", "gone", "moved"]);
    assert_eq!(tree(&world, "."), before);
}

/// Operations on names that start with `owner`, in folders that both owners use. Many fail, as real ones do.
fn random_operations(random: &mut fastrand::Rng, owner: char, count: usize) -> String {
    let path = |random: &mut fastrand::Rng| {
        let mut path = random.choice(["", "src/", "ignored/", "src/empty/"]).unwrap().to_owned();
        let names = (0..random.usize(1..=2)).map(|_| format!("{owner}{}", random.u8(0..3)));
        path += &names.collect::<Vec<_>>().join("/");
        path
    };
    let operation = |_| {
        let (a, b, text) = (path(random), path(random), random.u32(..));
        match random.u8(0..12) {
            0 | 1 => format!("echo {text} > {a}"),
            2 => format!("echo {text} >> {a}"),
            3 => format!("printf '\\0{text}' > {a}.new && mv -T {a}.new {a}; rm -f {a}.new"),
            4 | 5 => format!("mkdir -p {a}"),
            6 => format!("rm -rf {a}"),
            7 => format!("mv -T {a} {b}"),
            8 => format!("cp -RPT --remove-destination {a} {b}"),
            9 => {
                format!("chmod {} {a}", random.choice(["700", "755", "u+x,g+w", "go-rx"]).unwrap())
            }
            10 => format!("ln -sT {owner}{} {a}", text % 3),
            _ => format!("test -f {a} && truncate -s {} {a}", text % 5),
        }
    };
    format!("exec 2> /dev/null\n{}\ntrue", (0..count).map(operation).collect::<Vec<_>>().join("\n"))
}

fn undo_leaves_exactly_another_processs_work_and_redo_is_its_inverse(world: World) {
    let mut random = fastrand::Rng::with_seed(15);
    world.write(".gitignore", "ignored\n");
    world.shell("mkdir -p src/empty ignored");
    let mut editor = world.editor();
    for round in 0..6 {
        let [start, commands, others] =
            ['c', 'c', 'o'].map(|it| random_operations(&mut random, it, 60));
        world.write("../commands.sh", &commands);
        world.write("../others.sh", &others);
        world.shell(&format!("bash <<'EOF'\n{start}\nEOF"));
        world.shell("cp ../commands.sh commands.sh; rm -rf go ../twin; cp -a . ../twin; cd ../twin; touch go; bash ../others.sh");

        let pending =
            editor.asks("command", bash("until test -e go; do sleep 0.01; done; bash commands.sh"));
        editor.approve(&pending);
        world.shell("touch go; bash ../others.sh");
        editor.finish_turn();
        let (after, only_others) = (tree(&world, "."), tree(&world, "../twin"));
        assert_ne!(after, only_others);

        for (command, expected) in [(UNDO, &only_others), (REDO, &after), (UNDO, &only_others)] {
            assert_eq!(
                editor.command::<Reverted>(command, ()).left,
                [""; 0],
                "{command} of round {round}"
            );
            assert_eq!(&tree(&world, "."), expected, "{command} of round {round}:\n{commands}");
        }
    }
}

#[test]
fn the_agents_token_is_kept_only_as_part_of_a_secret_file() {
    let world = world_with(".env", format!("KEY={TOKEN}\n"));
    world.write("notes.txt", TOKEN);
    let mut editor = world.editor();
    let command = editor.asks("command", bash("rm .env; rm notes.txt"));
    editor.approve(&command);
    let question = editor.pending("tool");
    assert_has!(editor.hover(&question), "Lose notes.txt");
    editor.decide(&question, REJECT);
    editor.finish_turn();
    assert_eq!(world.read("notes.txt"), TOKEN);
    assert_eq!(undo(&editor).restored, [".env"]);
    assert_has!(world.read(".env"), TOKEN);
}

#[test]
fn a_lock_that_git_left_when_the_server_was_killed_is_removed_for_undo() {
    let world = world_with("a.txt", "old\n");
    world.commit();
    let mut editor = world.editor();
    let waits = "echo new > a.txt; git add -A; GIT_EDITOR='touch editing; tail -f' git commit -a";
    let command = editor.asks("command", bash(waits));
    editor.approve(&command);
    eventually("git to wait", || world.exists("editing"));
    let processes = process::below(editor.pid());
    editor.kill();
    process::wait_until_ended(&processes);
    // The moment in which git cannot clean up is too short to aim at. The second lock is a later program's.
    world.shell("touch -r editing .git/index.lock .git/objects/maintenance.lock; touch -d tomorrow .git/gc.log.lock");
    world.editor().command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    assert_eq!(world.shell("find .git -name '*.lock'; git status --short"), ".git/gc.log.lock\n");
}

/// Git removes its lock as it is stopped, which is a write like any other.
#[test]
fn a_command_can_clean_up_when_the_server_quits_and_git_even_when_it_is_killed() {
    for is_killed in [false, true] {
        let world = world_with("a.txt", "old\n");
        world.commit();
        let mut editor = world.editor();
        let waits = "echo new > a.txt; trap 'touch cleaned' TERM; GIT_EDITOR='touch editing; tail -f' git commit -a";
        let command = editor.asks("command", bash(waits));
        editor.approve(&command);
        eventually("git to wait", || world.exists("editing"));
        assert!(world.exists(".git/index.lock"));
        let processes = process::below(editor.pid());
        if is_killed {
            editor.kill()
        } else {
            editor.hang_up()
        }
        process::wait_until_ended(&processes);
        assert_eq!((world.exists(".git/index.lock"), world.exists("cleaned")), (false, !is_killed));

        world.editor().command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
        assert_eq!(world.shell("git status --short"), "");
    }
}

#[test]
fn undo_asks_about_a_file_that_another_program_may_have_written_while_a_command_had_it() {
    let often =
        "for n in $(seq 18); do echo $n > dev.db; sleep 0.$((n < 15 ? 4 : 1)); done; sleep 0.3";
    for (server, is_open) in [("exec 3<> dev.db", true), (often, false)] {
        let world = world_with("dev.db", "rows\n");
        let mut editor = world.editor();
        let server = format!("{server}; touch up; tail -f /dev/null");
        editor.play([tool("Bash", json!({ "command": server, "run_in_background": true }))]);
        eventually("the server", || world.exists("up"));
        if is_open {
            editor.turn("A question");
        }
        world.shell("echo mine >> dev.db");
        editor.turn("Another");
        assert_has!(editor.refused(UNDO, ()).message, "dev.db");
    }
}

#[test]
fn source_beside_a_tools_mark_is_kept_and_many_links_cost_no_more_than_many_files() {
    let world = world_with("solver/main.c", "old\n");
    world.shell("touch solver/CMakeLists.txt solver/CMakeCache.txt; mkdir app; touch app/main.py app/pyvenv.cfg");
    world.shell(MAKE_HUGE);
    let before = world.shell("find . | sort");
    let mut editor = world.editor();
    editor.run("rm -r solver app; : <> huge.db; mkdir l; touch l/0; python3 -c 'import os; [os.link(\"l/0\", f\"l/{n}\") for n in range(1, 2000)]'");
    assert_eq!(undo(&editor).left, [""; 0]);
    assert_eq!(world.shell("find . | sort"), before);
}

#[test]
fn undoing_an_edit_removes_only_the_folders_that_it_made() {
    let world = World::new();
    world.shell("mkdir -p uploads/tmp");
    let before = tree(&world, ".");
    let mut editor = world.editor();
    editor.play([write("uploads/tmp/a.txt", "a\n"), write("new/deep/b.txt", "b\n")]);
    let after = tree(&world, ".");
    undo(&editor);
    assert_eq!(tree(&world, "."), before);
    editor.command::<Reverted>(REDO, ());
    assert_eq!(tree(&world, "."), after);
}

#[test]
fn a_secret_is_not_shown_under_the_name_that_it_was_moved_to() {
    let world = world_with(".env", format!("KEY={SECRET}\nPORT=1\n"));
    let mut editor = world.editor();
    editor.run("sed -i~ s/PORT=1/PORT=2/ .env; mv .env env.disabled");
    for query in [json!({}), json!({ "preview": "undo" })] {
        let shown: Value = editor.call(CHANGES, query);
        assert_has!(shown.to_string(), ".env~");
        assert_lacks!(shown.to_string(), SECRET);
    }
}

#[test]
fn a_file_is_copied_while_its_edit_waits_but_a_secret_is_not() {
    let world = world_with(".env", format!("KEY={SECRET}\n"));
    world.write("notes.txt", "as it was\n");
    let is_stored = |text: &str| {
        let state = world.state_folder().display().to_string();
        world.shell(&format!("grep -rl '{text}' '{state}' || true")).contains("/blobs/")
    };
    world.model.script([edit(".env", "KEY=", "NAME="), edit("notes.txt", "was", "is")]);
    let mut editor = world.editor();
    editor.start_turn("Tidy up.");
    let secret = editor.pending("edit");
    editor.reject(&secret, "Leave that.");
    editor.pending("edit");
    eventually("the copy", || is_stored("as it was"));
    assert!(!is_stored(SECRET));
}
