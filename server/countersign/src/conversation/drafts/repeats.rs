//! The commands of a draft that are worth running again: its tests, and those that made what does not land. All of it blocks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::draft::Ran;
use countersign_core::visible;
use countersign_host::draft::{Changes, Draft, Output};
use countersign_policy::normalise;
use countersign_policy::shell::{Analysis, Purpose, Step, quoted};

use crate::conversation::workplace::Workplace;
use crate::project::Project;

/// Programs that put what they are given into another file.
const ARCHIVERS: [&str; 11] =
    ["7z", "bzip2", "cp", "gzip", "mv", "pigz", "rsync", "tar", "xz", "zip", "zstd"];
/// A project works without these.
const BY_PRODUCTS: [&str; 6] =
    ["cache", "coverage", "htmlcov", ".log", ".tsbuildinfo", "test-results"];
/// From here on, a status says that a signal ended the command, as it does a server.
const KILLED: i32 = 128;

pub struct Repeats<'a> {
    pub project: &'a Project,
    pub draft: &'a Arc<Draft>,
    /// The changed files that are held back.
    pub held: Vec<PathBuf>,
}

/// A command, and the ignored files and folders that it was the last to write in.
pub struct Maker<'a> {
    ran: &'a Ran,
    outputs: Vec<&'a Output>,
}

/// What the project would lack after the landing, and the command that makes it.
#[derive(serde::Serialize)]
pub struct FollowUp {
    pub paths: Vec<PathBuf>,
    pub line: String,
}

/// In the order in which they ended.
pub fn makers<'a>(commands: &'a [Ran], outputs: &'a [Output]) -> Vec<Maker<'a>> {
    let mut made = BTreeMap::<usize, Vec<&Output>>::new();
    for output in outputs {
        for time in &output.times {
            // Of those that ran at the time, a long one in the background is the less likely.
            let running = commands.iter().enumerate().filter_map(|(index, ran)| {
                let during = ran.during.as_ref().filter(|it| it.contains(time))?;
                Some((during.end.duration_since(during.start).ok()?, index))
            });
            let Some((_, index)) = running.min() else { continue };
            let own = made.entry(index).or_default();
            if own.last().is_none_or(|it| it.path != output.path) {
                own.push(output);
            }
        }
    }
    made.into_iter().map(|(index, outputs)| Maker { ran: &commands[index], outputs }).collect()
}

