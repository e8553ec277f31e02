//! The commands of a draft that are worth running again: its tests, and those that made what does not land. All of it blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use countersign_core::draft::Ran;
use countersign_core::visible;
use countersign_host::draft::{Changes, Draft, Output};
use countersign_policy::normalise;
use countersign_policy::shell::{Analysis, Purpose, Step, find_steps, quoted};

use crate::conversation::test_runs::KILLED;
use crate::conversation::workplace::Workplace;
use crate::project::Project;

/// Programs that put what they are given into another file.
const ARCHIVERS: [&str; 11] =
    ["7z", "bzip2", "cp", "gzip", "mv", "pigz", "rsync", "tar", "xz", "zip", "zstd"];
const PACKAGES: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];
/// A project works without these.
const BY_PRODUCTS: [&str; 6] =
    ["cache", "coverage", "htmlcov", ".log", ".tsbuildinfo", "test-results"];
/// The status that `timeout` gives when the time is up.
const TIMED_OUT: i32 = 124;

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

/// What the project would lack after the landing.
#[derive(Default, serde::Serialize)]
pub struct FollowUp {
    pub paths: BTreeSet<PathBuf>,
    /// The command that makes those.
    pub line: Option<String>,
    /// The files under review that it also wrote, and would write again.
    pub rewrites: BTreeSet<PathBuf>,
    /// What else it would lack, for which no command can be offered.
    pub unmade: BTreeSet<PathBuf>,
}

/// A command as it is to be run again.
#[derive(PartialEq)]
struct Again {
    line: String,
    changes_the_shell: bool,
    other_steps: usize,
}

/// In the order in which they ended.
pub fn makers<'a>(commands: &'a [Ran], outputs: &'a [Output]) -> Vec<Maker<'a>> {
    let mut made = BTreeMap::<usize, Vec<&Output>>::new();
    let steps = Vec::from_iter(commands.iter().map(|it| find_steps(repeatable(it))));
    let does = |index: usize, purpose| steps[index].iter().any(|it| it.purpose == purpose);
    for output in outputs {
        let has_packages = PACKAGES.iter().any(|name| output.path.iter().any(|it| it == *name));
        for time in &output.times {
            // Of those that ran at the time: an install for packages, then one that does more than wait, then the shortest.
            let running = commands.iter().enumerate().filter_map(|(index, ran)| {
                let during = ran.during.as_ref().filter(|it| it.contains(time))?;
                let is_likely = has_packages && does(index, Purpose::Install);
                Some((
                    !is_likely,
                    steps[index].is_empty(),
                    during.end.duration_since(during.start).ok()?,
                    index,
                ))
            });
            let Some((.., index)) = running.min() else { continue };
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
            let Some(analysis) = self.analyse(ran, repeatable(ran)) else { continue };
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

    /// `written` says when the changed files were written.
    pub fn follow_up(
        &self,
        (makers, outputs): (&[Maker], &[Output]),
        changes: &Changes,
        written: &[(SystemTime, PathBuf)],
    ) -> FollowUp {
        let is_needed = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            !BY_PRODUCTS.iter().any(|it| name.ends_with(it))
        };
        let needed = |outputs: Vec<&Output>| {
            BTreeSet::from_iter(outputs.into_iter().map(|it| it.path.clone()).filter(is_needed))
        };
        let (mut all, mut commands) =
            (FollowUp::default(), Vec::<(Again, &Ran, BTreeSet<_>)>::new());
        let mut explained = BTreeSet::new();
        for Maker { ran, outputs } in makers {
            let (made, rewrites) = (needed(outputs.clone()), self.unseen_writes(ran, written));
            let has_ended = ran.status < KILLED && ran.status != TIMED_OUT;
            let installs = |it| it == Purpose::Install;
            let again = match self
                .again(ran, changes, |it| installs(it) || has_ended && it == Purpose::Other)
            {
                _ if made.is_empty() || rewrites.iter().any(|it| self.draft.is_overruled(it)) => {
                    continue;
                }
                // One of the steps edited a file, and there is no telling which would do so twice.
                Some(it) if it.other_steps > 1 && !rewrites.is_empty() => {
                    self.again(ran, changes, installs)
                }
                // Tests and servers make again what they need.
                None if ran.tested.is_some() || !has_ended => {
                    explained.extend(made);
                    continue;
                }
                again => again,
            };
            let Some(again) = again else { continue };
            all.paths.extend(made.iter().cloned());
            all.rewrites.extend(rewrites);
            commands.retain(|it| it.0 != again);
            commands.push((again, ran, made));
        }
        all.unmade = &(&needed(outputs.iter().collect()) - &all.paths) - &explained;
        for (index, (Again { line, changes_the_shell, .. }, ran, made)) in
            commands.iter().enumerate()
        {
            let text = all.line.get_or_insert_default();
            *text += &match commands.get(index + 1) {
                None => line.clone(),
                Some((.., next)) => {
                    // A pipe hides a failure, and a second try at the same thing must still run.
                    let joint =
                        if ran.status != 0 || !made.is_disjoint(next) { ";" } else { " &&" };
                    // One command's `cd` or `source` must not reach the next.
                    if *changes_the_shell {
                        format!("( {line} ){joint} ")
                    } else {
                        format!("{line}{joint} ")
                    }
                }
            };
        }
        all
    }

    /// The changed files that were written while a command ran, and that its line does not name as written.
    fn unseen_writes(&self, ran: &Ran, written: &[(SystemTime, PathBuf)]) -> BTreeSet<PathBuf> {
        let Some(during) = ran.during.as_ref().filter(|_| ran.status < KILLED) else {
            return BTreeSet::new();
        };
        let seen = self.analyse(ran, &ran.line).map(|it| it.writes).unwrap_or_default();
        let is_seen = |path: &PathBuf| {
            seen.iter().any(|it| self.project.root().join(path).starts_with(normalise(it)))
        };
        written
            .iter()
            .filter(|(time, path)| during.contains(time) && !is_seen(path))
            .map(|it| it.1.clone())
            .collect()
    }

    /// The last test run, without the edits and installs that came with it.
    pub fn tests(&self, commands: &[Ran], changes: &Changes) -> Option<String> {
        let last = commands.iter().rfind(|it| it.tested.is_some())?;
        Some(self.again(last, changes, |it| matches!(it, Purpose::Test | Purpose::Other))?.line)
    }

    /// The steps of a command that are wanted, less any that visibly write what could land.
    fn again(
        &self,
        ran: &Ran,
        changes: &Changes,
        is_wanted: impl Fn(Purpose) -> bool,
    ) -> Option<Again> {
        let folder = ran.folder.as_ref()?.to_str()?;
        let (mut settings, mut kept) = (Vec::new(), Vec::new());
        for Step { text, purpose } in self.analyse(ran, repeatable(ran))?.steps {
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
        let other_steps = kept.iter().filter(|it| it.1 == Purpose::Other).count();
        let changes_the_shell = moves.is_some() || kept.iter().any(|it| it.1 == Purpose::Setting);
        let line =
            visible::joined(moves.into_iter().chain(kept.into_iter().map(|it| it.0)), " && ")?;
        // A copy may be at a path of its own.
        let (from, to) = (self.draft.root().to_str()?, self.project.root().to_str()?);
        let line = if is_wanted(Purpose::Test) { line } else { line.replace(from, to) };
        Some(Again { line, changes_the_shell, other_steps })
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

fn repeatable(ran: &Ran) -> &str {
    ran.steps.as_ref().unwrap_or(&ran.line)
}
