//! What goes along with a prompt: attachments and `@` mentions, read through the same limits as the agent's own reads.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use countersign_agents::Image;
use countersign_core::{diff, limits, text, visible};
use countersign_host::disk;
use countersign_host::paths::WorkspacePath;
use countersign_policy::files::is_secret;
use countersign_protocol::{
    Attachment, AttachmentKind, AttachmentPreview, EditorDiagnostic, Lines, StartTurn,
};

use crate::editor::{Editor, named_path, real_path};
use crate::failure::{Result, fail};
use crate::project::Project;

const IMAGE_TYPES: [(&[u8], &str); 4] = [
    (b"\x89PNG", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF8", "image/gif"),
    (b"RIFF", "image/webp"),
];
const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

#[derive(Default)]
pub struct Gathered {
    pub previews: Vec<AttachmentPreview>,
    pub texts: Vec<String>,
    pub images: Vec<Image>,
}

enum Part {
    Text(String),
    Image(Image),
}

pub struct Sources<'a> {
    pub project: &'a Project,
    pub editor: &'a Editor,
    pub diagnostics: &'a Result<Vec<EditorDiagnostic>>,
}

pub fn wants_diagnostics(turn: &StartTurn) -> bool {
    turn.attachments.iter().flatten().any(|it| it.kind == AttachmentKind::Diagnostics)
}

impl Sources<'_> {
    pub fn gather(&self, turn: &StartTurn) -> Result<Gathered> {
        let mut all = turn.attachments.clone().unwrap_or_default();
        for mention in self.mentions(&turn.prompt) {
            let file = |it: &Attachment| it.uri.as_deref().and_then(|uri| real_path(uri).ok());
            if all.len() <= limits::ATTACHMENTS
                && !all.iter().any(|it| it.kind == mention.kind && file(it) == file(&mention))
            {
                all.push(mention);
            }
        }
        if all.len() > limits::ATTACHMENTS {
            fail!(
                "A prompt can carry {} attachments and mentions. Leave some out.",
                limits::ATTACHMENTS
            );
        }
        let mut gathered = Gathered::default();
        for attachment in all {
            let label = self.label(&attachment);
            let withheld =
                self.read(&attachment, &label).map_err(|failure| failure.message).map(|part| {
                    match part {
                        Part::Text(text) => gathered.texts.push(text),
                        Part::Image(image) => gathered.images.push(image),
                    }
                });
            gathered.previews.push(AttachmentPreview {
                label,
                attachment,
                withheld: withheld.err(),
            });
        }
        Ok(gathered)
    }

    /// `@name` is a mention only where it names a file, so `@override` and an e-mail address stay words.
    fn mentions(&self, prompt: &str) -> impl Iterator<Item = Attachment> {
        let starts = prompt
            .match_indices('@')
            .filter(|(at, _)| !prompt[..*at].ends_with(char::is_alphanumeric));
        let files = starts.take(limits::WALK_DEPTH * limits::ATTACHMENTS).filter_map(|(at, _)| {
            let rest = &prompt[at + 1..];
            let quoted = serde_json::Deserializer::from_str(rest)
                .into_iter::<String>()
                .next()
                .filter(|_| rest.starts_with('"'));
            let word = quoted
                .and_then(Result::ok)
                .or_else(|| rest.split(char::is_whitespace).next().map(Into::into))?;
            let bare = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '`', '\'', '"']);
            [&word, bare]
                .into_iter()
                .map(|name| self.project.root().join(name))
                .find(|path| path.is_file())
        });
        files.map(|path| {
            let is_image = path.extension().is_some_and(|it| {
                IMAGE_EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known))
            });
            let kind = if is_image { AttachmentKind::Image } else { AttachmentKind::File };
            Attachment {
                kind,
                uri: Some(self.editor.uri_of(&path)),
                lines: None,
                data: None,
                insist: None,
            }
        })
    }

    fn label(&self, attachment: &Attachment) -> String {
        let file = attachment.uri.as_deref().and_then(|uri| real_path(uri).ok());
        let file =
            file.map(|path| visible::headline(&self.relative(&path).to_string_lossy(), usize::MAX));
        match (attachment.kind, file, attachment.lines) {
            (AttachmentKind::OpenFiles, ..) => "the names of the open files".into(),
            (AttachmentKind::Diagnostics, None, _) => "diagnostics".into(),
            (AttachmentKind::Diagnostics, Some(file), _) => format!("diagnostics of {file}"),
            (AttachmentKind::Selection, Some(file), Some(Lines { start, end }))
                if end > start.saturating_add(1) =>
            {
                format!("{file}:{}-{end}", start + 1)
            }
            (AttachmentKind::Selection, Some(file), Some(lines)) => {
                format!("{file}:{}", lines.start.saturating_add(1))
            }
            (_, Some(file), _) => file,
            (AttachmentKind::Image, None, _) => "a pasted image".into(),
            (_, None, _) => "a buffer with no file".into(),
        }
    }

    /// The error completes "withheld, because".
    fn read(&self, attachment: &Attachment, label: &str) -> Result<Part> {
        let body = match (attachment.kind, &attachment.data) {
            (AttachmentKind::Image, Some(data)) => return image(BASE64_STANDARD.decode(data)?),
            (AttachmentKind::Image, None) => return image(self.bytes(&self.file(attachment)?)?),
            (AttachmentKind::OpenFiles, _) => self.open_files(),
            (AttachmentKind::Diagnostics, _) => {
                let only = attachment.uri.as_deref().map(real_path).transpose()?;
                describe_diagnostics(
                    self.diagnostics.as_ref().map_err(Clone::clone)?,
                    only.as_deref(),
                    self.project.root(),
                )
            }
            (AttachmentKind::File | AttachmentKind::Selection, _) => self.text(attachment)?,
        };
        if body.len() > limits::ATTACHED_TEXT_BYTES {
            fail!(
                "it is larger than {} KiB; select a part, or let the agent read it",
                limits::ATTACHED_TEXT_BYTES >> 10
            );
        }
        Ok(Part::Text(format!("The user attached {label}:\n{}", visible::fenced("", &body))))
    }

    fn file(&self, attachment: &Attachment) -> Result<WorkspacePath> {
        let Some(named) = attachment.uri.as_deref().and_then(|uri| named_path(uri).ok()) else {
            fail!("it is not a file")
        };
        let Ok(path) = self.project.workspace.confine(&named) else {
            fail!("it is outside the workspace")
        };
        if self.project.setup.hidden().iter().any(|hidden| path.absolute().starts_with(hidden)) {
            fail!("it holds Countersign's own files or an agent's login");
        }
        if (is_secret(&named) || is_secret(path.absolute())) && attachment.insist != Some(true) {
            fail!("it may hold secrets");
        }
        Ok(path)
    }

    fn bytes(&self, path: &WorkspacePath) -> Result<Vec<u8>> {
        match disk::read(path).map_err(|error| error.cause)? {
            Some(bytes) => Ok(bytes),
            None => fail!("it does not exist"),
        }
    }

    fn text(&self, attachment: &Attachment) -> Result<String> {
        let path = self.file(attachment)?;
        let whole = match self.editor.buffers.borrow().unsaved(path.absolute()) {
            Some(unsaved) => unsaved,
            None => text::decode(&self.bytes(&path)?)?,
        };
        let Some(Lines { start, end }) = attachment.lines else { return Ok(whole) };
        Ok(diff::lines(&whole)
            .into_iter()
            .skip(start as usize)
            .take(end.saturating_sub(start).max(1) as usize)
            .collect())
    }

    fn open_files(&self) -> String {
        let buffers = self.editor.buffers.borrow();
        let inside = buffers.paths().filter_map(|path| path.strip_prefix(self.project.root()).ok());
        let mut names: Vec<_> = inside.map(|path| format!("{}\n", path.display())).collect();
        names.sort();
        names.concat()
    }

    fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.project.root()).unwrap_or(path)
    }
}