impl Repeats<'_> {
    /// The deleted files that a command put into something ignored, each with where that is.
    pub fn archived(&self, makers: &[Maker], changes: &Changes) -> Vec<(PathBuf, String)> {
        let deleted =
            || changes.files.iter().filter(|it| !it.after.is_present()).map(|it| &it.path);
        let (root, mut archived) = (self.project.root(), Vec::new());
        for Maker { ran, outputs } in makers.iter().filter(|_| deleted().next().is_some()) {
            let Some(analysis) = self.analyse(ran, &ran.line) else { continue };
            let programs = analysis.programs().filter(|(name, ..)| ARCHIVERS.contains(name));
            let named = programs
                .flat_map(|(_, words, folder)| words.iter().map(|it| normalise(&folder.join(it))));
            let named = Vec::from_iter(
                named.filter_map(|it| Some(it.strip_prefix(self.draft.root()).ok()?.to_owned())),
            );
            let is_named = |path: &&PathBuf| {
                named.iter().any(|it| it != Path::new("") && path.starts_with(it))
            };
            let place = visible::paths(outputs.iter().map(|it| &it.path));
            archived.extend(
                deleted()
                    .filter(is_named)
                    .filter(|it| root.join(it).exists())
                    .map(|it| (it.clone(), place.clone())),
            );
        }
        archived
    }

    pub fn follow_up(&self, makers: &[Maker], changes: &Changes) -> Option<FollowUp> {
        let is_needed = |path: &&PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            !BY_PRODUCTS.iter().any(|it| name.ends_with(it))
        };
        let (mut paths, mut lines) = (Vec::new(), Vec::new());
        for Maker { ran, outputs } in makers.iter().filter(|it| it.ran.status < KILLED) {
            let needed = Vec::from_iter(outputs.iter().map(|it| &it.path).filter(is_needed));
            let is_work = |it| matches!(it, Purpose::Install | Purpose::Other);
            let Some(line) =
                (!needed.is_empty()).then(|| self.again(ran, changes, is_work)).flatten()
            else {
                continue;
            };
            lines.retain(|it| *it != line);
            lines.push(line);
            paths.extend(needed.into_iter().cloned());
        }
        paths.sort();
        paths.dedup();
        let last = lines.pop()?;
        // One command's `cd` or `source` must not reach the next.
        let apart = lines
            .into_iter()
            .map(|(line, has_settings)| if has_settings { format!("({line})") } else { line });
        Some(FollowUp { paths, line: visible::joined(apart.chain([last.0]), " && ")? })
    }

    /// The last test run, without the edits and installs that came with it.
    pub fn tests(&self, commands: &[Ran], changes: &Changes) -> Option<String> {
        let last = commands.iter().rfind(|it| it.tested.is_some())?;
        Some(self.again(last, changes, |it| matches!(it, Purpose::Test | Purpose::Other))?.0)
    }

    /// The steps of a command that are wanted, less any that visibly write what could land. Says whether they change the shell.
    fn again(
        &self,
        ran: &Ran,
        changes: &Changes,
        is_wanted: impl Fn(Purpose) -> bool,
    ) -> Option<(String, bool)> {
        let folder = ran.folder.as_ref()?.to_str()?;
        let (mut settings, mut kept) = (Vec::new(), Vec::new());
        for Step { text, purpose } in self.analyse(ran, &ran.line)?.steps {
            if purpose == Purpose::Setting {
                settings.push(text.clone());
            } else if !is_wanted(purpose)
                || self.edits(
                    ran,
                    &[&settings[..], std::slice::from_ref(&text)].concat().join(" && "),
                    changes,
                )
            {
                continue;
            }
            kept.push((text, purpose));
        }
        kept.truncate(kept.iter().rposition(|it| it.1 != Purpose::Setting)? + 1);
        let moves = (!folder.is_empty()).then(|| format!("cd {}", quoted(&format!("./{folder}"))));
        let has_settings = moves.is_some() || kept.iter().any(|it| it.1 == Purpose::Setting);
        let line =
            visible::joined(moves.into_iter().chain(kept.into_iter().map(|it| it.0)), " && ")?;
        // A copy may be at a path of its own.
        let (from, to) = (self.draft.root().to_str()?, self.project.root().to_str()?);
        Some((if is_wanted(Purpose::Test) { line } else { line.replace(from, to) }, has_settings))
    }

    fn edits(&self, ran: &Ran, line: &str, changes: &Changes) -> bool {
        let Some(analysis) = self.analyse(ran, line).filter(|it| it.complete) else { return true };
        let written = analysis.writes.iter().map(|it| normalise(it));
        let mut written =
            written.filter_map(|it| Some(it.strip_prefix(self.project.root()).ok()?.to_owned()));
        let stays_out = |path: &PathBuf| {
            let mut left_out = changes.left_out.iter().map(|it| &it.path).chain(&self.held);
            left_out.any(|it| path.starts_with(it) || it.starts_with(path))
        };
        written.any(|path| {
            !stays_out(&path) || changes.files.iter().any(|it| it.path.starts_with(&path))
        })
    }

    fn analyse(&self, ran: &Ran, line: &str) -> Option<Analysis> {
        let cwd = normalise(&self.project.root().join(ran.folder.as_ref()?));
        Some(Workplace::Draft(self.draft.clone()).analyse(self.project, line, &cwd))
    }
}
