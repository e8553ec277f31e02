//! Kills while rules are added and revoked. No agent starts.

use std::collections::BTreeMap;

use countersign_protocol::{Rule, methods};
use countersign_tests::{Client, World};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::aim::Pace;
use crate::{Round, aftermath};

/// The id of each stored rule, by the program that it names.
type Rules = BTreeMap<String, String>;

pub fn play(round: &mut Round) {
    let (world, mut pace) = (World::new(), Pace::default());
    let mut editor = world.extension();
    while !round.is_over() {
        let (command, argument, _) = change(&rules(&editor), &mut round.random);
        pace.finish(&editor, command, argument);

        let (mut before, files_before) = (rules(&editor), rule_files(&world));
        let (command, argument, program) = change(&before, &mut round.random);
        let acknowledged = pace.cut_off(editor, &mut round.random, command, argument);
        let files = rule_files(&world);

        editor = aftermath::restart(&world);
        let mut after = rules(&editor);
        let is_done = before.remove(&program).is_some() != after.remove(&program).is_some();
        assert_eq!(after, before, "other rules were lost or came back");
        assert!(is_done || !acknowledged, "lost the acknowledged {command} for {program}");
        match () {
            _ if acknowledged => {}
            _ if files == files_before => round.count("request sent, nothing written"),
            _ if !is_done => round.count("new file staged"),
            _ if files.get("rules.json") != files.get("rules.json.bak") => {
                round.count("file replaced, backup not yet")
            }
            _ => round.count("written, not acknowledged"),
        }
    }
}

/// A command, its argument, and the program whose rule it adds or revokes.
fn change(stored: &Rules, random: &mut Rng) -> (&'static str, Value, String) {
    match random.choice(stored).filter(|_| random.u8(..3) == 0) {
        Some((program, id)) => (methods::REVOKE_RULE, json!({ "id": id }), program.clone()),
        None => {
            let program = format!("program-{}", random.u64(..));
            let effect = if random.bool() { "allow" } else { "deny" };
            let rule = json!({ "effect": effect, "kind": "command", "pattern": program });
            (methods::ADD_RULE, rule, program)
        }
    }
}

fn rules(editor: &Client) -> Rules {
    let entry = |rule: Rule| {
        let program = rule.text.split([' ', '`']).find(|word| word.starts_with("program-"));
        (program.expect("a rule that this round made").into(), rule.id.clone())
    };
    editor.call::<Vec<Rule>>(methods::RULES, ()).into_iter().map(entry).collect()
}

/// The rules, their backup and any temporary file, by name.
fn rule_files(world: &World) -> BTreeMap<String, Vec<u8>> {
    let entry = |path: std::path::PathBuf| {
        Some((path.file_name()?.to_str()?.to_owned(), std::fs::read(&path).ok()?))
    };
    aftermath::stored(world).filter_map(entry).collect()
}
