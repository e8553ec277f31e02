//! An undo, redo or rewind as a review: each file, from what the user has now to that without the turns' changes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use countersign_core::change::{Content, Digest, FileChange, LeftOut, Why};
use countersign_core::decide::Refusal;
use countersign_core::event::Direction;
use countersign_core::limits::CHECKPOINT_BYTES;
use countersign_core::review::{Current, File, View, undo};
use countersign_core::structure::{Move, Structure};
use countersign_core::transaction::Purpose;
use countersign_core::visible::{self, because};
use countersign_host::checkpoint::Store;
use countersign_host::paths::{self, is_in_git};
use countersign_host::watch::Watch;
use countersign_host::{disk, transaction};
use countersign_protocol::{
    self as protocol, ChangesQuery, ConcernChoice, Document, Level, Problem, Revert,
};

use super::structure::{GitSteps, folder_steps, git_steps, move_steps};
use super::task::Typed;
use crate::conversation::context::Context;
use crate::conversation::past::Moment;
use crate::denied::Denied;
use crate::editor::{Notice, named_path};
use crate::failure::{Failure, Result, fail};
use crate::project::Project;
use crate::wire;

const LOST: &str = "it cannot be restored: ";

const GITS_BOOKKEEPING: [&str; 5] = ["index", "logs", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD"];

pub struct Undo {
    pub turn: u32,
    pub direction: Direction,
    /// It is a rewind to this moment, and so covers the later turns too.
    pub rewind: Option<Moment>,
    /// A command is running in the background, which a rewind ends with the agent.
    pub stops_commands: bool,
    /// The watches of background commands, which may have written more than the journal has.
    pub watches: Vec<Watch>,
    /// What is to be reversed, oldest first.
    pub changes: Vec<FileChange>,
    pub left_out: Vec<LeftOut>,
    /// The steps for folders, moves and git, were nothing changed since.
    structure: Structure,
    /// The files whose folders `structure` knows nothing of.
    unwatched: HashSet<PathBuf>,
    /// What the user asked for.
    kind: protocol::Direction,
    request: Revert,
    /// The steps that the user was last asked about. Their choice covers these and no others.
    pub shown: Option<HashSet<Digest>>,
}

pub struct Step {
    pub file: File,
    view: View,
    /// Why the user must be asked before it is written, or why it cannot be, as a clause.
    pub concern: Option<String>,
    is_lost: bool,
}

#[derive(Default)]
pub struct Question {
    pub shown: HashSet<Digest>,
    concerns: Vec<String>,
    /// What cannot be restored, whatever the user chooses.
    losses: Vec<String>,
    unsaved: Vec<PathBuf>,
}

/// What an undo does not write.
#[derive(Default)]
pub struct Leftovers {
    /// Each with the reason.
    pub left: Vec<String>,
    /// The next undo is not to stop at these.
    pub passed_over: HashSet<PathBuf>,
    /// These get another try with the next undo, which the user may have cleared the way for.
    pub to_try_again: Vec<PathBuf>,
    /// It is about one file, and leaves the rest of its turn alone.
    pub is_of_one_file: bool,
}

impl Undo {
    /// With `watches` it is provisional, and may be empty or of too early a turn: see [`Self::again`].
    pub fn new(
        cx: &Context,
        kind: protocol::Direction,
        request: Revert,
        watches: Vec<Watch>,
    ) -> Result<Self> {
        let (direction, rewind) = match kind {
            protocol::Direction::Undo => (Direction::Undo, None),
            protocol::Direction::Redo => (Direction::Redo, None),
            protocol::Direction::Rewind => (Direction::Undo, Some(rewinds_to(cx, &request)?)),
        };
        let only = request.uri.as_deref().map(|uri| file_in_scope(cx, uri)).transpose()?;
        let (history, only) = (&cx.state().history, only.as_deref());
        let turn = request.turn.or_else(|| history.next_to(direction, only)).unwrap_or_default();
        let turns = if rewind.is_some() { history.turns_from(turn) } else { vec![turn] };
        let changes =
            Vec::from_iter(turns.iter().flat_map(|it| history.to_reverse(*it, direction, only)));
        let (mut left_out, mut named) = (Vec::new(), HashSet::new());
        left_out.extend(turns.iter().flat_map(|it| history.left_out(*it, direction, only)));
        left_out.retain(|file| named.insert(file.path.clone()));
        let structure = if only.is_none() {
            history.structure_steps(&turns, direction)
        } else {
            Structure::default()
        };
        let recorded = turns.iter().filter_map(|it| history.turn(*it));
        let unwatched = recorded.flat_map(|it| it.unwatched()).map(Into::into).collect();
        let is_empty = changes.is_empty() && left_out.is_empty() && structure.is_empty();
        if is_empty && rewind.is_none() && watches.is_empty() {
            fail!("There is nothing to {direction} in this conversation.");
        }
        Ok(Self {
            turn,
            direction,
            rewind,
            stops_commands: false,
            watches,
            changes,
            left_out,
            structure,
            unwatched,
            kind,
            request,
            shown: None,
        })
    }

    /// The same request, once the watches have been flushed into the journal.
    pub fn again(self, cx: &Context) -> Result<Self> {
        let undo = Self::new(cx, self.kind, self.request, Vec::new())?;
        Ok(Self { stops_commands: self.stops_commands, ..undo })
    }

    pub fn purpose(&self) -> Purpose {
        Purpose::Revert { turn: self.turn, direction: self.direction }
    }

    /// Blocks.
    pub fn git_steps(&self, project: &Project) -> Result<Vec<GitSteps>> {
        Ok(git_steps(project, &*project.store()?, &self.structure.git, self.direction))
    }

    /// The moves to make, each with why it cannot be, given the `files` that are written. Blocks.
    pub fn move_steps<'a>(
        &self,
        denied: &Denied,
        project: &Project,
        files: impl Iterator<Item = &'a File>,
    ) -> Vec<(Move, Option<String>)> {
        let first = files.filter(|_| self.direction == Direction::Undo);
        let first = first.map(|it| (it.path.clone(), !it.deletes())).collect();
        move_steps(project, denied, &self.structure.moves, first)
    }

    /// One for each file that has to change, sorted by path. Blocks.
    pub fn steps(&self, project: &Project, denied: &Denied, typed: &Typed) -> Result<Vec<Step>> {
        let (store, files) = (project.store()?, Vec::from_iter(undo::runs_by_file(&self.changes)));
        let steps = store.map_in_parallel(&files, |(path, runs)| {
            let (disk, fault) = match disk::any_version(&project.workspace, path) {
                Ok(disk) => (disk, None),
                Err(cause) => (Default::default(), Some(cause.to_string())),
            };
            let view = View::of(Current { disk, fault, typing: typed.get(*path).cloned() });
            let mut step = step(&store, path, runs, view)?;
            // What the turn itself left read-only is not the user's protection.
            let is_turns_mode = runs.last()?.after.as_ref().is_some_and(Content::is_read_only);
            step.lose(denied.bar_to_writing(path, !is_turns_mode));
            Some(step)
        });
        let mut steps: Vec<Step> = steps.into_iter().flatten().collect();
        keep_repositories_whole(&mut steps);
        let deleted = steps.iter().filter(|it| it.file.deletes() && !it.is_lost);
        let deleted: Vec<PathBuf> = deleted.map(|it| it.file.path.clone()).collect();
        let deleted = deleted.iter().map(PathBuf::as_path).collect();
        for step in steps.iter_mut().filter(|step| !step.file.before.is_present()) {
            step.lose(transaction::in_the_way(&project.workspace, &step.file.path, &deleted, true));
        }
        self.guard_only_copies(project, &mut steps);
        Ok(steps)
    }

    /// A new file may be all that is left of one that cannot be brought back, as an archive is.
    fn guard_only_copies(&self, project: &Project, steps: &mut [Step]) {
        let size =
            |path: &Path| project.root().join(path).symlink_metadata().ok().map(|it| it.len());
        let never_kept =
            self.left_out.iter().filter(|it| it.why != Why::Rebuilt).map(|it| &it.path);
        let expired = steps.iter().filter(|it| it.is_lost).map(|it| &it.file.path);
        let gone = visible::paths(never_kept.chain(expired).filter(|path| size(path).is_none()));
        for step in steps.iter_mut().filter(|it| !it.is_lost && it.file.before.is_present()) {
            if step.file.deletes() && !gone.is_empty() {
                step.concern =
                    Some(format!("it may be all that is left of {gone}, which cannot be restored"));
            } else if project
                .store()
                .is_ok_and(|it| it.must_not_keep(&step.file.path, &step.file.before.bytes))
            {
                step.concern = Some("it holds your token, so it could not be brought back".into());
            } else if step.file.before.is_large()
                && size(&step.file.path) > Some(CHECKPOINT_BYTES as u64)
            {
                step.concern =
                    Some("it is too large to keep, so it could not be brought back".into());
            }
        }
    }

    /// A buffer at odds with its file is soon mended, so it stops the undo. Passing it over would send the next undo on to
    /// an older turn.
    pub fn check_buffers(&self, steps: &[Step]) -> Result<()> {
        let is_at_odds = |step: &&Step| step.view.is_unsaved() && step.view.obstacle.is_some();
        let names = visible::paths(steps.iter().filter(is_at_odds).map(|step| &step.file.path));
        if !names.is_empty() && self.request.concerns != Some(ConcernChoice::Skip) {
            fail!(
                "Nothing was written, as unsaved typing overlaps a change on disk in {names}. Save or reload, and {} again.",
                wire::reversal(self.kind).0
            );
        }
        Ok(())
    }

    /// What to write under the user's choice, or the question to put to them first. Blocks.
    pub fn choose(
        &self,
        project: &Project,
        denied: &Denied,
        (steps, repositories): (Vec<Step>, Vec<GitSteps>),
        leftovers: &mut Leftovers,
    ) -> Result<(Vec<(File, View)>, Structure), Question> {
        leftovers.is_of_one_file = self.request.uri.is_some();
        let left_out = self.left_out.iter().map(|file| &file.path);
        // A cache such as `__pycache__` changes with every test run, and nothing depends on it.
        let is_cache = |it: &LeftOut| {
            it.why == Why::Rebuilt
                && ["cache", "cache__"].iter().any(|end| it.path.to_string_lossy().ends_with(end))
        };
        leftovers.left = self
            .left_out
            .iter()
            .filter(|it| !is_cache(it))
            .map(|file| because(&file.path, file.why))
            .collect();
        leftovers.passed_over =
            self.changes.iter().map(|it| &it.path).chain(left_out).cloned().collect();
        let (mut review, mut question) = (Vec::new(), Question::default());
        let never_kept = self.left_out.iter().filter(|file| file.why != Why::Rebuilt);
        question.losses = never_kept.map(|file| because(&file.path, file.why)).collect();
        for Step { file, view, concern, is_lost } in steps {
            leftovers.to_try_again.extend(leftovers.passed_over.take(&file.path));
            match concern.map(|concern| because(&file.path, concern)) {
                Some(concern) if is_lost || self.request.concerns == Some(ConcernChoice::Skip) => {
                    question.losses.extend(is_lost.then(|| concern.replacen(LOST, "", 1)));
                    leftovers.left.push(concern);
                    continue;
                }
                Some(concern) => {
                    let step =
                        (visible::path(&file.path), &file.before.content, &file.after.content);
                    question.shown.insert(Digest::of_value(&step));
                    question.concerns.push(concern);
                    question.unsaved.extend(view.is_unsaved().then(|| file.path.clone()));
                }
                None => {}
            }
            review.push((file, view));
        }
        let mut git = Vec::new();
        for repository in repositories {
            match repository.concern.as_ref().map(|_| format!("git: {}", repository.describe())) {
                Some(concern) if self.request.concerns == Some(ConcernChoice::Skip) => {
                    leftovers.left.push(concern);
                    continue;
                }
                Some(concern) => {
                    question.shown.insert(Digest::of_value(&repository.steps));
                    question.concerns.insert(0, concern);
                }
                None => {}
            }
            git.extend(repository.steps);
        }
        let mut moves = Vec::new();
        for (step, obstacle) in self.move_steps(denied, project, review.iter().map(|it| &it.0)) {
            match obstacle.map(|why| because(&step.to, why)) {
                Some(why) => {
                    question.losses.extend((!step.is_rebuilt).then(|| why.clone()));
                    leftovers.left.push(why);
                }
                None => moves.push(step),
            }
        }
        let deleted = review
            .iter()
            .map(|(file, _)| file)
            .filter(|it| it.deletes() && self.unwatched.contains(&it.path));
        let folders = folder_steps(project, &self.structure.folders, deleted.map(|it| &*it.path));
        question.shown.extend(question.losses.iter().map(Digest::of_value));
        let is_covered = self.request.concerns.is_some()
            && self.shown.as_ref().is_none_or(|it| question.shown.is_subset(it));
        if !self.stops_commands && (question.shown.is_empty() || is_covered) {
            Ok((review, Structure { folders, git, moves }))
        } else {
            Err(question)
        }
    }

    /// The refusal that puts the question. An editor with no plugin gets the choices as code actions.
    pub fn ask(&self, cx: &Context, question: &Question) -> Failure {
        let (name, command) = wire::reversal(self.kind);
        let only_losses = question.concerns.is_empty();
        let mut message = "Nothing was written.".to_owned();
        if self.stops_commands {
            message += " The rewind stops a command that is still running in the background.";
        }
        if !question.losses.is_empty() {
            message += &format!(" The {name} cannot restore {}.", visible::list(&question.losses));
        }
        message += &match visible::list(&question.concerns) {
            _ if only_losses => " Choose whether to go on.".into(),
            files => format!(" The {name} needs your choice, to skip or overwrite, for {files}."),
        };
        let choose = |title: String, choice| {
            let (turn, conversation) = (Some(self.turn), Some(cx.id.clone()));
            let request =
                Revert { turn, conversation, concerns: Some(choice), ..self.request.clone() };
            wire::offer(title, command, request)
        };
        let preview =
            ChangesQuery { turn: Some(self.turn), preview: Some(self.kind), ..cx.changes() };
        let mut notice = Notice::new(Level::Warning, &message).offering(wire::show(
            &format!("Preview the {name}"),
            Document::Changes,
            preview,
        ));
        let verb = if question.unsaved.is_empty() { "Overwrite" } else { "Save and overwrite" };
        notice.actions.extend(match only_losses {
            true => vec![choose(format!("Go on, and {name} the rest"), ConcernChoice::Skip)],
            false => vec![
                choose(format!("Skip those files, and {name} the rest"), ConcernChoice::Skip),
                choose(
                    format!("{verb} those files, and {name} everything"),
                    ConcernChoice::Overwrite,
                ),
            ],
        });
        cx.editor.pin_for_plain_editor(cx.anchored("undo", notice));
        Failure {
            unsaved: cx.uris(&question.unsaved),
            only_losses,
            ..Failure::of(Problem::UndoConcerns, message)
        }
    }
}

