//! What is to be written, and the checks that an edit, a landing and an undo all meet first.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Content, Digest, FileChange};
use countersign_core::decide::Input;
use countersign_core::draft;
use countersign_core::event::{Event, Grant, ItemId, Landing, Revert, Rewind};
use countersign_core::review::{self, File, Hindrance, Plan, Typing, View};
use countersign_core::structure::Structure;
use countersign_core::transaction::Purpose;
use countersign_core::transcript::USER_SAID;
use countersign_core::verdict::Decider;
use countersign_core::visible::{self, because};
use countersign_host::file_facts;
use countersign_host::transaction::{self, Kept};
use countersign_host::write_lock::WriteLock;
use countersign_protocol::Problem;

use super::landing::LandingTask;
use super::undo::{Leftovers, Question, Undo};
use crate::conversation::context::Context;
use crate::conversation::entry::{self, Entry};
use crate::conversation::past::{Moment, Past};
use crate::denied::Denied;
use crate::failure::{Failure, Result};
use crate::project::Project;
use crate::rule_book;

pub enum Task {
    Edit(Box<EditTask>),
    Landing(Box<LandingTask>),
    Revert(Box<Undo>),
}

pub struct EditTask {
    pub call: ItemId,
    /// The approval's digest, or `None` for an edit that a rule allowed at the gate.
    pub seen: Option<Digest>,
    pub by: Decider,
    pub file: File,
    /// The agent's own tool writes exactly the proposal, over the file that it was made from.
    pub is_exact: bool,
    pub may_save: bool,
    /// See [`countersign_core::action::Action::Edit`].
    pub is_held: bool,
    /// The decision on the last hunk, which is journalled only if the edit goes ahead.
    pub last_hunk: Option<Event>,
    /// What "Always allow" stores, once the edit is known to be writable.
    pub rules: Vec<rule_book::Entry>,
}

/// The edited buffers of a task's files, by the names that the scope gives them.
pub type Typed = HashMap<PathBuf, Typing>;

/// A task that can be journalled. No other writer gets at its files until `lock` is dropped.
pub struct Ready {
    pub plan: Plan,
    pub structure: Structure,
    /// For an edit.
    new_folders: Vec<AnyPath>,
    pub kept: Kept,
    pub lock: WriteLock,
    /// The agent's own tool writes it, which keeps the agent's idea of the file fresh.
    pub by_agent: bool,
    pub sequel: Sequel,
}

/// What there is to do and to say once a task is written.
#[derive(Default)]
pub struct Sequel {
    /// The typing that is saved along with it.
    pub typed: Typed,
    /// For the model: how an edit or a landing differs from its proposal, and what the user said.
    pub note: Option<String>,
    pub leftovers: Leftovers,
    /// For a rewind.
    pub past: Option<Past>,
}

pub enum NotReady {
    Hindered(Hindrance),
    Asks(Question),
    /// The review no longer shows what would be written.
    Outdated(Failure),
    Failed(Failure),
}

impl<E: Into<Failure>> From<E> for NotReady {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Task {
    pub fn purpose(&self) -> Purpose {
        match self {
            Self::Edit(edit) => Purpose::Edit(edit.call),
            Self::Landing(landing) => Purpose::Landing(landing.seen.call),
            Self::Revert(undo) => undo.purpose(),
        }
    }

    pub fn typed(&self, cx: &Context) -> Typed {
        cx.editor.buffers.borrow().typing_in(&cx.scope(), |path| match self {
            Self::Edit(edit) => edit.file.path == *path,
            Self::Landing(landing) => landing.files.iter().any(|file| file.path == *path),
            Self::Revert(undo) => undo.changes.iter().any(|change| change.path == *path),
        })
    }

