//! Shows what a turn or a call changed, or what a landing, an undo or a redo would change.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use countersign_core::action::Action;
use countersign_core::change::{Content, FileChange};
use countersign_core::history::TurnChanges;
use countersign_core::review::undo;
use countersign_core::structure::{Move, describe_git, net_moves};
use countersign_core::version::{self, Version};
use countersign_core::visible::{self, because};
use countersign_core::{diff, limits};
use countersign_host::checkpoint::Store;
use countersign_policy::files::{is_secret, steers};
use countersign_protocol::{ChangedFile, Changes, ChangesQuery, Direction, Revert};

use super::approval::change_kind;
use crate::conversation::{Context, Conversation, Entry, Subject, Undo};
use crate::denied::Denied;
use crate::failure::Result;
use crate::mailbox::off_loop;
use crate::project::Project;
use crate::wire;

/// Each with its relative path, from which it is yet to get its URI.
type Files = Vec<(PathBuf, ChangedFile)>;
type FindFiles = dyn FnOnce(&Project) -> Result<(Files, Vec<String>)> + Send;

/// What is known of some changes at once, and the blocking search for their files and what they do to git.
struct Search {
    turn: u32,
    left_out: Vec<String>,
    files: Box<FindFiles>,
}

pub fn query(
    conversation: &Conversation,
    query: &ChangesQuery,
) -> Result<impl Future<Output = Result<Changes>> + use<>> {
    let cx = &conversation.cx;
    let Search { turn, left_out, files } = if query.draft == Some(true) {
        conversation.require_review()?;
        let draft = &conversation.approvals().draft;
        let left_out = draft.summary().map(|it| it.left_out.clone()).unwrap_or_default();
        of_entries(cx, draft.kept().cloned().collect(), left_out)
    } else if query.waiting == Some(true) {
        let edits = cx.state().pending().filter(|it| matches!(it.1.action, Action::Edit { .. }));
        let approved = Vec::from_iter(conversation.approvals().all_put_off());
        let edits = edits.filter(|it| !approved.contains(&it.0));
        let entries = edits.filter_map(|it| conversation.approvals().entry(Subject::Call(it.0)));
        of_entries(cx, entries.cloned().collect(), Vec::new())
    } else if let Some(direction) = query.preview {
        let request = Revert { turn: query.turn, ..Revert::default() };
        of_undo(cx, Undo::new(cx, direction, request, Vec::new())?)
    } else {
        of_turn(cx, query)
    };
    let (project, editor) = (cx.project.clone(), cx.editor.clone());
    Ok(async move {
        let root = project.root().to_owned();
        let (files, git) = off_loop(move || files(&project)).await?;
        let with_uri = |(path, file)| ChangedFile { uri: editor.uri_of(&root.join(path)), ..file };
        Ok(Changes { turn, files: files.into_iter().map(with_uri).collect(), left_out, git })
    })
}

fn of_entries(cx: &Context, kept: Vec<Entry>, left_out: Vec<String>) -> Search {
    let shown = |entry @ Entry { file, view, .. }: &Entry| {
        let concern = entry.warnings().join(" ").trim_end_matches('.').to_owned();
        let texts = (view.text.to_string(), view.merged.to_string());
        let exists = [file.before.is_present(), !file.deletes()];
        let mut changed = changed_file(&file.path, texts, exists);
        changed.concern = Some(concern).filter(|it| !it.is_empty());
        changed.renamed_to = file.renamed_to.as_ref().map(visible::path);
        (file.path.clone(), changed)
    };
    Search {
        turn: cx.state().turn,
        left_out,
        files: Box::new(move |_| Ok((kept.iter().map(shown).collect(), Vec::new()))),
    }
}

fn of_undo(cx: &Context, undo: Undo) -> Search {
    let typed = cx.editor.buffers.borrow().typing_in(&cx.scope(), |_| true);
    Search {
        turn: undo.turn,
        left_out: undo.left_out.iter().map(|file| because(&file.path, file.why)).collect(),
        files: Box::new(move |project| {
            let (denied, room) = (Denied::load(project)?, Room::default());
            let steps = undo.steps(project, &denied, &typed)?;
            let moves = undo.move_steps(&denied, project, steps.iter().map(|it| &it.file));
            let moves = moves.into_iter().map(|(step, obstacle)| moved(step, obstacle));
            let secrets = SecretVersions::among(project, &undo.changes);
            let shown = steps.into_iter().map(|it| {
                let admit = |side: Version| {
                    room.admit(&side.content, || Ok(side.clone()))
                        .and_then(|side| secrets.hide(&it.file.path, side))
                };
                between(
                    &it.file.path,
                    [it.file.before.clone(), it.file.after.clone()].map(admit),
                    it.concern.clone(),
                )
            });
            Ok((
                shown.chain(moves).collect(),
                undo.git_steps(project)?.iter().map(|it| it.describe()).collect(),
            ))
        }),
    }
}

fn of_turn(cx: &Context, query: &ChangesQuery) -> Search {
    let history = &cx.state().history;
    let turn = query.item.map_or(query.turn.or(history.latest_turn()), |it| history.turn_of(it));
    let turn = turn.unwrap_or(cx.state().turn);
    let is_wanted = |call| query.item.is_none_or(|it| it == call);
    let TurnChanges { made, left_out, git, moves, .. } =
        history.turn(turn).cloned().unwrap_or_default();
    let made: Vec<_> = made.into_iter().filter(|it| is_wanted(it.0)).map(|it| it.1).collect();
    let left_out = left_out.iter().filter(|it| is_wanted(it.0));
    // Each run of a test suite names its caches again.
    let left_out = BTreeSet::from_iter(left_out.map(|(_, file)| because(&file.path, file.why)));
    let left_out = Vec::from_iter(left_out);
    let git =
        describe_git(&Vec::from_iter(git.into_iter().filter(|it| is_wanted(it.0)).map(|it| it.1)));
    let moves = net_moves(moves.iter().filter(|it| is_wanted(it.0)).map(|it| &it.1));
    let files = Box::new(move |project: &Project| {
        let mut files = net(project, &*project.store()?, &made);
        files.extend(moves.into_iter().map(|step| moved(step, None)));
        Ok((files, git))
    });
    Search { turn, left_out, files }
}

