//! Kills of the server or the agent in the turns of one conversation: as they start, wait, decide, checkpoint and write.

use std::time::Duration;

use countersign_protocol::methods::*;
use countersign_protocol::{Decision, Item, Rule, ToolState, Transcript};
use countersign_tests::process::{self, Process};
use countersign_tests::{Client, World, eventually};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::aftermath::{self, Tree, differences, tree};
use crate::calls::{Call, approves};
use crate::{Round, aim};

const START_TIME: Duration = Duration::from_millis(800);
const DECISION_TIME: Duration = Duration::from_millis(20);
const EFFECT_TIME: Duration = Duration::from_millis(400);
/// Files that the user changes before each turn, so that its first checkpoint, if it takes one, has work to do.
const USERS_FILES: usize = 20;

/// The decision that the kill followed.
struct Latest {
    command: &'static str,
    decision: Decision,
    request: u64,
}

pub fn play(round: &mut Round) {
    let mut world = World::new();
    if round.random.u8(..3) == 0 {
        world.take_the_listener();
    }
    let mut editor = world.extension();
    while !round.is_over() {
        let random = &mut round.random;
        (0..USERS_FILES).for_each(|n| world.write(format!("src/{n}"), random.u64(..).to_string()));
        let count = if random.u8(..4) == 0 { 2 } else { 1 };
        let mut calls: Vec<Call> = (0..count).map(|_| Call::invent(&world, random)).collect();
        let (start, records) = (tree(&world), aftermath::events(&world).len());
        let (spares_server, turns_ended) = (random.u8(..3) == 0, editor.seen().turns_ended);

        world.model.clear_script();
        world.model.script(calls.iter().map(|call| call.reply.clone()));
        editor.send_command(START_TURN, "Go on");
        let agent = spares_server.then(|| find_agent(&editor));
        let latest = play_until_the_kill(&mut editor, &mut calls, random);
        let last_seen = agent.as_ref().map(|_| aftermath::events(&world));
        match &agent {
            Some(agent) => {
                // An agent that finds no stored session to resume exits, and the server starts another.
                if !agent.try_kill() {
                    find_agent(&editor).kill();
                }
                editor
                    .wait("the end of the turn", |it| (it.turns_ended > turns_ended).then_some(()));
                editor.finish_turn();
                aftermath::expect_only_the_server(&editor);
            }
            None => aftermath::kill_server(&mut editor),
        }
        let events = last_seen.unwrap_or_else(|| aftermath::events(&world));
        if let (Some(latest), Some(call)) = (&latest, calls.last_mut())
            && let Some(Ok(_)) = editor.seen().response(latest.request)
        {
            call.acknowledged.push(latest.command);
        }

        if agent.is_none() {
            editor = aftermath::restart(&world);
        }
        // An editor that sends its last decision again must not make it happen again.
        latest.iter().for_each(|it| drop(editor.refused(it.command, &it.decision)));
        check_files(&editor, &calls, &start);
        calls.iter().for_each(|call| check_decisions(&editor, call, records));
        if tree(&world) != start && random.bool() {
            editor.command::<Value>(UNDO, json!({ "concerns": "overwrite" }));
            assert_eq!(differences(&start, &tree(&world)), [""; 0], "the turn could not be undone");
        }
        if let Some(place) = place(&events[records..]) {
            round.count(format!("{}, {place}", if spares_server { "agent" } else { "server" }));
        }
    }
}

fn find_agent(editor: &Client) -> Process {
    let mut agent = None;
    eventually("the agent to start", || {
        agent = process::below(editor.pid()).into_iter().find(|process| process.is("claude"));
        agent.is_some()
    });
    agent.expect("it was found")
}

