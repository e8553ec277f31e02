//! Journal replay, with the state, history and transcript that are built from it.

use countersign_core::event::{Direction, Event};
use countersign_core::redact::Redactor;
use countersign_core::state::State;
use countersign_core::transcript::{Body, Transcript};
use countersign_host::journal::{self, Record};

pub fn run(input: &[u8]) {
    let (events, is_readable) = replay(input);
    let (mut state, mut transcript) = (State::default(), Transcript::default());
    for event in &events {
        state.apply(event);
        if let Some(Body::Tool(tool)) = transcript.apply(event).map(|item| item.body) {
            assert!(!tool.action.title(&state.root).contains('\n'));
        }
    }
    for direction in [Direction::Undo, Direction::Redo] {
        if let Some(turn) = state.history.next_to(direction, None) {
            // Undo also stops at a turn that changed only files it cannot restore, to name them.
            let names_files = direction == Direction::Undo
                && state.history.turn(turn).is_some_and(|it| !it.left_out.is_empty());
            assert!(names_files || !state.history.to_reverse(turn, direction, None).is_empty());
        }
    }
    state.history.latest_contents(0);

    // What was read can be written, and the result can be cut anywhere, as by a kill.
    let written: String = events.iter().map(line).collect();
    let (again, is_readable_again) = replay(written.as_bytes());
    assert!(is_readable_again && again.len() == events.len());
    if is_readable {
        let cut = &written.as_bytes()[..input.len() * 7 % (written.len() + 1)];
        let (kept, is_readable) = replay(cut);
        assert!(is_readable, "a torn record was taken for damage");
        assert!(kept.len() >= cut.iter().filter(|byte| **byte == b'\n').count());
        assert!(again.starts_with(&kept));
    }
}

fn replay(bytes: &[u8]) -> (Vec<Event>, bool) {
    let mut events = Vec::new();
    let is_readable = journal::replay(bytes, |record| events.push(record.event)).is_ok();
    (events, is_readable)
}

fn line(event: &Event) -> String {
    let record = Record { format_version: Some(1), at: String::new(), event };
    Redactor::default().to_json(&record).expect("an event that was read can be written") + "\n"
}

#[test]
fn the_seeds_are_whole_journals() {
    for seed in crate::tests::seeds("journal") {
        journal::replay(&seed[..], drop).unwrap();
    }
}
