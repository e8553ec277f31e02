//! The folders outside a project that it cannot work without, such as pnpm's store.
//!
//! A cache can be a private copy, as its tool fills it again. A store cannot: the user's terminal must find there what a
//! command installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Machine;
use crate::paths::listed;
use crate::programs::table;
use crate::shell::Analysis;

#[derive(Clone, Debug, PartialEq)]
pub struct ToolStore {
    /// Words for an approval.
    pub name: &'static str,
    pub folders: Vec<PathBuf>,
    /// The command is there to write it. Otherwise the project only uses it.
    pub is_written: bool,
    /// A variable that names it, for a tool that would otherwise choose another in the sandbox.
    pub variable: Option<(&'static str, PathBuf)>,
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

/// Signs are looked for around no more of a command's programs.
const FOLDERS: usize = 32;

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
pub(super) fn of_command(analysis: &Analysis, machine: &impl Machine) -> Vec<ToolStore> {
    let above = |folder: &'_ Path| {
        Vec::from_iter(
            folder.ancestors().take_while(|it| !machine.home().starts_with(it)).map(Path::to_owned),
        )
    };
    let everywhere =
        BTreeSet::from_iter(analysis.folders.iter().take(FOLDERS).flat_map(|it| above(it)));
    let store = |kind: &Kind| {
        let writer =
            analysis.programs().find(|(it, args, _)| table::has_any_form(kind.writers, it, args));
        let project = writer.map_or_else(|| Vec::from_iter(everywhere.clone()), |it| above(it.2));
        let has_sign = |(file, text): &(&str, &str)| {
            project.iter().any(|folder| machine.text(&folder.join(file)).contains(text))
        };
        // These use their store in a new project too.
        let is_own_tool = writer.is_some_and(|it| listed("pnpm pnpx poetry playwright", it.0))
            && kind.writers != NODE_INSTALLS;
        (is_own_tool || kind.signs.iter().any(has_sign)).then(|| {
            let mut folders =
                Vec::from_iter(kind.folders.iter().filter_map(|it| locate(it, machine)));
            let variable = kind
                .variable
                .and_then(|name| Some((name, pnpms_store(&project, &mut folders, machine)?)));
            ToolStore { name: kind.name, folders, is_written: writer.is_some(), variable }
        })
    };
    KINDS.iter().filter_map(store).collect()
}

/// The store that pnpm uses in a terminal, unless the project sets that itself. On another disk than the home folder's it is
/// `.pnpm-store` at the top of that disk, which then joins `folders`.
fn pnpms_store(
    project: &[PathBuf],
    folders: &mut Vec<PathBuf>,
    machine: &impl Machine,
) -> Option<PathBuf> {
    let setting = |file: &str, key: &str| {
        project.iter().find_map(|folder| {
            let text = machine.text(&folder.join(file));
            let value =
                text.lines().find_map(|it| it.trim().trim_start_matches('"').strip_prefix(key))?;
            Some(PathBuf::from(value.trim_matches([' ', '=', ':', '"', '\'', ','])))
        })
    };
    if setting(".npmrc", "store-dir").or(setting("pnpm-workspace.yaml", "storeDir")).is_some() {
        return None;
    }
    // The last part is the version of its layout.
    let used = setting("node_modules/.modules.yaml", "storeDir");
    let used = used.and_then(|it| Some(it.parent()?.to_owned())).filter(|it| it.is_absolute());
    let is_on_its_disk = |store: &&PathBuf| {
        store.ends_with(".pnpm-store")
            && store.parent().is_some_and(|top| project.iter().any(|it| it.starts_with(top)))
    };
    folders.extend(used.iter().find(is_on_its_disk).cloned());
    used.or(folders.first().cloned())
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
