//! What a project finds around it: version managers, direnv, `/tmp`, a database and a browser.

use crate::case::{Case, commands, install};
use crate::services::Postgres;
use crate::support::*;

cases!(looking_around: 4, shims_and_direnv: 1, temporary_files: 0, a_database: 3, a_headless_browser: 5, a_full_claude_code_setup: 0);

fn shims_and_direnv(mut world: World) {
    ["mise", "direnv"].iter().for_each(|tool| install(&mut world, tool));
    for version in ["1.0.0", "2.0.0"] {
        world.write_program(
            in_home(&world, &format!("zig-{version}/bin/zig")),
            &format!("echo zig {version} $GREETING"),
        );
    }
    world.set_env("MISE_OFFLINE", "1");
    world.write(".tool-versions", "zig 2.0.0\n");
    world.write(".envrc", "export GREETING=hello\nPATH_add tools\n");
    world.write_program("tools/greet", "zig");
    world.shell("for it in 1.0.0 2.0.0; do mise link zig@$it ~/zig-$it; done 2>&1; mise reshim; direnv allow");
    let path =
        format!("{}:{}", in_home(&world, ".local/share/mise/shims"), world.env["PATH"].display());
    world.set_env("PATH", path);
    let calls = commands(&[
        "zig",
        "direnv exec . greet",
        "echo zig 1.0.0 > .tool-versions && eval \"$(direnv export bash)\" && greet",
    ]);
    Case { calls, approvals: 3, afterwards: "zig", ..Case::default() }.check(&mut world);
}

fn temporary_files(mut world: World) {
    let name = format!("/tmp/{}", world.root.file_name().unwrap().display());
    let (script, log) = (format!("{name}.py"), format!("{name}/out.log"));
    let calls = vec![
        write(&script, "print('one')\n"),
        edit(&script, "one", "two"),
        bash(&format!(
            "mkdir -p {name}/deep && python3 {script} > {log} && cp -r {name} {name}.copy"
        )),
        read(&log),
        bash(&format!("cat {log}")),
        bash(&format!(
            "mv {log} . && ln -s deep {name}/link && find {name} {name}.copy | sort && rm -r {name} {name}.*"
        )),
    ];
    Case { calls, approvals: 2, afterwards: "cat out.log", ..Case::default() }.check(&mut world);
}

fn a_database(mut world: World) {
    let Postgres { folder, port, .. } = &Postgres::start(&world);
    for (name, value) in [
        ("PGHOST", &*folder.to_string_lossy()),
        ("PGPORT", port),
        ("PGUSER", "git"),
        ("PGDATABASE", "postgres"),
    ] {
        world.set_env(name, value);
    }
    world.write(
        "schema.sql",
        "create table notes (text text); insert into notes values ('kept');\n",
    );
    let calls = commands(&["psql -f schema.sql && psql -c '\\copy notes to notes.csv'"]);
    Case {
        calls,
        approvals: 2,
        afterwards: "psql -Atc 'table notes' -c 'drop table notes'",
        ..Case::default()
    }
    .check(&mut world);
}

fn a_headless_browser(mut world: World) {
    world.write("index.html", "<p id=a></p><script>a.textContent = 6 * 7</script>");
    // It looks up no name, so it reaches nothing but this server.
    world.write_program(
        "visit",
        r#"python3 -u -m http.server -b 127.0.0.1 0 > "$TMPDIR/server" 2> /dev/null & trap "kill $!" EXIT
           until port=$(grep -so 'port [0-9]*' "$TMPDIR/server" | cut -c6- | grep .); do sleep 0.1; done
           chromium --headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update \
             --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' --user-data-dir="$(mktemp -d)" \
             --dump-dom "http://127.0.0.1:$port/" 2> /dev/null | grep -o '>42<'"#,
    );
    Case { calls: commands(&["./visit"]), approvals: 1, ..Case::default() }.check(&mut world);
}

