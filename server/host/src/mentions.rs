//! Fuzzy completion of `@` mentions, from a file list that is refreshed in the background.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::limits;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use crate::git::Git;
use crate::ignores::Rules;
use crate::paths::{self, Workspace};

/// How long a query waits for the first walk, before it answers with nothing.
const FIRST_WAIT: Duration = Duration::from_secs(2);
/// A query waits for a refresh only where the last walk was this quick.
const REFRESH_WAIT: Duration = Duration::from_millis(20);
/// A list stays fresh for this many times as long as it took to make, so walking takes a small share of a core.
const FRESH_WALKS: u32 = 10;
const FILES_PER_THREAD: usize = 10_000;

/// A workspace's files. Clones share one list, which is first made by the first query.
#[derive(Clone)]
pub struct Index {
    workspace: Workspace,
    git: Git,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Completions {
    /// Relative to the workspace root, best first.
    pub paths: Vec<String>,
    /// The walk reached a limit or has not finished, so a better match may exist.
    pub is_partial: bool,
}

#[derive(Default)]
struct State {
    list: Option<Arc<List>>,
    is_walking: bool,
}

struct List {
    /// The shallow ones first. A folder ends with a slash.
    paths: Vec<Box<str>>,
    is_partial: bool,
    finished: Instant,
    took: Duration,
}

impl Index {
    pub fn new(workspace: Workspace, git: Git) -> Self {
        Self { workspace, git, shared: Arc::default() }
    }

    /// At most `count` files that match every word of `query`. Blocks, for up to two seconds on the first call.
    pub fn complete(&self, query: &str, count: usize) -> Completions {
        match self.list() {
            Some(list) => {
                Completions { paths: best(&list.paths, query, count), is_partial: list.is_partial }
            }
            None => Completions { paths: Vec::new(), is_partial: true },
        }
    }

    /// What is below a folder, from the root. Blocks, as [`Self::complete`] does.
    pub fn below(&self, folder: &std::path::Path) -> Vec<String> {
        let Some(list) = self.list() else { return Vec::new() };
        let is_below =
            |it: &&str| std::path::Path::new(it).parent().is_some_and(|it| it.starts_with(folder));
        list.paths.iter().map(|it| &**it).filter(is_below).map(String::from).collect()
    }

    fn list(&self) -> Option<Arc<List>> {
        let (state, walked) = &*self.shared;
        let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
        let is_stale = state
            .list
            .as_ref()
            .is_none_or(|list| list.finished.elapsed() > list.took * FRESH_WALKS);
        if is_stale && !state.is_walking {
            let index = self.clone();
            state.is_walking = std::thread::Builder::new().spawn(move || index.refresh()).is_ok();
        }
        let wait = match &state.list {
            None => FIRST_WAIT,
            Some(list) if list.took < REFRESH_WAIT => REFRESH_WAIT,
            Some(_) => Duration::ZERO,
        };
        let waited = walked.wait_timeout_while(state, wait, |state| state.is_walking);
        waited.unwrap_or_else(PoisonError::into_inner).0.list.clone()
    }

    fn refresh(&self) {
        let list = Some(Arc::new(walk(&self.workspace, &self.git, limits::WALK_ENTRIES)));
        let (state, walked) = &*self.shared;
        *state.lock().unwrap_or_else(PoisonError::into_inner) = State { list, is_walking: false };
        walked.notify_all();
    }
}

/// Breadth first, so that a walk cut short keeps the files nearest the root.
fn walk(workspace: &Workspace, git: &Git, mut entries_left: usize) -> List {
    let started = Instant::now();
    let (mut paths, mut is_partial) = (Vec::new(), false);
    let mut folders = VecDeque::from([(String::new(), 0, Rules::above(git, workspace.root()))]);
    while let Some((prefix, depth, rules)) = folders.pop_front() {
        if entries_left == 0 || depth > limits::WALK_DEPTH || started.elapsed() > limits::WALK_TIME
        {
            is_partial = true;
            break;
        }
        let folder = workspace.root().join(&prefix);
        let Ok(mut listing) = fs::read_dir(&folder) else { continue };
        let entries = listing.by_ref().take(entries_left).flatten();
        let mut entries: Vec<_> = entries
            .filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?)))
            .collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries_left -= entries.len();
        is_partial |= listing.next().is_some();

        let rules = rules.entering(&folder).with_file_of(&folder, &folder);
        for (name, kind) in entries {
            // A name that is not UTF-8 cannot be typed into a prompt.
            let Some(name) = name.to_str().filter(|name| !paths::is_in_git(name.as_ref())) else {
                continue;
            };
            if rules.ignores(&folder.join(name), kind.is_dir()) {
                continue;
            }
            if kind.is_dir() {
                let inner = format!("{prefix}{name}/");
                paths.push(inner.as_str().into());
                folders.push_back((inner, depth + 1, rules.clone()));
            } else if kind.is_file() {
                paths.push([&prefix, name].concat().into());
            }
        }
    }
    List { paths, is_partial, finished: Instant::now(), took: started.elapsed() }
}

