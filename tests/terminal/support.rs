//! What every topic imports.

use std::path::PathBuf;

pub use countersign_tests::model::{bash, edit, read, say, think, tool, write};
pub use countersign_tests::{Reply, World, eventually, process, tools};
pub use serde_json::{Value, json};

pub use crate::headless::Neovim;
pub use crate::tmux::Terminal;

pub const NOTES: &str = "notes.txt";

macro_rules! assert_has {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&*$part), "{:?} is not in:\n{text}", $part);)+
    }};
}

macro_rules! assert_lacks {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(!text.contains(&*$part), "{:?} is in:\n{text}", $part);)+
    }};
}

/// Makes tests of functions that take a world and a Neovim program, for each supported version.
macro_rules! on_each_neovim {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::support::{World, tools};

            #[test]
            fn newest() {
                super::$test(&World::new(), &tools::nvim());
            }

            #[test]
            fn oldest() {
                super::$test(&World::new(), &tools::oldest_nvim());
            }
        }
    )+};
}

pub fn plugin() -> PathBuf {
    tools::repository().join("editors/neovim")
}

/// Thirty lines, "line 0" to "line 29", with those listed in capitals.
pub fn lines(changed: &[usize]) -> String {
    (0..30)
        .map(|line| format!("{} {line}\n", if changed.contains(&line) { "LINE" } else { "line" }))
        .collect()
}

/// The first code block of a page in `docs/` that holds `marker`.
pub fn documented(page: &str, marker: &str) -> String {
    let text = std::fs::read_to_string(tools::repository().join("docs").join(page)).unwrap();
    let block = text.split("```").skip(1).step_by(2).find(|block| block.contains(marker));
    let block = block.unwrap_or_else(|| panic!("no code block of {page} holds {marker:?}"));
    block.split_once('\n').unwrap().1.to_owned()
}

/// Waits until the agent's latest request to the model holds each of the parts.
#[track_caller]
pub fn wait_until_told(world: &World, parts: &[&str]) {
    for part in parts {
        wait_for(&format!("the model to be told {part:?}"), || {
            let told = world.model.told();
            if told.contains(part) {
                Ok(())
            } else {
                Err(format!("{:#?}", world.model.tool_results()))
            }
        });
    }
}

/// Polls until `probe` succeeds. At the deadline, it fails with what the probe last saw.
#[track_caller]
pub fn wait_for(what: &str, mut probe: impl FnMut() -> Result<(), String>) {
    let start = std::time::Instant::now();
    while let Err(seen) = probe() {
        assert!(
            start.elapsed() < countersign_tests::DEADLINE,
            "timed out waiting for {what}:\n{seen}"
        );
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}
