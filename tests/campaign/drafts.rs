//! Kills while a draft lands, with a branch and a commit. The agent starts again only once a draft has landed.

use countersign_protocol::methods::{APPROVE, UNDO};
use countersign_protocol::{ApprovalKind, Decision};
use countersign_tests::model::bash;
use countersign_tests::{Client, eventually};
use serde_json::{Value, json};

use crate::Round;
use crate::aftermath::{self, differences};
use crate::aim::Pace;
use crate::undo::{CHANGES, progress, tree, world_to_change};

/// With its dates fixed, each draft's commit has the same id.
const COMMIT: &str = "git switch -qc drafted; git add -A; GIT_COMMITTER_DATE='@0 +0000' git commit -qm Drafted --date='@0 +0000'";

pub fn play(round: &mut Round) {
    let (world, mut pace) = (world_to_change(), Pace::default());
    world.commit();
    let original = tree(&world);
    let mut editor = world.extension();
    let first = draft(&mut editor);
    pace.finish(&editor, APPROVE, first);
    let landed = tree(&world);
    assert_eq!(world.shell("git status -sb; git log -1 --format=%s"), "## drafted\nDrafted\n");

    while !round.is_over() {
        if tree(&world) == landed {
            editor.command::<Value>(UNDO, ());
            draft(&mut editor);
        }
        assert_eq!(differences(&original, &tree(&world)), [""; 0], "a write before any landing");
        let (decision, records) = (waiting_draft(&editor), aftermath::events(&world).len());
        let acknowledged = pace.cut_off(editor, &mut round.random, APPROVE, &decision);
        let has_begun =
            aftermath::events(&world)[records..].iter().any(|(name, _)| name == "landing_started");
        match () {
            _ if acknowledged => pace.shorten(),
            _ if !has_begun => {
                round.count("being planned");
                pace.lengthen();
            }
            _ => round.count(progress(&tree(&world), &original, &landed)),
        }

        editor = aftermath::restart(&world);
        let is_due = has_begun || acknowledged;
        let wrong = differences(if is_due { &landed } else { &original }, &tree(&world));
        assert!(wrong.is_empty(), "the landing was not all or nothing: {wrong:#?}");
        if is_due {
            editor.refused(APPROVE, decision);
        }
    }
}

fn draft(editor: &mut Client) -> Decision {
    editor.world.model.script([bash(CHANGES), bash(COMMIT)]);
    editor.turn(json!({ "prompt": "Change the files", "mode": "draft" }));
    waiting_draft(editor)
}

fn waiting_draft(editor: &Client) -> Decision {
    let find = || editor.status().approvals.into_iter().find(|it| it.kind == ApprovalKind::Draft);
    eventually("the draft's approval", || find().is_some());
    let draft = find().expect("it was found");
    Decision { id: draft.id, digest: draft.digest, ..Decision::default() }
}
