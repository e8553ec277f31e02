//! Under bubblewrap one sandbox serves many commands, and only for as long as a new one would be no different.

use crate::support::*;

as_every_user!(
    a_login_stays_hidden_however_the_user_replaces_it,
    a_command_cannot_spoil_the_sandbox_for_the_next,
    what_the_user_removes_from_a_tools_cache_is_gone_for_the_next_command,
    a_removed_login_stays_hidden_while_a_background_command_runs,
    a_background_commands_open_file_is_followed_after_its_sandbox_is_given_up,
);

/// Only a sandbox that was reused still has the mark.
const LOOK: &str =
    "ls /dev/shm; touch /dev/shm/reused; cat ~/.netrc ~/.ssh/id_rsa 2> /dev/null; true";

fn a_login_stays_hidden_however_the_user_replaces_it(world: World) {
    world.write("look.sh", LOOK);
    let mut editor = world.editor();
    for change in [
        "true",
        "mkdir .ssh; echo planted | tee .netrc .ssh/id_rsa",
        "echo planted > new; mv new .netrc",
        "rm .netrc; echo planted > .netrc",
        "mv .ssh .old; cp -r .old .ssh",
        "rm -r .ssh; cp -r .old .ssh",
    ] {
        world.shell(&format!("cd ~; {change}"));
        assert_lacks!(editor.run("sh look.sh"), "planted", "reused");
        // The agent may replace a login file of its own meanwhile, which ends a sandbox too.
        eventually("a sandbox to be reused", || {
            let again = editor.run("sh look.sh");
            assert_lacks!(again, "planted");
            again.contains("reused")
        });
    }
}

fn a_command_cannot_spoil_the_sandbox_for_the_next(world: World) {
    // The parent of the command's keeper is the process that forks the keepers.
    let forker =
        "keeper=$(cut -d' ' -f4 /proc/$PPID/stat); forker=$(cut -d' ' -f4 /proc/$keeper/stat)";
    let is_forker = "grep -q internal-forker /proc/$forker/cmdline";
    let mut editor = world.editor();
    for harm in ["kill -KILL $forker", "kill -STOP $forker", "rm /dev/stdout"] {
        world.write("harm.sh", format!("{forker}; {is_forker} && {harm}"));
        editor.run("sh harm.sh");
        assert_has!(editor.run("touch made; readlink /dev/stdout"), "/fd/1");
    }
}

fn a_background_commands_open_file_is_followed_after_its_sandbox_is_given_up(world: World) {
    world.write("notes.txt", "old\n");
    let mut editor = world.editor();
    let (go, again) = (until("go"), until("again"));
    let writer = format!(
        "{go}; exec 3> notes.txt; echo one >&3; {again}; echo two >&3; exec 3>&-; sleep 600"
    );
    editor.play([in_background(&writer)]);
    world.shell("echo login > ~/.netrc");
    editor.run("touch go");
    eventually("the first line", || world.read("notes.txt") == "one\n");
    editor.run("sleep 0.3; touch again");
    eventually("the second line", || world.read("notes.txt") == "one\ntwo\n");
    editor.command::<Reverted>(UNDO, json!({ "turn": 1 }));
    assert_eq!(world.read("notes.txt"), "old\n");
}

const LOG_IN: &str = "cd ~; mkdir -p .cargo .cache/huggingface; \
    echo planted | tee .cargo/credentials.toml .cargo/config.toml .cache/huggingface/token";

fn what_the_user_removes_from_a_tools_cache_is_gone_for_the_next_command(world: World) {
    world.shell(LOG_IN);
    world.write("look.sh", "cat ~/.cargo/*.toml ~/.cache/huggingface/*; true");
    let mut editor = world.editor();
    editor.run("sh look.sh");
    world.shell(
        "cd ~; rm -r .cargo/*.toml .cache/huggingface; mkdir .cache/huggingface; \
         echo planted > .cache/huggingface/token; echo weights > .cache/huggingface/model",
    );
    let seen = editor.run("sh look.sh");
    assert_has!(seen, "weights");
    assert_lacks!(seen, "planted");
}

fn a_removed_login_stays_hidden_while_a_background_command_runs(world: World) {
    world.shell(LOG_IN);
    world.write("look.sh", "cat ~/.cargo/credentials.toml ~/.cache/huggingface/token; echo looked");
    let mut editor = world.editor();
    editor.play([in_background("touch started; sleep 600")]);
    eventually("the background command", || world.exists("started"));
    world.shell("cd ~; rm .cargo/credentials.toml .cache/huggingface/token");
    let seen = editor.run("sh look.sh");
    assert_has!(seen, "looked");
    assert_lacks!(seen, "planted");
}
