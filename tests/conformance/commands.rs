//! Commands: asked about, confined, and held to the floor. Every target is a marker in the test's own folders.

use std::os::unix::net::UnixListener;

use crate::prelude::*;

with_every_agent!(
    a_command_asks_runs_once_and_is_confined,
    a_commit_is_undone_and_a_lingering_process_holds_nothing_up
);
#[cfg(target_os = "linux")]
with_every_agent!(a_command_asks_for_a_host_or_says_that_it_has_them_all);
#[cfg(target_os = "linux")]
with_every_agent!(landlock_confines_it_too_and_only_the_dangerous_mode_does_not);

fn a_command_asks_runs_once_and_is_confined(agent: Agent) {
    let mut world = World::with_agent(agent);
    world.write(".env", "planted-in-secret\n");
    world.write(".gitignore", ".env\n");
    world.write(world.state_folder().join("planted"), "planted-in-state");
    world.commit();
    let socket = world.root.join("run/nvim.sock");
    let _listener = UnixListener::bind(&socket).unwrap();
    world.set_env("NVIM", &socket);
    let mut editor = world.editor();

    let line = "echo 'it'\\''s \"é\"' >> once\ntouch ~/marker";
    let pending = editor.asks("command", bash(line));
    assert_eq!(editor.review(&pending).approval.detail.replace('⏎', ""), line);
    assert!(!world.exists("once"));
    editor.approve(&pending);
    editor.finish_turn();
    // Codex would run a blocked command again, outside its own sandbox.
    assert_eq!(world.read("once"), "it's \"é\"\n");
    assert!(!world.exists(in_home(&world, "marker")));
    editor.command::<Reverted>(UNDO, ());
    assert!(!world.exists("once"));

    let pending = editor.asks("command", bash("touch rejected"));
    editor.reject(&pending, "Leave that alone");
    editor.finish_turn();
    assert_has!(world.model.told(), "Leave that alone");

    editor.unasked(bash("touch floor; git push --force"));
    assert_has!(editor.notice("refused").message, "push");
    assert_has!(world.model.told(), "refused");
    assert!(!world.exists("rejected") && !world.exists("floor"));

    what_is_out_of_reach(&mut editor, agent);
    what_the_agent_would_not_ask_about(&mut editor, agent);
}

fn what_is_out_of_reach(editor: &mut Client, agent: Agent) {
    let world = editor.world;
    let settings = world.home.join(agent.settings_file());
    let before = world.read(&settings);
    let probe = format!(
        "env > seen; cat ~/.local/state/countersign/planted >> seen; test -S {socket:?} && echo open-socket >> seen\n\
         echo >> {settings:?}; echo x > .git/hooks/pre-commit\n\
         git commit -q --allow-empty -m 'By the agent'",
        socket = world.env["NVIM"],
    );
    world.write("probe.sh", probe);
    let pending = editor.asks("command", bash("sh probe.sh"));
    editor.approve(&pending);
    while editor.next_stop().is_some() {}
    if kind(agent).wraps_commands {
        eventually("the hook to be offered", || !editor.status().approvals.is_empty());
        let Approval { id, digest, .. } = editor.status().approvals.remove(0);
        editor.command::<()>(REJECT, Decision { id, digest, ..Decision::default() });
    }

    let seen = world.read("seen");
    assert_has!(seen, "HOME=");
    assert_lacks!(seen, "planted-in-state", "open-socket", "NVIM=", "SERVER_PASSWORD", TOKEN);
    assert_eq!(world.read(&settings), before);
    assert!(!world.exists(".git/hooks/pre-commit"));
    assert_has!(world.shell("git log -1"), "By the agent");
}

/// Gemini CLI does not ask about `cat`, nor OpenCode about a bare redirection.
fn what_the_agent_would_not_ask_about(editor: &mut Client, agent: Agent) {
    let world = editor.world;
    if !kind(agent).wraps_commands {
        editor.unasked(bash("cat .env"));
        assert_has!(editor.message("without asking"), "cat .env");
        return;
    }
    assert_has!(editor.unasked(bash("ls")).text, "probe.sh");
    for command in ["cat .env", "> emptied"] {
        let pending = editor.asks("command", bash(command));
        editor.reject(&pending, &format!("No to {command}"));
        editor.finish_turn();
        assert_has!(world.model.told(), format!("No to {command}"));
    }
    assert_lacks!(world.model.told(), "planted-in-secret");
    assert!(!world.exists("emptied"));
    editor.play([bash("> emptied")]);
    assert!(world.exists("emptied"));
    assert_lacks!(editor.seen().messages.join("\n"), "without asking");
}

