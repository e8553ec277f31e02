//! What a shell knows at one point of a command: its folder, variables and functions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use brush_parser::ast::FunctionBody;

use super::Place;
use crate::paths::{climbs_out_of, normalise};
use crate::text::{NAME, TEMPORARY, UNKNOWN, derived_from, is_unknown};

/// The variable that holds the positional parameters.
pub(super) const ARGUMENTS: &str = "@";
/// Variables that name a tool by convention, and the tool that each is taken for.
const TOOLS: &str = "SHELL=sh BASH=bash CC=cc CXX=c++ AR=ar LD=ld MAKE=make CMAKE=cmake CARGO=cargo RUSTC=rustc GO=go
    PYTHON=python PIP=pip NODE=node NPM=npm JAVA=java GIT=git DOCKER=docker EDITOR=vi VISUAL=vi PAGER=less BROWSER=open";
const STRANDED_FOLDERS: usize = 8;

#[derive(Clone, Default)]
pub(super) struct State {
    /// Absolute, unless it is unknown text.
    pub cwd: String,
    /// Where the shell would still be if an unchecked `cd` had failed or been skipped.
    pub stranded: Vec<String>,
    pub pushed: Vec<String>,
    pub exits_on_error: bool,
    /// The command being followed is a guess that may well be wrong.
    pub doubtful: bool,
    /// Inside a pipeline or a background job.
    pub forked: bool,
    pub functions: BTreeMap<String, Rc<FunctionBody>>,
    /// Every variable is held as an array.
    variables: BTreeMap<String, Rc<[String]>>,
}

impl State {
    pub fn new(place: &Place) -> Self {
        let mut state = Self { cwd: place.cwd.to_string_lossy().into_owned(), ..Self::default() };
        state.set("HOME", place.home.to_string_lossy());
        state.set("PWD", state.cwd.clone());
        state.set("TMPDIR", TEMPORARY);
        state.set("RANDOM", NAME);
        state.set("IFS", " \t\n");
        let user = place.home.file_name().unwrap_or_default().to_string_lossy();
        state.set("USER", user.clone());
        state.set("LOGNAME", user);
        for (name, tool) in TOOLS.split_whitespace().filter_map(|entry| entry.split_once('=')) {
            state.set(name, tool);
        }
        state
    }

    pub fn get(&self, name: &str) -> Option<Rc<[String]>> {
        self.variables.get(name).cloned()
    }

    /// A variable that the command has not set is one unknown value.
    pub fn values(&self, name: &str) -> Vec<String> {
        self.get(name).map_or_else(|| vec![UNKNOWN.into()], |values| values.to_vec())
    }

    pub fn value(&self, name: &str) -> String {
        self.variables
            .get(name)
            .map_or(UNKNOWN.into(), |values| values.first().cloned().unwrap_or_default())
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.set_all(name, vec![value.into()]);
    }

    pub fn set_all(&mut self, name: &str, values: Vec<String>) {
        self.variables.insert(name.to_owned(), values.into());
    }

    pub fn restore(&mut self, name: &str, values: Option<Rc<[String]>>) {
        match values {
            Some(values) => self.variables.insert(name.to_owned(), values),
            None => self.variables.remove(name),
        };
    }

    pub fn change_folder(&mut self, folder: &str) {
        let folder = self.resolve(folder).to_string_lossy().into_owned();
        let cwd = if is_unknown(&folder) { UNKNOWN.into() } else { folder };
        let previous = std::mem::replace(&mut self.cwd, cwd);
        self.set("OLDPWD", previous);
        self.set("PWD", self.cwd.clone());
    }

    pub fn may_be_stranded_in(&mut self, folder: &str) {
        if self.cwd == folder || self.stranded.iter().any(|known| known == folder) {
            return;
        }
        let full = self.stranded.len() == STRANDED_FOLDERS;
        self.stranded.truncate(STRANDED_FOLDERS - 1);
        self.stranded.push(if full { UNKNOWN.into() } else { folder.to_owned() });
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        resolve_from(&self.cwd, path)
    }

    /// Forgets whatever differs in `other`, the state after another branch.
    pub fn merge(&mut self, other: &Self) {
        if self.cwd != other.cwd {
            self.cwd = UNKNOWN.into();
        }
        for folder in &other.stranded {
            self.may_be_stranded_in(folder);
        }
        self.exits_on_error &= other.exits_on_error;
        self.functions.extend(other.functions.clone());
        for (name, values) in &mut self.variables {
            if other.variables.get(name) != Some(values) {
                *values = Rc::new([derived_from(&values.concat())]);
            }
        }
    }

    /// Roughly the bytes that a copy takes.
    pub fn weight(&self) -> usize {
        let names = self.variables.keys().chain(self.functions.keys());
        let folders = self.pushed.iter().chain(&self.stranded).chain([&self.cwd]);
        names.chain(folders).map(|text| text.len() + 8).sum()
    }
}

/// The absolute form of `path`. Unknown text is left in place, where no `..` can cancel it.
pub(super) fn resolve_from(cwd: &str, path: &str) -> PathBuf {
    let joined = Path::new(cwd).join(path);
    if is_unknown(&joined.to_string_lossy()) {
        return joined;
    }
    let normal = normalise(&joined);
    // The neighbours of a temporary folder need not be temporary: it may be `/tmp` itself.
    if normal.starts_with("/tmp") && climbs_out_of(&joined, |it| it == Path::new(TEMPORARY)) {
        return PathBuf::from(format!("{UNKNOWN}/.."));
    }
    normal
}
