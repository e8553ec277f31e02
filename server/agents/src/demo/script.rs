//! What the demo agent says and does.

use std::io;

use serde_json::json;

use super::cli::{Cli, send};

const SAMPLE: &str = include_str!("sample/greet.py");
const NOTE_FILE: &str = "countersign-demo.md";

pub fn play(cli: &mut Cli) -> io::Result<()> {
    cli.say("This is the **demo agent**: it is scripted, with no model behind it. It ignores your prompt, but it meets the real gate.")?;
    if cli.planning {
        let plan = "# Show what Countersign does\n\n1. Edit a file.\n2. Run a command.\n3. Ask a question.\n";
        if cli.call("ExitPlanMode", json!({ "plan": plan }))?.is_err() {
            return cli.say("You rejected the plan, so I stop here.");
        }
        cli.planning = false;
        send(json!({ "type": "system", "subtype": "status", "permissionMode": "default" }))?;
    }

    let is_sample = std::fs::read_to_string("greet.py").is_ok_and(|text| text == SAMPLE);
    let (name, command) = if is_sample {
        ("greet.py", "python3 greet.py")
    } else {
        (NOTE_FILE, "sh -c 'echo It ran.'")
    };
    let path = std::env::current_dir()?.join(name);
    let before = if path.exists() {
        cli.call("Read", json!({ "file_path": path.to_string_lossy() }))?.ok()
    } else {
        None
    };
    let content = if is_sample {
        let greeting = SAMPLE.replace(r#""Hello " + name"#, r#"f"Hello, {name}!""#);
        greeting.replace(
            r#"print(greet("world"))"#,
            r#"print("\n".join(greet_all(["world", "reviewer"])))"#,
        )
    } else {
        before.unwrap_or_else(|| "# Countersign demo\n\n".into())
            + "You approved this line before it was written.\n"
    };
    cli.say(&format!("First, an edit to `{name}`. Nothing is written until you approve it."))?;
    let edited =
        cli.call("Write", json!({ "file_path": path.to_string_lossy(), "content": content }))?;
    cli.say(if edited.is_ok() {
        "The edit landed. Next, a command."
    } else {
        "The file is as it was. Next, a command."
    })?;
    let ran = cli.call("Bash", json!({ "command": command, "description": "Try the result" }))?;
    cli.say(if ran.is_ok() {
        "The command ran. Last, a question."
    } else {
        "That did not go through. Last, a question."
    })?;

    let options =
        [("Undo", "How to take this turn back"), ("A real agent", "How to go on with Claude Code")];
    let options =
        options.map(|(label, description)| json!({ "label": label, "description": description }));
    let question = json!({ "question": "What would you like a tip on?", "options": options, "multiSelect": false });
    match cli.call("AskUserQuestion", json!({ "questions": [question] }))?.as_deref() {
        Ok("Undo") => cli.say("Undo the turn from your editor: it takes back edits and whatever commands changed."),
        _ => cli.say("Choose the agent `claude` to work with a real model. `countersign doctor` checks the set-up."),
    }
}
