//! The place in which every test's commands are analysed. Nothing is ever run.

use countersign_policy::shell::{self, Analysis, Place};

pub const HOME: &str = "/home/dev";
pub const WORKSPACE: &str = "/home/dev/project";

pub fn analyse(command: &str) -> Analysis {
    shell::analyse(
        command,
        &Place { workspace: WORKSPACE.into(), cwd: WORKSPACE.into(), home: HOME.into() },
    )
}