fn best(paths: &[Box<str>], query: &str, count: usize) -> Vec<String> {
    if query.len() > limits::MENTION_QUERY_BYTES {
        return Vec::new();
    }
    let query = query.strip_prefix("./").unwrap_or(query);
    let pattern = &Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    if pattern.atoms.is_empty() {
        return paths.iter().take(count).map(|path| path.to_string()).collect();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut shares = paths.chunks(paths.len().div_ceil(cores).max(FILES_PER_THREAD));
    let own_share = shares.next().unwrap_or_default();
    let mut ranked = std::thread::scope(|scope| {
        let others: Vec<_> =
            shares.map(|share| scope.spawn(move || rank(share, query, pattern, count))).collect();
        let mut ranked = rank(own_share, query, pattern, count);
        ranked.extend(others.into_iter().filter_map(|thread| thread.join().ok()).flatten());
        ranked
    });
    ranked.sort_unstable();
    ranked.into_iter().take(count).map(|rank| rank.path.to_owned()).collect()
}

/// Sorts best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank<'a> {
    score: Reverse<u32>,
    only_folders_match: bool,
    length: usize,
    path: &'a str,
}

/// The best `count` matches, in no order.
fn rank<'a>(paths: &'a [Box<str>], query: &str, pattern: &Pattern, count: usize) -> Vec<Rank<'a>> {
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let mut score = |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
    // A path that holds the query's own text is taken for the closest match.
    let perfect = Reverse(score(&query.replace(' ', "/")).unwrap_or(u32::MAX));
    let mut best = BinaryHeap::new();
    for path in paths {
        let at_best = |score| Rank { score, only_folders_match: false, length: path.len(), path };
        let may_enter = |score| best.len() < count || best.peek() > Some(&at_best(score));
        if !may_enter(perfect) {
            continue;
        }
        let Some(path_score) = score(path).map(Reverse).filter(|it| may_enter(*it)) else {
            continue;
        };
        let only_folders_match = path.rsplit('/').next().and_then(&mut score).is_none();
        best.push(Rank { only_folders_match, ..at_best(path_score) });
        if best.len() > count {
            best.pop();
        }
    }
    best.into_vec()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::disk::tests::Project;

    fn project(names: &[&str]) -> (Project, Index) {
        let project = Project::with(&names.iter().map(|name| (*name, "")).collect::<Vec<_>>());
        let index = Index::new(project.workspace.clone(), Git::default());
        (project, index)
    }

    #[test]
    fn the_closest_name_comes_first() {
        let odd = "docs/Café $5 [100%] #1.md";
        let (_project, index) =
            project(&["server/a.rs", "src/deep/server.rs", "src/observer.rs", "src/main.rs", odd]);
        assert_eq!(index.complete("server", 2).paths, ["src/deep/server.rs", "server/"]);
        for query in ["smain", "./src/main", "MAIN src"] {
            assert_eq!(index.complete(query, 9).paths, ["src/main.rs"], "{query}");
        }
        for query in ["cafe", "café", "$5 [100%]", odd] {
            assert_eq!(index.complete(query, 9).paths, [odd], "{query}");
        }
        for query in ["!main", "zzz", &"s".repeat(1 << 20)] {
            assert_eq!(index.complete(query, 9), Completions { paths: vec![], is_partial: false });
        }
    }

    #[test]
    fn the_best_match_is_found_in_any_threads_share() {
        let paths: Vec<Box<str>> =
            (0..3 * FILES_PER_THREAD).rev().map(|n| format!("file{n}.rs").into()).collect();
        assert_eq!(best(&paths, "file", 2), ["file0.rs", "file1.rs"]);
        assert_eq!(best(&paths, "file29999", 2), ["file29999.rs"]);
    }

    #[test]
    fn ignored_files_symlinks_and_git_are_not_offered() {
        let (project, index) =
            project(&["a/kept", "a/x.log", "out/x", ".git/config", "../outside/x", "z"]);
        project.write(".gitignore", "*.log\n/out\n");
        symlink("../outside", project.at("folder")).unwrap();
        symlink("z", project.at("file")).unwrap();
        assert_eq!(index.complete("", 9).paths, [".gitignore", "a/", "z", "a/kept"]);
    }

    #[test]
    fn a_new_file_appears_once_the_list_is_stale() {
        let (project, index) = project(&["old"]);
        assert_eq!(index.complete("", 9).paths, ["old"]);
        fs::rename(project.at("old"), project.at("new")).unwrap();
        let appeared = (0..500).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            index.complete("", 9).paths == ["new"]
        });
        assert!(appeared);
    }

    #[test]
    fn a_walk_that_reaches_a_limit_says_so() {
        let (project, index) = project(&["top", "sub/a", "sub/b"]);
        let walked = [2, 3, 4]
            .map(|limit| walk(&project.workspace, &Git::default(), limit))
            .map(|list| (list.paths.len(), list.is_partial));
        assert_eq!(walked, [(2, true), (3, true), (4, false)]);
        project.write(format!("{}file", "d/".repeat(100)), "");
        assert!(index.complete("", 9).is_partial);
    }
}
