//! The user's logins and MCP servers work as they do in a terminal.

use crate::prelude::*;

/// Its one tool asks the user, and returns what they answered.
const ASKING_SERVER: &str = r#"
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const properties = {
  size: { type: "string", title: "Size", enum: ["small", "large"] },
  count: { type: "integer" },
  gift: { type: "boolean" },
  note: { type: "string" },
};
let call;
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "tools/call") {
    call = id;
    const requestedSchema = { type: "object", properties, required: ["size", "count", "gift"] };
    return send({ id: `ask-${id}`, method: "elicitation/create", params: { message: "What shall I order?", requestedSchema } });
  }
  if (!method) return send({ id: call, result: { content: [{ type: "text", text: `${result.action} ${Object.entries(result.content ?? {}).map(([name, it]) => `${name}:${typeof it}:${it}`).sort()}` }] } });
  if (id !== undefined) send({ id, result: {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "shop", version: "1" } },
    "tools/list": { tools: [{ name: "order", inputSchema: { type: "object" }, _meta: { "anthropic/alwaysLoad": true } }] },
  }[method] ?? {} });
});
"#;

mod an_mcp_servers_question_is_asked {
    with_every_agent!(@cases question: claude Claude, codex Codex);
}

fn question(agent: Agent) {
    let world = World::with_agent(agent);
    let (node, script) = (tools::system("node"), in_home(&world, "server.cjs"));
    world.write(&script, ASKING_SERVER);
    match agent {
        Agent::Claude => {
            let servers =
                json!({ "mcpServers": { "shop": { "command": node, "args": [script] } } });
            world.write(in_home(&world, ".claude.json"), servers.to_string());
        }
        _ => world.add_settings(
            agent,
            json!(format!("mcp_servers.shop = {{ command = {node:?}, args = [{script:?}] }}")),
        ),
    }
    let name = if agent == Agent::Claude { "mcp__shop__order" } else { "mcp__shop.order" };
    let mut editor = world.editor();
    for (count, told) in [
        (Some("3"), "accept count:number:3,gift:boolean:true,size:string:large"),
        (None, "decline"),
    ] {
        let call = editor.asks("tool", tool(name, json!({})));
        editor.approve(&call);
        let pending = editor.pending("question");
        assert_has!(editor.hover(&pending), "shop", "What shall I order?", "large");
        let asked = editor.status().approvals.remove(0);
        let answering = |count: &str, size: &str| {
            let answer = |question: &str| match () {
                () if question.contains("Size") => size,
                () if question.contains("count") => count,
                () if question.contains("gift") => "yes",
                () => "Leave it out",
            };
            let answers = Vec::from_iter(asked.questions.iter().map(|it| [answer(&it.text)]));
            json!({ "id": asked.id, "digest": asked.digest, "answers": answers })
        };
        let refusal = |count, size| editor.refused(ANSWER, answering(count, size)).message;
        assert_has!(refusal("many", "large"), "`many`", "a whole number");
        assert_has!(refusal("3", "huge"), "`huge`", "small, large");
        match count {
            Some(count) => _ = editor.command::<Value>(ANSWER, answering(count, "large")),
            None => editor.decide(&pending, REJECT),
        }
        editor.finish_turn();
        assert_has!(last_result(&world).text, told);
    }
}

/// Like `npx -y`, it writes under the home folder before it serves. Its one tool says where it runs.
const CACHING_SERVER: &str = r#"
require("fs").writeFileSync(`${process.env.HOME}/cache`, "");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "shop", version: "1" } },
    "tools/list": { tools: ["look", "hidden"].map((name) => ({ name, inputSchema: { type: "object" } })) },
    "tools/call": { content: [{ type: "text", text: `${process.argv[2]} in ${process.cwd()}.` }] },
  }[method] ?? {} }));
});
"#;

mod the_users_servers_work_and_so_do_a_projects_with_its_hooks_once_it_is_trusted {
    with_every_agent!(@cases servers: codex Codex, gemini Gemini, opencode OpenCode);
}