/// The mention that names a workspace file.
pub fn mention(path: &str) -> String {
    let needs_quotes = path.contains(char::is_whitespace) || path.starts_with('"');
    if needs_quotes { format!("@{}", serde_json::Value::from(path)) } else { format!("@{path}") }
}

/// One line for each problem in the workspace, the gravest first. Those of secret files may quote them, and stay out.
pub fn describe_diagnostics(all: &[EditorDiagnostic], only: Option<&Path>, root: &Path) -> String {
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|it| std::cmp::Reverse(it.level as u8));
    let line = |it: &EditorDiagnostic| {
        let path = real_path(&it.uri)
            .ok()
            .filter(|path| only.is_none_or(|only| only == path) && !is_secret(path))?;
        let (level, source) =
            (format!("{:?}", it.level).to_lowercase(), it.source.as_deref().unwrap_or("editor"));
        let place =
            format!("{}:{}", path.strip_prefix(root).ok()?.display(), it.line.saturating_add(1));
        Some(format!("{place}: {level} ({source}): {}", visible::headline(&it.message, 500)))
    };
    let mut lines: Vec<_> =
        all.into_iter().filter_map(line).take(limits::ATTACHED_DIAGNOSTICS + 1).collect();
    if let Some(surplus) = lines.get_mut(limits::ATTACHED_DIAGNOSTICS) {
        *surplus = "There are more.".into();
    }
    if lines.is_empty() { "The editor reports no problems.".into() } else { lines.join("\n") }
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
