//! The shell that a command gets: the user's PATH, and a bash that runs only what was analysed.

use std::env;
use std::path::PathBuf;

use crate::drafts::draft;
use crate::support::*;

on_every_machine!(an_approved_command_gets_the_users_path_and_an_unasked_one_skips_the_project);

fn an_approved_command_gets_the_users_path_and_an_unasked_one_skips_the_project(mut world: World) {
    world.write(".gitignore", ".venv\nbin\n");
    world.shell("python3 -m venv --without-pip .venv");
    world.write_program(".venv/bin/ls", "echo the project lists");
    world.write_program("bin/it's", "echo relative");
    let path = format!("{}:bin:{}", world.path(".venv/bin").display(), world.env["PATH"].display());
    world.set_env("PATH", &path);
    let ask = "python3 -c 'import sys; print(sys.prefix)'; \"it's\"; echo \"$PATH\"";
    let mut editor = world.editor();
    assert_has!(editor.run(ask), &format!("{}\nrelative\n", world.path(".venv").display()), &path);
    assert_eq!(editor.unasked(bash("ls")).text.trim(), "bin");

    draft(&mut editor, [bash(&format!("{ask}; touch a"))]);
    assert_has!(last_result(&world).text, "project/.venv\nrelative\n");
    assert_has!(
        editor.command::<CommandResult>(RUN_IN_DRAFT, ask).output,
        "project/.venv\nrelative\n"
    );
}

/// Bash 4.4, or the one in `COUNTERSIGN_TEST_OLD_BASH`, such as the 3.2 of macOS, which no package has.
fn old_bash() -> PathBuf {
    let chosen = env::var_os("COUNTERSIGN_TEST_OLD_BASH");
    chosen.map_or_else(|| tools::pinned("bash-4.4/bin/bash"), PathBuf::from)
}

#[test]
fn a_current_bash_is_preferred_to_an_old_one_earlier_on_path() {
    let world = World::new();
    std::os::unix::fs::symlink(old_bash(), world.bin.join("bash")).unwrap();
    let version = "echo $BASH_VERSION > /dev/stdout";
    assert_eq!(
        world.editor().run(version).trim(),
        world.shell(&format!("/bin/bash -c '{version}'")).trim()
    );
}

/// The machine's own bash gives way to the old one, for the server and all that it starts.
fn world_with_only_an_old_bash() -> World {
    let world = World::new();
    let mounts = ["/usr/bin/bash", "/bin/bash", "/usr/local/bin/bash"].map(PathBuf::from);
    let mounts = mounts
        .iter()
        .filter(|it| it.exists())
        .map(|it| format!("mount --bind {:?} {it:?}", old_bash()));
    let script = format!(
        "{}; exec {:?} \"$@\"",
        mounts.collect::<Vec<_>>().join("; "),
        tools::countersign()
    );
    world.write_program(world.root.join("with-old-bash"), &script);
    let unshare = if rustix::process::geteuid().is_root() { "unshare -m" } else { "unshare -rm" };
    world.write_program(
        world.bin.join("countersign"),
        &format!("exec {unshare} {:?} \"$@\"", world.root.join("with-old-bash")),
    );
    world
}

#[test]
fn an_old_bash_runs_nothing_that_was_taken_for_data() {
    let world = world_with_only_an_old_bash();
    world.commit();
    let mut editor = world.editor();
    assert!(editor.run("echo $BASH_VERSINFO > /dev/stdout").trim() < "5");

    let message = "Subject\n\n1) make `touch MARK` optional\nit's (not the end\n2) $(touch MARK)";
    editor.run(&format!("git commit -q --allow-empty -m \"$(cat <<'EOF'\n{message}\nEOF\n)\""));
    assert_eq!(world.shell("git log -1 --format=%B").trim(), message);

    let piped = format!("x=$(cat <<'EOF' | sort\nEOFs\n{message}\nEOF\n)");
    for line in [&piped, "echo \"$(# ) `touch MARK`\n)\""] {
        let refused = editor.play([bash(line)]);
        assert!(!world.exists("MARK"), "{line}");
        assert_has!(refused.text, "refused");
    }
    assert_has!(world.cli(&["doctor"], "").stdout, "Install bash 5.2");
}

#[test]
fn git_is_the_users_own_and_runs_their_hooks() {
    for profile in ["", "git() { command git \"$@\"; }"] {
        let world = world_with("a.txt", "a\n");
        world.write(in_home(&world, ".bashrc"), profile);
        world.commit();
        world.write_program(".git/hooks/pre-commit", "echo the hook ran");
        world.write("a.txt", "b\n");
        let mut editor = world.editor();
        assert_eq!(editor.unasked(bash("git status --short")).text.trim(), "M a.txt");
        let committed = editor.run("git commit -qam Two; type git; echo $PATH");
        assert_has!(committed, "the hook ran");
        assert_lacks!(committed, "rm-guard");
    }
}
