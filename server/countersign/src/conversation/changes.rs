//! Shows what a turn or a call changed, or what undo and redo would change.

use std::fmt::Write;

use countersign_core::change::{Content, FileChange, LeftOut};
use countersign_core::event::{Direction, ItemId};
use countersign_core::{diff, limits, text, visible};
use countersign_host::checkpoint::Store;
use countersign_policy::files::steers;
use countersign_protocol::{
    ChangeKind, ChangedFile, Changes, ChangesQuery, Document, Revert, Show, methods,
};

use super::Conversation;
use super::undo::because;
use crate::editor::Notice;
use crate::failure::{Reply, Result};
use crate::wire;

impl Conversation {
    /// Answers with what `present` makes of the changes.
    pub fn changes<T: serde::Serialize>(
        &mut self,
        query: &ChangesQuery,
        reply: Reply,
        present: impl FnOnce(&mut Self, Changes) -> Result<T> + 'static,
    ) {
        let then = |conversation: &mut Self, changes: Result<Changes>| {
            reply.send(changes.and_then(|changes| present(conversation, changes)))
        };
        if query.draft == Some(true) {
            let changes = self.draft_changes();
            return then(self, changes);
        }
        match query.preview {
            Some(direction) => self.preview(wire::direction_from(direction), query.turn, then),
            None => self.recorded(query, then),
        }
    }

    fn preview(
        &mut self,
        direction: Direction,
        turn: Option<u32>,
        then: impl FnOnce(&mut Self, Result<Changes>) + 'static,
    ) {
        let (project, target) = (self.project.clone(), self.target(direction, turn, None));
        self.mailbox.offload(
            move || target.and_then(|target| Ok((target.plan(&project)?, target))),
            |conversation, planned| match planned {
                Ok((steps, target)) => {
                    let files = steps
                        .into_iter()
                        .map(|step| (conversation.concern(&step), step.change))
                        .collect();
                    conversation.describe(target.turn, files, target.left_out, then);
                }
                Err(failure) => then(conversation, Err(failure)),
            },
        );
    }

    fn recorded(
        &mut self,
        query: &ChangesQuery,
        then: impl FnOnce(&mut Self, Result<Changes>) + 'static,
    ) {
        let (project, history) = (self.project.clone(), &self.state().history);
        let turn = query
            .item
            .map_or(query.turn.or(history.latest_turn()), |call| history.turn_of(call))
            .unwrap_or(self.state().turn);
        let changes = history.turn(turn).cloned().unwrap_or_default();
        let is_wanted = |call: ItemId| query.item.is_none_or(|item| item == call);
        let made: Vec<FileChange> = changes
            .made
            .into_iter()
            .filter(|(call, _)| is_wanted(*call))
            .map(|(_, change)| change)
            .collect();
        let left_out = changes
            .left_out
            .into_iter()
            .filter(|(call, _)| is_wanted(*call))
            .map(|(_, file)| file)
            .collect();
        self.mailbox.offload(
            move || Ok(project.store()?.net(&made)),
            move |conversation, net: Result<_>| match net {
                Ok(net) => {
                    let concern = |change: &FileChange| {
                        steers(&change.path).map(|steered| format!("it steers {steered}"))
                    };
                    conversation.describe(
                        turn,
                        net.into_iter().map(|change| (concern(&change), change)).collect(),
                        left_out,
                        then,
                    );
                }
                Err(failure) => then(conversation, Err(failure)),
            },
        );
    }

    /// Adds the actions that show and take back a call's changes, or the turn's.
    pub(super) fn with_review_and_undo(&self, notice: Notice, item: Option<ItemId>) -> Notice {
        let (conversation, turn) = (Some(self.id.clone()), Some(self.state().turn));
        let changes =
            ChangesQuery { conversation: conversation.clone(), turn, item, ..Default::default() };
        notice
            .offering(wire::offer(
                "Show the changes",
                methods::SHOW,
                Show { what: Document::Changes, id: None, changes },
            ))
            .offering(wire::offer(
                "Undo the turn",
                methods::UNDO,
                Revert { conversation, turn, ..Default::default() },
            ))
    }

    fn describe(
        &mut self,
        turn: u32,
        files: Vec<(Option<String>, FileChange)>,
        left_out: Vec<LeftOut>,
        then: impl FnOnce(&mut Self, Result<Changes>) + 'static,
    ) {
        let uris: Vec<_> = files
            .iter()
            .map(|(_, change)| self.editor().uri_of(&self.project.root().join(&change.path)))
            .collect();
        let project = self.project.clone();
        let work = move || {
            let (store, mut room) = (project.store()?, limits::SHOWN_CHANGES_BYTES);
            let files = files.into_iter().zip(uris).map(|((concern, change), uri)| {
                changed_file(&store, &change, uri, concern, &mut room)
            });
            Ok(Changes {
                turn,
                files: files.collect(),
                left_out: left_out.iter().map(|file| because(&file.path, file.why)).collect(),
            })
        };
        self.mailbox.offload(work, then);
    }
}

fn changed_file(
    store: &Store,
    change: &FileChange,
    uri: String,
    concern: Option<String>,
    room: &mut usize,
) -> ChangedFile {
    let (mut before, mut after) =
        (side(store, &change.before, room), side(store, &change.after, room));
    if let (Some(Content::File { mode: old, .. }), Some(Content::File { mode: new, .. })) =
        (&change.before, &change.after)
        && old != new
        && before == after
    {
        (before, after) = (
            format!("(the same content, with mode {old:o})\n"),
            format!("(the same content, with mode {new:o})\n"),
        );
    }
    let hunks = diff::hunks(&before, &after);
    ChangedFile {
        uri,
        path: visible::path(&change.path),
        change: match (&change.before, &change.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        },
        line: hunks.first().map_or(0, |hunk| hunk.new.start as u32),
        added: diff::added(&hunks) as u32,
        removed: diff::removed(&hunks) as u32,
        before,
        after,
        concern,
    }
}

/// The text, or a description of what is there instead.
pub(super) fn side(store: &Store, content: &Option<Content>, room: &mut usize) -> String {
    let digest = match content {
        None => return String::new(),
        Some(Content::Symlink { target }) => {
            return format!("(a symlink to {})\n", visible::path(target));
        }
        Some(Content::File { digest, .. }) => digest,
    };
    let name = &digest.to_string()[..8];
    if *room == 0 {
        return format!(
            "(not shown, as the changes are over {} MiB; content {name})\n",
            limits::SHOWN_CHANGES_BYTES >> 20
        );
    }
    match store.get(digest) {
        Err(error) => format!("(not shown: {error}; content {name})\n"),
        Ok(bytes) => {
            *room = room.saturating_sub(bytes.len());
            text::decode(&bytes).unwrap_or_else(|_| {
                format!(
                    "(a binary file of {}; content {name})\n",
                    visible::count(bytes.len(), "byte")
                )
            })
        }
    }
}

/// The changes as one Markdown diff.
pub fn page(changes: &Changes, query: &ChangesQuery) -> String {
    let heading = query.preview.map_or("Changes of".into(), |direction| {
        format!("What {} would do to", wire::direction_from(direction).name())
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
        let title = format!("{} ({:?}, +{} -{})", file.path, file.change, file.added, file.removed);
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
