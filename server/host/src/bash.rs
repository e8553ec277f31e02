//! Chooses the bash that runs commands, by its version.

use crate::process;
use crate::programs::{Finder, NotFound, Program};

/// Major and minor. A bash that does not tell counts as 0.0.
pub type Version = (u32, u32);

/// From this version on, bash parses a command as the analyser does.
pub const CURRENT: Version = (5, 2);

#[derive(Clone, Debug)]
pub struct Bash {
    pub program: Program,
    pub version: Version,
    /// Of the oldest bash installed, which a command may reach as `bash` or, on macOS, as `sh`.
    pub oldest: Version,
}

impl Bash {
    /// The first on PATH that is current, or else the newest. Blocking.
    pub fn find(finder: &Finder) -> Result<Self, NotFound> {
        let first = finder.find("bash")?;
        let all: Vec<_> =
            finder.find_all("bash").into_iter().map(|it| (version(&it), it)).collect();
        let oldest = all.iter().map(|(version, _)| *version).min().unwrap_or_default();
        let best = all.into_iter().rev().max_by_key(|(version, _)| CURRENT.min(*version));
        let (version, program) = best.unwrap_or((oldest, first));
        Ok(Self { program, version, oldest })
    }
}

fn version(bash: &Program) -> Version {
    let parse = |printed: &str| {
        let mut numbers = printed.split_once("version ")?.1.split('.').map(str::parse);
        numbers.next()?.ok().zip(numbers.next()?.ok())
    };
    parse(&process::self_description(bash, "--version")).unwrap_or_default()
}
