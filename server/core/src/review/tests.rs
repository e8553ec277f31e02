//! In these texts each letter is a line.

use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::change::Digest;
use crate::diff::tests::{seeded, text};
use crate::event::HunkState::{self, *};
use crate::version::Version;

fn version(letters: &str) -> Version {
    Version::file(text(letters).into_bytes(), 0o644)
}

fn change(before: Version, after: Version) -> File {
    File::new("/w".as_ref(), "f".into(), None, before, after)
}

fn file(before: &str, after: &str) -> File {
    change(version(before), version(after))
}

fn on_disk(file: &File, disk: Version) -> View {
    View::new(file, Current { disk, ..Current::default() })
}

fn view(file: &File, disk: &str) -> View {
    on_disk(file, version(disk))
}

fn typed(file: &File, disk: &str, typed: &str) -> View {
    let typing = Some(Typing { text: text(typed), saved: text(disk) });
    View::new(file, Current { disk: version(disk), typing, fault: None })
}

fn decide(file: &mut File, hunk: usize, state: HunkState) {
    file.marks.decide(Some(hunk), state, None);
}

fn amend(file: &mut File, disk: &str, letters: &str) {
    let view = view(file, disk);
    file.amend(&view, &text(letters), Some(view.name())).unwrap();
}

fn letters(text: &str) -> String {
    text.replace('\n', "")
}

fn planned(file: &File, view: View, may_save: bool) -> Result<Plan, Hindrance> {
    plan(&[(file.clone(), view)], |_, _| None, may_save)
}

fn written(file: &File, disk: &str) -> String {
    let plan = planned(file, view(file, disk), false).unwrap();
    plan.written.last().map_or(disk.into(), |(_, version)| letters(&version.text().unwrap()))
}

#[test]
fn a_change_of_mode_or_line_endings_alone_keeps_the_users_own_changes() {
    let bytes = |text: &str, mode| Version::file(text.as_bytes(), mode);
    for ([before, after, own], expected) in [
        ([("a\n", 0o644), ("a\n", 0o755), ("a\nb\n", 0o644)], ("a\nb\n", 0o755)),
        ([("\0", 0o644), ("\0", 0o755), ("\0\0", 0o600)], ("\0\0", 0o711)),
        ([("a\r\n", 0o644), ("a\n", 0o644), ("a\r\nb\r\n", 0o644)], ("a\nb\n", 0o644)),
    ] {
        let file = change(bytes(before.0, before.1), bytes(after.0, after.1));
        let plan = planned(&file, on_disk(&file, bytes(own.0, own.1)), false).unwrap();
        assert_eq!(plan.written[0].1, bytes(expected.0, expected.1));
    }
}

#[test]
fn what_is_written_is_the_kept_hunks_over_the_users_own_changes() {
    for (states, disk, expected) in [
        ([Undecided, Undecided], "abcde", "AbcdE"),
        ([Rejected, Accepted], "abcde", "abcdE"),
        ([Accepted, Rejected], "abXde", "AbXde"),
        ([Rejected, Rejected], "abXde", "abXde"),
        ([Rejected, Accepted], "Xbcde", "XbcdE"),
    ] {
        let mut file = file("abcde", "AbcdE");
        file.marks.hunks = states.into();
        assert_eq!(written(&file, disk), expected, "{states:?} {disk}");
    }
}

#[test]
fn a_conflict_a_bar_or_unsaved_typing_stops_the_plan() {
    let file = file("abcde", "Abcde");
    assert!(matches!(planned(&file, view(&file, "Xbcde"), true), Err(Hindrance::Conflicts(_))));
    let barred = plan(&[(file.clone(), view(&file, "abcde"))], |_, _| Some("no".into()), true);
    assert_eq!(barred.unwrap_err(), Hindrance::Barred(vec![("f".into(), "no".into())]));
    let unsaved = || typed(&file, "abcde", "abcdX");
    assert_eq!(planned(&file, unsaved(), false).unwrap_err(), Hindrance::Unsaved(vec!["f".into()]));

    let Plan { steps, saves, .. } = planned(&file, unsaved(), true).unwrap();
    let contents = [&saves[0].before, &steps[0].before, &steps[0].after];
    assert_eq!(
        contents.map(Clone::clone),
        ["abcde", "abcdX", "AbcdX"].map(|it| version(it).content)
    );
}

#[test]
fn a_rejected_hunk_outlasts_an_amendment_unless_its_text_is_typed_back() {
    for (amendment, states) in [
        ("aBcdEfg", vec![Undecided, Accepted]),
        ("abXdEfg", vec![Rejected, Undecided, Accepted]),
        ("AbcdEfg", vec![Undecided, Accepted]),
    ] {
        let mut file = file("abcdefg", "AbcdEfg");
        file.marks.hunks = vec![Rejected, Accepted];
        amend(&mut file, "abcdefg", amendment);
        assert_eq!((&file.marks.hunks, written(&file, "abcdefg")), (&states, amendment.into()));
    }
}

