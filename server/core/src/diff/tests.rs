//! Hunks are minimal, stable and bounded in time.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// One line for each character.
pub(crate) fn text(letters: &str) -> String {
    letters.chars().flat_map(|letter| [letter, '\n']).collect()
}

#[test]
fn hunks_have_no_context() {
    let found = hunks(&text("abcdefg"), &text("aXcdYZeg"));
    assert_eq!(
        found,
        [
            Hunk { old: 1..2, new: 1..2 },
            Hunk { old: 4..4, new: 4..6 },
            Hunk { old: 5..6, new: 7..7 }
        ]
    );
    assert_eq!((added(&found), removed(&found)), (3, 2));
    assert_eq!(hunks("a\n", "a\n"), []);
    assert_eq!(hunks("", "a\n"), [Hunk { old: 0..0, new: 0..1 }]);
}

#[test]
fn an_edit_among_repeated_lines_is_one_hunk() {
    assert_eq!(hunks(&text("a-xxx-b"), &text("A-xyx-B"))[1], Hunk { old: 3..4, new: 3..4 });
}

#[test]
fn a_unified_diff_joins_near_hunks_and_marks_a_missing_newline() {
    let (old, new) = ("a\nb\nc\nd\ne\nf\ng\nh", "A\nb\nc\ne\nf\ng\nh\n");
    let found = hunks(old, new);
    assert_eq!(
        unified(old, new, &found, 1),
        "@@ -1,5 +1,4 @@\n-a\n+A\n b\n c\n-d\n e\n@@ -7,2 +6,2 @@\n g\n-h\n\\ No newline at end of file\n+h\n"
    );
    assert_eq!(unified(old, new, &found[1..2], 0), "@@ -4 +3,0 @@\n-d\n");
}

#[test]
fn hunks_follow_the_users_typing() {
    let proposal = [Hunk { old: 1..3, new: 1..2 }, Hunk { old: 4..4, new: 3..4 }];
    for (current, expected) in [
        ("abcde", [1..3, 4..4]),
        ("XYabcde", [3..5, 6..6]),
        ("aXbcYde", [2..4, 6..6]),
        ("abXcde", [1..4, 5..5]),
        ("XYcde", [1..3, 4..4]),
        ("ade", [1..1, 2..2]),
        ("", [0..0, 0..0]),
    ] {
        assert_eq!(follow(&text("abcde"), &text(current), &proposal), expected, "{current}");
    }
}

#[test]
fn a_huge_file_keeps_thousands_of_separate_hunks() {
    let file = |word| {
        (0..100_000).map(|n| format!("{} {n}\n", if n % 20 == 0 { word } else { "same" })).collect()
    };
    let (old, new): (String, String) = (file("old"), file("new"));
    assert_eq!(hunks(&old, &new).len(), 5_000);
}

#[test]
fn a_pathological_diff_becomes_one_hunk() {
    let noise = |seed| {
        (0..50_000)
            .map(|n| {
                format!("{}\n", blake3::hash(&[seed, n as u8, (n >> 8) as u8]).as_bytes()[0] % 8)
            })
            .collect()
    };
    let (old, new): (String, String) = (noise(0), noise(1));
    let found = hunks(&old, &new);
    assert_eq!(found.len(), 1);
    assert_eq!(apply(&old, &new, &found, |_| true), new);
}

proptest! {
    #![proptest_config(seeded(2048))]

    #[test]
    fn hunks_are_apart_and_lead_from_old_to_new(old in "([abc]\n){0,12}a?", new in "([abd]\n){0,12}a?") {
        let found = hunks(&old, &new);
        prop_assert!(found.windows(2).all(|pair| pair[0].old.end < pair[1].old.start));
        prop_assert_eq!(&apply(&old, &new, &found, |_| false), &old);
        prop_assert_eq!(&apply(&old, &new, &found, |_| true), &new);
    }

    #[test]
    fn followed_hunks_stay_inside_the_text(base in "([abc]\n){0,8}", new in "([abc]\n){0,8}", now in "([abc]\n){0,8}") {
        for range in follow(&base, &now, &hunks(&base, &new)) {
            prop_assert!(range.start <= range.end && range.end <= lines(&now).len());
        }
    }
}
