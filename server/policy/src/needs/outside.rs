//! Commands whose whole point lies outside the workspace.

use crate::programs::table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    /// It installs a program, or changes the user's own settings. The sandbox makes it fail.
    Install,
    /// It changes a tool's cache. In the sandbox that succeeds, on a private copy.
    Cache,
}

const INSTALLS: &[(&str, &str)] = &[
    ("cargo", "install|uninstall|binstall !--list|--root|--help"),
    ("cargo", "login|logout"),
    ("rustup", "update|install|default"),
    ("rustup", "toolchain|target|component|override add|install|remove|uninstall|set"),
    ("go", "install *@*"),
    ("go", "env -w|-u"),
    ("npm pnpm bun", "install|i|add|uninstall|remove|rm|update -g|--global"),
    ("npm pnpm yarn bun", "link !--save|*/*"),
    ("npm", "config set|delete !--location"),
    ("yarn", "global add|remove|upgrade"),
    ("corepack", "enable|disable"),
    ("pip pip3", "install --user"),
    ("python python3", "-m pip install --user"),
    ("pipx", "install|uninstall|upgrade|inject|ensurepath"),
    ("uv", "tool|python install|uninstall|upgrade"),
    ("nvm fnm pyenv rbenv asdf mise volta sdk", "install|uninstall|global"),
    ("brew apt apt-get dnf apk", "install|reinstall|upgrade|remove|uninstall|add"),
    ("direnv", "allow"),
    ("mise", "trust"),
    ("git", "config * * --global !--get|--get-all|--get-regexp|get"),
];

const CACHES: &[(&str, &str)] = &[
    ("npm yarn uv pip pip3", "cache clean|purge|prune|remove"),
    ("go", "clean -cache|-modcache"),
    ("pre-commit", "clean|gc"),
    ("mvn mvnw", ".. install"),
    ("gradle gradlew", ".. publishToMavenLocal"),
];

/// `words` are a program's name and its arguments.
pub(super) fn of_program(words: &[String]) -> Option<Outside> {
    let (program, args) = words.split_first()?;
    let kinds = [(Outside::Install, INSTALLS), (Outside::Cache, CACHES)];
    kinds.into_iter().find(|(_, forms)| table::has_any_form(forms, program, args)).map(|it| it.0)
}
