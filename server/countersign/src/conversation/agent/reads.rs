//! What the model is given to read: files as the user has them, searches without secrets, and diagnostics.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use countersign_agents::Answer;
use countersign_core::action::ReadExtent;
use countersign_core::{limits, text};
use countersign_host::{disk, paths};
use countersign_policy::files::{SECRET_GLOBS, is_secret};

use crate::attachments::describe_diagnostics;
use crate::conversation::context::Context;
use crate::conversation::workplace::Workplace;
use crate::editor::Edited;
use crate::mailbox::off_loop;
use crate::project::Project;

/// How long the editor's other language servers get to catch up with a change.
const DIAGNOSTICS_LAG: Duration = Duration::from_millis(1500);

/// The answer to an allowed read, and a note on it. With no `secret_names`, a search leaves out every name that a secret
/// could have. Blocks.
pub fn answer(
    (project, workplace): (&Project, &Workplace),
    (path, extent): (&Path, ReadExtent),
    edited: Option<Edited>,
    secret_names: Option<Vec<String>>,
) -> (Answer, Option<&'static str>) {
    let unsaved = edited.filter(|_| workplace.is_real()).and_then(Edited::unsaved);
    match (extent, unsaved) {
        // The gate may have let this file through because what is saved is committed.
        (ReadExtent::File, Some(_)) if is_secret(path) => {
            let note =
                "This file has unsaved changes in the user's editor, which you were not shown.";
            (Answer::Allow, Some(note))
        }
        (ReadExtent::File, Some(text)) => {
            let note = "This file has unsaved changes in the user's editor, and you were shown those. Commands and edits \
                        match against the saved file, so ask the user to save before you change an unsaved line.";
            (Answer::ReadAs { text }, Some(note))
        }
        (ReadExtent::File, None) => {
            let text = behind_stand_in(project, workplace, path);
            (text.map_or(Answer::Allow, |text| Answer::ReadAs { text }), None)
        }
        // A search that names a secret file or folder has been approved as such.
        (ReadExtent::Search, _) if path.is_dir() && !is_secret(path) => {
            let any = SECRET_GLOBS.iter().filter(|it| secret_names.is_none() || it.contains('/'));
            let globs =
                any.map(|glob| in_any_case(glob)).chain(secret_names.iter().flatten().cloned());
            (Answer::SearchWithout { globs: globs.collect() }, None)
        }
        _ => (Answer::Allow, None),
    }
}

/// The real text of a secret file that the user let the agent read, where a draft has only a stand-in.
fn behind_stand_in(project: &Project, workplace: &Workplace, path: &Path) -> Option<String> {
    let path = project.workspace.confine(path).ok().filter(|_| is_secret(path))?;
    workplace.draft()?.stand_in(path.relative())?;
    text::decode(&disk::read(&path).ok()??).ok()
}

/// The editor's diagnostics, once its servers have had time to see the last change.
pub fn diagnostics(
    cx: &Context,
    only: Option<PathBuf>,
    last_change: Option<SystemTime>,
) -> impl Future<Output = String> + use<> {
    let age = last_change.and_then(|time| time.elapsed().ok()).unwrap_or(DIAGNOSTICS_LAG);
    let (editor, project, scope) = (cx.editor.clone(), cx.project.clone(), cx.scope());
    async move {
        tokio::time::sleep(DIAGNOSTICS_LAG.saturating_sub(age)).await;
        let all = editor.diagnostics().await;
        let describe = move || {
            let only = only.map(|path| paths::resolve(&project.root().join(&path)).unwrap_or(path));
            describe_diagnostics(&all?, only.as_deref(), &project, &scope)
        };
        off_loop(describe)
            .await
            .unwrap_or_else(|failure| format!("There are none to be had: {failure}."))
    }
}

/// Globs for the names of the workspace's secret files, or `None` if they cannot all be found. Blocks.
pub fn secret_names(project: &Project) -> Option<Vec<String>> {
    let masks = project.secrets.masks(limits::SECRET_WALK_TIME).ok()?;
    let names = masks.iter().filter_map(|mask| mask.path.file_name());
    let as_glob = |name: &OsStr| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        // To a search tool, `?` is any one byte.
        let in_glob = |byte: &u8| if is_plain(*byte) { char::from(*byte) } else { '?' };
        name.as_encoded_bytes().iter().map(in_glob).collect()
    };
    let globs: BTreeSet<String> =
        names.filter(|name| is_secret(name.as_ref())).map(as_glob).collect();
    Some(globs.into_iter().collect())
}

/// Search tools match globs by case, whereas `KEY.PEM` is as secret as `key.pem`.
pub(super) fn in_any_case(glob: &str) -> String {
    let either = |it: char| match it {
        'a'..='z' => format!("[{it}{}]", it.to_ascii_uppercase()),
        _ => it.into(),
    };
    glob.chars().map(either).collect()
}