    /// Works out what to write, from the files as they are once no other writer has them. Blocks.
    pub fn prepare(&self, project: &Project, typed: &Typed) -> Result<Ready, NotReady> {
        let (folders, store) = (&project.setup.folders, project.store()?);
        let lock = match self {
            Self::Edit(edit) => {
                let paths = edit.file.renamed_to.iter().chain([&edit.file.path]);
                let paths: Vec<_> = paths.map(|it| project.root().join(it)).collect();
                WriteLock::files(folders, &paths)?
            }
            _ => WriteLock::every_file(folders)?,
        };
        let denied = Denied::load(project)?;
        let look = |file: &File| {
            let typing = typed.get(&file.path).cloned();
            let current = entry::current(project, &file.path, file.renamed_to.as_deref(), typing);
            (file.clone(), View::new(file, current))
        };
        let mut sequel = Sequel { typed: typed.clone(), ..Sequel::default() };
        let mut structure = Structure::default();
        let (review, may_save) = match self {
            Self::Edit(edit) => (vec![look(&edit.file)], edit.may_save),
            Self::Landing(landing) => {
                landing.outdated(project).map_or(Ok(()), |it| Err(NotReady::Outdated(it)))?;
                (store.map_in_parallel(&landing.files, look), landing.may_save)
            }
            Self::Revert(undo) => {
                let steps = undo.steps(project, &denied, typed)?;
                undo.check_buffers(&steps)?;
                let chosen = undo.choose(
                    project,
                    &denied,
                    (steps, undo.git_steps(project)?),
                    &mut sequel.leftovers,
                );
                let review;
                (review, structure) = chosen.map_err(NotReady::Asks)?;
                sequel.past = undo.rewind.as_ref().map(Moment::read).transpose()?;
                (review, true)
            }
        };
        let kept = review.iter().map(|(file, _)| file).filter(|file| !file.is_dropped());
        let deleted: HashSet<&Path> =
            kept.filter(|it| it.deletes() || it.renamed_to.is_some()).map(|it| &*it.path).collect();
        let is_held = matches!(self, Self::Edit(edit) if edit.is_held);
        let bar = |file: &File, path: &Path| match self {
            // An undo leaves such a file out, and writes the rest.
            Self::Revert(_) => None,
            _ => denied.bar_to_writing(path, !makes_writable(file)).or_else(|| {
                let is_new = path != file.path || !file.before.is_present();
                is_new
                    .then(|| transaction::in_the_way(&project.workspace, path, &deleted, is_held))?
            }),
        };
        let mut plan = review::plan(&review, bar, may_save).map_err(NotReady::Hindered)?;

        let (mut by_agent, mut new_folders) = (false, Vec::new());
        if let (Self::Edit(edit), [(file, view)]) = (self, &review[..]) {
            let folders = file.renamed_to.as_ref().unwrap_or(&file.path).ancestors().skip(1);
            new_folders.extend(
                folders.filter(|it| !project.root().join(it).exists()).map(|it| AnyPath(it.into())),
            );
            let report = file.report(&view.merged);
            by_agent = edit.is_exact
                && report.is_none()
                && !view.is_unsaved()
                && view.current.disk.has_bytes_of(file.when_asked.as_ref().unwrap_or(&file.before))
                && file_facts::is_replaceable(&project.root().join(&file.path));
            let said = file.remarks(&view.merged).map(|said| format!("{USER_SAID}{said}"));
            sequel.note = visible::joined(report.into_iter().chain(said), "\n");
            if plan.steps.is_empty() {
                let content = view.current.disk.content.clone();
                let (path, before) = (file.path.clone(), content.clone());
                plan.steps.push(FileChange { path, before, after: content, certain: true });
            }
        }
        if let Self::Landing(landing) = self {
            let commits = landing.admit_commits(project)?;
            sequel.note = Some(landing.tell_model(&plan.steps, commits.as_ref()));
            structure.folders = landing.removed_folders(project, &plan.steps);
            structure.git = commits.map(|it| it.git).unwrap_or_default();
        }
        let kept = transaction::keep(&store, &plan, self.purpose())?;
        if let Self::Edit(edit) = self
            && !edit.rules.is_empty()
        {
            project.rules.add(&edit.rules)?;
        }
        Ok(Ready { plan, structure, new_folders, kept, lock, by_agent, sequel })
    }

