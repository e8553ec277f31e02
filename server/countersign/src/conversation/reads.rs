//! What the model is given to read: files as the user has them, searches without secrets, instructions and diagnostics.

use std::collections::BTreeSet;
use std::ffi::OsStr;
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
use crate::project::Project;

/// How long the editor's other language servers get to catch up with a change.
const DIAGNOSTICS_LAG: Duration = Duration::from_millis(1500);

impl Conversation {
    /// With no `secret_names`, a search leaves out every name that a secret could have.
    pub(super) fn read(
        &mut self,
        call: ItemId,
        path: &Path,
        extent: ReadExtent,
        secret_names: Option<Vec<String>>,
    ) {
        let mut notes = if extent == ReadExtent::File {
            self.nested_instructions(call, path)
        } else {
            Vec::new()
        };
        let unsaved =
            self.editor().buffers.borrow().unsaved(path).filter(|_| self.draft.open.is_none());
        let answer = match (extent, unsaved) {
            // The gate may have let this file through because what is saved is committed.
            (ReadExtent::File, Some(_)) if is_secret(path) => {
                notes.push(
                    "This file has unsaved changes in the user's editor, which you were not shown."
                        .into(),
                );
                Answer::Allow
            }
            (ReadExtent::File, Some(text)) => {
                notes.push("This file has unsaved changes in the user's editor, and you were shown those. Commands and edits \
                            match against the saved file, so ask the user to save before you change an unsaved line.".into());
                Answer::ReadAs { text }
            }
            (ReadExtent::File, None) => {
                self.behind_stand_in(path).map_or(Answer::Allow, |text| Answer::ReadAs { text })
            }
            // A search that names a secret file or folder has been approved as such.
            (ReadExtent::Search, _) if path.is_dir() && !is_secret(path) => {
                let any =
                    SECRET_GLOBS.iter().filter(|glob| secret_names.is_none() || glob.contains('/'));
                let any: Vec<_> = any.map(|glob| in_any_case(glob)).collect();
                Answer::SearchWithout { globs: [any, secret_names.unwrap_or_default()].concat() }
            }
            _ => Answer::Allow,
        };
        self.answer(call, answer, (!notes.is_empty()).then(|| notes.join("\n\n")));
    }

    /// The real text of a secret file that the user let the agent read, where a draft has only a stand-in.
    fn behind_stand_in(&self, path: &Path) -> Option<String> {
        let path = self.project.workspace.confine(path).ok().filter(|_| is_secret(path))?;
        self.draft.open.as_ref()?.stand_in(path.relative())?;
        text::decode(&disk::read(&path).ok()??).ok()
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
            visible::path(path.relative()),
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
            let text = diagnostics
                .and_then(|all| describe_diagnostics(&all, only.as_deref(), &conversation.project))
                .unwrap_or_else(|failure| format!("There are none to be had: {failure}."));
            from_launch(launch, |conversation| {
                conversation.tell_agent(Order::Diagnostics { id, text })
            })(conversation);
        });
    }
}

/// Globs for the names of the workspace's secret files, or `None` if they cannot all be found. Blocks.
pub(super) fn secret_names(project: &Project) -> Option<Vec<String>> {
    let masks = project.secrets.masks(limits::SECRET_WALK_TIME).ok()?;
    let names = masks.iter().filter_map(|mask| mask.path.file_name());
    let as_glob = |name: &OsStr| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        // To a search tool, `?` is any one byte.
        name.as_encoded_bytes()
            .iter()
            .map(|it| if is_plain(*it) { char::from(*it) } else { '?' })
            .collect()
    };
    let globs: BTreeSet<String> =
        names.filter(|name| is_secret(name.as_ref())).map(as_glob).collect();
    Some(globs.into_iter().collect())
}

/// Search tools match globs by case, whereas `KEY.PEM` is as secret as `key.pem`.
pub(super) fn in_any_case(glob: &str) -> String {
    let either = |it: char| {
        if it.is_ascii_lowercase() {
            format!("[{it}{}]", it.to_ascii_uppercase())
        } else {
            it.into()
        }
    };
    glob.chars().map(either).collect()
}