fn moved(Move { from, to, .. }: Move, concern: Option<String>) -> (PathBuf, ChangedFile) {
    let text = || "(not shown: it is moved as it is)\n".to_owned();
    let file = changed_file(&from, (text(), text()), [true; 2]);
    (from, ChangedFile { renamed_to: Some(visible::path(to)), concern, ..file })
}

/// A turn's changes without the edits that the user made between them. Where those cannot be separated, a file has
/// several entries, in order.
fn net(project: &Project, store: &Store, made: &[FileChange]) -> Files {
    let (room, mut files) = (Room::default(), Vec::new());
    let secrets = SecretVersions::among(project, made);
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
        let hide = |side: Result<Version, String>| side.and_then(|it| secrets.hide(path, it));
        files.extend(sides.into_iter().map(|sides| between(path, sides.map(hide), concern())));
    }
    files
}

/// A secret file is kept for undo and never shown, nor under the name that it was moved to.
struct SecretVersions<'a> {
    project: &'a Project,
    /// Of the secret files among the changes.
    lines: HashSet<String>,
}

impl<'a> SecretVersions<'a> {
    fn among(project: &'a Project, changes: &[FileChange]) -> Self {
        let texts = changes.iter().filter(|it| is_secret(&it.path)).flat_map(|change| {
            let sides = [&change.before, &change.after].into_iter();
            let versions = sides.filter_map(|side| project.store().ok()?.version(side).ok());
            versions
                .filter(|it| !project.secrets.is_public(&change.path, &it.bytes))
                .filter_map(|it| it.text())
        });
        Self {
            project,
            lines: texts.flat_map(|text| Vec::from_iter(text.lines().map(Into::into))).collect(),
        }
    }

    fn hide(&self, path: &Path, version: Version) -> Result<Version, String> {
        let Some(digest) = version.digest() else { return Ok(version) };
        let is_mostly_the_same = || {
            let text = version.text().unwrap_or_default();
            let lines = text.lines().filter(|line| !line.trim().is_empty());
            let (same, others): (Vec<_>, Vec<_>) =
                lines.partition(|line| self.lines.contains(*line));
            same.len() >= others.len().max(1)
        };
        let is_hidden = match is_secret(path) {
            true => !self.project.secrets.is_public(path, &version.bytes),
            false => !self.lines.is_empty() && is_mostly_the_same(),
        };
        if is_hidden {
            Err(format!("(not shown: it may hold a secret; content {digest:.8})\n"))
        } else {
            Ok(version)
        }
    }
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
    path: &Path,
    sides: [Result<Version, String>; 2],
    concern: Option<String>,
) -> (PathBuf, ChangedFile) {
    let exists = sides.each_ref().map(|side| side.as_ref().map_or(true, Version::is_present));
    let texts = match sides {
        [Ok(before), Ok(after)] => version::shown_apart(&before, &after),
        sides => sides.map(|side| side.map_or_else(|why| why, |version| version.shown())).into(),
    };
    (path.into(), ChangedFile { concern, ..changed_file(path, texts, exists) })
}

fn changed_file(path: &Path, (before, after): (String, String), exists: [bool; 2]) -> ChangedFile {
    let hunks = diff::hunks(&before, &after);
    ChangedFile {
        uri: String::new(),
        path: visible::path(path),
        change: change_kind(exists),
        renamed_to: None,
        line: hunks.first().map_or(0, |hunk| hunk.new.start as u32),
        added: diff::added(&hunks) as u32,
        removed: diff::removed(&hunks) as u32,
        before,
        after,
        concern: None,
    }
}

/// The changes as one Markdown diff.
pub fn page(changes: &Changes, query: &ChangesQuery) -> String {
    let heading = match query.preview {
        _ if query.draft == Some(true) => "The draft after".into(),
        _ if query.waiting == Some(true) => "The edits that wait in".into(),
        Some(Direction::Rewind) => "What rewind would do, going back to before".into(),
        Some(direction) => format!("What {} would do to", wire::reversal(direction).0),
        None => "Changes of".into(),
    };
    let mut page = format!("# {heading} turn {}\n", changes.turn);
    for file @ ChangedFile { before, after, .. } in &changes.files {
        let renamed = file.renamed_to.as_ref().map(|to| format!("Renamed to {to}"));
        let change = renamed.unwrap_or(format!("{:?}", file.change));
        let title = format!("{} ({change}, +{} -{})", file.path, file.added, file.removed);
        page += &format!("\n## {}\n\n", visible::markdown(&title));
        if let Some(concern) = &file.concern {
            page += &format!("**Take care:** {}.\n\n", visible::markdown(concern));
        }
        page += &visible::fenced("diff", &visible::characters(&diff::between(before, after)));
    }
    for (heading, lines) in [("Git", &changes.git), ("Left out", &changes.left_out)] {
        if !lines.is_empty() {
            page += &format!("\n## {heading}\n\n");
            page.extend(lines.iter().map(|line| format!("- {}\n", visible::markdown(line))));
        }
    }
    page
}
