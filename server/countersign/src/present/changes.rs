//! Shows what a turn or a call changed, or what a landing, an undo or a redo would change.

use std::cell::Cell;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use countersign_core::change::{Content, FileChange};
use countersign_core::review::undo;
use countersign_core::version::{self, Version};
use countersign_core::visible::{self, because};
use countersign_core::{diff, limits};
use countersign_host::checkpoint::Store;
use countersign_policy::files::steers;
use countersign_protocol::{ChangedFile, Changes, ChangesQuery, Revert};

use super::approval::change_kind;
use crate::conversation::{Conversation, Entry, Undo};
use crate::denied::Denied;
use crate::editor::Editor;
use crate::failure::Result;
use crate::wire;

/// Finds the files, each by its real path. It blocks.
type Search = Box<dyn FnOnce() -> Result<Vec<(PathBuf, ChangedFile)>> + Send>;

/// The changes with no files yet, and the search for those.
pub fn query(conversation: &Conversation, query: &ChangesQuery) -> Result<(Changes, Search)> {
    let (cx, project) = (&conversation.cx, conversation.cx.project.clone());
    let answer = |turn, left_out, search: Search| {
        Ok((Changes { turn, files: Vec::new(), left_out }, search))
    };
    if query.draft == Some(true) {
        conversation.require_review()?;
        let draft = &conversation.approvals().draft;
        let summary = draft.offer().and_then(|offer| offer.summary.as_ref().ok());
        let kept: Vec<Entry> =
            draft.entries().iter().filter(|it| !it.file.is_dropped()).cloned().collect();
        let shown = move |entry @ Entry { file, view, .. }: &Entry| {
            let concern = Some(entry.warnings().join(" ").trim_end_matches('.').to_owned())
                .filter(|it| !it.is_empty());
            let (texts, exists) = (
                (view.text.to_string(), view.merged.to_string()),
                [file.before.is_present(), !file.deletes()],
            );
            let (path, changed) = changed_file(project.root(), &file.path, texts, exists, concern);
            (
                path,
                ChangedFile { renamed_to: file.renamed_to.as_ref().map(visible::path), ..changed },
            )
        };
        let left_out = summary.map(|it| it.left_out.clone()).unwrap_or_default();
        return answer(
            cx.state().turn,
            left_out,
            Box::new(move || Ok(kept.iter().map(shown).collect())),
        );
    }
    if let Some(direction) = query.preview {
        let undo = Undo::new(
            cx,
            wire::direction_from(direction),
            Revert { turn: query.turn, ..Revert::default() },
        )?;
        let typed = cx.editor.buffers.borrow().typing_in(project.root(), |_| true);
        let left_out = undo.left_out.iter().map(|file| because(&file.path, file.why)).collect();
        return answer(
            undo.turn,
            left_out,
            Box::new(move || {
                let (steps, room) =
                    (undo.steps(&project, &Denied::load(&project)?, &typed)?, Room::default());
                let shown = steps.into_iter().map(|step| {
                    let sides = [&step.file.before, &step.file.after]
                        .map(|it| room.admit(&it.content, || Ok(it.clone())));
                    between(project.root(), &step.file.path, sides, step.concern)
                });
                Ok(shown.collect())
            }),
        );
    }
    let history = &cx.state().history;
    let turn =
        query.item.map_or(query.turn.or(history.latest_turn()), |call| history.turn_of(call));
    let (turn, is_wanted) =
        (turn.unwrap_or(cx.state().turn), |call| query.item.is_none_or(|it| it == call));
    let recorded = history.turn(turn).cloned().unwrap_or_default();
    let made: Vec<_> =
        recorded.made.into_iter().filter(|it| is_wanted(it.0)).map(|it| it.1).collect();
    let left_out = recorded
        .left_out
        .iter()
        .filter(|it| is_wanted(it.0))
        .map(|(_, it)| because(&it.path, it.why));
    answer(
        turn,
        left_out.collect(),
        Box::new(move || Ok(net(project.root(), &*project.store()?, &made))),
    )
}

pub fn with_files(
    changes: Changes,
    files: Vec<(PathBuf, ChangedFile)>,
    editor: &Editor,
) -> Changes {
    let files =
        files.into_iter().map(|(path, file)| ChangedFile { uri: editor.uri_of(&path), ..file });
    Changes { files: files.collect(), ..changes }
}

