//! A stand-in for the agent's shell, which sends every command through Countersign's wrapper.
//!
//! ACP has no way to change a command, and agents run some without asking. The stand-in sees them all.

use std::path::PathBuf;

use crate::{Setting, paths};

/// `prelude` is shell text to run first.
pub fn stand_in(setting: &Setting, prelude: &str) -> String {
    let wrapper = paths::quoted(&setting.shell_wrapper);
    format!("#!/bin/sh\n{prelude}for script; do :; done\nexec {wrapper} \"$(pwd -P)\n$script\"\n")
}

/// Parts what the stand-in gave the wrapper into the working folder and the agent's script.
pub fn read(script: &str) -> Option<(PathBuf, &str)> {
    let (cwd, script) = script.split_once('\n')?;
    cwd.starts_with('/').then(|| (cwd.into(), script))
}
