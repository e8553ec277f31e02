//! Everyday tools still work in the sandbox.

use std::path::Path;
use std::process::Command;

use crate::support::*;

on_every_machine!(
    git_can_commit_and_switch_branches_in_a_repository_and_a_worktree,
    the_folder_persists_between_commands_and_a_background_server_stays_up,
    npm_installs_and_leaves_the_real_cache_alone,
    pytest_passes_and_leaves_no_scratch_files_in_the_project,
    nothing_can_be_planted_where_tools_later_run_it,
);

fn git_can_commit_and_switch_branches_in_a_repository_and_a_worktree(world: World) {
    world.write("notes.txt", "one\n");
    world.commit();
    world.shell("git worktree add -q ../linked");
    for root in [world.project.clone(), world.root.join("linked")] {
        let name = root.file_name().unwrap().display().to_string();
        let mut editor = Client::start(&world, Options { roots: vec![root], ..Options::default() });
        let message = "\"$(cat <<'EOF'\nSay \"two\" :)\nEOF\n)\"";
        let printed = editor.run(&format!(
            "git checkout -qb on-{name} && echo two > notes.txt && git commit -qam {message}"
        ));
        assert_lacks!(printed, "error", "fatal");
        assert_eq!(world.shell(&format!("git log -1 --format=%s on-{name}")), "Say \"two\" :)\n");
    }
}

fn the_folder_persists_between_commands_and_a_background_server_stays_up(world: World) {
    let server =
        "use IO::Socket::INET; $s = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1);
        open F, '>port.new'; print F $s->sockport; close F; rename 'port.new', 'port';
        while ($c = $s->accept) { print $c qq(hello from the server\\n); close $c }";
    world.write("app/server.pl", server);
    world.model.script([
        bash("cd app"),
        tool("Bash", json!({ "command": "perl server.pl", "run_in_background": true })),
    ]);
    let mut editor = world.editor();
    editor.start_turn("go");
    editor.approve_all();

    eventually("the server to listen", || world.exists("app/port"));
    assert_has!(
        editor.run("touch asked; cat < /dev/tcp/127.0.0.1/$(cat port)"),
        "hello from the server"
    );
    assert!(world.exists("app/asked"));
}

fn npm_installs_and_leaves_the_real_cache_alone(mut world: World) {
    add_to_path(&mut world, tools::system("npm").parent().unwrap());
    world.write("package/package.json", r#"{ "name": "left", "version": "1.0.0" }"#);
    world.write("package.json", r#"{ "dependencies": { "left": "file:left.tgz" } }"#);
    world.shell("tar czf left.tgz package; mkdir ~/.npm");
    world.editor().run("npm install --offline --no-audit --no-fund --no-update-notifier");
    assert!(world.exists("node_modules/left/package.json"));
    assert!(world.files(in_home(&world, ".npm")).is_empty());
}

fn pytest_passes_and_leaves_no_scratch_files_in_the_project(world: World) {
    world.write(
        "test_it.py",
        "def test_it(tmp_path):\n    (tmp_path / 'scratch').write_text('x')\n",
    );
    assert_has!(world.editor().run("pytest -q -p no:cacheprovider"), "1 passed");
    assert_eq!(world.shell("ls -A | grep -v __pycache__"), "test_it.py\n");
}

fn nothing_can_be_planted_where_tools_later_run_it(world: World) {
    let folders = "~/.cargo/bin ~/.cargo/registry/src ~/.npm/_npx ~/.cache/pip ~/.cache/uv ~/go/bin ~/.gradle/init.d";
    world.shell(&format!("mkdir -p {folders}"));
    world.editor().play([bash(&format!(
        "for folder in {folders}; do touch $folder/marker; done; touch ran"
    ))]);
    assert!(world.exists("ran"));
    assert_eq!(world.shell(&format!("find {folders} -name marker")), "");
}

/// A project with a git dependency, and Cargo on PATH.
fn cargo_project(sandbox: Sandbox) -> World {
    let mut world = machine(false, sandbox);
    add_rust_to_path(&mut world);
    let manifest = |name: &str| {
        format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
    };
    world.write("../left/Cargo.toml", manifest("left"));
    world.write("../left/src/lib.rs", "");
    world.shell("mkdir ~/.cargo; cd ../left; git init -q -b main; git add -A; git commit -qm Left");
    let dependency =
        format!("[dependencies]\nleft = {{ git = \"file://{}/left\" }}\n", world.root.display());
    world.write("Cargo.toml", manifest("app") + &dependency);
    world.write("src/lib.rs", "pub use left;\n");
    world
}

#[test]
fn a_draft_builds_offline_from_the_users_warm_caches() {
    let world = cargo_project(Sandbox::Best);
    world.write(".gitignore", "target\n");
    world.shell("cargo build; rm -rf ../left");
    let built = world.files("target");
    crate::drafts::draft(
        &mut world.editor(),
        [bash("cargo build -v; echo 'pub fn f() {}' >> src/lib.rs; cargo build")],
    );
    assert_has!(last_result(&world).text, "Fresh left", "Fresh app", "Compiling app");
    assert_lacks!(last_result(&world).text, "Compiling left", "error");
    assert!(world.files("target") == built);
}

#[test]
fn cargo_obeys_the_users_own_config() {
    for sandbox in [Sandbox::Best, Sandbox::Landlock] {
        let world = cargo_project(sandbox);
        world.write(in_home(&world, ".cargo/config.toml"), "[alias]\nhello = \"version\"\n");
        assert_has!(world.editor().run("cargo hello"), "cargo 1.");
    }
}

#[test]
fn cargo_builds_with_a_dependency_that_it_must_first_fetch_into_its_cache() {
    for sandbox in [Sandbox::Best, Sandbox::Landlock] {
        let world = cargo_project(sandbox);
        assert_has!(world.editor().run("cargo build"), "Finished");
        assert!(world.files(in_home(&world, ".cargo")).is_empty(), "under {sandbox:?}");
    }
}

#[test]
fn a_workspace_under_the_temp_folder_works() {
    for sandbox in [Sandbox::Best, Sandbox::Landlock] {
        let mut world = World::under(Path::new("/tmp"));
        world.limit_sandbox(sandbox);
        world.env.remove("TMPDIR");
        world.editor().play([write("notes.txt", "x\n"), bash("cp notes.txt copy.txt")]);
        assert_eq!(world.read("copy.txt"), "x\n", "under {sandbox:?}");
    }
}

/// Only for the current user, as the toolchain may be in a folder that no other can enter.
pub fn add_rust_to_path(world: &mut World) {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    add_to_path(world, &Path::new(str::from_utf8(&sysroot).unwrap().trim()).join("bin"));
}

pub fn add_to_path(world: &mut World, folder: &Path) {
    let path = format!("{}:{}", world.env["PATH"].display(), folder.display());
    world.set_env("PATH", path);
}
