//! Writes a conversation to a file that is the user's from then on: nothing replaces or removes it unasked. All of it blocks.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use countersign_host::folders;

use crate::failure::{Failure, Result, fail};
use crate::project::Project;
use crate::transcript;

/// The whole conversation, with no token in it.
pub fn markdown(project: &Project, id: &str) -> Result<String> {
    let heading = project.conversation(Some(id)).ok().and_then(|stored| stored.heading().ok());
    let text =
        transcript::markdown(&project.folder.journal(id), &heading.unwrap_or_default().title)?;
    Ok(project.setup.redactor().redact(&text).into_owned())
}

pub fn save_as(project: &Project, id: &str, file: &Path, overwrite: bool) -> Result<()> {
    let text = markdown(project, id)?;
    let opened = if overwrite { File::create(file) } else { File::create_new(file) };
    match opened.and_then(|mut opened| opened.write_all(text.as_bytes())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fail!("{} exists already. Choose another name, or overwrite it.", file.display())
        }
        written => written.map_err(|error| unwritable(file, &error)),
    }
}

/// Saves it in the state folder, beside any earlier export.
pub fn save(project: &Project, id: &str) -> Result<PathBuf> {
    let text = markdown(project, id)?;
    let (mut file, mut number) = (project.folder.export(id), 1);
    loop {
        match folders::open_private(&file, File::options().write(true).create_new(true)) {
            Err(_) if file.symlink_metadata().is_ok() => number += 1,
            opened => {
                let written = opened.and_then(|mut opened| opened.write_all(text.as_bytes()));
                return written.map_err(|error| unwritable(&file, &error)).map(|()| file);
            }
        }
        file = project.folder.export(&format!("{id}-{number}"));
    }
}

fn unwritable(file: &Path, error: &io::Error) -> Failure {
    Failure::new(format!("{} cannot be written: {error}. Export to another place.", file.display()))
}