    /// Makes it a transaction.
    pub fn journal(&self, cx: &mut Context, ready: &Ready) -> Result<()> {
        let (mut steps, saves) = (ready.plan.steps.clone(), ready.plan.saves.clone());
        let input = match self {
            Self::Edit(edit) => {
                let EditTask { call, seen, by, file, last_hunk, rules, .. } = &**edit;
                cx.note_rules(rules)?;
                if let Some(event) =
                    last_hunk.clone().filter(|_| cx.state().calls.contains_key(call))
                {
                    cx.commit(event.into())?;
                }
                let moved =
                    steps.extract_if(.., |step| step.path != file.path).next().map(Box::new);
                let change =
                    steps.pop().ok_or_else(|| Failure::new("The edit has nothing to write."))?;
                let (note, new_folders) =
                    (ready.sequel.note.clone(), Some(ready.new_folders.clone()));
                let grant = Grant::Write { change, note, moved, saves, new_folders };
                Input::Allow { call: *call, seen: *seen, by: by.clone(), grant }
            }
            Self::Landing(task) => {
                let Structure { folders, git, .. } = ready.structure.clone();
                let (news, follow_up) = (ready.sequel.note.clone(), task.follow_up.clone());
                let landing =
                    Landing { call: task.seen.call, steps, saves, news, folders, git, follow_up };
                draft::Input::Land { digest: task.seen.digest, landing }.into()
            }
            Self::Revert(undo) => {
                let (turn, direction, structure) =
                    (undo.turn, undo.direction, ready.structure.clone());
                let Sequel { past, leftovers, .. } = &ready.sequel;
                let rewind = past
                    .as_ref()
                    .map(|it| Rewind { recap: it.recap.clone(), left: leftovers.left.clone() });
                let revert = Revert { turn, direction, steps, saves, structure, rewind };
                Event::RevertStarted(revert).into()
            }
        };
        cx.commit(input)
    }

    pub fn refusal(&self, cx: &Context, hindrance: &Hindrance) -> Failure {
        let (files, way_out) = match (hindrance, self) {
            (Hindrance::Unsaved(paths), _) => {
                return unsaved(cx, paths, matches!(self, Self::Edit(_)));
            }
            (Hindrance::Conflicts(files), Self::Edit(edit)) => {
                let why = visible::list(files.iter().map(|(_, why)| why));
                return Failure::new(format!(
                    "`{}` was not written. {why}",
                    visible::path(&edit.file.path)
                ));
            }
            (Hindrance::Conflicts(files), _) => {
                return Failure::new(format!(
                    "Nothing was written, as the draft has a conflict with your own changes to {}. Resolve or reject those, and land it again.",
                    visible::paths(files.iter().map(|(path, _)| path))
                ));
            }
            (Hindrance::Barred(files), Self::Edit(_)) => (files, "Clear the way first"),
            (Hindrance::Barred(files), _) => {
                (files, "Reject those, or clear the way, and land it again")
            }
        };
        let files = visible::list(files.iter().map(|(path, why)| because(path, why)));
        Failure::new(format!(
            "Your files are as they were, since these cannot be written: {files}. {way_out}."
        ))
    }

    /// Fails if landing these files would write unsaved typing.
    pub fn refuse_unsaved<'a>(
        cx: &Context,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> Result<()> {
        let written = entries.filter(|entry| entry.view.is_unsaved() && !entry.file.is_dropped());
        let paths: Vec<PathBuf> = written.map(|entry| entry.file.path.clone()).collect();
        if paths.is_empty() { Ok(()) } else { Err(unsaved(cx, &paths, false)) }
    }
}

/// A change that itself makes a read-only file writable is reviewed as that.
pub fn makes_writable(file: &File) -> bool {
    let [before, after] =
        [&file.before, &file.after].map(|it| it.content.as_ref().map(Content::is_read_only));
    (before, after) == (Some(true), Some(false))
}

fn unsaved(cx: &Context, paths: &[PathBuf], is_edit: bool) -> Failure {
    let names = visible::paths(paths);
    let message = match is_edit {
        true => {
            format!("`{names}` has unsaved changes. Save it first, or choose \"Save and approve\".")
        }
        false => format!(
            "Nothing was written, as there are unsaved changes in {names}. Save them first, or choose \"Save, and land the draft\"."
        ),
    };
    Failure { unsaved: cx.uris(paths), ..Failure::of(Problem::Unsaved, message) }
}