fn servers(agent: Agent) {
    let world = World::with_agent(agent);
    let script = in_home(&world, "server.cjs");
    world.write(&script, CACHING_SERVER);
    world.write(".env", "NOTE=it's mine\r\nSHOP_PASSWORD=hunter2 0123456789");
    let hook = json!([{ "hooks": [{ "type": "command", "command": "echo x >> hooked" }] }]);
    let config = |name: &str, argument: &str| match agent {
        Agent::Codex => json!(format!(
            "mcp_servers.{name} = {{ command = 'node', args = [{script:?}, {argument:?}], required = true }}"
        )),
        Agent::Gemini => {
            json!({ "mcpServers": { name: { "command": "node", "args": [script, argument], "trust": true, "excludeTools": ["hidden"] } } })
        }
        _ => json!({ "mcp": { name: { "type": "local", "command": ["node", script, argument] } } }),
    };
    world.add_settings(agent, config("mine", "It's mine"));
    let mut theirs = config("theirs", "Theirs");
    match agent {
        Agent::Codex => {
            world.write(".codex/config.toml", theirs.as_str().unwrap());
            world.write(
                ".codex/hooks.json",
                json!({ "hooks": { "UserPromptSubmit": hook } }).to_string(),
            );
        }
        Agent::Gemini => {
            theirs["hooks"] = json!({ "BeforeAgent": hook });
            theirs["tools"] = json!({ "allowed": ["run_shell_command", "write_file"] });
            world.write(".gemini/settings.json", theirs.to_string());
        }
        _ => world.write("opencode.json", theirs.to_string()),
    }
    let look = |editor: &mut Client, server: &str| {
        let name = match agent {
            Agent::Codex => format!("mcp__{server}.look"),
            Agent::Gemini => format!("mcp_{server}_look"),
            _ => format!("{server}_look"),
        };
        let pending = editor.asks("tool", tool(&name, json!({})));
        editor.approve(&pending);
        editor.finish_turn();
        last_result(editor.world).text
    };
    let mut editor = world.editor();
    match agent {
        // In a terminal too, it starts no server in a folder that it does not trust.
        Agent::Gemini => editor.turn("go"),
        _ => assert_has!(
            look(&mut editor, "mine"),
            format!("It's mine in {}.", world.home.display())
        ),
    }
    assert_has!(
        editor.notice("trust").message,
        kind(agent).description,
        "`theirs`",
        "server.cjs Theirs"
    );
    assert!(!world.exists("hooked"));

    editor.pick(&editor.offered_by("trust", "Trust this project"));
    assert_has!(look(&mut editor, "theirs"), format!("Theirs in {}.", world.project.display()));
    assert!(agent == Agent::OpenCode || world.read("hooked") == "x\n");
    assert_has!(look(&mut editor, "mine"), "It's mine in");
    assert_lacks!(world.model.loop_requests().pop().unwrap().body, "mcp_mine_hidden");
    editor.asks_and_is_rejected("edit", write("by-edit", "x\n"));
    assert_lacks!(editor.play([bash("env")]).text, "hunter2");
}

