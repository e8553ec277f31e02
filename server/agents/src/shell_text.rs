//! Finds the commands in a shell line without parsing it, to match an agent's own rules and hooks against. These only
//! tighten: the gate has its analyser parse the line.

/// Words that leave the next one to be the program.
const LEADERS: &str =
    "! { command do elif else env exec if nice nohup sudo then time until while xargs";

/// Each command, with its quotes dropped and single spaces between its words.
pub fn commands(line: &str) -> Vec<String> {
    let line = without_prose(line).replace("\\\n", " ").replace(['\'', '"', '\\'], "");
    let line = line.replace(">&", ">").replace("&>", ">");
    let commands = line.split(|it| "\n;&|()`".contains(it));
    let commands = commands.map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
    commands.filter(|it| !it.is_empty()).collect()
}

/// One of those from the name of its program on.
pub fn from_program(mut command: &str) -> &str {
    while let Some((first, rest)) = command.split_once(' ')
        && (first.contains('=') || LEADERS.split(' ').any(|it| it == first))
    {
        command = rest;
    }
    let program = command.split(' ').next().filter(|it| it.starts_with('/'));
    &command[program.and_then(|it| it.rfind('/')).map_or(0, |slash| slash + 1)..]
}

/// Whether some of what [`commands`] finds may be prose, such as a line of a commit message.
pub fn may_hold_prose(line: &str) -> bool {
    ["$(", "`", "\\", "<<", "#"].iter().any(|it| line.contains(it))
}

/// Joins the words of a quoted argument, unless it could hold a command.
fn without_prose(line: &str) -> String {
    if may_hold_prose(line) {
        return line.into();
    }
    let mut quote = None;
    let joined = line.chars().map(|it| {
        match quote {
            None if "'\"".contains(it) => quote = Some(it),
            Some(open) if open == it => quote = None,
            Some(_) if it.is_whitespace() || ";&|()".contains(it) => return '_',
            _ => {}
        }
        it
    });
    joined.collect()
}
