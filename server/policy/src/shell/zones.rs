//! What a path means to the user, and what each kind of damage to it costs.

use std::path::Path;

use countersign_core::verdict::Risk;

use super::Place;
use crate::paths::{base_name, climbs_out_of};
use crate::programs::Damage;
use crate::text::{self, STAR, may_match};

const TEMPORARY: &str =
    "tmp var/tmp private/tmp private/var/tmp var/folders private/var/folders dev/shm";
const SYSTEM: &str =
    "bin boot dev etc lib lib32 lib64 nix opt private proc root run sbin snap sys usr var
    Applications Library System";
/// Folders whose children are whole homes, disks or services.
const SHELVES: &str = "home Users mnt media srv Volumes";
const LOCAL_INSTALLS: &str = "usr/local/bin opt/homebrew/bin";
const HARMLESS_DEVICES: &str =
    "null zero full random urandom stdin stdout stderr tty fd pts tcp udp";
const DISKS: &str = "sd hd vd xvd nvme mmcblk mtd disk rdisk md dm- mapper loop nbd zd root mem kmem port vg ada da";

// These paths are relative to the home folder.
const KEYS: &str = ".ssh .gnupg .aws .kube .password-store Library/Keychains";
const PERSONAL: &str = ".local/share Library/Preferences";
const CACHES: &str =
    ".cache .npm .pnpm-store .yarn/cache .cargo/registry .cargo/git .gradle/caches .m2/repository
    go/pkg Library/Caches Library/Developer/Xcode/DerivedData";

/// What in `.git` holds no history.
const GIT_LEFTOVERS: &str =
    "hooks info rebase-merge rebase-apply sequencer rr-cache gc.log MERGE_HEAD MERGE_MSG
    CHERRY_PICK_HEAD ORIG_HEAD FETCH_HEAD COMMIT_EDITMSG";
/// What in `.git` holds some, or can be rebuilt with effort.
const GIT_EXTRAS: &str = "index config modules worktrees lfs logs refs/original refs/remotes";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    /// Inside the workspace, a temporary folder or a cache.
    Ordinary,
    Unknown,
    /// Reached by `..` from a folder that is not known, so that not even a variable's name says where it is.
    AboveUnknown,
    Workspace,
    /// Everything in the workspace, as `*` at its root.
    WorkspaceContents,
    /// A folder that holds the workspace.
    AboveWorkspace,
    History,
    GitExtras,
    Home,
    /// A file or folder directly in the home folder.
    Personal,
    Keys,
    System,
    Disk,
    Elsewhere,
}

/// The risk of `damage` to `path`, and words that complete "would".
pub(super) fn assess(damage: Damage, path: &Path, place: &Place) -> (Risk, String) {
    use Risk::{Deny, Ok, Warn};
    let written = path.to_string_lossy();
    // This is how `find` names everything beneath a folder.
    let damage =
        if written.ends_with(&format!("{STAR}/{STAR}")) { damage.to_a_tree() } else { damage };
    let zone = zone(path, place);
    let many = if text::is_glob(&written) { Warn } else { Ok };
    #[rustfmt::skip]
    let (risks, what) = match zone {
        //                          Delete      Move  Permissions Over- Write
        //                          tree  file        tree  file  write
        Zone::Ordinary =>          ([Ok,   Ok,   Ok,   Ok,   Ok,   Ok,   Ok  ], ""),
        Zone::Unknown =>           ([Warn, many, Ok,   Warn, Ok,   Ok,   Ok  ], "a path that is only known when it runs"),
        Zone::AboveUnknown =>      ([Warn, Warn, Warn, Warn, Ok,   Warn, Ok  ], "a path that climbs out of a folder that is only known when it runs"),
        Zone::Workspace =>         ([Deny, Ok,   Deny, Ok,   Ok,   Ok,   Ok  ], "the whole workspace"),
        Zone::WorkspaceContents => ([Deny, Warn, Warn, Ok,   Ok,   Warn, Ok  ], "everything in the workspace"),
        Zone::AboveWorkspace =>    ([Deny, Warn, Deny, Deny, Warn, Ok,   Ok  ], "a folder that holds the workspace"),
        Zone::History =>           ([Deny, Deny, Deny, Deny, Ok,   Deny, Warn], "the repository's history"),
        Zone::GitExtras =>         ([Warn, Warn, Warn, Warn, Ok,   Warn, Ok  ], "part of git's own records"),
        Zone::Home =>              ([Deny, Deny, Deny, Deny, Warn, Warn, Ok  ], "your home folder"),
        Zone::Personal =>          ([Deny, Warn, Deny, Deny, Ok,   Warn, Ok  ], "your own files outside the workspace"),
        Zone::Keys =>              ([Deny, Deny, Deny, Deny, Ok,   Warn, Ok  ], "your keys and credentials"),
        Zone::System =>            ([Deny, Deny, Deny, Deny, Deny, Deny, Warn], "system files"),
        Zone::Disk =>              ([Deny, Deny, Deny, Deny, Deny, Deny, Deny], "a disk and all that is on it"),
        Zone::Elsewhere =>         ([Warn, Warn, Warn, Warn, Ok,   Ok,   Ok  ], "files outside the workspace"),
    };
    let (column, verb) = match damage {
        Damage::DeleteTree => (0, "delete"),
        Damage::LockOut => (0, "take away your access to"),
        Damage::DeleteFile => (1, "delete"),
        Damage::Move => (2, "move away"),
        Damage::TreePermissions => (3, "change the owner or permissions of"),
        Damage::FilePermissions => (4, "change the owner or permissions of"),
        Damage::Overwrite => (5, "overwrite"),
        Damage::Write => (6, "write to"),
    };
    let location = if matches!(zone, Zone::Unknown | Zone::AboveUnknown) {
        String::new()
    } else {
        format!(" ({written})")
    };
    (risks[column], format!("{verb} {what}{location}"))
}