#[test]
fn any_decision_can_be_taken_back_with_its_reason() {
    let mut file = file("abcde", "AbcdE");
    let fresh = file.marks.clone();
    file.marks.decide(None, Rejected, Some("No".into()));
    file.marks.decide(None, Accepted, None);
    assert_eq!((written(&file, "abcde"), file.remarks("")), ("AbcdE".into(), None));

    decide(&mut file, 0, Rejected);
    amend(&mut file, "abcde", "abXdE");
    decide(&mut file, 0, Accepted);
    assert_eq!(written(&file, "abcde"), "AbXdE");
    file.reset();
    assert_eq!(file.marks, fresh);
}

#[test]
fn a_comment_follows_its_line() {
    let mut file = file("abcde", "XYabcdE");
    let place = |file: &File, disk| file.comments_in(&view(file, disk).merged).next().unwrap().0;
    file.comment(&view(&file, "abcde").merged, 4, "why").unwrap();
    decide(&mut file, 0, Rejected);
    assert_eq!((place(&file, "abcde"), place(&file, "aUUUbcde")), (2, 5));
    amend(&mut file, "abcde", "abZcdE");
    assert_eq!(file.remarks(&text("abZcdE")).unwrap(), "On line 4 (`c`): why");

    file.comment(&text("abZcdE"), 3, "").unwrap();
    file.comment(&view(&file, "aUVbcde").merged, 2, "mine").unwrap();
    assert_eq!((file.marks.comments.len(), place(&file, "WaUVbcde")), (1, 3));
}

#[test]
fn conflicts_are_resolved_one_by_one_and_no_marker_is_written() {
    let (mut file, disk) = (file("abcde", "AbcdE"), "XbcdY");
    file.resolve(&view(&file, disk), 1, Side::Theirs).unwrap();
    let halfway = view(&file, disk);
    assert_eq!(halfway.conflicts().len(), 1);
    assert!(planned(&file, halfway.clone(), true).is_err());
    file.resolve(&halfway, 0, Side::Mine).unwrap();
    assert_eq!(written(&file, disk), "XbcdE");
}

#[test]
fn a_whole_file_conflict_is_waived_only_for_the_version_that_was_shown() {
    let mut deletion = change(version("ab"), Version::default());
    deletion.resolve(&view(&deletion, "abX"), 0, Side::Theirs).unwrap();
    assert_eq!(view(&deletion, "abX").obstacle, None);
    assert!(matches!(view(&deletion, "abXY").obstacle, Some(Obstacle::WholeFile(_))));

    let binary = |byte| Version::file(vec![0, byte], 0o644);
    let mut opaque = change(binary(1), binary(2));
    opaque.resolve(&on_disk(&opaque, binary(3)), 0, Side::Theirs).unwrap();
    assert_eq!([3, 4].map(|it| on_disk(&opaque, binary(it)).obstacle.is_some()), [false, true]);
}

#[test]
fn decisions_carry_to_a_later_version_and_a_lost_rejection_is_flagged() {
    for (later, states, is_flagged) in [
        ("AbCdE", vec![Rejected, Undecided, Accepted], false),
        ("ZbcdE", vec![Undecided, Undecided], true),
    ] {
        let (mut earlier, mut later) = (file("abcde", "AbcdE"), file("abcde", later));
        earlier.marks.hunks = vec![Rejected, Accepted];
        later.carry(&earlier, &earlier.proposal);
        assert_eq!((later.marks.hunks, later.marks.needs_deciding_again), (states, is_flagged));
    }
    let (mut accepted, executable) = (file("a", "b"), Version::file(&b"b\n"[..], 0o755));
    accepted.marks.decide(None, Accepted, None);
    let mut later = change(version("a"), executable);
    later.carry(&accepted, &accepted.proposal);
    assert!(!later.marks.is_decided());
}

#[test]
fn an_amendment_made_while_a_command_changed_the_file_is_merged_with_that() {
    let (mut earlier, mut later) = (file("abcde", "Abcde"), file("abcde", "AbcdE"));
    amend(&mut earlier, "abcde", "AbXde");
    later.carry(&earlier, &earlier.original);
    assert_eq!(written(&later, "abcde"), "AbXdE");
}

#[test]
fn an_amendment_made_after_another_was_written_into_the_draft_is_restored() {
    let (mut earlier, in_draft) = (file("abcde", "Abcde"), file("abcde", "AbXde"));
    amend(&mut earlier, "abcde", "AbXde");
    let (mut later, mut restored) = (in_draft.clone(), in_draft);
    later.carry(&earlier, &earlier.proposal);
    amend(&mut later, "abcde", "AbXdY");
    restored.restore(&later.marks);
    assert_eq!(written(&restored, "abcde"), "AbXdY");
    restored.reset();
    assert_eq!(written(&restored, "abcde"), "Abcde");
}

#[test]
fn approving_an_edit_that_was_typed_away_does_not_write_its_rejected_hunk() {
    let mut file = file("abcde", "AbcdE");
    decide(&mut file, 0, Rejected);
    amend(&mut file, "abcde", "abcde");
    file.marks.decide(None, Accepted, None);
    assert_eq!(written(&file, "abcde"), "abcde");
}