impl Step {
    fn lose(&mut self, why: Option<String>) {
        if let Some(why) = why.filter(|_| !self.is_lost) {
            (self.concern, self.is_lost) = (Some(format!("{LOST}{why}")), true);
        }
    }
}

/// The files in a `.git` only make sense together. So a concern about one is about all, and a repository that stays
/// loses no object.
fn keep_repositories_whole(steps: &mut Vec<Step>) {
    let repository = |step: &Step| {
        let path = &step.file.path;
        path.ancestors().skip(1).take_while(|it| is_in_git(it)).last().map(Path::to_owned)
    };
    let deleted = steps.iter().filter(|it| it.file.deletes() && it.file.path.ends_with("HEAD"));
    let removed: HashSet<_> =
        deleted.filter_map(|it| it.file.path.parent()).map(Path::to_owned).collect();
    steps.retain(|step| {
        let path = &step.file.path;
        let store = path
            .ancestors()
            .find(|it| it.ends_with("objects") && is_in_git(it))
            .and_then(Path::parent);
        !step.file.deletes() || store.is_none_or(|it| removed.contains(it))
    });
    // Git rewrites these by itself, so only a repository's refs and settings say whether the user has worked in it.
    for step in steps.iter_mut().filter(|it| it.file.deletes() && !it.is_lost) {
        let mut inside = removed
            .iter()
            .filter(|it| is_in_git(it))
            .filter_map(|it| step.file.path.strip_prefix(it).ok());
        if inside.any(|it| GITS_BOOKKEEPING.iter().any(|name| it.starts_with(name))) {
            step.concern = None;
        }
    }
    let in_doubt: HashSet<_> =
        steps.iter().filter(|it| it.concern.is_some()).filter_map(repository).collect();
    for step in
        steps.iter_mut().filter(|it| repository(it).is_some_and(|it| in_doubt.contains(&it)))
    {
        step.concern.get_or_insert_with(|| "its repository has changed since".into());
    }
}

