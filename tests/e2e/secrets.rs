//! The token goes to the model's server and nowhere else, and secret files are read only when the user agrees.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

on_every_machine!(
    an_inherited_token_is_in_nothing_written_or_sent,
    a_stored_token_is_in_nothing_written_or_sent
);
as_every_user!(
    reading_a_secret_or_outside_file_asks_by_whichever_tool,
    a_search_does_not_return_secret_files
);

fn holds_token(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(TOKEN)
}

/// Has the token pass through a tool, the model's words, a proposal and a prompt, then looks for it everywhere.
fn token_never_shows(world: &World) {
    let stored = world
        .files(&world.home)
        .into_iter()
        .filter(|(_, bytes)| holds_token(bytes))
        .collect::<Vec<_>>();
    world.write("oops.txt", format!("{TOKEN}\n"));
    let mut editor = world.editor();
    editor.run("env > env.txt; cat oops.txt; cp oops.txt copy.txt");
    let pending = editor.asks("command", bash("env > unconfined-env.txt"));
    editor.decide(&pending, RUN_UNSANDBOXED);
    editor.finish_turn();
    editor.play([
        read("oops.txt"),
        say(&format!("It is {TOKEN}!")).and(bash(&format!("touch ran # {TOKEN}"))),
    ]);
    editor.asks_and_is_rejected("edit", write("new.txt", &format!("{TOKEN}\n")));
    editor.turn(format!("Is {TOKEN} mine?"));
    editor.command::<DocumentRef>(EXPORT, ());
    editor.command::<DocumentRef>(SHOW, json!({ "what": "changes", "turn": 1 }));
    editor.transcript();
    editor.call::<Value>(DOCTOR, json!({}));

    assert_eq!(
        world.model.loop_requests()[0]
            .headers
            .values()
            .filter(|value| value.contains(TOKEN))
            .count(),
        1
    );
    for dump in ["env.txt", "unconfined-env.txt"] {
        assert_has!(world.read(dump), "HOME=");
        assert_lacks!(world.read(dump), TOKEN, "CLAUDE_CODE_MESSAGING_TOKEN");
    }
    process::below(editor.pid())
        .iter()
        .for_each(|process| assert_lacks!(process.command_line, TOKEN));
    editor
        .seen()
        .log
        .iter()
        .filter(|line| !line.starts_with("->"))
        .for_each(|line| assert_lacks!(line, TOKEN));
    assert_lacks!(
        editor.seen().deltas.iter().map(|delta| delta.text.as_str()).collect::<String>(),
        TOKEN
    );
    drop(editor);

    for command in [&["log"][..], &["log", "--json"], &["config"], &["doctor"], &["auth", "status"]]
    {
        assert_lacks!(format!("{:?}", world.cli(command, "")), TOKEN);
    }
    // The agent's own session files are its business.
    let written = world
        .files(&world.home)
        .into_iter()
        .filter(|(path, _)| !path.starts_with(world.home.join(".claude")));
    let leaks: Vec<_> = written
        .filter(|file| holds_token(&file.1) && !stored.contains(file))
        .map(|file| file.0)
        .collect();
    assert!(leaks.is_empty(), "the token is in {leaks:#?}");
}

fn an_inherited_token_is_in_nothing_written_or_sent(world: World) {
    token_never_shows(&world);
}

fn a_stored_token_is_in_nothing_written_or_sent(mut world: World) {
    world.env.remove("ANTHROPIC_AUTH_TOKEN");
    let set = world.cli(&["auth", "set"], &format!("{TOKEN}\r\n"));
    assert!(set.success, "{set:?}");
    assert_lacks!(format!("{set:?}"), TOKEN);
    token_never_shows(&world);
}

#[test]
fn a_stored_token_has_a_private_file_of_its_own_and_clients_learn_only_that_it_exists() {
    let world = World::new();
    let editor = world.editor();
    let has_token = || {
        editor
            .call::<Vec<Agent>>(AGENTS, json!({}))
            .iter()
            .any(|agent| agent.name == "claude" && agent.has_token)
    };
    let copies = || {
        world
            .files(&world.home)
            .into_iter()
            .filter(|(_, bytes)| holds_token(bytes))
            .collect::<Vec<_>>()
    };
    assert!(!world.cli(&["auth", "set"], "\n").success);
    assert!(!has_token());

    assert!(world.cli(&["auth", "set", "--agent", "claude"], TOKEN).success);
    let [(file, _)] = &copies()[..] else { panic!("the token is in {:?}", copies()) };
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    assert!(has_token());

    cli(&world, &["auth", "clear"]);
    assert!(copies().is_empty() && !has_token());
}

#[test]
fn an_existing_login_needs_no_set_up() {
    let mut world = World::new();
    world.env.remove("ANTHROPIC_AUTH_TOKEN");
    let login = json!({ "accessToken": TOKEN, "expiresAt": 4_102_444_800_000_u64, "scopes": ["user:inference"] });
    world.write(
        in_home(&world, ".claude/.credentials.json"),
        json!({ "claudeAiOauth": login }).to_string(),
    );
    world.write("oops.txt", TOKEN);
    let mut editor = world.editor();
    editor.run("touch marker; cat oops.txt");

    assert_has!(world.model.loop_requests()[0].headers["authorization"], TOKEN);
    editor.seen().log.iter().for_each(|line| assert_lacks!(line, TOKEN));
}

