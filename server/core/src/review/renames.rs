//! Finds the added files that are deleted ones under a new name, edited or not.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::version::Version;

/// A line that this many deleted files share tells none of them apart, and would make the search quadratic.
const COMMON: usize = 8;

/// Pairs of indexes into `deleted` and `added`. Two files pair if at least half of the lines of each are in both.
pub fn pair_renames(
    deleted: &[(&Path, &Version)],
    added: &[(&Path, &Version)],
) -> Vec<(usize, usize)> {
    let (old, new): (Vec<_>, Vec<_>) = (
        deleted.iter().map(|it| lines(it.1)).collect(),
        added.iter().map(|it| lines(it.1)).collect(),
    );
    let mut holders: HashMap<&[u8], Vec<usize>> = HashMap::new();
    let mut twins: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, (path, version)) in deleted.iter().enumerate() {
        for line in &old[index] {
            holders.entry(line).or_default().push(index);
        }
        twins.entry((version.digest(), path.file_name())).or_default().push(index);
    }

    let mut candidates = Vec::new();
    for (to, (path, version)) in added.iter().enumerate() {
        let mut telling: HashMap<usize, usize> = HashMap::new();
        let sharers = new[to].iter().filter_map(|line| holders.get(line));
        for from in sharers.filter(|files| files.len() <= COMMON).flatten() {
            *telling.entry(*from).or_default() += 1;
        }
        let mut likeliest: Vec<usize> = telling.keys().copied().collect();
        likeliest.sort_by_key(|from| (std::cmp::Reverse(telling[from]), *from));
        likeliest.truncate(COMMON);
        // A folder that is moved may hold many files with the same content.
        let twin = twins.get_mut(&(version.digest(), path.file_name())).and_then(Vec::pop);
        for from in likeliest.into_iter().chain(twin.filter(|_| version.digest().is_some())) {
            let shared = old[from].intersection(&new[to]).count();
            let percent = match () {
                _ if deleted[from].1.digest() == version.digest() => 101,
                _ if deleted[from].1.text().is_none() || version.text().is_none() => 0,
                _ => shared * 100 / old[from].len().max(new[to].len()).max(1),
            };
            let has_same_name = deleted[from].0.file_name() == path.file_name();
            if percent >= 50 {
                candidates.push((std::cmp::Reverse((percent, has_same_name)), from, to));
            }
        }
    }
    candidates.sort();
    let (mut taken_old, mut taken_new) = (HashSet::new(), HashSet::new());
    let mut pairs = Vec::new();
    for (_, from, to) in candidates {
        if !taken_old.contains(&from) && taken_new.insert(to) {
            taken_old.insert(from);
            pairs.push((from, to));
        }
    }
    pairs
}

fn lines(version: &Version) -> HashSet<&[u8]> {
    let lines = version.bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.is_empty()).collect()
}
