//! The names that watched processes have given one file. A write through one changes all.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Links {
    /// The place of each name's file in `files`.
    places: HashMap<PathBuf, usize>,
    files: Vec<BTreeSet<PathBuf>>,
}

impl Links {
    pub fn add(&mut self, file: &Path, name: &Path) {
        self.remove(name);
        let place = *self.places.entry(file.into()).or_insert(self.files.len());
        if place == self.files.len() {
            self.files.push([file.into()].into());
        }
        self.files[place].insert(name.into());
        self.places.insert(name.into(), place);
    }

    pub fn remove(&mut self, name: &Path) {
        if let Some(place) = self.places.remove(name) {
            self.files[place].remove(name);
        }
    }

    pub fn rename(&mut self, old: &Path, new: &Path) {
        if self.places.contains_key(old) {
            self.add(old, new)
        } else {
            self.remove(new)
        }
        self.remove(old);
    }

    /// All names of the file at `path`, that one included.
    pub fn names(&self, path: &Path) -> Vec<PathBuf> {
        self.places
            .get(path)
            .map_or_else(|| vec![path.into()], |place| self.files[*place].iter().cloned().collect())
    }

    pub fn is_shared(&self, path: &Path) -> bool {
        self.places.get(path).is_some_and(|place| self.files[*place].len() > 1)
    }
}
