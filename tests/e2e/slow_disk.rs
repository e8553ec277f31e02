//! A disk that holds up one sync or one read. The server goes on meanwhile, and no effect overtakes its sync.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::drafts::{draft, files, on, whole};
use crate::support::*;

const JOURNAL: &str = ".jsonl";

/// The switches of `slow_disk.c`.
struct Disk(PathBuf);

impl Disk {
    fn under(world: &World) -> Self {
        let (library, source) =
            (world.root.join("slow_disk.so"), tools::repository().join("tests/e2e/slow_disk.c"));
        let mut compile = Command::new(tools::system("cc"));
        compile.args(["-shared", "-fPIC", "-o"]).args([&library, &source]);
        assert!(compile.status().unwrap().success());
        let (root, server) = (&world.root, tools::countersign());
        let script = format!("SLOW_DISK={root:?} LD_PRELOAD={library:?} exec {server:?} \"$@\"");
        world.write_program(world.bin.join("countersign"), &script);
        Self(root.clone())
    }

    /// Returns once what `start` began is waiting for the file whose path ends like this.
    #[track_caller]
    fn hold<T>(&self, end: &str, start: impl FnOnce() -> T) -> T {
        std::os::unix::fs::symlink(end, self.0.join("hold")).unwrap();
        let started = start();
        eventually("the disk to be waited for", || {
            std::fs::remove_file(self.0.join("held")).is_ok()
        });
        started
    }

    fn go_on(&self) {
        std::fs::remove_file(self.0.join("hold")).unwrap();
    }

    fn fail(&self) {
        std::fs::write(self.0.join("fail"), "").unwrap();
        self.go_on();
    }
}

fn asked(editor: &mut Client, code: &str, call: Reply) -> Decision {
    let pending = editor.asks(code, call);
    editor.decision(&pending, APPROVE)
}

#[track_caller]
fn response(editor: &Client, request: u64) -> Result<Value, String> {
    editor.wait("a response", |seen| seen.response(request)).map_err(|error| error.message)
}

/// Gives an effect that does not wait the time to show.
fn linger(editor: &Client) {
    editor.status();
    std::thread::sleep(Duration::from_millis(500));
}

/// Ends a turn in draft mode that writes `marker`, and returns the approval of the whole.
fn drafted(editor: &mut Client) -> Decision {
    let whole = draft(editor, [write("marker", "x\n")]);
    // This is answered only after the syncs so far, so the next one to be held is a decision's.
    editor.command::<Value>(COMMENT, on(&files(editor)["marker"]));
    on(&whole)
}

#[test]
fn an_interrupt_is_answered_while_a_sync_is_held() {
    let world = World::new();
    let (disk, mut editor) = (Disk::under(&world), world.editor());
    let pending = asked(&mut editor, "command", bash("touch marker"));
    let approval = disk.hold(JOURNAL, || editor.send_command(APPROVE, pending));
    editor.command::<()>(INTERRUPT, ());
    assert!(editor.seen().response(approval).is_none());
    disk.go_on();
    editor.finish_turn();
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));
    assert!(!world.exists("marker"));
}

#[test]
fn no_effect_comes_before_its_sync_or_after_one_that_failed() {
    for (code, fails) in
        ["command", "edit", "draft"].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let world = World::new();
        let (disk, mut editor) = (Disk::under(&world), world.editor());
        let pending = match code {
            "command" => asked(&mut editor, code, bash("touch marker")),
            "edit" => asked(&mut editor, code, write("marker", "x\n")),
            _ => drafted(&mut editor),
        };
        let approval = disk.hold(JOURNAL, || editor.send_command(APPROVE, pending));
        linger(&editor);
        assert!(!world.exists("marker") && editor.seen().response(approval).is_none(), "{code}");

        if fails {
            disk.fail()
        } else {
            disk.go_on()
        }
        assert_eq!(response(&editor, approval).is_err(), fails, "{code}");
        if code != "draft" {
            editor.finish_turn();
        }
        assert_eq!(world.exists("marker"), !fails, "{code}");
        match (code, fails) {
            (_, false) => continue,
            ("draft", _) => editor.command(APPROVE, on(&whole(&editor))),
            _ => {
                editor.message(JOURNAL);
                // An agent that is being ended can still take a reply from the script.
                let is_running = || process::below(editor.pid()).iter().any(|it| it.is("claude"));
                eventually("the agent to end", || !is_running());
                editor.play([bash("touch marker")]);
            }
        }
        assert!(world.exists("marker"), "{code} after the disk recovered");
    }
}

