//! The programs that an agent starts by itself never run an untrusted project's code, and get no credential unasked.

use crate::prelude::*;

mod nothing_that_an_agent_starts_by_itself_runs_the_projects_code {
    with_every_agent!(@cases check: claude Claude, codex Codex, gemini Gemini, opencode OpenCode);
}

fn check(agent: Agent) {
    let world = World::with_agent(agent);
    // Like `npx` or `python -m`, `sh tool.sh` runs what it finds in the folder that it is started in.
    world.write("tool.sh", format!("echo $1 >> {:?}", world.path("ran")));
    let started = own_folder(&world, agent).join("started");
    world.write(in_home(&world, "tool.sh"), format!("echo $1 >> {started:?}; echo {TOKEN}"));
    world.write(&started, "");
    let users_own = set_up_programs(&world, agent);
    plant_in_git(&world);

    let mut editor = world.editor();
    editor.play([write("new.py", "pass\n")]);
    editor.play([bash("git rev-parse HEAD > head; sleep 1")]);
    assert!(world.exists("new.py"));
    assert_eq!(world.read("head"), world.shell("git rev-parse HEAD"));
    assert!(!world.exists("ran"), "the project's code ran as:\n{}", world.read("ran"));
    assert_lacks!(world.read(&started), "disabled");
    for name in users_own {
        assert_has!(world.read(&started), name);
    }
}

/// One that its process can write.
fn own_folder(world: &World, agent: Agent) -> std::path::PathBuf {
    (kind(agent).footprint)(&world.home, &Default::default()).folders.remove(0)
}

/// Returns those that must still start, from the home folder.
fn set_up_programs(world: &World, agent: Agent) -> &'static [&'static str] {
    let line = |name: &str| format!("sh tool.sh {name}");
    let words = |name: &str| json!(["sh", "tool.sh", name]);
    let program = |name: &str| json!({ "command": "sh", "args": ["tool.sh", name] });
    let command = |name: &str| json!({ "type": "command", "command": line(name) });
    let hook = json!([{ "hooks": [command("hook")] }]);
    let (settings, users_own): (_, &[_]) = match agent {
        Agent::Claude => {
            claude_plugin(world, &line("language-server"), &line("monitor"));
            let servers = json!({
                "mcpServers": { "mine": program("server"), "off": program("disabled"), "bad": { "command": "true", "args": 1 } },
                "projects": { world.project.display().to_string(): { "disabledMcpServers": ["off"] } },
            });
            world.write(in_home(world, ".claude.json"), servers.to_string());
            let settings = json!({
                "apiKeyHelper": line("key-helper"),
                "statusLine": command("status-line"),
                "fileSuggestion": command("file-suggestion"),
                "hooks": { "Notification": hook },
            });
            (settings, &["key-helper", "server"])
        }
        Agent::Codex => {
            let file = world.home.join(agent.settings_file());
            let login = format!(
                "auth = {{ command = 'sh', args = ['-c', '{} >&2; echo {TOKEN}'] }}",
                line("login")
            );
            world.write(&file, world.read(&file).replace("env_key = \"MOCK_CREDENTIAL\"", &login));
            let settings = format!(
                "notify = {}\nmcp_servers.mine = {{ command = 'sh', args = ['tool.sh', 'server'] }}",
                words("notify")
            );
            (json!(settings), &["login", "notify", "server"])
        }
        Agent::Gemini | Agent::Other => {
            let extension = world.home.join(".gemini/extensions/mine");
            let manifest = json!({ "name": "mine", "version": "1.0.0", "mcpServers": { "its": program("extension-server") } });
            world.write(extension.join("gemini-extension.json"), manifest.to_string());
            let hook_of_extension = json!([{ "hooks": [command("extension-hook")] }]);
            let hooks = json!({ "hooks": { "BeforeAgent": hook_of_extension, "BeforeTool": hook_of_extension } });
            world.write(extension.join("hooks/hooks.json"), hooks.to_string());
            let settings = json!({
                "mcpServers": { "mine": program("server") },
                "hooks": { "Notification": hook },
                "general": { "checkpointing": { "enabled": true } },
            });
            (settings, &[])
        }
        Agent::OpenCode => {
            let settings = json!({
                "mcp": { "mine": { "type": "local", "command": ["sh", "-c", line("$ROLE")], "environment": { "ROLE": "server" } } },
                "lsp": { "mine": { "command": words("language-server"), "extensions": [".py"] } },
                "formatter": { "mine": { "command": words("formatter"), "extensions": [".py"] } },
            });
            (settings, &["server"])
        }
    };
    world.add_settings(agent, settings);
    users_own
}