pub(super) fn zone(path: &Path, place: &Place) -> Zone {
    let written = path.to_string_lossy();
    if text::is_unknown(&written) {
        let has_unknown_name = |it: &Path| text::is_unknown(base_name(&it.to_string_lossy()));
        // Whatever the rest is, `/dev/$DISK` is a device.
        return if written.starts_with("/dev/") && !written.starts_with("/dev/tcp") {
            Zone::Disk
        } else if climbs_out_of(path, has_unknown_name) {
            Zone::AboveUnknown
        } else {
            Zone::Unknown
        };
    }
    let (workspace, home) = (place.workspace.to_string_lossy(), place.home.to_string_lossy());
    let (workspace, home) = (components(&workspace), components(&home));
    let mut names = components(&written);
    let depth = names.len();
    // Everything in a folder is as good as the folder.
    while names.last().is_some_and(|name| is_everything(name)) {
        names.pop();
    }
    if names.is_empty() {
        return Zone::System;
    }
    if beneath(&names, &home).is_some_and(<[_]>::is_empty) {
        return Zone::Home;
    }
    match beneath(&names, &workspace) {
        Some([]) if depth > names.len() => return Zone::WorkspaceContents,
        Some([]) => return Zone::Workspace,
        // A glob that can match the workspace can match its neighbours too.
        Some(inside) if !names[..workspace.len()].iter().any(|name| text::is_glob(name)) => {
            let zone = in_workspace(inside);
            // A workspace that holds the home folder does not make that expendable.
            if zone != Zone::Ordinary
                || !home.starts_with(&workspace)
                || beneath(&names, &home).is_none()
            {
                return zone;
            }
        }
        _ => {}
    }
    let holds = |folder: &[&str]| {
        names.len() < folder.len() && beneath(&names, &folder[..names.len()]).is_some()
    };
    if let Some(inside) = beneath(&names, &home) {
        return if holds(&workspace) { Zone::AboveWorkspace } else { in_home(inside) };
    }
    match outside(&names) {
        Zone::System => Zone::System,
        _ if holds(&home) => Zone::Home,
        _ if holds(&workspace) => Zone::AboveWorkspace,
        zone => zone,
    }
}

fn in_workspace(names: &[&str]) -> Zone {
    let Some(inside) = beneath(names, &[".git"]) else { return Zone::Ordinary };
    let is_in = |folders| within(inside, folders).is_some() && !text::is_glob(inside[0]);
    if inside.last().is_some_and(|last| last.ends_with(".lock")) || is_in(GIT_LEFTOVERS) {
        Zone::Ordinary
    } else if is_in(GIT_EXTRAS) {
        Zone::GitExtras
    } else {
        Zone::History
    }
}

fn in_home(names: &[&str]) -> Zone {
    match within(names, CACHES) {
        _ if within(names, KEYS).is_some() => Zone::Keys,
        Some(0) if !text::is_glob(names[0]) => Zone::Elsewhere,
        Some(1..) => Zone::Ordinary,
        _ if names.len() == 1 || within(names, PERSONAL) == Some(0) => Zone::Personal,
        _ => Zone::Elsewhere,
    }
}

fn outside(names: &[&str]) -> Zone {
    match (names, within(names, TEMPORARY)) {
        (_, Some(0)) if !text::is_glob(names[0]) => Zone::Elsewhere,
        (_, Some(1..)) => Zone::Ordinary,
        (["dev", device, ..], _) if within(&[device], HARMLESS_DEVICES).is_some() => Zone::Ordinary,
        (["dev", device, ..], _)
            if DISKS.split_whitespace().any(|disk| device.starts_with(disk)) =>
        {
            Zone::Disk
        }
        (["dev", device], _) if device.starts_with("tty") || device.starts_with("cu.") => {
            Zone::Elsewhere
        }
        (["proc", _, "fd", ..], _) => Zone::Ordinary,
        _ if within(names, LOCAL_INSTALLS).is_some_and(|depth| depth > 0) => Zone::Elsewhere,
        _ if names.len() == 1
            || within(names, SYSTEM).is_some()
            || within(names, SHELVES) == Some(1) =>
        {
            Zone::System
        }
        _ => Zone::Elsewhere,
    }
}

fn components(path: &str) -> Vec<&str> {
    path.split('/').filter(|name| !name.is_empty()).collect()
}

fn is_everything(name: &str) -> bool {
    name.contains(STAR) && matches!(text::plain(name).trim_matches('*'), "" | "?" | "??")
}

/// The rest of `names`, if it can lie in `folder`.
fn beneath<'a, 'b>(names: &'a [&'b str], folder: &[&str]) -> Option<&'a [&'b str]> {
    let (start, rest) = names.split_at_checked(folder.len())?;
    start.iter().zip(folder).all(|(name, expected)| may_match(name, expected)).then_some(rest)
}

/// How far `names` lies beneath one of the listed folders.
fn within(names: &[&str], folders: &str) -> Option<usize> {
    folders
        .split_whitespace()
        .find_map(|folder| beneath(names, &components(folder)))
        .map(<[_]>::len)
}
