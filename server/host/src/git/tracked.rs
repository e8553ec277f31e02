//! The names in a repository's index.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Paths are relative to the top of the checkout.
#[derive(Debug, Default)]
pub(crate) struct Tracked {
    /// What `git ls-files -z` printed, which is sorted.
    listing: Vec<u8>,
    names: Vec<Name>,
}

#[derive(Debug)]
struct Name {
    span: Range<usize>,
    /// The sum of the hashes of this name and all before it, so that any run of names has a cheap fingerprint.
    hash_sum: u64,
}

impl Tracked {
    pub(super) fn new(listing: Vec<u8>) -> Self {
        let (mut names, mut start, mut hash_sum) = (Vec::new(), 0, 0_u64);
        for name in listing.split(|byte| *byte == 0).take_while(|name| !name.is_empty()) {
            let mut hasher = DefaultHasher::new();
            hasher.write(name);
            hash_sum = hash_sum.wrapping_add(hasher.finish());
            names.push(Name { span: start..start + name.len(), hash_sum });
            start += name.len() + 1;
        }
        Self { listing, names }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.names.iter().map(|name| Path::new(OsStr::from_bytes(self.bytes(name))))
    }

    /// Whether `path` is tracked, or is a folder with something tracked in it.
    pub fn holds(&self, path: &Path) -> bool {
        let wanted = path.as_os_str().as_bytes();
        self.names.binary_search_by(|name| self.bytes(name).cmp(wanted)).is_ok()
            || !self.below(path).is_empty()
    }

    /// Changes when a name under `folder` is added or removed.
    pub fn fingerprint(&self, folder: &Path) -> u64 {
        let sum_before =
            |index: usize| index.checked_sub(1).map_or(0, |it| self.names[it].hash_sum);
        let below = self.below(folder);
        sum_before(below.end).wrapping_sub(sum_before(below.start))
    }

    fn below(&self, folder: &Path) -> Range<usize> {
        let prefix = folder.join("");
        let prefix = prefix.as_os_str().as_bytes();
        let start = self.names.partition_point(|name| self.bytes(name) < prefix);
        start..start + self.names[start..].partition_point(|it| self.bytes(it).starts_with(prefix))
    }

    fn bytes(&self, name: &Name) -> &[u8] {
        &self.listing[name.span.clone()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_told_from_names_that_start_like_it() {
        let tracked = |names: &str| Tracked::new(names.replace(' ', "\0").into());
        let before = tracked("a.b a/x a/y/z ab ");
        let held = ["a", "a.b", "a/y", "a/y/z", "ab", "a/z", "a.", "b"];
        let expected = [true, true, true, true, true, false, false, false];
        assert_eq!(held.map(|path| before.holds(path.as_ref())), expected);

        let after = tracked("a.b a/w a/y/z ab ");
        let is_same = |it: &str| before.fingerprint(it.as_ref()) == after.fingerprint(it.as_ref());
        assert_eq!(["", "a", "a/y", "b"].map(is_same), [false, false, true, true]);
    }
}