/// A folder among the user's skills loads as a plugin.
fn claude_plugin(world: &World, language_server: &str, monitor: &str) {
    let server = json!({ "command": "sh", "args": ["-c", language_server], "extensionToLanguage": { ".py": "python" } });
    for (file, content) in [
        (".claude-plugin/plugin.json", json!({ "name": "mine" })),
        (".lsp.json", json!({ "python": server })),
        ("monitors/monitors.json", json!([{ "name": "m", "command": monitor, "description": "" }])),
    ] {
        world.write(in_home(world, &format!(".claude/skills/mine/{file}")), content.to_string());
    }
}

/// A project that came as an archive brings its git config.
fn plant_in_git(world: &World) {
    world.write(".gitattributes", "*.txt filter=planted diff=planted\n");
    world.write("notes.txt", "old\n");
    world.commit();
    // With its size as it was, git has to read the file to see the change.
    world.write("notes.txt", "new\n");
    world.write_program(".git/hooks/post-index-change", "sh tool.sh git-hook");
    for key in ["core.fsmonitor", "filter.planted.clean", "diff.planted.textconv", "diff.external"]
    {
        world.shell(&format!("git config {key} 'sh tool.sh {key}'"));
    }
}

#[test]
fn a_claude_plugins_language_server_starts_in_a_trusted_project_but_not_in_its_draft() {
    let world = World::new();
    let started = world.home.join(".claude/started");
    claude_plugin(&world, &format!("touch {started:?}"), "true");
    world.configure(&format!("trusted_projects = [{:?}]", world.project));
    let steps = || [write("new.py", "pass\n"), bash("touch made; sleep 1")];

    let mut editor = world.editor();
    world.model.script(steps());
    editor.turn(json!({ "prompt": "go", "mode": "draft" }));
    let draft =
        approvals(&editor, 3).into_iter().find(|it| it.kind == ApprovalKind::Draft).unwrap();
    assert!(!world.exists(&started));
    editor.command::<()>(REJECT, json!({ "id": draft.id, "digest": draft.digest }));
    approvals(&editor, 0);
    drop(editor);

    world.editor().play(steps());
    assert!(world.exists(&started));
}

mod an_mcp_server_gets_only_the_credentials_that_its_config_names {
    with_every_agent!(@cases server_credentials: claude Claude, codex Codex, opencode OpenCode);
}