#[test]
fn the_digest_of_a_plain_change_is_the_one_that_format_1_stored() {
    let parts = ["/w/f", "a\n", "b\n"].map(|part| *Digest::of(part.as_bytes()).as_bytes());
    assert_eq!(file("a", "b").marks.digest, Digest::of(&parts.concat()));
}

#[test]
fn a_rename_is_one_decision() {
    let mut file =
        File::new("/w".as_ref(), "f".into(), Some("g".into()), version("ab"), version("ab"));
    let plan = planned(&file, view(&file, "abX"), false).unwrap();
    let steps: Vec<_> = plan.steps.into_iter().map(|it| (it.path, it.after)).collect();
    assert_eq!(steps, [("f".into(), None), ("g".into(), version("abX").content)]);
    file.marks.decide(None, Rejected, None);
    assert_eq!(planned(&file, view(&file, "abX"), false).unwrap().steps, []);
}

#[test]
fn files_pair_as_renames_when_half_of_their_lines_are_shared() {
    type Files = &'static [(&'static str, &'static str)];
    let cases: [(Files, Files, &[_]); 5] = [
        (&[("a", "abcd")], &[("b", "abcX")], &[(0, 0)]),
        (&[("a", "abcd")], &[("b", "aXYZ")], &[]),
        (&[("a", "abcd")], &[("b", "abcX"), ("c", "abcd")], &[(0, 1)]),
        (&[("a", "")], &[("b", "")], &[]),
        (&[("x/a", "s"), ("x/b", "s")], &[("y/b", "s"), ("y/a", "s")], &[(0, 1), (1, 0)]),
    ];
    for (deleted, added, expected) in cases {
        let [old, new] =
            [deleted, added].map(|all| Vec::from_iter(all.iter().map(|it| version(it.1))));
        let named = |all: Files, versions| {
            all.iter().map(|it| Path::new(it.0)).zip(versions).collect::<Vec<_>>()
        };
        assert_eq!(pair_renames(&named(deleted, &old), &named(added, &new)), expected, "{added:?}");
    }
}

#[test]
fn the_model_is_told_what_was_rejected_amended_and_merged() {
    let mut file = file("abcdefg", "AbcdefG");
    assert_eq!(file.report(&text("AbcdefG")), None);
    decide(&mut file, 0, Rejected);
    amend(&mut file, "abcdefg", "abXdefG");
    let report = file.report(&view(&file, "abcdUfg").merged).unwrap();
    for part in ["rejected 1 of 3 hunks", "-a\n+A\n", "by hand", "merged with", "+X\n", "+U\n"] {
        assert!(report.contains(part), "{part:?} is not in {report}");
    }
}

#[derive(Clone, Debug)]
enum Work {
    Decide(usize, HunkState),
    Amend(String),
    Comment(usize),
}

fn work() -> impl Strategy<Value = Vec<Work>> {
    let state = prop::sample::select(vec![Undecided, Accepted, Rejected]);
    let one = prop_oneof![
        (0..4usize, state).prop_map(|(hunk, state)| Work::Decide(hunk, state)),
        "[a-e]{1,10}".prop_map(Work::Amend),
        (0..12usize).prop_map(Work::Comment),
    ];
    prop::collection::vec(one, 0..6)
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn what_is_shown_is_written_and_stored_marks_bring_it_back(
        base in "[a-e]{1,10}", proposed in "[a-f]{1,10}", all in work(),
    ) {
        prop_assume!(base != proposed);
        let mut file = file(&base, &proposed);
        let mut restored = file.clone();
        for work in all {
            match work {
                Work::Decide(hunk, state) => decide(&mut file, hunk, state),
                Work::Comment(line) => file.comment(&view(&file, &base).merged, line, "why").unwrap(),
                Work::Amend(typed) => {
                    amend(&mut file, &base, &typed);
                    prop_assert_eq!(letters(&view(&file, &base).merged), typed);
                }
            }
            prop_assert_eq!(written(&file, &base), letters(&view(&file, &base).merged));
        }
        restored.restore(&serde_json::from_value(serde_json::json!(file.marks)).unwrap());
        prop_assert_eq!((&restored.marks, &restored.proposal), (&file.marks, &file.proposal));
    }

    #[test]
    fn resolving_every_conflict_leaves_a_text_with_no_marker(
        base in "[a-e]{1,8}", proposed in "[a-f]{1,8}", disk in "[a-g]{1,8}", sides in any::<[bool; 8]>(),
    ) {
        prop_assume!(base != proposed);
        let mut file = file(&base, &proposed);
        for is_mine in sides {
            let now = view(&file, &disk);
            if now.obstacle.is_some() {
                file.resolve(&now, 0, if is_mine { Side::Mine } else { Side::Theirs }).unwrap();
            }
        }
        prop_assert!(written(&file, &disk).chars().all(char::is_alphabetic));
    }
}
