//! The folders outside a project that it cannot work without, such as pnpm's store.
//!
//! A cache can be a private copy, as its tool fills it again. A store cannot: the user's terminal must find there what a
//! command installed.

use std::path::{Path, PathBuf};

use super::Machine;
use crate::paths::listed;
use crate::programs::table;
use crate::shell::Analysis;

#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    /// Words for an approval.
    pub name: &'static str,
    pub folders: Vec<PathBuf>,
    /// The command is there to write it. Otherwise the project only uses it.
    pub is_written: bool,
    /// A variable that names the first folder, for a tool that would otherwise choose another in the sandbox.
    pub variable: Option<&'static str>,
}

struct Kind {
    name: &'static str,
    /// Files at or above the project, each with a text in it, that show that the project uses the store.
    signs: &'static [(&'static str, &'static str)],
    /// The programs that write it, each with a form of its arguments.
    writers: &'static [(&'static str, &'static str)],
    /// For each folder, where it may be. The first whose `$VARIABLE` is set counts. Others start in the home folder.
    folders: &'static [&'static str],
    variable: Option<&'static str>,
}

const NODE_INSTALLS: &[(&str, &str)] =
    &[("npm pnpm yarn bun", "install|i|ci|add|update|up|upgrade|rebuild"), ("yarn", "!*")];

const KINDS: &[Kind] = &[
    Kind {
        name: "pnpm's store",
        signs: &[("pnpm-lock.yaml", "lockfileVersion"), ("package.json", "\"pnpm@")],
        writers: &[
            (
                "pnpm",
                "install|i|add|remove|rm|update|up|dedupe|prune|rebuild|fetch|import|dlx|create",
            ),
            ("pnpx", ""),
        ],
        folders: if cfg!(target_os = "macos") {
            &["$npm_config_store_dir $PNPM_HOME/store Library/pnpm/store", "Library/Caches/pnpm"]
        } else {
            &[
                "$npm_config_store_dir $PNPM_HOME/store $XDG_DATA_HOME/pnpm/store .local/share/pnpm/store",
                "$XDG_CACHE_HOME/pnpm .cache/pnpm",
            ]
        },
        variable: Some("npm_config_store_dir"),
    },
    Kind {
        name: "Yarn's store",
        signs: &[("yarn.lock", "__metadata:"), (".yarnrc.yml", ":"), ("package.json", "\"yarn@4")],
        writers: &[("yarn", "install|add|remove|up|dedupe|rebuild|dlx"), ("yarn", "!*")],
        folders: &["$YARN_GLOBAL_FOLDER $XDG_DATA_HOME/yarn/berry .yarn/berry"],
        variable: None,
    },
    Kind {
        name: "Poetry's environments",
        signs: &[("poetry.lock", "[metadata]"), ("pyproject.toml", "poetry")],
        writers: &[("poetry", "install|add|remove|update|sync|lock|env|build")],
        folders: if cfg!(target_os = "macos") {
            &["$POETRY_CACHE_DIR Library/Caches/pypoetry"]
        } else {
            &["$POETRY_CACHE_DIR $XDG_CACHE_HOME/pypoetry .cache/pypoetry"]
        },
        variable: None,
    },
    Kind {
        name: "Playwright's browsers",
        signs: &[("package.json", "playwright"), ("pyproject.toml", "playwright")],
        writers: &[
            ("playwright", "install"),
            ("npx pnpm yarn bunx python python3", ".. playwright install"),
        ],
        folders: if cfg!(target_os = "macos") {
            &["$PLAYWRIGHT_BROWSERS_PATH Library/Caches/ms-playwright"]
        } else {
            &["$PLAYWRIGHT_BROWSERS_PATH $XDG_CACHE_HOME/ms-playwright .cache/ms-playwright"]
        },
        variable: None,
    },
    Kind {
        name: "Cypress's cache",
        signs: &[("package.json", "\"cypress\"")],
        writers: NODE_INSTALLS,
        folders: if cfg!(target_os = "macos") {
            &["$CYPRESS_CACHE_FOLDER Library/Caches/Cypress"]
        } else {
            &["$CYPRESS_CACHE_FOLDER $XDG_CACHE_HOME/Cypress .cache/Cypress"]
        },
        variable: None,
    },
    Kind {
        name: "Puppeteer's browsers",
        signs: &[("package.json", "\"puppeteer\"")],
        writers: NODE_INSTALLS,
        folders: &["$PUPPETEER_CACHE_DIR .cache/puppeteer"],
        variable: None,
    },
];

/// Only the user's own environment and settings say where a store is. The project only says which it uses.
pub(super) fn of_command(cwd: &Path, analysis: &Analysis, machine: &impl Machine) -> Vec<Store> {
    let project = || cwd.ancestors().take_while(|it| !machine.home().starts_with(it));
    let store = |kind: &Kind| {
        let mut programs = analysis.invocations.iter().filter_map(|words| words.split_first());
        let writer = programs.find(|(it, args)| table::has_any_form(kind.writers, it, args));
        let has_sign = |(file, text): &(&str, &str)| {
            project().any(|folder| machine.text(&folder.join(file)).contains(text))
        };
        // These use their store in a new project too.
        let is_own_tool = writer.is_some_and(|(it, _)| listed("pnpm pnpx poetry playwright", it))
            && kind.writers != NODE_INSTALLS;
        (is_own_tool || kind.signs.iter().any(has_sign)).then(|| Store {
            name: kind.name,
            folders: kind.folders.iter().filter_map(|places| locate(places, machine)).collect(),
            is_written: writer.is_some(),
            variable: kind.variable,
        })
    };
    KINDS.iter().filter_map(store).collect()
}

fn locate(places: &str, machine: &impl Machine) -> Option<PathBuf> {
    let of_variable = |place: &str| {
        let (name, rest) = place.split_once('/').unwrap_or((place, ""));
        let value = machine.variable(name).or_else(|| npm_setting(name, machine))?;
        let start =
            value.strip_prefix("~/").map_or(value.clone().into(), |it| machine.home().join(it));
        Some(start.components().chain(Path::new(rest).components()).collect::<PathBuf>())
    };
    let mut found = places.split_whitespace().filter_map(|place| match place.strip_prefix('$') {
        Some(place) => of_variable(place),
        None => Some(machine.home().join(place)),
    });
    found.find(|it| it.is_absolute() && !machine.home().starts_with(it))
}

/// What the user's files say in place of a variable such as `npm_config_store_dir`.
fn npm_setting(variable: &str, machine: &impl Machine) -> Option<String> {
    let key = variable.strip_prefix("npm_config_")?.replace('_', "-");
    [".npmrc", ".config/pnpm/rc"].iter().find_map(|file| {
        let text = machine.text(&machine.home().join(file));
        let mut settings = text.lines().filter_map(|line| line.split_once('='));
        settings.rfind(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().into())
    })
}