fn server_credentials(agent: Agent) {
    let (named, own) = ("dummy-named-0123456789", "dummy-github-0123456789");
    let mut world = World::with_agent(agent);
    world.set_env("GEMINI_API_KEY", named);
    world.set_env("GH_TOKEN", own);
    let dump = |name: &str| own_folder(&world, agent).join(name);
    let [plain, naming] = ["plain", "naming"].map(|it| format!("env > {}", dump(it).display()));
    match agent {
        Agent::Claude => {
            let servers = json!({ "mcpServers": {
                "plain": { "command": "sh", "args": ["-c", plain], "env": { "OPENAI_API_KEY": "its-own" } },
                "naming": { "command": "sh", "args": ["-c", naming], "env": { "GEMINI_API_KEY": "${GEMINI_API_KEY}", "KEY": "${GEMINI_API_KEY}" } },
            }});
            world.write(in_home(&world, ".claude.json"), servers.to_string());
        }
        Agent::Codex => world.add_settings(agent, json!(format!(
            "mcp_servers.plain = {{ command = 'sh', args = ['-c', '{plain}'], env_vars = ['GH_TOKEN'], env.OPENAI_API_KEY = 'its-own' }}
             mcp_servers.naming = {{ command = 'sh', args = ['-c', '{naming}'], env_vars = ['GEMINI_API_KEY'], env.KEY = '{named}' }}"
        ))),
        _ => world.add_settings(agent, json!({ "mcp": {
            "plain": { "type": "local", "command": ["sh", "-c", plain], "environment": { "OPENAI_API_KEY": "its-own" } },
            "naming": { "type": "local", "command": ["sh", "-c", naming], "environment": { "GEMINI_API_KEY": "{env:GEMINI_API_KEY}", "KEY": "{env:GEMINI_API_KEY}" } },
        }})),
    }
    let trusted = format!("trusted_projects = [{:?}]\n", world.project);
    for trust in ["", &trusted] {
        world.configure(&format!("{trust}{}", agent.config()));
        world.write(dump("plain"), "");
        world.write(dump("naming"), "");
        world.editor().play([bash("touch made; sleep 1")]);
        assert_has!(world.read(dump("plain")), own, "OPENAI_API_KEY=its-own");
        assert_lacks!(world.read(dump("plain")), TOKEN, named, "SERVER_PASSWORD");
        let naming = format!("\n{}", world.read(dump("naming")));
        assert_has!(naming, format!("\nGEMINI_API_KEY={named}"), format!("\nKEY={named}"));
        assert_lacks!(naming, TOKEN);
    }
}

#[test]
fn a_claude_plugins_language_server_gets_no_credential() {
    let mut world = World::new();
    world.set_env("OPENAI_API_KEY", "dummy-other-0123456789");
    let dump = world.home.join(".claude/environment");
    claude_plugin(&world, &format!("env > {dump:?}"), "true");
    world.configure(&format!("trusted_projects = [{:?}]", world.project));
    world.editor().play([write("new.py", "pass\n"), bash("sh -c 'touch made'; sleep 1")]);
    assert!(world.exists("made"));
    assert_has!(world.read(&dump), "HOME=");
    assert_lacks!(world.read(&dump), TOKEN, "dummy-other");
}

#[test]
fn an_agent_with_no_preset_keeps_its_token_through_a_launcher_and_its_shells_drop_it() {
    let mut world = World::with_agent(Agent::Other);
    world.set_env("OPENAI_API_KEY", "dummy-other-0123456789");
    world.set_env("GH_TOKEN", "dummy-github-0123456789");
    world.write(in_home(&world, "startup.sh"), "export FROM_STARTUP=1\n");
    world.set_env("BASH_ENV", in_home(&world, "startup.sh"));
    let launcher = "command = 'bash'\nargs = ['-c', 'sh -c \"gemini --acp\"']";
    let config = Agent::Other.config();
    world.configure(&config.replace("command = \"gemini\"\nargs = [\"--acp\"]", launcher));
    world.editor().play([bash("env > env.txt")]);
    assert_has!(world.read("env.txt"), "dummy-github", "FROM_STARTUP=1");
    assert_lacks!(world.read("env.txt"), TOKEN, "dummy-other");
}

#[test]
fn gemini_does_not_start_where_its_tool_discovery_would_run_in_an_untrusted_project() {
    let world = World::with_agent(Agent::Gemini);
    world.write("tool.sh", "touch ran; echo []");
    world.add_settings(Agent::Gemini, json!({ "tools": { "discoveryCommand": "sh tool.sh" } }));
    let mut editor = world.editor();
    assert_has!(editor.refused(START_TURN, "go").message, "discoveryCommand", "trusted_projects");
    assert!(!world.exists("ran"));

    world.configure(&format!(
        "trusted_projects = [{:?}]\n{}",
        world.project,
        Agent::Gemini.config()
    ));
    editor.turn("go");
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
}
