//! Reads what a draft changed, as files to review. All of it blocks.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use countersign_core::change::Content;
use countersign_core::draft::Ran;
use countersign_core::review::{File, pair_renames};
use countersign_core::version::Version;
use countersign_core::{limits, visible};
use countersign_host::disk;
use countersign_host::draft::{Changed, Draft, SecretChange};
use countersign_policy::conceal::has_notice;
use countersign_policy::files::{is_secret, steers};

use super::repeats::{self, Repeats};
use super::summary::Findings;
use super::{Summary, unusable};
use crate::conversation::entry::Entry;
use crate::conversation::switch::BranchSwitch;
use crate::conversation::test_runs;
use crate::conversation::writer::makes_writable;
use crate::denied::Denied;
use crate::failure::{Result, fail};
use crate::project::Project;

pub struct Collected {
    /// Sorted by path.
    pub entries: Vec<Entry>,
    pub summary: Summary,
    pub switch: Option<BranchSwitch>,
}

/// The files that the user has worked on, for the draft's tree to take in.
#[derive(Default)]
pub struct Rewrites {
    pub files: Vec<File>,
    pub has_commits: bool,
}

pub fn collect(
    project: &Project,
    draft: &Arc<Draft>,
    commands: &[Ran],
    unfinished: &[Ran],
) -> Result<Collected> {
    let (mut changes, denied) = (draft.changes().map_err(unusable)?, Denied::load(project)?);
    let (drafted, outputs) = (test_runs::of_draft(&changes.files), draft.outputs(&changes));
    let contents = changes.contents();
    let (all, written) =
        ([commands, unfinished].concat(), draft.written(&changes).map_err(unusable)?);
    let (repeats, makers) =
        (Repeats { project, draft, held: Vec::new() }, repeats::makers(&all, &outputs));

    // A deletion that is the other half of something that does not land would lose the file.
    let copied = outputs
        .iter()
        .flat_map(|it| it.holds.iter().map(|file| (file.clone(), visible::path(&it.path))));
    let mut held =
        BTreeMap::from_iter(repeats.archived(&makers, &changes).into_iter().chain(copied));
    let moved = with_renames(&changes.files).into_iter().filter(|(old, new)| old.path != new.path);
    moved.for_each(|(old, _)| drop(held.remove(&old.path)));
    changes.files.retain(|it| !held.contains_key(&it.path));
    let mut history = draft.history(&changes);
    held.extend(std::mem::take(&mut history.set_aside));
    changes.files.retain(|it| !held.contains_key(&it.path));

    let follow_up = Repeats { held: held.keys().cloned().collect(), ..repeats }.follow_up(
        (&makers, &outputs),
        &changes,
        &written,
    );
    let summary =
        Summary::new(&changes, commands, Findings { drafted, contents, held, history, follow_up });
    let switch = project
        .git
        .checked_out(project.root())
        .zip(draft.first_head())
        .map(|(it, was)| BranchSwitch::since(it, was));
    changes
        .files
        .retain(|it| !disk::version(&project.workspace, &it.path).is_ok_and(|now| now == it.after));
    let files = with_renames(&changes.files);
    if files.len() + changes.secrets.len() > limits::DRAFT_FILES {
        fail!(
            "The draft changes more than {} files. Have the agent remove or ignore what is generated.",
            limits::DRAFT_FILES
        );
    }
    let mut entries = project.store()?.map_in_parallel(&files, |(old, new)| {
        let renamed_to = (old.path != new.path).then(|| new.path.clone());
        let mut file = File::new(
            project.root(),
            old.path.clone(),
            renamed_to,
            old.before.clone(),
            new.after.clone(),
        );
        file.is_secret = is_secret(&old.path) || is_secret(&new.path);
        let flags = flags(&file, draft, project.root(), &denied);
        Entry::new(project, file, flags)
    });
    for SecretChange { source, change, renamed_to } in changes.secrets {
        let Changed { path, before, after } = change;
        if before == after && renamed_to.is_none() {
            continue;
        }
        let file = File::withheld(project.root(), path, renamed_to, [before, after], &source);
        let flags = flags(&file, draft, project.root(), &denied);
        entries.push(Entry::new(project, file, flags));
    }
    entries.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    Ok(Collected { entries, summary, switch })
}

