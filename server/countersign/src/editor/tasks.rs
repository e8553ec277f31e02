//! Comments such as `// agent: add tests`, and whether the user typed one or it came with the file.

use std::collections::HashSet;

const COMMENT_MARKS: [&str; 8] = ["//", "#", "--", "/*", "*", ";", "%", "<!--"];

/// The task in a line's comment.
pub fn task_in(line: &str) -> Option<&str> {
    let (before, task) = line.split_once("agent:")?;
    let is_comment = COMMENT_MARKS.iter().any(|mark| before.trim_end().ends_with(mark));
    Some(task.trim().trim_end_matches("*/").trim_end_matches("-->").trim_end())
        .filter(|task| is_comment && !task.is_empty())
}

/// The mentions and commands in a buffer's tasks that were read from the disk, where a model may have put them.
#[derive(Default)]
pub struct Untyped {
    earlier: HashSet<String>,
    /// From the file's latest version, which may turn out to be the editor's own save.
    latest: HashSet<String>,
}

impl Untyped {
    /// Notes those that a new version of the file has and the buffer does not have yet.
    pub fn note(&mut self, file: &str, buffer: &str) {
        let in_buffer: HashSet<&str> = in_tasks(buffer).collect();
        self.earlier.extend(self.latest.drain());
        self.latest
            .extend(in_tasks(file).filter(|word| !in_buffer.contains(word)).map(String::from));
    }

    /// A save can reach the disk before the news of the typing that it holds.
    pub fn latest_was_a_save(&mut self) {
        self.latest.clear();
    }

    pub fn has_part_of(&self, task: &str) -> bool {
        active_words(task).any(|word| self.earlier.contains(word) || self.latest.contains(word))
    }
}

fn in_tasks(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(task_in).flat_map(active_words)
}

/// The words that could be a mention or a command, without the punctuation that may follow one.
fn active_words(task: &str) -> impl Iterator<Item = &str> {
    let command = task.split_whitespace().next().filter(|word| word.starts_with(['/', '$']));
    let mentions = task.split_whitespace().filter_map(|word| Some(&word[word.find('@')?..]));
    command
        .into_iter()
        .chain(mentions)
        .map(|word| word.trim_end_matches(|it: char| it.is_ascii_punctuation()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_from_the_file_stays_untyped_however_its_comment_is_edited() {
        let mut untyped = Untyped::default();
        let file = "# agent: see @theirs.txt\n// agent: /init\n# agent: @mine.txt\n@override\n";
        untyped.note(file, "# agent: @mine.txt\n");
        for task in ["see @theirs.txt", "read (@theirs.txt), and @mine.txt", "/init now"] {
            assert!(untyped.has_part_of(task), "{task}");
        }
        for task in ["see @mine.txt", "add @override", "see /init", "/review"] {
            assert!(!untyped.has_part_of(task), "{task}");
        }
    }
}
