//! What the model is given to read: files as the user has them, searches without secrets, instructions and diagnostics.

use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_agents::{Answer, Order, RequestId};
use countersign_core::action::ReadExtent;
use countersign_core::event::ItemId;
use countersign_core::{limits, text, visible};
use countersign_host::{disk, paths};
use countersign_policy::files::{SECRET_GLOBS, is_secret};

use super::Conversation;
use super::process::from_launch;
use crate::attachments::describe_diagnostics;

/// How long the editor's other language servers get to catch up with a change.
const DIAGNOSTICS_LAG: Duration = Duration::from_millis(1500);

impl Conversation {
    pub(super) fn read(&mut self, call: ItemId, path: &Path, extent: ReadExtent) {
        let mut notes = if extent == ReadExtent::File {
            self.nested_instructions(call, path)
        } else {
            Vec::new()
        };
        let unsaved =
            self.editor().buffers.borrow().unsaved(path).filter(|_| self.draft.open.is_none());
        let answer = match (extent, unsaved) {
            (ReadExtent::File, Some(text)) => {
                notes.push("This file has unsaved changes in the user's editor, and you were shown those. Commands and edits \
                            match against the saved file, so ask the user to save before you change an unsaved line.".into());
                Answer::ReadAs { text }
            }
            // A search that names a secret file or folder has been approved as such.
            (ReadExtent::Search, _) if path.is_dir() && !is_secret(path) => Answer::SearchWithout {
                globs: SECRET_GLOBS.iter().map(|glob| in_any_case(glob)).collect(),
            },
            _ => Answer::Allow,
        };
        self.answer(call, answer, (!notes.is_empty()).then(|| notes.join("\n\n")));
    }

    /// The workspace's instructions, for an agent that does not load them itself.
    pub(super) fn root_instructions(&mut self) -> Vec<String> {
        let name = self.process.as_ref().and_then(|process| process.agent.kind.root_instructions);
        name.and_then(|name| self.instructions(&self.project.root().join(name), false))
            .into_iter()
            .collect()
    }

    /// The instructions of the folders between the root and `file` that the agent has not been given yet.
    pub(super) fn nested_instructions(&mut self, call: ItemId, file: &Path) -> Vec<String> {
        let subagent = self.state().calls.get(&call).is_some_and(|call| call.subagent);
        let names =
            self.process.as_ref().map_or(&[][..], |process| process.agent.kind.nested_instructions);
        let root = self.project.root();
        let folders = file
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(root) && *folder != root);
        let files: Vec<PathBuf> =
            folders.flat_map(|folder| names.iter().map(|name| folder.join(name))).collect();
        files.iter().rev().filter_map(|file| self.instructions(file, subagent)).collect()
    }

    /// A subagent has a context of its own, so what it is given does not count for the agent.
    fn instructions(&mut self, file: &Path, subagent: bool) -> Option<String> {
        let sent = &mut self.process.as_mut()?.instructions_sent;
        let path = self.project.workspace.confine(file).ok().filter(|path| {
            !sent.contains(&(file.into(), subagent)) && !is_secret(path.absolute())
        })?;
        let content = text::decode(&disk::read(&path).ok()??).ok()?;
        sent.insert((file.into(), subagent));
        let content = visible::shorten(&content, limits::ATTACHED_TEXT_BYTES);
        Some(format!(
            "The project's instructions in {}:\n{}",
            path.relative().display(),
            visible::fenced("markdown", &content)
        ))
    }

    pub(super) fn send_diagnostics(&mut self, id: RequestId, only: Option<PathBuf>) {
        let age = self
            .tracker
            .last_change()
            .and_then(|time| time.elapsed().ok())
            .unwrap_or(DIAGNOSTICS_LAG);
        let (window, launch) = (self.window.clone(), self.launches);
        let asking = async move {
            tokio::time::sleep(DIAGNOSTICS_LAG.saturating_sub(age)).await;
            window.editor.diagnostics().await
        };
        self.mailbox.await_then(asking, move |conversation, diagnostics| {
            let root = conversation.project.root();
            let only = only.map(|path| paths::resolve(&root.join(&path)).unwrap_or(path));
            let text = diagnostics.map_or_else(
                |failure| format!("There are none to be had: {failure}."),
                |all| describe_diagnostics(&all, only.as_deref(), root),
            );
            from_launch(launch, |conversation| {
                conversation.tell_agent(Order::Diagnostics { id, text })
            })(conversation);
        });
    }
}

/// Search tools match globs by case, whereas `KEY.PEM` is as secret as `key.pem`.
fn in_any_case(glob: &str) -> String {
    let either = |it: char| {
        if it.is_ascii_lowercase() {
            format!("[{it}{}]", it.to_ascii_uppercase())
        } else {
            it.into()
        }
    };
    glob.chars().map(either).collect()
}