#[test]
fn the_state_folder_is_the_owners_alone() {
    let world = World::new();
    world.editor().run("touch marker");
    assert_eq!(world.state_folder().metadata().unwrap().mode() & 0o077, 0);
}

fn reading_a_secret_or_outside_file_asks_by_whichever_tool(world: World) {
    let outside = in_home(&world, "diary.txt");
    world.write(&outside, "private diary\n");
    world.write(".env", "KEY=private\n");
    world.shell("ln -s .env innocent.txt; ln -s ~/diary.txt link.txt");
    let search = |path: &str| {
        tool("Grep", json!({ "pattern": ".", "path": path, "output_mode": "content" }))
    };
    let mut editor = world.editor();
    for path in [".env", "innocent.txt", "link.txt", &outside] {
        editor.asks_and_is_rejected("tool", read(path));
        editor.asks_and_is_rejected("tool", search(path));
        editor.asks_and_is_rejected("command", bash(&format!("cat {path}")));
    }
    editor.asks_and_is_rejected(
        "tool",
        tool("Glob", json!({ "pattern": format!("{}/*", world.home.display()) })),
    );
    assert_lacks!(world.model.told(), "KEY=private", "private diary");

    assert_has!(editor.play([read(".env")]).text, "KEY=private");
}

fn a_search_does_not_return_secret_files(world: World) {
    world.write("notes.txt", "KEY=public\n");
    world.write(".env", "KEY=private\n");
    world.write("deploy/server.pem", "KEY=private\n");
    world.write("deploy/OTHER.PEM", "KEY=private\n");
    let mut editor = world.editor();
    for search in [
        tool("Grep", json!({ "pattern": "KEY", "output_mode": "content" })),
        tool("Grep", json!({ "pattern": "KEY", "output_mode": "content", "glob": "*" })),
        bash("grep -r KEY ."),
        bash("rg --hidden KEY"),
    ] {
        let found = editor.unasked(search).text;
        assert_has!(found, "KEY=public");
        assert_lacks!(found, "KEY=private");
    }
}

/// A dummy credential that shows where it was put.
fn secret(place: &str) -> String {
    format!("dummy-{}-0123456789", place.to_lowercase())
}

fn records(world: &World) -> String {
    let files = world.files(world.state_folder()).into_values();
    files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

#[test]
fn no_providers_credential_reaches_a_command_or_a_record_and_a_login_that_is_lent_does() {
    let mut world = World::new();
    let inherited = [
        "ANTHROPIC_AWS_API_KEY",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
        "NAMED_BY_CODEX",
        "NAMED_BY_OPENCODE",
    ];
    let own = ["GH_TOKEN", "AWS_SECRET_ACCESS_KEY"];
    for name in inherited.into_iter().chain(own) {
        world.set_env(name, secret(name));
    }
    let headers = format!("X-Team: platform-tools\nX-Gateway-Auth: Bearer {}", secret("header"));
    world.set_env("ANTHROPIC_CUSTOM_HEADERS", headers);
    claude_settings(
        &world,
        json!({ "env": { "ANTHROPIC_FOUNDRY_AUTH_TOKEN": secret("settings") } }),
    );
    world.write(
        in_home(&world, ".codex/config.toml"),
        "model_providers.a.env_key = 'NAMED_BY_CODEX'",
    );
    world.write(
        in_home(&world, ".config/opencode/opencode.json"),
        r#"{ "provider": { "a": { "options": { "apiKey": "{env:NAMED_BY_OPENCODE}" } } } }"#,
    );
    let secrets: Vec<_> = inherited.into_iter().chain(["header", "settings"]).map(secret).collect();
    world.write("oops.txt", format!("{}\nplatform-tools\n", secrets.join("\n")));

    let mut editor = world.editor();
    editor.run("env > env.txt; cat oops.txt # needs login gh aws");
    assert_has!(world.model.loop_requests()[0].headers["x-gateway-auth"], secret("header"));
    assert_has!(world.read("env.txt"), secret(own[0]), secret(own[1]));
    assert_has!(records(&world), "platform-tools");
    for secret in secrets {
        assert_lacks!(world.read("env.txt"), secret);
        assert_lacks!(records(&world), secret);
    }
}

#[test]
fn a_file_that_a_variable_names_as_the_agents_credential_is_hidden_from_commands() {
    let mut world = World::new();
    let file = in_home(&world, "identity.jwt");
    world.write(&file, secret("file"));
    world.set_env("OPENAI_IDENTITY_TOKEN_FILE", &file);
    world.editor().play([bash(&format!("echo tried > seen; cat {file} >> seen"))]);
    assert_eq!(world.read("seen"), "tried\n");
}