/// A turn's changes without the edits that the user made between them. Where those cannot be separated, a file has
/// several entries, in order.
fn net(root: &Path, store: &Store, made: &[FileChange]) -> Vec<(PathBuf, ChangedFile)> {
    let (room, mut files) = (Room::default(), Vec::new());
    let load = |content: &Option<Content>| {
        room.admit(content, || store.version(content).map_err(|it| it.to_string()))
    };
    for (path, runs) in undo::runs_by_file(made) {
        let joined = runs.last().filter(|_| runs.len() > 1).and_then(|last| {
            let after = load(&last.after).ok()?;
            let before =
                undo::revert(after.clone(), &runs, load).ok().filter(|it| !it.overlaps)?.version;
            Some(Vec::from_iter((before != after).then_some([Ok(before), Ok(after)])))
        });
        let sides = joined
            .unwrap_or_else(|| runs.iter().map(|it| [load(&it.before), load(&it.after)]).collect());
        let concern = || steers(path).map(|steered| format!("it steers {steered}"));
        files.extend(sides.into_iter().map(|sides| between(root, path, sides, concern())));
    }
    files
}

/// Counts the bytes that are shown, and gives a description in place of whatever is past the limit or cannot be had.
#[derive(Default)]
struct Room(Cell<usize>);

impl Room {
    fn admit(
        &self,
        content: &Option<Content>,
        load: impl FnOnce() -> Result<Version, String>,
    ) -> Result<Version, String> {
        let Some(digest) = content.as_ref().and_then(Content::digest) else { return load() };
        let loaded = match self.0.get() < limits::SHOWN_CHANGES_BYTES {
            true => load().inspect(|version| self.0.set(self.0.get() + version.bytes.len())),
            false => Err(format!("the changes are over {} MiB", limits::SHOWN_CHANGES_BYTES >> 20)),
        };
        loaded.map_err(|why| format!("(not shown: {why}; content {digest:.8})\n"))
    }
}

fn between(
    root: &Path,
    path: &Path,
    sides: [Result<Version, String>; 2],
    concern: Option<String>,
) -> (PathBuf, ChangedFile) {
    let exists = sides.each_ref().map(|side| side.as_ref().map_or(true, Version::is_present));
    let texts = match sides {
        [Ok(before), Ok(after)] => version::shown_apart(&before, &after),
        sides => sides.map(|side| side.map_or_else(|why| why, |version| version.shown())).into(),
    };
    changed_file(root, path, texts, exists, concern)
}

fn changed_file(
    root: &Path,
    path: &Path,
    (before, after): (String, String),
    [existed, exists]: [bool; 2],
    concern: Option<String>,
) -> (PathBuf, ChangedFile) {
    let hunks = diff::hunks(&before, &after);
    let file = ChangedFile {
        uri: String::new(),
        path: visible::path(path),
        change: change_kind(existed, exists),
        renamed_to: None,
        line: hunks.first().map_or(0, |hunk| hunk.new.start as u32),
        added: diff::added(&hunks) as u32,
        removed: diff::removed(&hunks) as u32,
        before,
        after,
        concern,
    };
    (root.join(path), file)
}

/// The changes as one Markdown diff.
pub fn page(changes: &Changes, query: &ChangesQuery) -> String {
    let heading = query.preview.map_or("Changes of".into(), |direction| {
        format!("What {} would do to", wire::direction_from(direction))
    });
    let heading = if query.draft == Some(true) { "The draft after".into() } else { heading };
    let mut page = format!("# {heading} turn {}\n", changes.turn);
    for file in &changes.files {
        let concern = file
            .concern
            .as_ref()
            .map(|concern| format!("**Take care:** {}.\n\n", visible::markdown(concern)));
        let diff =
            diff::unified(&file.before, &file.after, &diff::hunks(&file.before, &file.after), 3);
        let change = file
            .renamed_to
            .as_ref()
            .map_or(format!("{:?}", file.change), |to| format!("Renamed to {to}"));
        let title = format!("{} ({change}, +{} -{})", file.path, file.added, file.removed);
        let _ = write!(
            page,
            "\n## {}\n\n{}{}",
            visible::markdown(&title),
            concern.unwrap_or_default(),
            visible::fenced("diff", &visible::characters(&diff))
        );
    }
    if !changes.left_out.is_empty() {
        page += "\n## Left out\n\n";
        changes
            .left_out
            .iter()
            .for_each(|file| page += &format!("- {}\n", visible::markdown(file)));
    }
    page
}
