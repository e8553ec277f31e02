//! What an agent's edit would make of a file, in the real workspace, in a draft or among its temporary files.

use std::path::{Path, PathBuf};

use countersign_agents::Rewrite;
use countersign_core::action::{Action, Fate};
use countersign_core::review::File;
use countersign_core::version::Version;
use countersign_core::{limits, text, visible};
use countersign_host::sandbox::Tmp;
use countersign_host::{disk, file_facts};
use countersign_policy::files::is_secret;

use super::workplace::Workplace;
use crate::failure::{Failure, Result, fail};
use crate::project::Project;

#[derive(Clone)]
pub struct Edit {
    pub file: File,
    /// The agent's own tool writes exactly this, as long as the file is as it was.
    pub is_exact: bool,
    /// It is one of the agent's own temporary files.
    pub is_temporary: bool,
}

impl Edit {
    /// Blocks. `given` is the path as the agent put it, and `unsaved` the text of its buffer. With no `rewrite`, it deletes.
    /// `tmp` is given for a temporary file. The gate has checked that any other is in scope.
    pub fn propose(
        (project, workplace, tmp): (&Project, &Workplace, Option<&Tmp>),
        action: &Action,
        given: Option<PathBuf>,
        rewrite: Option<&dyn Rewrite>,
        unsaved: Option<String>,
    ) -> Result<Self> {
        let Action::Edit { path, named, fate, .. } = action else {
            fail!("This call is not an edit.")
        };
        let read = |path: &Path| -> Result<(PathBuf, Option<Vec<u8>>)> {
            if tmp.is_some() || !path.starts_with(project.root()) && workplace.is_real() {
                let found =
                    tmp.map_or_else(|| disk::version(&project.workspace, path), |it| it.read(path));
                let found = found
                    .map_err(|cause| Failure::new(format!("{}: {cause}", visible::path(path))))?;
                return Ok((path.into(), found.digest().map(|_| found.bytes.to_vec())));
            }
            let Some(draft) = workplace.draft() else {
                let path = project.workspace.confine(path)?;
                return Ok((path.relative().into(), disk::read(&path)?));
            };
            match path.strip_prefix(project.root())? {
                path if project.secrets.is_secret(path) => fail!(
                    "`{}` may hold secrets, so a draft cannot change it. Ask the user to.",
                    visible::path(path)
                ),
                path => Ok((path.into(), draft.read(path)?)),
            }
        };
        let (relative, bytes) = read(path)?;
        let name = visible::path(&relative);
        let renamed_to = match fate {
            Fate::MovedTo(to) => match read(to)? {
                (to, None) => Some(to),
                (to, _) => fail!("`{}` exists, so nothing can be moved there.", visible::path(to)),
            },
            _ => None,
        };
        let is_link = named.as_deref().is_some_and(|it| !workplace.is_real() || it.is_symlink());
        if !fate.is_stays() && (bytes.is_none() || is_link) {
            let name = named.as_deref().map_or(name, visible::path);
            fail!("`{name}` is not an ordinary file. Use a command to move or delete it.");
        }

        let mode = tmp.map_or_else(|| file_facts::mode(path), |it| it.read(path).ok()?.mode());
        let on_disk = bytes.map(|bytes| Version::file(bytes, mode.unwrap_or(Version::USUAL_MODE)));
        let mut before = on_disk.unwrap_or_default();
        let mut is_exact = rewrite.is_some_and(|rewrite| rewrite.is_exact(&before.bytes));
        let mut after = Version::default();
        if let Some(rewrite) = rewrite {
            let saved = before.is_present().then(|| text::decode(&before.bytes)).transpose();
            let saved =
                saved.map_err(|why| Failure::new(format!("`{name}` cannot be edited: {why}.")))?;
            let written = match (rewrite.apply(saved.as_deref()), unsaved) {
                (Err(_), Some(unsaved)) if workplace.is_real() && before.is_present() => {
                    (before, is_exact) = (before.with_text(&unsaved), false);
                    rewrite.apply(Some(&unsaved))
                }
                (written, _) => written,
            };
            let written = written.map_err(Failure::new)?;
            if written.len() > limits::FILE_BYTES {
                let most = limits::FILE_BYTES >> 20;
                fail!("The file would be larger than {most} MiB, which is too much to review.");
            }
            // A new or empty file gets its line endings from the model's own text.
            let as_given =
                || Version::file(written.as_bytes(), before.mode().unwrap_or(Version::USUAL_MODE));
            let style = if before.bytes.is_empty() { &as_given() } else { &before };
            after = style.with_text(&text::normalize(&written));
            if fate.is_stays() && before == after && written.as_bytes() != &*before.bytes {
                fail!(
                    "The file already holds this text. An edit keeps a file's line endings and encoding, so use a command to change those."
                );
            }
        }
        if workplace.is_real() && fate.is_stays() && before == after {
            fail!("The file already holds this text, so there is nothing to change.");
        }
        let is_named_plainly = match workplace.draft() {
            _ if tmp.is_some() => named.is_none(),
            Some(draft) => given == Some(draft.root().join(&relative)),
            // The agent's own sandbox has only the workspace.
            None => named.is_none() && relative.is_relative(),
        };
        is_exact &= fate.is_stays() && is_named_plainly && file_facts::has_room_for_suffix(path);
        let mut file = File::new(project.root(), relative, renamed_to, before, after);
        file.is_secret = is_secret(&file.path);
        Ok(Self { file, is_exact, is_temporary: tmp.is_some() })
    }
}

/// What `cat > FILE <<EOF` does to the file.
#[derive(Debug)]
pub struct Redirected {
    pub text: String,
    pub appends: bool,
}

impl Rewrite for Redirected {
    fn apply(&self, before: Option<&str>) -> Result<String, String> {
        Ok([before.filter(|_| self.appends).unwrap_or_default(), &self.text].concat())
    }

    fn is_exact(&self, _: &[u8]) -> bool {
        false
    }
}