#[test]
fn a_discarded_draft_is_kept_until_that_is_synced() {
    let world = World::new();
    let (disk, mut editor) = (Disk::under(&world), world.editor());
    let whole = drafted(&mut editor);
    let drafts = journals(&world)[0].parent().unwrap().with_file_name("drafts");
    let folder = drafts.join(editor.conversation().id);
    disk.hold(JOURNAL, || editor.send_command(REJECT, whole));
    linger(&editor);
    assert!(folder.exists());
    disk.go_on();
    eventually("the draft's folder to go", || !folder.exists());
}

#[test]
fn another_conversation_is_decided_while_a_prompt_waits_for_a_file() {
    for name in ["config.toml", ".countersign.toml", "notes.txt"] {
        let world = world_with("notes.txt", "Remember the walrus.\n");
        world.write(".countersign.toml", "deny = []\n");
        world.configure("deny = []");
        let (disk, mut editor) = (Disk::under(&world), world.editor());
        let pending = editor.asks("command", bash("touch marker"));
        editor.command::<Value>(NEW_CONVERSATION, ());
        let prompt = disk.hold(name, || editor.send_command(START_TURN, "Read @notes.txt"));
        editor.approve(&pending);
        editor.finish_turn();
        assert!(world.exists("marker") && editor.seen().response(prompt).is_none(), "{name}");
        disk.go_on();
        editor.finish_turn();
        assert_has!(world.model.told(), "walrus");
    }
}

#[test]
fn an_interrupt_stops_a_prompt_that_still_waits_for_the_config() {
    for has_conversation in [false, true] {
        let world = World::new();
        world.configure("deny = []");
        let (disk, mut editor) = (Disk::under(&world), world.editor());
        if has_conversation {
            editor.turn("hello");
        }
        world.model.script([bash("touch marker")]);
        disk.hold("config.toml", || editor.send_command(START_TURN, "go"));
        editor.command::<()>(INTERRUPT, ());
        disk.go_on();
        editor.finish_turn();
        assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Interrupted));
    }
}

#[test]
fn an_interrupt_is_answered_while_the_latest_conversation_is_looked_for() {
    let world = World::new();
    let disk = Disk::under(&world);
    world.editor().turn("hello");
    let (editor, journal) = (world.editor(), journals(&world).remove(0));
    editor.status();
    let resume = disk.hold(journal.to_str().unwrap(), || editor.send_command(RESUME, json!({})));
    editor.command::<()>(INTERRUPT, ());
    disk.go_on();
    response(&editor, resume).unwrap();
    assert_eq!(editor.conversation().title, "hello");
}

#[test]
fn the_editor_is_answered_while_instructions_are_read() {
    let world = world_with("app/CLAUDE.md", "In the app, whisper.\n");
    world.write("app/a.txt", "a\n");
    world.model.script([read("app/a.txt")]);
    let (disk, mut editor) = (Disk::under(&world), world.editor());
    disk.hold("app/CLAUDE.md", || editor.start_turn("go"));
    assert_eq!(editor.conversation().activity, Activity::Working);
    disk.go_on();
    editor.finish_turn();
    assert_has!(world.model.told(), "whisper");
}

#[test]
fn a_drafts_file_that_changes_unannounced_comes_to_show_its_conflict() {
    let world = world_with("elsewhere.txt", "0\n");
    let (disk, mut editor) = (Disk::under(&world), world.editor());
    drafted(&mut editor);
    editor.open("elsewhere.txt");
    world.write("marker", "mine\n");
    disk.hold("project/marker", || editor.type_over("elsewhere.txt", "0", "1"));
    assert!(editor.lenses("elsewhere.txt").is_empty());
    disk.go_on();
    editor.wait("the conflict", |seen| {
        let mut all = seen.diagnostics.values().flatten();
        all.any(|it| it.message.to_lowercase().contains("conflict")).then_some(())
    });
}
