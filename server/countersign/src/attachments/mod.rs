//! What goes along with a prompt: attachments and `@` mentions, read through the same limits as the agent's own reads.

mod diagnostics;
mod mentions;
mod selection;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use countersign_agents::Image;
use countersign_core::scope::Scope;
use countersign_core::{limits, text, visible};
use countersign_host::disk;
use countersign_host::paths::{self, Workspace, WorkspacePath};
use countersign_policy::files::is_secret;
use countersign_protocol::{
    Attachment, AttachmentKind, AttachmentPreview, EditorDiagnostic, StartTurn,
};
pub use diagnostics::describe_diagnostics;
pub use mentions::mention;
use url::Url;

use crate::denied::Denied;
use crate::editor::{Edited, Editor, named_path, real_path};
use crate::failure::{Result, fail};
use crate::project::Project;

const IMAGE_TYPES: [(&[u8], &str); 4] = [
    (b"\x89PNG", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF8", "image/gif"),
    (b"RIFF", "image/webp"),
];
const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
const LISTED_NAMES: usize = 500;
const SECRET: &str = "it may hold secrets";

#[derive(Default)]
pub struct Gathered {
    pub previews: Vec<AttachmentPreview>,
    pub texts: Vec<String>,
    pub images: Vec<Image>,
    /// What looks like a mention, and names nothing.
    pub unmatched: Vec<String>,
}

enum Part {
    Text(String),
    Image(Image),
}

/// A copy of what the editor has, so that attachments can be read off the loop.
pub struct Sources {
    project: Arc<Project>,
    scope: Scope,
    /// The root as the editor spells it.
    named_root: PathBuf,
    /// The scope's open files by real path, each with its URI.
    open: HashMap<PathBuf, (String, Option<Edited>)>,
    diagnostics: Result<Vec<EditorDiagnostic>>,
}

pub fn wants_diagnostics(turn: &StartTurn) -> bool {
    turn.attachments.iter().flatten().any(|it| it.kind == AttachmentKind::Diagnostics)
}

pub fn of_file(kind: AttachmentKind, uri: String) -> Attachment {
    Attachment { kind, uri: Some(uri), lines: None, text: None, data: None, insist: None }
}

impl Gathered {
    /// With a withheld one for each mention that names nothing.
    pub fn into_previews(self) -> Vec<AttachmentPreview> {
        let preview = |name| AttachmentPreview {
            label: format!("@{name}"),
            attachment: Attachment { uri: None, ..of_file(AttachmentKind::File, String::new()) },
            withheld: Some("no file or folder has that name".into()),
            secret: false,
        };
        self.previews.into_iter().chain(self.unmatched.into_iter().map(preview)).collect()
    }
}

impl Sources {
    /// Only this one does not block.
    pub fn new(
        project: &Arc<Project>,
        scope: Scope,
        editor: &Editor,
        diagnostics: Result<Vec<EditorDiagnostic>>,
    ) -> Self {
        let (root, buffers) = (project.root(), editor.buffers.borrow());
        let open = (buffers.paths().filter(|path| scope.holds(path)))
            .map(|path| (path.clone(), (editor.uri_of(path), buffers.edited(path))))
            .collect();
        let named_root = named_path(&editor.uri_of(root)).unwrap_or_else(|_| root.into());
        Self { project: project.clone(), scope, named_root, open, diagnostics }
    }

    pub fn gather(&self, turn: &StartTurn) -> Result<Gathered> {
        let mut all = turn.attachments.clone().unwrap_or_default();
        let typed = if turn.literal == Some(true) { "" } else { &turn.prompt };
        for mention in self.mentioned_in(typed) {
            let file = |it: &Attachment| it.uri.as_deref().and_then(|uri| real_path(uri).ok());
            if !all.iter().any(|it| it.kind == mention.kind && file(it) == file(&mention)) {
                all.push(mention);
            }
        }
        if all.len() > limits::ATTACHMENTS {
            let most = limits::ATTACHMENTS;
            fail!("A prompt can carry {most} attachments and mentions. Leave some out.");
        }
        let unmatched = mentions::unmatched(typed, self.project.root());
        let mut gathered = Gathered { unmatched, ..Gathered::default() };
        if all.is_empty() {
            return Ok(gathered);
        }
        let denied = Denied::load(&self.project)?;
        for attachment in all {
            let label = self.label(&attachment, &denied);
            let mut withheld = None;
            match self.read(&attachment, &label, &denied) {
                Ok(Part::Text(text)) => gathered.texts.push(text),
                Ok(Part::Image(image)) => gathered.images.push(image),
                Err(failure) => withheld = Some(failure.message),
            }
            let secret = withheld.as_deref() == Some(SECRET);
            gathered.previews.push(AttachmentPreview { label, attachment, withheld, secret });
        }
        Ok(gathered)
    }

    /// The files that `typed` mentions. Nothing but the user's own typing may be passed.
    pub fn mentioned_in(&self, typed: &str) -> Vec<Attachment> {
        let attach = |path: PathBuf| {
            let extension = path.extension().unwrap_or_default();
            let is_image = IMAGE_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it));
            let kind = if is_image { AttachmentKind::Image } else { AttachmentKind::File };
            of_file(kind, self.uri_of(&path))
        };
        mentions::files(typed, self.project.root()).into_iter().map(attach).collect()
    }

    fn uri_of(&self, path: &Path) -> String {
        if let Some((uri, _)) = self.open.get(path) {
            return uri.clone();
        }
        let named = self.named_root.join(path.strip_prefix(self.project.root()).unwrap_or(path));
        Url::from_file_path(PathBuf::from_iter(&named)).map(String::from).unwrap_or_default()
    }

    fn label(&self, attachment: &Attachment, denied: &Denied) -> String {
        let file = attachment.uri.as_deref().and_then(|uri| real_path(uri).ok());
        let file =
            file.map(|path| visible::path(path.strip_prefix(self.project.root()).unwrap_or(&path)));
        match (attachment.kind, file, attachment.lines) {
            (AttachmentKind::OpenFiles, ..) => "the names of the open files".into(),
            (AttachmentKind::Diagnostics, None, _) => "diagnostics".into(),
            (AttachmentKind::Diagnostics, Some(file), _) => format!("diagnostics of {file}"),
            (AttachmentKind::Selection, Some(file), Some(lines)) => {
                let now = || self.file(attachment, denied).and_then(|it| self.whole(&it)).ok();
                match &attachment.text {
                    Some(text) => selection::label_now(&file, lines, text, now().as_deref()),
                    None => selection::label(&file, lines),
                }
            }
            (_, Some(file), _) => file,
            (AttachmentKind::Image, None, _) => "a pasted image".into(),
            (_, None, _) => "a buffer with no file".into(),
        }
    }

    /// The error completes "withheld, because".
    fn read(&self, attachment: &Attachment, label: &str, denied: &Denied) -> Result<Part> {
        let body = match (attachment.kind, &attachment.data) {
            (AttachmentKind::Image, Some(data)) => return image(BASE64_STANDARD.decode(data)?),
            (AttachmentKind::Image, None) => {
                return image(self.bytes(&self.file(attachment, denied)?)?);
            }
            (AttachmentKind::OpenFiles, _) => self.open_files(denied),
            (AttachmentKind::File, _) if is_folder(attachment) => {
                return Ok(Part::Text(self.listing(attachment, label, denied)?));
            }
            (AttachmentKind::Diagnostics, _) => {
                let only = attachment.uri.as_deref().map(real_path).transpose()?;
                let all = self.diagnostics.as_ref().map_err(Clone::clone)?;
                describe_diagnostics(all, only.as_deref(), &self.project, &self.scope)?
            }
            (AttachmentKind::File | AttachmentKind::Selection, _) => {
                self.text(attachment, denied)?
            }
        };
        if body.len() > limits::ATTACHED_TEXT_BYTES {
            let most = limits::ATTACHED_TEXT_BYTES >> 10;
            fail!("it is larger than {most} KiB; select a part, or let the agent read it");
        }
        Ok(Part::Text(format!("The user attached {label}:\n{}", visible::fenced("", &body))))
    }

    fn file(&self, attachment: &Attachment, denied: &Denied) -> Result<WorkspacePath> {
        let Some(named) = attachment.uri.as_deref().and_then(|uri| named_path(uri).ok()) else {
            fail!("it is not a file")
        };
        let in_workspace = self.project.workspace.confine(&named).ok();
        let Some(path) = in_workspace.or_else(|| self.elsewhere(&named, attachment.kind)) else {
            fail!("it is outside the workspace")
        };
        if self.project.setup.hidden().iter().any(|hidden| path.absolute().starts_with(hidden)) {
            fail!("it holds Countersign's own files or an agent's login");
        }
        if let Some(rule) = denied.rule_against(&named, path.absolute()) {
            fail!("a rule forbids it: {rule}");
        }
        if (is_secret(&named) || is_secret(path.absolute())) && attachment.insist != Some(true) {
            fail!("{SECRET}");
        }
        Ok(path)
    }

    /// A file of another folder that the conversation has taken in, or an image such as a screenshot on the desktop.
    fn elsewhere(&self, named: &Path, kind: AttachmentKind) -> Option<WorkspacePath> {
        // A link in the project must not pass one of the user's pictures off as the project's.
        let is_users_choice = kind == AttachmentKind::Image
            && !named.ancestors().skip(1).flat_map(paths::resolve).any(|it| self.scope.holds(&it));
        let may_be_sent = |it: &PathBuf| (is_users_choice || self.scope.holds(it)) && !it.is_dir();
        let real = paths::resolve(named).ok().filter(may_be_sent)?;
        Workspace::new(real.parent()?).ok()?.confine(&real).ok()
    }

    fn bytes(&self, path: &WorkspacePath) -> Result<Vec<u8>> {
        match disk::read(path).map_err(|error| error.cause)? {
            Some(bytes) => Ok(bytes),
            None => fail!("it does not exist"),
        }
    }

    /// A file's text as the user sees it.
    fn whole(&self, path: &WorkspacePath) -> Result<String> {
        match self.open.get(path.absolute()).and_then(|(_, edited)| edited.clone()?.unsaved()) {
            Some(unsaved) => Ok(unsaved),
            None => Ok(text::decode(&self.bytes(path)?)?),
        }
    }

    fn text(&self, attachment: &Attachment, denied: &Denied) -> Result<String> {
        let path = self.file(attachment, denied)?;
        Ok(match (attachment.kind, &attachment.text, attachment.lines) {
            (AttachmentKind::Selection, Some(selected), _) => text::normalize(selected).into(),
            (.., Some(lines)) => selection::text_at(&self.whole(&path)?, lines),
            (.., None) => self.whole(&path)?,
        })
    }

    /// Names only, so that the agent reads what it needs through the gate.
    fn listing(&self, attachment: &Attachment, label: &str, denied: &Denied) -> Result<String> {
        let (folder, root) = (self.file(attachment, denied)?, self.project.root());
        let relative = folder.absolute().strip_prefix(root).unwrap_or(root);
        let is_open =
            |name: &String| denied.rule_against(&root.join(name), &root.join(name)).is_none();
        let all = self.project.mentions.below(relative);
        let mut names = Vec::from_iter(
            all.iter().take(LISTED_NAMES).filter(|it| is_open(it)).map(visible::path),
        );
        names.sort();
        names.extend(
            (all.len() > LISTED_NAMES)
                .then(|| format!("and {} more, further down", all.len() - LISTED_NAMES)),
        );
        Ok(format!(
            "The user attached the folder {label}, which holds:\n{}",
            visible::fenced("", &names.join("\n"))
        ))
    }

    fn open_files(&self, denied: &Denied) -> String {
        let mut names: Vec<_> = (self.open.keys())
            .filter(|path| denied.rule_against(path, path).is_none())
            .filter_map(|path| self.scope.name_of(path))
            .map(|path| format!("{}\n", visible::path(path)))
            .collect();
        names.sort();
        names.concat()
    }
}

fn is_folder(attachment: &Attachment) -> bool {
    attachment.uri.as_deref().and_then(|uri| named_path(uri).ok()).is_some_and(|it| it.is_dir())
}

fn image(bytes: Vec<u8>) -> Result<Part> {
    if bytes.len() > limits::ATTACHED_IMAGE_BYTES {
        fail!("it is larger than {} MiB", limits::ATTACHED_IMAGE_BYTES >> 20);
    }
    match IMAGE_TYPES.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        Some((_, media_type)) => {
            Ok(Part::Image(Image { media_type, base64: BASE64_STANDARD.encode(bytes) }))
        }
        None => fail!("it is not a PNG, JPEG, GIF or WebP image"),
    }
}
