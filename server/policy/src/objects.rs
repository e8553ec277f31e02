//! The ways in which a read-only command can reach an object of git's that no commit has, and so has no name to be masked by.

use std::path::Path;

use crate::shell::Part;

/// Git takes no shorter id.
const SHORTEST_ID: usize = 4;
/// Git leaves these behind from a stash. They are in no branch.
const LEFTOVERS: [&str; 2] = ["AUTO_MERGE", "MERGE_AUTOSTASH"];

/// The revisions in git commands that may be an object's id, as opposed to a ref.
///
/// Each word is judged alone, since what looks like a value or a path may follow an option that is not known.
pub fn named_by_id(parts: &[Part]) -> Vec<String> {
    let mut revisions = Vec::new();
    for Part { words, .. } in
        parts.iter().filter(|it| it.words.first().is_some_and(|it| it == "git"))
    {
        // The other subcommands print no file unless they are given a commit.
        let takes_any = words.iter().any(|word| word == "show" || word == "diff");
        let ends = words.iter().flat_map(|word| word.split(".."));
        let names = ends.filter_map(|end| {
            end.trim_start_matches(['.', '^']).split(['^', '~', ':', '@']).next()
        });
        let suffix = if takes_any { "" } else { "^{commit}" };
        revisions.extend(names.filter_map(id_in).map(|id| format!("{id}{suffix}")));
    }
    revisions
}

/// Git also takes the id at the end of what `git describe` prints.
fn id_in(name: &str) -> Option<&str> {
    let id = name.rsplit("-g").next()?;
    let is_id = id.len() >= SHORTEST_ID && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_leftover = LEFTOVERS.iter().any(|it| name.ends_with(it)) && !name.contains('\n');
    is_id.then_some(id).or(is_leftover.then_some(name))
}

/// Whether a path is in a repository's store of objects.
pub fn is_in_store(path: &Path) -> bool {
    path.iter().skip_while(|name| *name != ".git").any(|name| name == "objects")
}
