//! The folders that a conversation works in: its workspace, and those that the user has let it take in.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub root: PathBuf,
    /// Real paths. One may be a single file, or hold the root.
    pub included: Vec<PathBuf>,
}

impl Scope {
    /// What reviews and the journal call a real path: relative if it is in the workspace, and otherwise absolute. Either
    /// way, joining it to the root gives the path back. `None` if it is out of scope.
    pub fn name_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_included = || self.included.iter().any(|folder| path.starts_with(folder));
        path.strip_prefix(&self.root).ok().or_else(|| is_included().then_some(path))
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.name_of(path).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_one_name_also_where_an_included_folder_holds_the_workspace() {
        let scope = Scope { root: "/repo/web".into(), included: vec!["/repo".into()] };
        for (path, name) in [
            ("/repo/web/a", Some("a")),
            ("/repo/api/a", Some("/repo/api/a")),
            ("/repository/a", None),
        ] {
            assert_eq!(scope.name_of(path.as_ref()), name.map(Path::new));
        }
    }
}