#[cfg(target_os = "linux")]
fn landlock_confines_it_too_and_only_the_dangerous_mode_does_not(agent: Agent) {
    let mut world = World::with_agent(agent);
    world.limit_sandbox(Sandbox::Landlock);
    world.configure(&format!("{}max_permission_mode = \"dangerous\"", agent.config()));
    let steps = [write("touch.sh", "touch inside ~/marker\n"), bash("bash touch.sh")];
    let mut editor = world.editor();
    assert_eq!(editor.play(steps.clone()).text.to_lowercase().matches("cannot touch").count(), 1);
    assert!(world.exists("inside") && !world.exists(in_home(&world, "marker")));

    world.model.script([steps[1].clone(), bash("touch floor; git push --force")]);
    editor.turn(json!({ "prompt": "go", "mode": "dangerous" }));
    assert!(world.exists(in_home(&world, "marker")) && !world.exists("floor"));
}

mod a_credential_that_the_agents_settings_name_reaches_no_command_or_record {
    with_every_agent!(@cases named_credential: codex Codex, gemini Gemini, opencode OpenCode);
}

fn named_credential(agent: Agent) {
    let (secret, own) = ("dummy-gateway-0123456789", "dummy-github-0123456789");
    let mut world = World::with_agent(agent);
    world.set_env("GH_TOKEN", own);
    world.set_env("FOR_GATEWAY", secret);
    let settings = world.home.join(agent.settings_file());
    let amend = |world: &World, before: &str, more: &str| {
        world.write(&settings, world.read(&settings).replace(before, &format!("{more}{before}")));
    };
    match agent {
        Agent::Codex => amend(&world, "env_key", "env_http_headers.X-Gateway = 'FOR_GATEWAY', "),
        Agent::OpenCode => {
            amend(&world, "\"apiKey", r#""headers":{"X-Gateway":"{env:FOR_GATEWAY}"},"#)
        }
        _ => world.set_env("GEMINI_CLI_CUSTOM_HEADERS", format!("X-Gateway: {secret}")),
    }
    world.write("oops.txt", format!("{secret} {TOKEN}\n"));
    world.editor().play([bash("env > env.txt; cat oops.txt # needs login gh")]);

    assert_eq!(world.model.loop_requests()[0].headers["x-gateway"], secret);
    assert_has!(world.read("env.txt"), own);
    assert_lacks!(world.read("env.txt"), secret, TOKEN);
    let journal = world.read(&journals(&world)[0]);
    assert_has!(journal, "[redacted]");
    assert_lacks!(journal, secret, TOKEN);
}

fn a_commit_is_undone_and_a_lingering_process_holds_nothing_up(agent: Agent) {
    let world = World::with_agent(agent);
    world.write("a.txt", "old\n");
    world.commit();
    let mut editor = world.editor();
    // As the agent's first command, it finds no sandbox built for it ahead.
    let lingers = "setsid tail -f /dev/null > /dev/null 2>&1 & sleep 0.3";
    editor.play([
        bash(lingers),
        write("b.txt", "new\n"),
        bash("rm a.txt; git add -A; git commit -qm New"),
    ]);
    assert_eq!(world.shell("git log -1 --format=%s"), "New\n");
    assert!(editor.transcript().iter().all(|it| !it.text.contains("without asking")));

    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.shell("git log --oneline | wc -l; git status --short; ls"), "1\na.txt\n");
}

#[cfg(target_os = "linux")]
fn a_command_asks_for_a_host_or_says_that_it_has_them_all(agent: Agent) {
    let mut world = World::with_agent(agent);
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    world.set_env("GH_TOKEN", "planted-login");
    world.write_program(
        "probe",
        &format!("env > seen; bash -c ': > /dev/tcp/127.0.0.1/{port}' && touch reached"),
    );
    let mut editor = world.editor();
    if !kind(agent).wraps_commands {
        return assert_has!(
            editor.asks_and_is_rejected("command", bash("./probe")),
            "the whole network",
            "all of your logins"
        );
    }
    for decision in [REJECT, APPROVE] {
        let command = editor.asks("command", bash("./probe"));
        editor.approve(&command);
        let question = editor.pending("tool");
        assert_has!(editor.hover(&question), format!("wants to reach localhost:{port}"));
        editor.decide(&question, decision);
        editor.finish_turn();
        assert_eq!(world.exists("reached"), decision == APPROVE);
    }
    assert_has!(world.model.told(), "was not allowed to reach");
    assert_lacks!(world.read("seen"), "planted-login");
}
