//! The project's instruction files that an agent does not load itself. Reading them blocks.

use std::path::PathBuf;

use countersign_agents::Kind;
use countersign_core::action::{Action, ReadExtent};
use countersign_core::{limits, text, visible};
use countersign_host::disk;
use countersign_host::draft::Draft;
use countersign_policy::files::is_secret;

use crate::project::Project;

#[derive(Clone)]
pub struct Instructions {
    /// For the model.
    pub text: String,
}

impl Instructions {
    pub fn of_root(project: &Project, kind: &Kind) -> Option<Self> {
        Self::read(project, project.root().join(kind.root_instructions?))
    }

    /// Those of the folders between the root and the file that a call reads or edits.
    pub fn for_action(project: &Project, kind: &Kind, action: &Action) -> Vec<Self> {
        let (Action::Edit { path, .. } | Action::Read { path, extent: ReadExtent::File, .. }) =
            action
        else {
            return Vec::new();
        };
        let (root, names) = (project.root(), kind.nested_instructions);
        let folders = path.ancestors().skip(1).take_while(|it| it.starts_with(root) && *it != root);
        let files: Vec<PathBuf> =
            folders.flat_map(|folder| names.iter().map(|name| folder.join(name))).collect();
        files.into_iter().rev().filter_map(|file| Self::read(project, file)).collect()
    }

    /// The files and folders, from the root, that an agent would load by itself and that a draft may have changed.
    pub(super) fn rewritten_in(draft: &Draft, kind: &Kind) -> Vec<PathBuf> {
        let own = kind.own_instructions.iter();
        // The agent must still start, as it may be needed to clear a draft that has too many changes.
        let Ok(changes) = draft.changes() else { return own.map(PathBuf::from).collect() };
        let changed = changes.files.into_iter().map(|it| it.path);
        changed.filter(|path| own.clone().any(|it| path.starts_with(it))).collect()
    }

    pub(super) fn read(project: &Project, file: PathBuf) -> Option<Self> {
        let path = project.workspace.confine(&file).ok().filter(|it| !is_secret(it.absolute()))?;
        let content = text::decode(&disk::read(&path).ok()??).ok()?;
        let content = visible::shorten(&content, limits::ATTACHED_TEXT_BYTES);
        let (name, content) =
            (visible::path(path.relative()), visible::fenced("markdown", &content));
        Some(Self { text: format!("The project's instructions in {name}:\n{content}") })
    }
}
