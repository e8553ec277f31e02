//! Both sides' changes survive, or there is a conflict.

use proptest::prelude::*;

use super::*;
use crate::diff::tests::{seeded, text};

fn check(base: &str, ours: &str, theirs: &str, expected: Option<&str>) {
    for (ours, theirs) in [(ours, theirs), (theirs, ours)] {
        assert_eq!(
            three_way(&text(base), &text(ours), &text(theirs)).ok(),
            expected.map(text),
            "{base} {ours} {theirs}"
        );
    }
}

#[test]
fn changes_to_distinct_lines_merge_even_when_adjacent() {
    check("abcd", "Abcd", "abcD", Some("AbcD"));
    check("abcd", "aBcd", "abCd", Some("aBCd"));
    check("abcd", "acd", "abd", Some("ad"));
    check("abcd", "abXcd", "abCd", Some("abXCd"));
    check("abcd", "abXcd", "aBcd", Some("aBXcd"));
}

#[test]
fn identical_changes_land_once() {
    check("abcde", "aXcdE", "aXcde", Some("aXcdE"));
    check("abcd", "aBCd", "aBcd", Some("aBCd"));
    check("a-xx-b", "A-xxx-b", "a-xxx-B", Some("A-xxx-B"));
}

#[test]
fn overlapping_changes_conflict() {
    check("abc", "aXc", "aYc", None);
    check("abc", "ac", "aYc", None);
    check("abc", "abXc", "abYc", None);
    check("abcd", "abXcd", "ad", None);
    check("abc", "aXbc", "aXYc", None);
    check("", "a", "b", None);
}

#[test]
fn a_conflict_holds_its_place_both_versions_and_the_other_changes() {
    assert_eq!(
        three_way("a\nb\nc", "top\na\nb\nmine", "A\nb\nother"),
        Err(Conflict {
            ranges: vec![Range { start: 3, end: 4 }],
            marked: "top\nA\nb\n<<<<<<< yours\nmine\n=======\nother\n>>>>>>> proposed\n".into(),
            forced: "top\nA\nb\nother".into(),
        })
    );
}

#[test]
fn the_final_newline_is_merged_apart_from_its_line() {
    for (base, ours, theirs, expected) in [
        ("a\n", "a\nb\n", "a", "a\nb"),
        ("a\nb\nc", "A\nb\nc\n", "a\nb\nc\nd", "A\nb\nc\nd\n"),
        ("a\nb\nc", "A\nb\nc\n", "a\nb\nC", "A\nb\nC\n"),
        ("a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC"),
        ("a\n", "a\n\n", "a", "a\n\n"),
    ] {
        assert_eq!(three_way(base, ours, theirs).unwrap(), expected);
        assert_eq!(three_way(base, theirs, ours).unwrap(), expected);
    }
}

proptest! {
    #![proptest_config(seeded(2048))]

    #[test]
    fn a_clean_merge_is_the_same_from_either_side(base in "[abc]{0,8}", ours in "[abcX]{0,8}", theirs in "[abcY]{0,8}") {
        let (base, ours, theirs) = (text(&base), text(&ours), text(&theirs));
        let merged = three_way(&base, &ours, &theirs).ok();
        prop_assert_eq!(&merged, &three_way(&base, &theirs, &ours).ok());
        if let Some(merged) = merged {
            prop_assert_eq!(merged.matches('X').count(), ours.matches('X').count());
            prop_assert_eq!(merged.matches('Y').count(), theirs.matches('Y').count());
        }
    }

    #[test]
    fn any_split_of_one_diff_merges_back(edited in prop::collection::vec((0..3usize, any::<bool>()), 0..12)) {
        let version = |takes: &dyn Fn(bool) -> bool| -> String {
            let line = |(n, (count, side)): (usize, &(usize, bool))| {
                if takes(*side) { format!("new {n}\n").repeat(*count) } else { format!("old {n}\n") }
            };
            edited.iter().enumerate().map(line).collect()
        };
        let merged = three_way(&version(&|_| false), &version(&|side| side), &version(&|side| !side));
        prop_assert_eq!(merged, Ok(version(&|_| true)));
    }
}
