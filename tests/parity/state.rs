//! What a run leaves behind, in a form that two runs can be compared in.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::support::*;

/// At the top of a world: what servers and sockets are using, and so stays between the runs.
const IN_USE: [&str; 2] = ["bin", "run"];
/// There too: what is not the project's.
const NOT_COMPARED: [&str; 3] = ["home", "tmp", "forge"];

const GITS_STATE: &str = r#"
    git status --porcelain --branch; git stash list --format=%s; git config --local --list | sort; git worktree list --porcelain | grep -v ^HEAD
    git for-each-ref --format='%(refname) %(tree) %(subject) %(upstream)'
    find "$(git rev-parse --git-path hooks)" -type f ! -name '*.sample' -printf '%f %m %s\n' 2> /dev/null | sort"#;

pub struct Backup {
    root: PathBuf,
    copy: TempDir,
}

impl Backup {
    pub fn take(world: &World) -> Self {
        let backup =
            Self { root: world.root.clone(), copy: tempfile::tempdir_in("/var/tmp").unwrap() };
        backup.run(r#"cd "$1"; for it in $(ls -A | grep -vx "$3"); do cp -a "$it" "$2"; done"#);
        backup
    }

    /// The folders at the top stay the same ones, as a server may be working in one.
    pub fn restore(&self) {
        self.run(
            r#"cd "$1"; for it in $(ls -A | grep -vx "$3"); do
                chmod -R u+w "$it"; [ -d "$2/$it" ] && find "$it" -mindepth 1 -delete || rm -r "$it"
            done; cp -a "$2"/* ."#,
        );
    }

    fn run(&self, script: &str) {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-ec", script, "sh"])
            .args([&self.root, self.copy.path()])
            .arg(IN_USE.join("\n"));
        assert!(shell.status().unwrap().success());
    }
}

/// Each file with its mode and content, and each checkout with git's account of it.
pub fn of(world: &World, unstable: &[&str]) -> BTreeMap<PathBuf, String> {
    let mut state = BTreeMap::new();
    let mut entries = WalkDir::new(&world.root).min_depth(1).into_iter();
    while let Some(entry) = entries.next().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name().to_str().unwrap());
        let is_passed_over = entry.depth() == 1
            && IN_USE.iter().chain(&NOT_COMPARED).any(|it| *it == name)
            || unstable.iter().any(|it| path.ends_with(it));
        let account = match () {
            _ if is_passed_over => String::new(),
            _ if name.ends_with(".git") => {
                let checkout = if name == ".git" { path.parent().unwrap() } else { path };
                world.shell(&format!("set +e; cd {checkout:?}; {GITS_STATE}"))
            }
            _ if entry.path_is_symlink() => format!("-> {}", path.read_link().unwrap().display()),
            _ => {
                let bytes =
                    if entry.file_type().is_file() { world.bytes(path) } else { Vec::new() };
                format!(
                    "{:o} {}",
                    path.metadata().unwrap().permissions().mode(),
                    bytes.escape_ascii()
                )
            }
        };
        if entry.file_type().is_dir() && (is_passed_over || name.ends_with(".git")) {
            entries.skip_current_dir();
        }
        state.insert(path.into(), account);
    }
    state
}

#[track_caller]
pub fn assert_same(ours: &BTreeMap<PathBuf, String>, theirs: &BTreeMap<PathBuf, String>) {
    for path in ours.keys().chain(theirs.keys()) {
        assert_eq!(
            ours.get(path),
            theirs.get(path),
            "{} differs; the bare CLI's is on the right",
            path.display()
        );
    }
}

/// Without the times that things took.
pub fn steady(text: &str) -> String {
    let is_time = |word: &&str| {
        let number = word
            .trim_end_matches([',', ')', '.'])
            .strip_suffix('s')
            .map(|it| it.trim_end_matches('m'));
        number.is_some_and(|it| it.trim_start_matches('(').parse::<f32>().is_ok())
    };
    let line = |line: &str| Vec::from_iter(line.split(' ').filter(|word| !is_time(word))).join(" ");
    Vec::from_iter(text.lines().map(line)).join("\n")
}