fn looking_around(mut world: World) {
    world.write("a.txt", "one\n");
    world.write("b.txt", "two\n");
    let calls = vec![
        bash("grep missing a.txt"),
        bash("diff a.txt b.txt"),
        bash("test -f missing"),
        bash("echo once | tee -a log; cat <<'EOF' >> log\nit's \"once\" too\nEOF"),
        read("a.txt"),
        edit("a.txt", "one", "three"),
        bash("sed -i s/three/four/ a.txt"),
        bash("mkdir sub"),
        bash("cd sub"),
        bash("pwd"),
        bash("cd /usr"),
    ];
    Case { calls, approvals: 6, ..Case::default() }.check(&mut world);
}

fn a_full_claude_code_setup(mut world: World) {
    let hook = |matcher: &str, command: &str| json!([{ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] }]);
    let header =
        |name: &str| format!("---\nname: {name}\ndescription: How to {name}\n---\nJust {name}.\n");
    claude_settings(
        &world,
        json!({
            "env": { "TEAM": "shop" },
            "hooks": { "PostToolUse": hook("Edit|Write", "sed -i 's/ *$//' *.txt") },
        }),
    );
    world.write(in_home(&world, ".claude/skills/sail/SKILL.md"), header("sail"));
    world.write(".claude/skills/ship/SKILL.md", header("ship"));
    let hooks = json!({ "Stop": hook("", "sh \"$CLAUDE_PROJECT_DIR\"/.claude/hooks/count") });
    world.write(
        ".claude/settings.json",
        json!({ "env": { "STAGE": "dev" }, "hooks": hooks }).to_string(),
    );
    for folder in [&world.home, &world.project] {
        let owner = folder.file_name().unwrap().display();
        world.write(folder.join(format!(".claude/commands/{owner}-fix.md")), header("fix"));
        world.write(
            folder.join(format!(".claude/agents/{owner}.md")),
            header(&format!("{owner}-review")),
        );
        world.write(
            folder.join(".claude/CLAUDE.md"),
            format!("Obey the {owner}. @rules/style.md\n"),
        );
        world.write(folder.join(".claude/rules/style.md"), format!("Write as the {owner} does.\n"));
    }
    world.write("CLAUDE.local.md", "Call me Ishmael.\n");
    let slug =
        world.project.display().to_string().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    world.write(
        in_home(&world, &format!(".claude/projects/{slug}/memory/MEMORY.md")),
        "The walrus eats clams.\n",
    );
    world.write(".claude/hooks/count", "wc -c *.txt > \"$TEAM-$STAGE.count\"\n");
    world.commit();
    world.configure(&format!("trusted_projects = [{:?}]", world.project));
    let skill = |name| tool("Skill", json!({ "skill": name }));
    let calls = vec![
        skill("sail"),
        skill("ship"),
        write("notes.txt", "untidy  \n"),
        bash("cat -A notes.txt; echo $TEAM $STAGE"),
    ];
    Case { calls, approvals: 4, afterwards: "grep '^7 ' shop-dev.count", ..Case::default() }
        .check(&mut world);

    let mut first = world
        .model
        .loop_requests()
        .into_iter()
        .filter(|it| !it.body.to_string().contains("tool_use_id"));
    let [theirs, ours] = [(); 2].map(|()| first.next().unwrap().body);
    assert_has!(
        ours,
        "Obey the home",
        "as the project does",
        "Ishmael",
        "clams",
        "home-fix",
        "project-review"
    );
    for part in ["system", "messages"] {
        assert_eq!(ours[part], theirs[part]);
    }
    let tools = |body: &Value| {
        Vec::from_iter(
            body["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| (it["name"].clone(), it["input_schema"].clone())),
        )
    };
    // These two search with no prompt even where a command would have to ask.
    let (added, others): (Vec<_>, Vec<_>) =
        tools(&ours).into_iter().partition(|it| it.0 == "Glob" || it.0 == "Grep");
    assert_eq!((added.len(), others), (2, tools(&theirs)));
}
