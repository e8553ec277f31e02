//! Finds the built server and the pinned tools. A missing one fails the test and says how to get it.

use std::env;
use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the tests crate is inside the repository")
}

/// The server, from the same build folder as the running test.
pub fn countersign() -> PathBuf {
    let test = env::current_exe().expect("the test knows its own path");
    let folder =
        test.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).expect("a build folder");
    require(&folder.join("countersign"), "cargo build")
}

pub fn claude() -> PathBuf {
    agent("claude")
}

/// The tested version, unless `cargo xtask oldest-agents` has named another install.
pub fn agent(program: &str) -> PathBuf {
    let install = env::var("COUNTERSIGN_TEST_AGENTS").unwrap_or("npm".into());
    pinned(&format!("{install}/node_modules/.bin/{program}"))
}

pub fn has_oldest_agents() -> bool {
    env::var_os("COUNTERSIGN_TEST_AGENTS").is_some()
}

pub fn nvim() -> PathBuf {
    pinned("nvim/bin/nvim")
}

/// The oldest Neovim that the plugin supports.
pub fn oldest_nvim() -> PathBuf {
    pinned("nvim-0.10/bin/nvim")
}

pub fn helix() -> PathBuf {
    pinned("helix/bin/hx")
}

/// A file under `target/tools`.
pub fn pinned(relative: &str) -> PathBuf {
    require(&repository().join("target/tools").join(relative), "cargo xtask test tools")
}

/// A program from the system's packages, such as `git` or `tmux`.
pub fn system(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .map(|folder| folder.join(name))
        .find(|program| program.is_file())
        .unwrap_or_else(|| panic!("`{name}` is not on PATH. Run `cargo xtask test tools`."))
}

fn require(path: &Path, remedy: &str) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}. Run `{remedy}`.", path.display()))
}
