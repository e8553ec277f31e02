//! Kills while a turn is rewound. Its files and its place in the conversation must go together, or not at all.

use countersign_protocol::methods::{REWIND, TRANSCRIPT};
use countersign_protocol::{ItemKind, Transcript};
use countersign_tests::Client;
use countersign_tests::model::bash;
use serde_json::json;

use crate::Round;
use crate::aftermath::{self, differences, tree};
use crate::aim::Pace;
use crate::undo::{CHANGES, progress, world_to_change};

/// The turn of the one prompt that has not been rewound.
fn standing_turn(editor: &Client) -> Option<u32> {
    let items = editor.call::<Transcript>(TRANSCRIPT, ()).items;
    items.iter().find(|item| item.kind == ItemKind::Prompt).map(|item| item.turn)
}

fn change(editor: &mut Client) -> Option<u32> {
    editor.world.model.script([bash(CHANGES)]);
    editor.start_turn("Change the files");
    editor.approve_all();
    standing_turn(editor)
}

pub fn play(round: &mut Round) {
    let (world, mut pace) = (world_to_change(), Pace::default());
    let (original, mut editor) = (tree(&world), world.extension());
    let mut turn = change(&mut editor);
    let changed = tree(&world);
    while !round.is_over() {
        if turn.is_some() {
            pace.finish(&editor, REWIND, json!({ "turn": turn }));
        }
        turn = change(&mut editor);
        let acknowledged = pace.cut_off(editor, &mut round.random, REWIND, json!({ "turn": turn }));
        if !acknowledged {
            round.count(progress(&tree(&world), &changed, &original));
        }
        editor = aftermath::restart(&world);
        turn = standing_turn(&editor);
        assert!(turn.is_none() || !acknowledged, "an acknowledged rewind was lost");
        let wrong = differences(if turn.is_some() { &changed } else { &original }, &tree(&world));
        assert!(wrong.is_empty(), "the files and the conversation have parted: {wrong:#?}");
    }
}
