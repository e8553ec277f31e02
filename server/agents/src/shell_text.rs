//! Finds the commands in a shell line without parsing it, to match an agent's own rules and hooks against. These only
//! tighten: the gate has its analyser parse the line.

/// Words that leave the next one to be the program.
const LEADERS: &str =
    "! { command do elif else env exec if nice nohup sudo then time until while xargs";
const SHELLS: [&str; 4] = ["bash", "dash", "sh", "zsh"];
const SEPARATORS: &str = "\n;&|()`";

pub struct Command {
    /// As it is written.
    pub text: String,
    /// With its quotes dropped, single spaces between its words, and `_` for each space inside a word.
    pub words: String,
}

/// With those in the script of an `sh -c`.
pub fn commands(line: &str) -> Vec<Command> {
    let mut all = split(line);
    let inner = |command: &Command| {
        let words = shlex::split(&command.text)?;
        let shell = words.iter().position(|it| SHELLS.contains(&from_program(it)))?;
        let flag = words[shell..].iter().position(|it| it.starts_with('-') && it.ends_with('c'))?;
        Some(split(words.get(shell + flag + 1)?))
    };
    all.extend(Vec::from_iter(all.iter().filter_map(inner).flatten()));
    all
}

/// A command's words from the name of its program on.
pub fn from_program(mut words: &str) -> &str {
    while let Some((first, rest)) = words.split_once(' ')
        && (first.contains('=') || LEADERS.split(' ').any(|it| it == first))
    {
        words = rest;
    }
    let program = words.split(' ').next().filter(|it| it.starts_with('/'));
    &words[program.and_then(|it| it.rfind('/')).map_or(0, |slash| slash + 1)..]
}

/// Whether quotes cannot be trusted to tell prose from commands. Some of what [`commands`] finds may then be prose.
pub fn may_hold_prose(line: &str) -> bool {
    let mut quote = None;
    line.char_indices().any(|(place, it)| {
        if ['\'', '"'].contains(&it) && quote.is_none_or(|open| open == it) {
            quote = quote.xor(Some(it));
        }
        let marks: &[&str] = match quote {
            Some('\'') => &[],
            Some(_) => &["$(", "`", "\\"],
            None => &["$(", "`", "\\", "<<", "#", "$'"],
        };
        marks.iter().any(|mark| line[place..].starts_with(mark))
    })
}

fn split(line: &str) -> Vec<Command> {
    let heeds_quotes = !may_hold_prose(line);
    let (mut parts, mut quote, mut previous) = (vec![(String::new(), String::new())], None, ' ');
    let line = line.replace("\\\n", " ");
    let mut characters = line.chars().peekable();
    while let Some(it) = characters.next() {
        let is_redirect = it == '&' && (previous == '>' || characters.peek() == Some(&'>'));
        previous = it;
        if quote.is_none() && SEPARATORS.contains(it) && !is_redirect {
            parts.push(Default::default());
            continue;
        }
        let Some((text, words)) = parts.last_mut() else { break };
        text.push(it);
        match it {
            '\'' | '"' if heeds_quotes && quote.is_none_or(|open| open == it) => {
                quote = quote.xor(Some(it))
            }
            '\'' | '"' | '\\' => {}
            _ if quote.is_some() && it.is_whitespace() => words.push('_'),
            _ => words.push(it),
        }
    }
    let command = |(text, words): (String, String)| Command {
        text: text.trim().into(),
        words: Vec::from_iter(words.split_whitespace()).join(" "),
    };
    parts.into_iter().map(command).filter(|it| !it.words.is_empty()).collect()
}
