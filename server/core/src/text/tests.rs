//! Files as people save them keep their bytes.

use proptest::prelude::*;

use super::*;
use crate::diff::tests::seeded;

const ENCODINGS: [fn(&str) -> Vec<u8>; 4] = [
    |text| text.into(),
    |text| format!("{BOM}{text}").into(),
    |text| BOM.encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
    |text| BOM.encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect(),
];

#[test]
fn every_encoding_and_ending_reads_as_the_same_text() {
    for encode in ENCODINGS {
        for saved in ["é\n🦀\n", "é\r\n🦀\r\n", "é\r🦀\r", "é\r\n🦀\n"] {
            assert_eq!(decode(&encode(saved)).unwrap(), "é\n🦀\n");
        }
    }
    assert_eq!(normalize("\u{feff}a\r\nb\rc"), "a\nb\nc");
}

#[test]
fn other_bytes_are_refused_with_the_cause() {
    assert_eq!(decode(b"caf\xe9\n"), Err(NotText::Invalid("UTF-8")));
    assert_eq!(decode(b"\xff\xfea"), Err(NotText::Invalid("UTF-16LE")));
    assert_eq!(decode(b"\xfe\xff\xd8\x00"), Err(NotText::Invalid("UTF-16BE")));
    assert_eq!(decode(b"a\0b\0"), Err(NotText::Nul));
    assert_eq!(decode(b"\xff\xfe\0\0a\0\0\0"), Err(NotText::Nul));
}

#[test]
fn new_lines_take_their_neighbours_ending() {
    for (original, text, expected) in [
        ("", "a\n", "a\n"),
        ("a\r\nb", "a\nb\nc\n", "a\r\nb\r\nc\r\n"),
        ("a\r\nb\n", "top\na\nmid\nb\nend\n", "top\r\na\r\nmid\r\nb\nend\n"),
        ("a\nb\r\nc\n", "a\nB\nB2\nc\n", "a\nB\r\nB2\r\nc\n"),
        ("a\nb\r\nc", "a\nb\nc\nd", "a\nb\r\nc\r\nd"),
        ("a\rb\n", "a\nnew\nb\n", "a\rnew\nb\n"),
        ("a\rb\n", "a\n\nb\n", "a\r\r\nb\n"),
    ] {
        assert_eq!(String::from_utf8(encode_like(original.as_bytes(), text)).unwrap(), expected);
    }
}

#[test]
fn columns_count_in_the_negotiated_unit() {
    let line = "e\u{301}🦀x\r\n";
    for (encoding, x) in
        [(PositionEncoding::Utf8, 7), (PositionEncoding::Utf16, 4), (PositionEncoding::Utf32, 3)]
    {
        assert_eq!(column(line, 7, encoding), x);
        assert_eq!(byte_offset(line, x, encoding), 7);
        assert_eq!(byte_offset(line, x - 1, encoding), 3, "inside or before the emoji");
        assert_eq!(column(line, 5, encoding), column(line, 3, encoding));
        assert_eq!(column(line, usize::MAX, encoding), x + 1);
        assert_eq!(byte_offset(line, u32::MAX, encoding), 8);
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn saving_unchanged_text_changes_no_byte(saved in "[ab🦀\r\n]{0,16}", encoding in 0..4usize) {
        let bytes = ENCODINGS[encoding](&saved);
        prop_assert_eq!(encode_like(&bytes, &decode(&bytes).unwrap()), bytes);
    }

    #[test]
    fn what_is_saved_reads_back_as_what_was_reviewed(saved in "[ab\r\n]{0,16}", text in "[abé\n]{0,16}", encoding in 0..4usize) {
        prop_assert_eq!(decode(&encode_like(&ENCODINGS[encoding](&saved), &text)).unwrap(), text);
    }

    #[test]
    fn any_subset_of_hunks_gives_the_expected_bytes(
        // For each block: lines removed, lines added, whether the hunk is kept, and its ending in a mixed file.
        blocks in prop::collection::vec((0..3usize, 0..3usize, any::<bool>(), 0..2usize), 1..8),
        encoding in 0..4usize,
        style in 0..4usize,
        last in prop::sample::select(vec!["", "no final newline"]),
    ) {
        let (mut saved, mut proposed, mut expected, mut kept) = (String::new(), String::new(), String::new(), vec![]);
        for (block, (removed, added, keep, mixed)) in blocks.into_iter().enumerate() {
            let ending = ["\n", "\r\n", "\r"][if style == 3 { mixed } else { style }];
            let write = |word, count, ending| -> String {
                format!("same {block}{ending}") + &(0..count).map(|n| format!("{word} {block} {n}{ending}")).collect::<String>()
            };
            saved += &write("old e\u{301}", removed, ending);
            proposed += &write("new 🦀", added, "\n");
            expected += &if keep { write("new 🦀", added, ending) } else { write("old e\u{301}", removed, ending) };
            kept.extend((removed + added > 0).then_some(keep));
        }
        let (saved, proposed) = (ENCODINGS[encoding](&(saved + last)), proposed + last);
        let old = decode(&saved).unwrap();
        let hunks = diff::hunks(&old, &proposed);
        prop_assert_eq!(hunks.len(), kept.len());
        let approved = diff::apply(&old, &proposed, &hunks, |index| kept[index]);
        prop_assert_eq!(encode_like(&saved, &approved), ENCODINGS[encoding](&(expected + last)));
    }
}
