//! Cuts a command line into the steps that can be run again apart, and says what each is for.

use brush_parser::ast::{
    self, AndOr, Command, CommandPrefixOrSuffixItem as Item, IoRedirect, SeparatorOperator,
};
use serde::{Deserialize, Serialize};

use super::parse;
use super::test_programs::runs_tests;
use crate::paths::{base_name, listed};
use crate::programs::read_only;

const SETTINGS: &str = "cd pushd popd source . export set unset eval nvm conda pyenv";
/// Beside the readers, these leave nothing that a project needs.
const INCIDENTAL: &str = "git sleep kill pkill wait true : exit";
/// A command with one of these words goes on until it is stopped.
const SERVING: &str = "dev start serve watch --watch preview runserver http.server uvicorn";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Shell text, which can be joined to others by `&&`.
    pub text: String,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// It changes the shell for the steps that follow.
    Setting,
    Test,
    Install,
    Other,
}

/// Leaves out what only reads, what git does, servers, and whatever has a here-document.
pub fn find_steps(line: &str) -> Vec<Step> {
    let Ok(program) = parse::program(line) else { return Vec::new() };
    let items = program.complete_commands.iter().flat_map(|list| &list.0);
    let of_item = |ast::CompoundListItem(list, separator): &_| match separator {
        SeparatorOperator::Sequence => of_list(list),
        SeparatorOperator::Async => Vec::from_iter(installs_in_background(of_list(list))),
    };
    items.flat_map(of_item).collect()
}

fn of_list(list: &ast::AndOrList) -> Vec<Step> {
    let mut steps = vec![step(&list.first)];
    for next in &list.additional {
        match next {
            AndOr::And(pipeline) => steps.push(step(pipeline)),
            // What follows `||` is for when something has failed, or was found to be missing.
            AndOr::Or(pipeline) => {
                let Some(mut install) = step(pipeline).filter(Step::installs) else { continue };
                if let Some(first) = steps.pop().flatten().filter(Step::installs) {
                    install.text = format!("{{ {} || {}; }}", first.text, install.text);
                }
                steps.push(Some(install));
            }
        }
    }
    steps.into_iter().flatten().collect()
}

fn installs_in_background(mut steps: Vec<Step>) -> Option<Step> {
    steps.truncate(steps.iter().rposition(Step::installs)? + 1);
    steps.retain(|it| it.installs() || it.purpose == Purpose::Setting);
    let text = Vec::from_iter(steps.iter().map(|it| &*it.text)).join(" && ");
    let text = if steps.len() > 1 { format!("( {text} )") } else { text };
    Some(Step { text, purpose: Purpose::Install })
}

impl Step {
    fn installs(&self) -> bool {
        self.purpose == Purpose::Install
    }
}

fn step(pipeline: &ast::Pipeline) -> Option<Step> {
    let purposes = Vec::from_iter(pipeline.seq.iter().map(purpose));
    // A reader at the end, such as `tail`, would only hide the step's status.
    let last = purposes.iter().rposition(Option::is_some)?;
    let text = Vec::from_iter(pipeline.seq[..=last].iter().map(Command::to_string)).join(" | ");
    let text = text.trim_end_matches(" 2>& 1").to_owned();
    let is_whole = !text.contains("<<") && parse::program(&text).is_ok();
    Some(Step { text, purpose: purposes.into_iter().flatten().next()? }).filter(|_| is_whole)
}

fn purpose(command: &Command) -> Option<Purpose> {
    let simple = match command {
        Command::Simple(simple) => simple,
        // It waits for something, such as a server.
        Command::Compound(ast::CompoundCommand::UntilClause(_), _) => return None,
        _ => return Some(Purpose::Other),
    };
    let suffix = || simple.suffix.iter().flat_map(|it| &it.0);
    let arguments = suffix().filter_map(|it| match it {
        Item::Word(word) | Item::AssignmentWord(_, word) => Some(word),
        _ => None,
    });
    let words = Vec::from_iter(
        simple.word_or_name.iter().chain(arguments).map(|it| it.value.replace(['"', '\''], "")),
    );
    let writes = suffix().any(|it| {
        let is_file = |it: &IoRedirect| it.to_string().contains('>') && !it.to_string().contains(">&");
        matches!(it, Item::IoRedirect(redirect) if is_file(redirect) && !redirect.to_string().ends_with("/dev/null"))
    });
    match words.first().map(|it| base_name(it)) {
        None => Some(Purpose::Setting),
        Some(_) if listed(SETTINGS, &words[0]) && !words.iter().any(|it| it == "install") => {
            Some(Purpose::Setting)
        }
        Some(_) if runs_tests(&words) => Some(Purpose::Test),
        Some(name)
            if !writes && (listed(INCIDENTAL, name) || read_only::reading(&words).is_some()) =>
        {
            None
        }
        Some(_) if words.iter().take(4).any(|it| listed("install i add ci sync venv", it)) => {
            Some(Purpose::Install)
        }
        Some(_) if words.iter().take(6).any(|it| listed(SERVING, it)) => None,
        Some(_) => Some(Purpose::Other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_into_what_matters() {
        for (line, expected) in [
            (
                "npm install left-pad 2>&1 | tail -5 && npm test",
                "Install npm install left-pad; Test npm test",
            ),
            ("cd web; ls; git commit -am 'a b' || echo no", "Setting cd web"),
            (
                ". .venv/bin/activate && pip install -r 'a b'*.txt",
                "Setting . .venv/bin/activate; Install pip install -r 'a b'*.txt",
            ),
            ("cat > a.js <<EOF\nx\nEOF\nmake gen\nnpm start &", "Other make gen"),
            ("[ -d node_modules ] || npm install", "Install npm install"),
            ("python -c 'import x' || pip install x", "Install pip install x"),
            ("npm ci || npm i", "Install { npm ci || npm i; }"),
            ("cd web && npm i x && node a.js & sleep 2", "Install ( cd web && npm i x )"),
            ("npm i; timeout 20 npm run dev | tail", "Install npm i"),
            ("echo x > out; echo y > /dev/null", "Other echo x > out"),
        ] {
            let steps =
                find_steps(line).into_iter().map(|it| format!("{:?} {}", it.purpose, it.text));
            assert_eq!(Vec::from_iter(steps).join("; "), expected);
        }
    }
}