/// Makes the draft's tree hold files as the user has amended them. For a round, their rejected hunks go too.
pub fn rewrite(draft: &Draft, rewrites: Rewrites, for_round: bool) -> Result<()> {
    let Rewrites { mut files, has_commits } = rewrites;
    if !files.is_empty() {
        let paths = files.iter().map(|it| it.new_path().into()).collect();
        draft.overrule(paths, has_commits).map_err(unusable)?;
    }
    // A new file may be in the way of one that comes back.
    files.sort_by_key(|file| file.before.is_present());
    let nothing = Version::default();
    for file in files {
        let is_dropped = for_round && file.is_dropped();
        if file.is_withheld {
            let mut paths = file.renamed_to.iter().chain([&file.path]).filter(|_| is_dropped);
            paths.try_for_each(|path| draft.put_back(path)).map_err(unusable)?;
            continue;
        }
        let base = if is_dropped { file.before.clone() } else { file.base_version() };
        let new = match () {
            _ if file.is_opaque || file.deletes() => file.after.clone(),
            _ if for_round => file.after.with_text(&file.kept()),
            _ => file.after.with_text(&file.proposal.proposed),
        };
        let at_old_name = match (&file.renamed_to, is_dropped) {
            (_, true) => &base,
            (Some(_), false) => &nothing,
            (None, false) => &new,
        };
        if let Some(new_name) = &file.renamed_to {
            draft
                .rewrite(new_name, &nothing, if is_dropped { &nothing } else { &new })
                .map_err(unusable)?;
        }
        draft.rewrite(&file.path, &base, at_old_name).map_err(unusable)?;
    }
    Ok(())
}

/// Each change as where it starts and where it ends, which differ for a rename.
fn with_renames(changes: &[Changed]) -> Vec<(&Changed, &Changed)> {
    let deleted: Vec<_> = changes.iter().filter(|it| !it.after.is_present()).collect();
    let added: Vec<_> = changes.iter().filter(|it| !it.before.is_present()).collect();
    let pairs = pair_renames(
        &deleted.iter().map(|it| (&*it.path, &it.before)).collect::<Vec<_>>(),
        &added.iter().map(|it| (&*it.path, &it.after)).collect::<Vec<_>>(),
    );
    let mut files: Vec<_> =
        pairs.into_iter().map(|(from, to)| (deleted[from], added[to])).collect();
    let paired: HashSet<_> = files.iter().flat_map(|(old, new)| [&old.path, &new.path]).collect();
    files.extend(changes.iter().filter(|it| !paired.contains(&it.path)).map(|it| (it, it)));
    files.sort_by_key(|(old, _)| &old.path);
    files
}

fn flags(file: &File, draft: &Draft, root: &Path, denied: &Denied) -> Vec<String> {
    let paths = || [&file.path].into_iter().chain(&file.renamed_to);
    let steering = paths().find_map(|path| steers(path));
    let steering = steering
        .map(|it| format!("It steers {it}, so a change to it can act later without asking."));
    let link = match &file.after.content {
        Some(Content::Symlink { target }) => {
            let stays_inside =
                draft.resolve(&root.join(&file.path)).is_ok_and(|it| it.starts_with(root));
            let names_the_copy = draft.root() != root && target.starts_with(draft.root());
            (!stays_inside || names_the_copy).then(|| {
                format!("It is a symlink that leaves the workspace, to {}.", visible::path(target))
            })
        }
        _ => None,
    };
    let stand_in = (has_notice(&file.after.bytes) && !has_notice(&file.before.bytes))
        .then(|| "It holds lines from a secret file's stand-in, not that file's real ones.".into());
    let unmasked = (file.is_withheld && !file.deletes() && !is_secret(file.new_path()))
        .then(|| "Under its new name, this secret file is no longer masked.".into());
    let bar = paths().find_map(|path| denied.bar_to_writing(path, !makes_writable(file)));
    [steering, link, stand_in, unmasked, bar.map(|bar| format!("It cannot land, as {bar}."))]
        .into_iter()
        .flatten()
        .collect()
}