/// `None` if the file has nothing left to take back.
fn step(store: &Store, path: &Path, runs: &[FileChange], view: View) -> Option<Step> {
    let own = view.own();
    let reverted = match &view.obstacle {
        Some(obstacle) => Err(view.current.fault.clone().unwrap_or_else(|| obstacle.explain())),
        None if own.content == runs.first()?.before && !view.is_unsaved() => return None,
        None => {
            undo::revert(own.clone(), runs, |it| store.version(it)).map_err(|it| it.to_string())
        }
    };
    let is_uncertain = runs.iter().any(|run| !run.certain);
    let concern = match &reverted {
        Ok(reverted) if reverted.version == own && !view.is_unsaved() => return None,
        Ok(reverted) if reverted.overlaps => {
            Some("a later edit overlaps the change, and would go with it")
        }
        _ if is_uncertain => Some("the change may be your own work or another conversation's"),
        _ => view.is_unsaved().then_some("it has unsaved changes, which would be saved too"),
    };
    let after = reverted.as_ref().map_or_else(|_| own.clone(), |it| it.version.clone());
    let mut file = File::whole(path.into(), own, after);
    file.is_uncertain = is_uncertain;
    let mut step = Step { file, view, concern: concern.map(Into::into), is_lost: false };
    step.lose(reverted.err());
    Some(step)
}

fn rewinds_to(cx: &Context, request: &Revert) -> Result<Moment> {
    match request {
        Revert { uri: Some(_), .. } => {
            fail!("A rewind takes back whole turns. To take back one file, undo it.")
        }
        Revert { turn: None, .. } => {
            fail!("A rewind needs a `turn`. It goes back to just before that one.")
        }
        _ if cx.state().draft.is_some() => Err(Refusal::DraftOpen.into()),
        Revert { turn: Some(turn), .. } => Moment::before(cx, *turn),
    }
}

/// The last part is not resolved, since undo can restore a symlink itself.
fn file_in_scope(cx: &Context, uri: &str) -> Result<PathBuf> {
    let path = named_path(uri)?;
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        fail!("`{uri}` is not a file.")
    };
    let included = paths::resolve(folder).map(|it| it.join(name)).ok();
    match included.filter(|it| cx.scope().name_of(it).is_some_and(Path::is_absolute)) {
        Some(path) => Ok(path),
        None => Ok(cx.project.workspace.confine(folder)?.relative().join(name)),
    }
}
