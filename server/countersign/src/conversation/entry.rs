//! A file under review, kept in step with the disk and the editor's buffer.

use std::path::{Path, PathBuf};

use countersign_core::review::{Current, File, Proposal, Typing, View};
use countersign_core::visible;
use countersign_host::file_facts::{self, Stamp};
use countersign_host::{disk, transaction};

use super::context::Context;
use crate::project::Project;

#[derive(Clone)]
pub struct Entry {
    pub file: File,
    pub view: View,
    /// For a file of a draft: why it needs care, which the approval of the whole points out too.
    pub flags: Vec<String>,
    /// The warning of an invisible character in the proposal. It is kept, as a draft asks all its files at each decision.
    pub hidden_character: Option<String>,
    /// For a file of a draft: the proposal that the draft's own tree holds.
    pub in_draft: Proposal,
    /// What the view was made from: the buffer's revision, and the disk.
    looked_at: Option<(Option<u64>, Stamps)>,
}

/// Of a file and of its new name.
type Stamps = [Option<Stamp>; 2];

/// What an entry knows of the disk, so that it can be checked off the loop.
#[derive(PartialEq)]
pub struct Known {
    path: PathBuf,
    renamed_to: Option<PathBuf>,
    stamps: Stamps,
}

/// An entry's file as it was found on the disk.
pub struct Reading {
    replaces: Known,
    stamps: Stamps,
    current: Current,
}

impl Entry {
    /// Looks at the disk alone, so that it can be made off the loop.
    pub fn new(project: &Project, file: File, flags: Vec<String>) -> Self {
        let looked_at = Some((None, stamps(project, &file.path, file.renamed_to.as_deref())));
        let view = View::new(&file, current(project, &file.path, file.renamed_to.as_deref(), None));
        Self { flags, looked_at, ..Self::with_view(file, view) }
    }

    /// For a text that is no file, such as a plan.
    pub fn of_text(file: File) -> Self {
        let view = View::new(&file, Current::default());
        Self::with_view(file, view)
    }

    fn with_view(file: File, view: View) -> Self {
        let (in_draft, hidden_character) =
            (file.original.clone(), file.proposal.hidden_character());
        Self { file, view, flags: Vec::new(), hidden_character, in_draft, looked_at: None }
    }

    /// Brings the view up to date, and says whether it had to. `reread` does not trust the file's stamp.
    pub fn look(&mut self, cx: &Context, reread: bool) -> bool {
        let Some(known) = self.known() else { return false };
        let reading =
            if reread { Some(known.read(&cx.project)) } else { known.read_if_changed(&cx.project) };
        self.follow(cx, reading)
    }

    /// Copies the file for undo while the user reviews it, so that their approval need not wait for the disk. A secret
    /// is copied only if it does change.
    pub fn keep_ahead(&self, cx: &Context) {
        let on_disk = &self.view.current.disk;
        if on_disk.digest().is_none() || self.file.is_secret || self.file.is_opaque {
            return;
        }
        let (project, replaced) = (cx.project.clone(), (self.file.path.clone(), on_disk.clone()));
        tokio::task::spawn_blocking(move || {
            project.store().map(|store| transaction::keep_ahead(&store, &replaced))
        });
    }

    /// `None` for a text that is no file.
    pub fn known(&self) -> Option<Known> {
        let (path, renamed_to) = (self.file.path.clone(), self.file.renamed_to.clone());
        Some(Known { path, renamed_to, stamps: self.looked_at?.1 })
    }

    /// Takes in the buffer, and a reading unless a later one has overtaken it. Says whether the view changed.
    pub fn follow(&mut self, cx: &Context, reading: Option<Reading>) -> bool {
        let reading = reading.filter(|it| self.known().as_ref() == Some(&it.replaces));
        let Some((revision, stamps)) = &mut self.looked_at else { return false };
        let (path, buffers) = (cx.project.root().join(&self.file.path), cx.editor.buffers.borrow());
        let now = buffers.get(&path).map(|it| it.revision);
        let current = match reading {
            Some(reading) => {
                *stamps = reading.stamps;
                reading.current
            }
            None if *revision == now => return false,
            None => std::mem::take(&mut self.view.current),
        };
        *revision = now;
        self.view = View::new(&self.file, Current { typing: buffers.typing(&path), ..current });
        true
    }

    pub fn set(&mut self, file: File) {
        self.view = View::new(&file, std::mem::take(&mut self.view.current));
        self.hidden_character = file.proposal.hidden_character();
        self.file = file;
    }

    /// Whether nothing of it is rejected or amended.
    pub fn is_as_made(&self) -> bool {
        !self.file.is_dropped() && self.file.kept() == self.file.original.proposed
    }

    /// A draft's file stays decided until the draft lands, or a conflict brings it back.
    pub fn is_decided(&self) -> bool {
        self.file.marks.is_decided() && (self.view.obstacle.is_none() || self.file.is_dropped())
    }

    /// Why it needs care, the most pressing first.
    pub fn warnings(&self) -> Vec<String> {
        let (file, obstacle) = (&self.file, self.view.obstacle.as_ref());
        let again = "It has changed since you rejected some of it, so decide it again.";
        // A diff view shows one path.
        let renamed = file.renamed_to.as_ref().map(visible::path);
        (obstacle.filter(|_| !file.marks.rejects_all()).map(|it| it.explain()).into_iter())
            .chain(file.marks.needs_deciding_again.then(|| again.into()))
            .chain(self.hidden_character.clone())
            .chain(self.flags.iter().cloned())
            .chain(renamed.map(|to| format!("It moves the file to `{to}`.")))
            .chain(file.unseen_changes.iter().cloned())
            .map(|warning| visible::text(&warning))
            .collect()
    }
}

impl Known {
    /// Blocks.
    pub fn read_if_changed(self, project: &Project) -> Option<Reading> {
        (stamps(project, &self.path, self.renamed_to.as_deref()) != self.stamps)
            .then(|| self.read(project))
    }

    fn read(self, project: &Project) -> Reading {
        let stamps = stamps(project, &self.path, self.renamed_to.as_deref());
        let current = current(project, &self.path, self.renamed_to.as_deref(), None);
        Reading { replaces: self, stamps, current }
    }
}

fn stamps(project: &Project, path: &Path, renamed_to: Option<&Path>) -> Stamps {
    [Some(path), renamed_to].map(|it| file_facts::stamp(&project.root().join(it?)))
}

/// Reads a file of the workspace, which a change may be about to rename.
pub fn current(
    project: &Project,
    path: &Path,
    renamed_to: Option<&Path>,
    typing: Option<Typing>,
) -> Current {
    let read = |path: &Path| disk::version(&project.workspace, path);
    let (disk, unreadable) = match read(path) {
        Ok(disk) => (disk, None),
        Err(cause) => (Default::default(), Some(cause.to_string())),
    };
    // Where names ignore case, a file that only changes its case is found under both.
    let is_taken = |to: &&Path| {
        read(to).is_ok_and(|there| {
            there.is_present() && !(there == disk && to.as_os_str().eq_ignore_ascii_case(path))
        })
    };
    let taken = renamed_to.filter(is_taken).map(visible::path);
    let taken = taken.map(|to| format!("its new name, {to}, is taken. Move that file away first."));
    Current { disk, typing, fault: unreadable.or(taken) }
}
