//! Reads what a draft touched from its overlay's upper layer, which holds nothing else.

use std::collections::HashSet;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use countersign_core::change::{LeftOut, Why};

use super::walk::{Class, Entry, Ignores, Touched, history_changed};
use crate::git::Git;

/// Marks a folder that was removed and made again, so that nothing of the real one shows through.
const OPAQUE: &str = "user.overlay.opaque";

pub(super) fn touched(git: &Git, workspace: &Path, upper: &Path) -> Touched {
    let mut scan = Scan { workspace, upper, touched: Touched::default() };
    scan.folder(Path::new(""), &Ignores::new(git, workspace, upper), Below::Shown);
    scan.touched
}

/// What became of the real folder at the same path.
#[derive(Clone, Copy, PartialEq)]
enum Below {
    Shown,
    Covered,
    Missing,
}

struct Scan<'a> {
    workspace: &'a Path,
    upper: &'a Path,
    touched: Touched,
}

impl Scan<'_> {
    fn folder(&mut self, folder: &Path, around: &Ignores, below: Below) {
        let inside = around.within(folder);
        let entries = match inside.list(self.upper, folder) {
            Ok(entries) => entries,
            Err(why) => return self.touched.left_out.push(LeftOut { path: folder.into(), why }),
        };
        if below == Below::Missing && entries.is_empty() {
            self.touched.left_out.push(LeftOut { path: folder.into(), why: Why::EmptyFolder });
        }
        if below == Below::Covered {
            let kept: HashSet<_> = entries.iter().map(|entry| &entry.relative).collect();
            let real = inside.list(self.workspace, folder).unwrap_or_default();
            for entry in real.into_iter().filter(|entry| !kept.contains(&entry.relative)) {
                self.delete(entry, &inside);
            }
        }
        entries.into_iter().for_each(|entry| self.entry(entry, &inside, below));
    }

    fn entry(&mut self, entry: Entry, rules: &Ignores, below: Below) {
        let path = entry.relative.clone();
        let real = self.workspace.join(&path).symlink_metadata().ok();
        let real = real.filter(|_| below != Below::Missing).map(|metadata| Entry {
            class: rules.class(&path, metadata.is_dir()),
            relative: path.clone(),
            metadata,
        });
        let is_whiteout = entry.metadata.file_type().is_char_device() && entry.metadata.rdev() == 0;
        match entry.class {
            _ if is_whiteout => real.into_iter().for_each(|real| self.delete(real, rules)),
            Class::Git => {
                let changed = history_changed(&self.upper.join(&path), |_| true);
                self.touched.git.extend(changed.then_some(path));
            }
            Class::Ignored => self.touched.left_out.push(LeftOut { path, why: Why::Ignored }),
            Class::Ordinary if entry.metadata.is_dir() => {
                let below = match real {
                    Some(real) if !real.metadata.is_dir() => {
                        self.delete(real, rules);
                        Below::Missing
                    }
                    Some(_) if below == Below::Covered || self.is_opaque(&path) => Below::Covered,
                    Some(_) => Below::Shown,
                    None => Below::Missing,
                };
                self.folder(&path, rules, below);
            }
            Class::Ordinary => {
                let replaced = real.filter(|real| real.metadata.is_dir() || !entry.can_land());
                replaced.into_iter().for_each(|real| self.delete(real, rules));
                self.touched.written.extend(entry.can_land().then_some(path));
            }
        }
    }

    /// `real` is an entry of the workspace that the draft no longer shows.
    fn delete(&mut self, real: Entry, rules: &Ignores) {
        let touched = &mut self.touched;
        let mut note = |found: Result<Entry, LeftOut>| match found {
            Ok(entry) => match entry.class {
                Class::Git => touched.git.push(entry.relative),
                Class::Ignored => {
                    touched.left_out.push(LeftOut { path: entry.relative, why: Why::Ignored })
                }
                Class::Ordinary => {
                    touched.deleted.extend(entry.can_land().then_some(entry.relative))
                }
            },
            Err(left_out) => touched.left_out.push(left_out),
        };
        if real.metadata.is_dir() && real.class == Class::Ordinary {
            rules.walk(self.workspace, &real.relative, &mut note);
        } else {
            note(Ok(real));
        }
    }

    fn is_opaque(&self, folder: &Path) -> bool {
        let mut value = [0];
        rustix::fs::lgetxattr(self.upper.join(folder), OPAQUE, &mut value[..]).is_ok()
            && value == *b"y"
    }
}