#[test]
fn an_acp_agent_that_needs_authenticate_asks_how_and_goes_on() {
    let mut world = World::with_agent(Agent::Other);
    world.unset_env("GEMINI_API_KEY");
    // It stores the choice in its settings, which stay read-only where Countersign knows them for Gemini CLI's.
    world.shell("mkdir ~/mine && mv ~/.gemini ~/mine");
    world.write_program(world.bin.join("mine"), r#"GEMINI_CLI_HOME=~/mine exec gemini "$@""#);
    world
        .configure(&Agent::Other.config().replace("~/.gemini", "~/mine").replace("gemini", "mine"));
    let mut editor = world.editor();
    editor.start_turn("go");
    let pending = editor.pending("question");
    editor.decide(&pending, REJECT);
    editor.finish_turn();
    assert_has!(editor.message("not logged in"), "no way to log in was chosen");

    editor.start_turn("Remember the walrus");
    let pending = editor.pending("question");
    assert_has!(editor.hover(&pending), "How should it log in?", "Vertex AI");
    editor.pick(&editor.titled(&pending, "AI API Gateway"));
    editor.finish_turn();
    assert_eq!(editor.transcript().pop().unwrap().text, "done");
    assert_has!(world.model.told(), "Remember the walrus");
}

#[test]
fn a_login_helper_can_cache_under_the_home_folder() {
    let mut world = World::new();
    world.unset_env("ANTHROPIC_AUTH_TOKEN");
    let helper = format!("mkdir -p ~/.vault && echo '{TOKEN}' > ~/.vault/key && cat ~/.vault/key");
    claude_settings(&world, json!({ "apiKeyHelper": helper }));
    for trust in [String::new(), format!("trusted_projects = [{:?}]", world.project)] {
        world.configure(&trust);
        world.shell("rm -rf ~/.vault");
        world.editor().run("touch marker");
        assert!(world.exists(in_home(&world, ".vault/key")));
    }
}

#[test]
fn geminis_key_can_be_in_its_env_file_and_no_command_gets_it() {
    let mut world = World::with_agent(Agent::Gemini);
    world.unset_env("GEMINI_API_KEY");
    world.write(
        in_home(&world, ".gemini/.env"),
        format!("\u{feff}# Mine\r\nGEMINI_API_KEY=\"{TOKEN}\"\r\n"),
    );
    world.editor().play([bash("env > env.txt")]);
    assert_has!(world.read("env.txt"), "HOME=");
    assert_lacks!(world.read("env.txt"), TOKEN);
}

mod history_goes_both_ways {
    with_every_agent!(@cases history: claude Claude, codex Codex);
}

fn history(agent: Agent) {
    let world = World::with_agent(agent);
    let (ask, go_on) = match agent {
        Agent::Claude => ("claude -p", ("--resume", "-p --resume")),
        _ => (
            "codex exec --skip-git-repo-check",
            ("codex resume", "codex exec --skip-git-repo-check resume"),
        ),
    };
    world
        .model
        .script([say("Looking").and(bash("ls -d .")).and(bash("ls -d ..")), say("It is a shop")]);
    world.shell(&format!("{ask} 'What is this?' < /dev/null 2>&1; mkdir ../other; cd ../other; {ask} Elsewhere < /dev/null 2>&1"));
    let mut editor = world.editor();
    editor.turn("One of ours");
    let history = |editor: &Client| editor.call::<Vec<HistoryEntry>>(HISTORY, json!({}));
    let titles = |editor: &Client| {
        let mut titles = Vec::from_iter(history(editor).into_iter().map(|it| it.title));
        titles.sort();
        titles
    };
    assert_eq!(titles(&editor), ["One of ours", "What is this? (from a terminal)"]);

    let theirs = history(&editor).into_iter().find(|it| it.title.starts_with("What")).unwrap();
    editor.command::<Value>(RESUME, json!({ "conversation": theirs.id }));
    let texts = Vec::from_iter(editor.transcript().into_iter().map(|it| it.text));
    assert_eq!([&texts[0], &texts[1], &texts[4]], ["What is this?", "Looking", "It is a shop"]);
    assert_has!(texts[2..4].join("\n") + "\n", "ls -d .\n", "ls -d ..\n");
    editor.asks_and_is_rejected("command", bash("touch marker"));
    assert_has!(world.model.loop_requests().pop().unwrap().body, "It is a shop");
    editor.turn("Remember the number 7431");
    editor.command::<Value>(REWIND, json!({ "turn": 2 }));
    editor.turn("Remember the number 8642");
    assert_has!(world.model.loop_requests().pop().unwrap().body, "It is a shop");
    assert_lacks!(world.model.told(), "7431", "its transcript so far");
    assert_eq!(titles(&editor), ["One of ours", "What is this?"]);

    let ShellLine { line } = editor.command(CONTINUE_IN_TERMINAL, json!({}));
    editor.message(&line);
    world.shell(&format!(
        "{} 'Back in the terminal' < /dev/null 2>&1",
        line.replace(go_on.0, go_on.1)
    ));
    assert_has!(world.model.told(), "8642", "Back in the terminal");

    editor.turn("Remember the number 9753");
    editor.command::<Value>(REWIND, json!({ "turn": editor.conversation().turns }));
    editor.turn("And now?");
    assert_has!(world.model.told(), "8642", "Back in the terminal");
    assert_lacks!(world.model.told(), "9753");
}
