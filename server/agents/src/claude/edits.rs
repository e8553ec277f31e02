//! What Edit and Write would do to a file.

use countersign_core::{limits, merge, text};

use crate::Rewrite;
use crate::message::{Lenient, structs};

const BOM: char = '\u{feff}';

structs! { "snake_case":
    struct Replace { file_path: String, old_string: String, new_string: String, replace_all: Lenient<bool> }
    struct Overwrite { file_path: String, content: String }
}

impl Replace {
    /// The text to replace as the file spells it: the model's straight quotes also match curly ones.
    fn spelled_in<'a>(&'a self, file: &'a str) -> Option<&'a str> {
        if file.contains(&self.old_string) {
            return Some(&self.old_string);
        }
        let straighten = |text: &str| text.replace(['‘', '’'], "'").replace(['“', '”'], "\"");
        let straight = straighten(file);
        let before = straight[..straight.find(&straighten(&self.old_string))?].chars().count();
        let offset = |characters| {
            file.char_indices().nth(characters).map_or(file.len(), |(offset, _)| offset)
        };
        Some(&file[offset(before)..offset(before + self.old_string.chars().count())])
    }
}

/// `new` with the file's own quotes in each word that it shares with `typed`, which the file spells as `spelled`.
fn respelled(new: &str, typed: &str, spelled: &str) -> String {
    let word_on_each_line = |text: &str| text.replace('\n', "\0\n").replace(' ', " \n");
    let [base, ours, theirs] = [typed, spelled, new].map(word_on_each_line);
    let merged = merge::three_way(&base, &ours, &theirs).unwrap_or_else(|it| it.forced);
    let merged = merged.replace('\n', "").replace('\0', "\n");
    // Where only one quote of a pair is kept, both stay straight.
    let unpaired = |text: &str| text.matches('“').count().abs_diff(text.matches('”').count());
    if unpaired(&merged) > unpaired(spelled) {
        merged.replace(['“', '”'], "\"")
    } else {
        merged
    }
}

impl Rewrite for Replace {
    fn apply(&self, before: Option<&str>) -> Result<String, String> {
        let new = self.new_string.replace("\r\n", "\n");
        if self.old_string.is_empty() {
            return match before {
                Some(text) if !text.trim().is_empty() => {
                    Err("The file already exists. Read it, then edit it.".into())
                }
                _ => Ok(new),
            };
        }
        let file = before.ok_or("The file does not exist.")?;
        let old = self
            .spelled_in(file)
            .ok_or("The text to replace is not in the file. Read the file again.")?;
        let new = if old == self.old_string { new } else { respelled(&new, &self.old_string, old) };
        let matches = file.matches(old).count();
        if matches > 1 && !*self.replace_all {
            return Err(format!(
                "The text to replace is in the file {matches} times. Give more of it."
            ));
        }
        if matches.saturating_mul(new.len()) > limits::FILE_BYTES {
            return Err(format!("The file would be larger than {} MiB.", limits::FILE_BYTES >> 20));
        }
        // Deleting whole lines takes their line end too, as the CLI does. Unlike the CLI, it never joins two lines.
        let whole_lines = file.match_indices(old).all(|(at, _)| {
            (at == 0 || file[..at].ends_with('\n')) && file[at + old.len()..].starts_with('\n')
        });
        if new.is_empty() && whole_lines && !old.ends_with('\n') {
            return Ok(file.replace(&format!("{old}\n"), ""));
        }
        Ok(file.replace(old, &new))
    }

    fn is_exact(&self, before: &[u8]) -> bool {
        let Ok(saved) = str::from_utf8(before) else { return false };
        let count = |pattern| saved.matches(pattern).count();
        let uniform_endings =
            count("\r") == 0 || (count("\r") == count("\r\n") && count("\n") == count("\r\n"));
        let plain_match = if self.old_string.is_empty() {
            saved.is_empty()
        } else {
            text::normalize(saved).contains(&self.old_string)
        };
        let line_end_in_question = self.new_string.is_empty() && !self.old_string.ends_with('\n');
        uniform_endings
            && plain_match
            && !line_end_in_question
            && !self.new_string.contains(['\r', BOM])
    }
}

impl Rewrite for Overwrite {
    fn apply(&self, _: Option<&str>) -> Result<String, String> {
        Ok(self.content.clone())
    }

    /// Write replaces a file's CRLF endings with the model's.
    fn is_exact(&self, before: &[u8]) -> bool {
        str::from_utf8(before).is_ok_and(|saved| !saved.contains(['\r', BOM]))
            && !self.content.contains(['\r', BOM])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(file: &str, old: &str, new: &str) -> (Result<String, String>, bool) {
        let edit = Replace { old_string: old.into(), new_string: new.into(), ..Replace::default() };
        (edit.apply(Some(&text::normalize(file))), edit.is_exact(file.as_bytes()))
    }

    #[test]
    fn the_agent_writes_only_plain_replacements() {
        for (file, old, new, result, exact) in [
            ("a\nb\nc\n", "b", "$&", "a\n$&\nc\n", true),
            ("a\r\nb\r\n", "a\nb", "x", "x\n", true),
            ("a\r\nb\n", "a", "x", "x\nb\n", false),
            ("a\nb\nc\n", "b", "", "a\nc\n", false),
            ("a b\nc\n", " b", "", "a\nc\n", false),
            ("“a b c”\n", "\"a b c\"", "\"a b d\"", "\"a b d\"\n", false),
            ("<p>Don’t</p>", "<p>Don't</p>", "<p>{t('no')}</p>", "<p>{t('no')}</p>", false),
            ("é “hi” z\n", "\"hi\"", "'x'", "é 'x' z\n", false),
            (
                "“a” b\nit’s c\n",
                "\"a\" b\nit's c",
                "\"a\" B\nit's \"C\"",
                "“a” B\nit’s \"C\"\n",
                false,
            ),
        ] {
            assert_eq!(check(file, old, new), (Ok(result.into()), exact), "{file:?}");
        }
    }

    #[test]
    fn an_edit_that_no_longer_fits_says_why() {
        assert!(check("a a", "a", "b").0.unwrap_err().contains("2 times"));
        assert!(check("a", "z", "b").0.unwrap_err().contains("not in the file"));
    }
}
