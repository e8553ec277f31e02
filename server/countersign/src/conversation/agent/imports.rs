//! Keeps secret and denied files out of the instructions that an agent loads by itself, where `@path` brings in a file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use countersign_agents::Kind;
use countersign_core::limits;
use countersign_host::file_facts;
use countersign_policy::files::{SECRET_GLOBS, is_secret};
use countersign_policy::normalise;

use super::reads::in_any_case;
use crate::analyser::rebase;
use crate::denied::Denied;
use crate::failure::{Result, fail};
use crate::project::Project;

/// No path is longer.
const PATH_BYTES: usize = 4096;

/// Globs for what must not be loaded, as an agent that works in `root` names it.
pub(super) fn forbidden(project: &Project, kind: &Kind, root: &Path) -> Result<Vec<String>> {
    let denied = Denied::load(project)?;
    let hidden = project.setup.hidden();
    let is_withheld = |real: &Path| {
        let mut folders = denied.folders().chain(hidden.iter().map(PathBuf::as_path));
        is_secret(real) || folders.any(|folder| real.starts_with(folder))
    };
    let mut links = imported(project.root(), kind)?;
    links.retain(|name| name.canonicalize().is_ok_and(|real| real != *name && is_withheld(&real)));

    let mut globs: Vec<_> =
        SECRET_GLOBS.iter().map(|glob| format!("**/{}", in_any_case(glob))).collect();
    for path in denied.folders().chain(links.iter().map(PathBuf::as_path)) {
        let glob = glob_of(&rebase(path, project.root(), root));
        globs.extend([format!("{glob}/**"), glob]);
    }
    Ok(globs)
}

/// Dialects escape differently, whereas `?` stands for one character in all of them.
pub(super) fn glob_of(path: &Path) -> String {
    path.to_string_lossy().replace(|it| r#"*[]{}()!+@|\""#.contains(it), "?")
}

/// The instruction files, and every file that they may import at any remove, by the names under which they are reached.
fn imported(workspace: &Path, kind: &Kind) -> Result<Vec<PathBuf>> {
    let starts =
        kind.own_instructions.iter().flat_map(|it| file_facts::files_under(&workspace.join(it)));
    let mut names: Vec<PathBuf> = starts.take(limits::IMPORTS + 1).collect();
    let (mut read, mut tried, mut next) = (HashSet::new(), names.len(), 0);
    while let Some(name) = names.get(next).cloned() {
        next += 1;
        let Some(real) = name.canonicalize().ok().filter(|real| read.insert(real.clone())) else {
            continue;
        };
        let text =
            String::from_utf8_lossy(&file_facts::contents(&real).unwrap_or_default()).into_owned();
        for path in mentions(&text) {
            tried += 1;
            if tried > limits::IMPORTS {
                fail!(
                    "{} has too many `@` imports to check. Shorten the project's instructions.",
                    name.display()
                );
            }
            let folders = HashSet::from([name.parent(), real.parent()]).into_iter().flatten();
            names.extend(folders.map(|it| normalise(&it.join(&path))).filter(|it| it.is_file()));
        }
    }
    Ok(names)
}

/// Each `@path`, and each start of one that Markdown or punctuation may end.
fn mentions(text: &str) -> impl Iterator<Item = String> {
    text.split('@').skip(1).flat_map(|rest| {
        let spaced = rest.replace("\\ ", "\0");
        let word = spaced.split(char::is_whitespace).next().unwrap_or_default();
        let word = word.replace('\0', " ").replace('\\', "");
        let ends =
            word.match_indices(|it: char| it.is_ascii_punctuation() && it != '/').map(|(at, _)| at);
        let ends: Vec<_> =
            ends.chain([word.len()]).filter(|end| (1..=PATH_BYTES).contains(end)).collect();
        ends.into_iter().map(move |end| word[..end].to_owned())
    })
}
