//! Finds the file that a command line opens by writing, as `cat > FILE <<EOF` does.
//!
//! Only the plainest forms count. Any other stays a command, and is judged as one.

use std::path::{Path, PathBuf};

use brush_parser::Token;

use super::parse;
use crate::normalise;

/// Where the head of a line is longer than this, it is not a plain one.
const HEAD_BYTES: usize = 2048;

#[derive(Debug, PartialEq)]
pub struct HereDocument {
    pub path: PathBuf,
    pub text: String,
    pub appends: bool,
    /// The lines that follow it.
    pub rest: String,
}

impl HereDocument {
    pub fn opening(line: &str, cwd: &Path) -> Option<Self> {
        let start = line.find("<<").filter(|at| *at < HEAD_BYTES)?;
        let (head, body) = line.split_at(start + line[start..].find('\n')? + 1);
        if head.len() > HEAD_BYTES || head[start + 2..].starts_with(['<', '-']) {
            return None;
        }
        // With one `<`, the tokenizer does not look for the document itself.
        let tokens = parse::tokens(&head.replacen("<<", "<", 1)).ok()?;
        let is_separator =
            |it: &Token| matches!(it, Token::Operator(it, _) if it == "&&" || it == "\n");
        let steps = tokens.split(is_separator).filter(|it| !it.is_empty());
        let steps = Vec::from_iter(steps.map(|it| Vec::from_iter(it.iter().map(Token::to_str))));
        let (last, before) = steps.split_last()?;
        let (["cat", mode @ (">" | ">>"), name, "<", tag]
        | ["cat", "<", tag, mode @ (">" | ">>"), name]) = last[..]
        else {
            return None;
        };
        let place = |word: &str| Some(cwd.join(literal(word).filter(|it| !it.contains(".."))?));
        let path =
            normalise(&place(name).filter(|_| !name.trim_end_matches(['"', '\'']).ends_with('/'))?);
        let is_idle = |step: &Vec<&str>| match step[..] {
            ["cd", folder] => place(folder).is_some_and(|it| normalise(&it) == cwd),
            ["mkdir", "-p", folder] => place(folder).is_some_and(|it| {
                path.parent().is_some_and(|parent| parent.starts_with(normalise(&it)))
            }),
            _ => false,
        };
        let (end, mut lines) = (literal(tag)?, body.split_inclusive('\n'));
        let mut text = String::new();
        loop {
            match lines.next()? {
                line if line.strip_suffix('\n').unwrap_or(line) == end => break,
                line => text += line,
            }
        }
        let is_expanded = end == tag && text.contains(['$', '`', '\\']);
        let is_plain = before.iter().all(is_idle) && head.matches('<').count() == 2;
        let rest = lines.collect::<String>().trim().into();
        (is_plain && !is_expanded && !head.contains('#') && !head.trim_end().ends_with('&'))
            .then_some(Self { path, text, appends: mode == ">>", rest })
    }
}

/// What a word stands for, if the shell does nothing to it but take off its quotes.
fn literal(word: &str) -> Option<&str> {
    let within = |quote: char| {
        word.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote))
    };
    let is_bare = word.chars().all(|it| it.is_alphanumeric() || "_./@+,-".contains(it));
    let text = within('\'').or(within('"').filter(|it| !it.contains(['$', '`', '\\'])));
    text.or(is_bare.then_some(word)).filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(line: &str) -> Option<String> {
        let HereDocument { path, text, appends, rest } =
            HereDocument::opening(line, Path::new("/w"))?;
        Some(format!("{} {appends} {text:?} {rest:?}", path.display()))
    }

    #[test]
    fn the_usual_forms_are_found() {
        for (line, expected) in [
            ("cat > a <<'EOF'\n$x\n EOF\nEOF", r#"/w/a false "$x\n EOF\n" """#),
            ("cat << EOF >> 'a b'\nx\nEOF\n\nmake\n", r#"/w/a b true "x\n" "make""#),
            ("cd /w && mkdir -p s\ncat >s/t/a <<\"E\"\nE\n", r#"/w/s/t/a false "" """#),
        ] {
            assert_eq!(found(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn whatever_the_shell_would_do_more_with_stays_a_command() {
        for head in [
            "cat > $f <<'E'",
            "cat > ~/a <<'E'",
            "cat > *.c <<'E'",
            "cat > \"$(x)\" <<'E'",
            "cat > a <<E",
            "cat > a <<-'E'",
            "cat > a <<'F'",
            "cat b > a <<'E'",
            "cat > a <<'E' && x",
            "cat > a <<'E' &&",
            "cat > a <<'E' &",
            "cat <<'E' | sh",
            "x; cat > a <<'E'",
            "cd s && cat > a <<'E'",
            "mkdir -p s && cat > a <<'E'",
            "cat > s/../a <<'E'",
            "cat > a/ <<'E'",
            "cat 2> a <<'E'",
            "cat > a <<'E' <<'E'",
            "cat > a < 'E' # <<",
            "# cat > a <<'E'",
        ] {
            assert_eq!(found(&format!("{head}\n$x\nE\n")), None, "{head}");
        }
    }
}
