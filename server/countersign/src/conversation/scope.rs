//! Which other folder a call needs the conversation to take in, and whether the user may let it. Every call blocks a little.

use std::path::{Path, PathBuf};

use countersign_agents::KINDS;
use countersign_core::action::Action;
use countersign_core::logins::LOGINS;
use countersign_core::visible;
use countersign_host::logins::Whereabouts;
use countersign_host::{file_facts, paths};
use countersign_policy::shell::Analysis;
use countersign_policy::{gate, normalise, reach};

use crate::editor::named_path;
use crate::failure::{Failure, Result, fail};
use crate::project::Project;

/// The system's own folders. Nothing in one is asked for, though the user can name it.
const SYSTEM: [&str; 10] =
    ["/bin", "/boot", "/dev", "/etc", "/lib", "/private/etc", "/proc", "/sbin", "/sys", "/usr"];

/// The folders that approving a call would take in. A command asks only for whole projects, as it names many paths in passing.
/// `is_open` says whether a path can be written as things are, and `is_temporary` whether it ends with the agent.
pub fn wanted(
    project: &Project,
    is_open: impl Fn(&Path) -> bool,
    is_temporary: impl Fn(&Path) -> bool,
    action: &Action,
    analysis: Option<&Analysis>,
) -> Vec<PathBuf> {
    let home = &project.setup.folders.home;
    let folders: Vec<_> = match (action, analysis) {
        // A link in a project must not choose what the user is asked for.
        (Action::Edit { path, named: Some(named), .. }, _) if normalise(named) != *path => {
            Vec::new()
        }
        (Action::Edit { .. }, _) => gate::edited(action)
            .filter(|it| !is_open(it))
            .filter_map(|it| around(project, it))
            .collect(),
        (Action::Command { .. }, Some(analysis)) => {
            let text = |file: &Path| {
                String::from_utf8_lossy(&file_facts::contents(file).unwrap_or_default()).into()
            };
            let whole = reach::folders(analysis, |it| paths::checkout_of(it, home), text);
            let reached = whole.into_iter().chain(analysis.writes.iter().map(|it| normalise(it)));
            let is_free = |it: &PathBuf| {
                !it.exists()
                    && it.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it))
            };
            // The repository records a worktree, and work in one is meant to last.
            let new = reach::new_checkouts(analysis).into_iter();
            let new =
                new.filter(|(it, is_worktree)| is_free(it) && (*is_worktree || !is_temporary(it)));
            let reached = reached.filter(|it| !is_open(it) && !is_temporary(it));
            let projects = reached.filter_map(|it| project_around(project, &it));
            projects.chain(new.map(|(it, _)| it).filter(|it| !is_open(it))).collect()
        }
        _ => Vec::new(),
    };
    let is_settings = |folder: &Path| {
        let first = folder.strip_prefix(home).ok().and_then(|it| it.iter().next());
        first.is_some_and(|it| it.as_encoded_bytes().starts_with(b".") || it == "Library")
            || first.is_none() && SYSTEM.iter().any(|it| folder.starts_with(it))
    };
    // The workspace itself may be in such a place.
    let is_plain = |it: &PathBuf| {
        !is_settings(it) || project.root().starts_with(it) || project.setup.roots().contains(it)
    };
    let mut folders =
        Vec::from_iter(folders.into_iter().filter(|it| is_plain(it) && check(project, it).is_ok()));
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

/// The warning on a call that would take in `folder`.
pub fn warning(project: &Project, folder: &Path) -> String {
    let name = visible::path(folder);
    let what = match project.root().starts_with(folder) {
        true => format!("the whole repository, `{name}`,"),
        false => format!("`{name}`"),
    };
    format!(
        "It works outside the workspace. Approving takes {what} into this conversation, with the same review and undo."
    )
}

/// What the user can be offered for a path that could not be written.
pub fn offer(project: &Project, path: &Path) -> Option<PathBuf> {
    around(project, path).filter(|folder| check(project, folder).is_ok())
}

/// The real path of a folder that the user has named, if it can be taken in.
pub fn named(project: &Project, name: &str) -> Result<PathBuf> {
    let path = match name.strip_prefix("~/") {
        _ if name.starts_with("file:") => named_path(name)?,
        Some(rest) => project.setup.folders.home.join(rest),
        None => project.root().join(name),
    };
    let unusable =
        |error| Failure::new(format!("`{}` cannot be taken in: {error}.", visible::path(&path)));
    let real = paths::resolve(&path).map_err(unusable)?;
    if !real.parent().is_some_and(Path::is_dir) {
        fail!(
            "`{}` does not exist, nor does the folder around it. Check the name.",
            visible::path(&real)
        );
    }
    check(project, &real).map(|()| real)
}

/// The window's root or the git checkout that holds `path`.
fn project_around(project: &Project, path: &Path) -> Option<PathBuf> {
    let path = paths::resolve(path).ok().filter(|it| it == path && !paths::is_in_git(it))?;
    let root = project.setup.roots().into_iter().find(|root| path.starts_with(root));
    let checkout = || paths::checkout_of(&path, &project.setup.folders.home);
    let own = paths::checkout_of(project.root(), &project.setup.folders.home);
    own.filter(|top| path.starts_with(top)).or(root).or_else(checkout)
}

/// That project, or else the path's own folder. Where that would be too wide, it is the next step towards the path.
fn around(project: &Project, path: &Path) -> Option<PathBuf> {
    project_around(project, path).or_else(|| {
        let steps = Vec::from_iter(path.ancestors());
        let nearest = steps.iter().skip(1).position(|it| it.is_dir())? + 1;
        let is_wide =
            project.root().starts_with(steps[nearest]) || check(project, steps[nearest]).is_err();
        Some(steps[nearest - usize::from(is_wide)].to_owned())
    })
}

/// Fails if writing there would get round the gate.
fn check(project: &Project, folder: &Path) -> Result<()> {
    let (setup, name) = (&project.setup, visible::path(folder));
    let (home, env) = (&setup.folders.home, Vec::from_iter(setup.environment.clone()));
    if home.starts_with(folder)
        || folder.iter().count() <= 2
            && !setup.roots().iter().any(|it| it == folder)
            && !project.root().starts_with(folder)
    {
        fail!("`{name}` is too wide to take in. Name a project's folder, or one file.");
    }
    let whereabouts = Whereabouts { home, workspace: project.root(), env: &env };
    let logins = LOGINS.iter().flat_map(|login| whereabouts.places(login));
    let of_agents =
        KINDS.iter().flat_map(|kind| (kind.footprint)(home, &setup.environment).settings);
    let programs = Vec::from_iter(std::env::split_paths(&setup.finder().search_path()));
    let kinds = [
        ("Countersign's own files or an agent's login", setup.hidden()),
        ("one of your logins", logins.collect()),
        ("an agent's settings", of_agents.collect()),
        ("programs on your PATH", programs),
    ];
    for (what, places) in kinds {
        let mut real = places.iter().flat_map(|it| paths::resolve(it));
        if real.any(|place| place.starts_with(folder) || folder.starts_with(place)) {
            fail!(
                "`{name}` cannot be taken in, as that would open {what}. Change it yourself, or run one command outside the sandbox."
            );
        }
    }
    if paths::is_in_git(folder) {
        fail!("`{name}` is git's own. Name the checkout around it.");
    }
    Ok(())
}
