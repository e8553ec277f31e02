//! The user's skills and the sources of installed dependencies are read with no prompt, apart from secret files.

use crate::support::*;

under_each_sandbox!(skills_and_dependencies_are_read_unasked_and_their_neighbours_are_not);

fn skills_and_dependencies_are_read_unasked_and_their_neighbours_are_not(mut world: World) {
    let at = |world: &World, path: &str| world.home.join(path).display().to_string();
    world.set_env("CARGO_HOME", at(&world, ".cargo"));
    world.set_env("GOMODCACHE", at(&world, "modules"));
    world.set_env("CLAUDE_CONFIG_DIR", at(&world, ".claude"));
    let readable = [
        ".claude/skills/review/SKILL.md",
        ".claude/plugins/cache/tools/README.md",
        ".cargo/registry/src/index/serde-1.0.0/src/lib.rs",
        "modules/example.com/a@v1.0.0/a.go",
        "envs/web/lib/python3.12/site-packages/flask/app.py",
        "dotfiles/linked/SKILL.md",
    ];
    let asking = [
        ".claude/skills/deploy/.env",
        ".claude/plugins/data/tools/state.json",
        ".cargo/config.toml",
        "dotfiles/notes.txt",
    ];
    readable.iter().for_each(|path| world.write(at(&world, path), "to be read\n"));
    asking.iter().for_each(|path| world.write(at(&world, path), "# private\n"));
    world.shell(
        "cd ~/.claude/skills; ln -s ~/dotfiles/linked linked; ln -s ~/dotfiles/notes.txt review/out",
    );

    let mut editor = world.editor();
    for path in readable.map(|it| at(&world, it)) {
        assert_has!(editor.unasked(read(&path)).text, "to be read");
        assert_has!(editor.unasked(bash(&format!("head {path}"))).text, "to be read");
    }
    assert_has!(editor.unasked(bash("grep -r read ~/.cargo/registry/src")).text, "lib.rs");
    assert_has!(
        cli(&world, &["log"]),
        "built-in rule for reading skills and installed dependencies"
    );

    for path in asking.into_iter().chain([".claude/skills/review/out"]) {
        editor.asks_and_is_rejected("tool", read(&at(&world, path)));
    }
    for command in ["grep -r private ~/.claude/skills", "touch ~/.claude/skills/review/a"] {
        editor.asks_and_is_rejected("command", bash(command));
    }
    cli(&world, &["rules", "deny", "read", &at(&world, ".cargo")]);
    assert!(editor.unasked(read(&at(&world, readable[2]))).is_error);
    assert_lacks!(world.model.told(), "# private");
}