/// Decides the calls, and returns at a random moment of the last decision or its effect, or before any.
fn play_until_the_kill(
    editor: &mut Client,
    calls: &mut [Call],
    random: &mut Rng,
) -> Option<Latest> {
    if random.u8(..6) == 0 {
        aim::pause(random, START_TIME);
        return None;
    }
    let last = calls.last_mut()?;
    last.decisions.truncate(random.usize(1..=4));
    let mut left: usize = calls.iter().map(|call| call.decisions.len()).sum();
    for call in calls {
        let pending = editor.pending(call.code);
        for command in call.decisions.clone() {
            let hunk = editor.wait("a hunk", |seen| seen.pending().find(|it| it.id == pending.id));
            let decision = editor.decision(&hunk, command);
            let request = editor.send_command(command, &decision);
            call.sent.push(command);
            left -= 1;
            if left == 0 && random.u8(..3) == 0 {
                aim::pause(random, DECISION_TIME);
                return Some(Latest { command, decision, request });
            }
            let response = editor.wait("an acknowledgement", |seen| seen.response(request));
            response.expect("the decision is accepted");
            if left == 0 {
                aim::pause(random, EFFECT_TIME);
                return Some(Latest { command, decision, request });
            }
            call.acknowledged.push(command);
            if command == REJECT_HUNK {
                editor.hunks_at(&pending, &[21]);
            }
        }
    }
    None
}

/// Only this turn's approved calls may have changed anything, each once and in full.
fn check_files(editor: &Client, calls: &[Call], start: &Tree) {
    let (mut expected, found) = (start.clone(), tree(editor.world));
    for call in calls {
        // The approval of an edit is acknowledged once the file is written.
        let is_promised = call.code == "edit" && approves(&call.acknowledged);
        if is_promised || approves(&call.sent) && found.get(&call.file) == Some(&call.after) {
            expected.insert(call.file.clone(), call.after.clone());
        }
    }
    let wrong = differences(&expected, &found);
    assert!(wrong.is_empty(), "an unapproved, lost or repeated write: {wrong:#?}");
}

fn check_decisions(editor: &Client, call: &Call, earlier_records: usize) {
    let (file, events) = (&call.file, aftermath::events(editor.world));
    let items = match events.is_empty() {
        true => Vec::new(),
        false => editor.call::<Transcript>(TRANSCRIPT, ()).items,
    };
    let is_open = |item: &&Item| {
        item.tool
            .as_ref()
            .is_some_and(|it| matches!(it.state, ToolState::Pending | ToolState::Running))
    };
    assert_eq!(items.iter().find(is_open), None, "a call outlived its turn");

    let tool = items.iter().filter(|item| item.text.contains(file)).find_map(|it| it.tool.as_ref());
    let recorded = tool.and_then(|tool| tool.decision.as_deref()).unwrap_or_default();
    let is_approved = recorded.starts_with("approved by the user");
    let has_run = tree(editor.world).get(file) != call.before.as_ref();
    assert!(is_approved || !has_run, "{file} changed with no approval on record: {tool:?}");
    assert!(!is_approved || approves(&call.sent), "{file} has an approval that nobody gave");
    assert!(has_run || tool.is_none_or(|it| it.state != ToolState::Done), "{file}: {tool:?}");

    for command in &call.acknowledged {
        let is_kept = match *command {
            REJECT => recorded.starts_with("rejected by the user"),
            REJECT_HUNK => events[earlier_records..].iter().any(|(name, _)| name == "marked"),
            ALLOW_ALWAYS => {
                let rules: Vec<Rule> = editor.call(RULES, ());
                is_approved && rules.iter().any(|rule| rule.text.contains(file))
            }
            _ => is_approved,
        };
        assert!(is_kept, "lost the acknowledged {command} for {file}: {tool:?}");
    }
}

/// What was under way, from the turn's records at the kill. `None` if the turn was over, or had not begun.
fn place(events: &[(String, Value)]) -> Option<&'static str> {
    events.iter().rev().find_map(|(name, fields)| {
        Some(Some(match name.as_str() {
            "turn_ended" => return Some(None),
            "turn_started" => "starting",
            "called" | "asked" | "marked" | "rule_added" => "in a decision",
            "allowed" if fields["grant"]["run"].is_object() => "in a command",
            "allowed" => "in an approved write",
            "checkpointed" => "in a command, or at a checkpoint",
            "denied" | "changed" | "finished" => "reporting a call's outcome",
            _ => return None,
        }))
    })?
}
