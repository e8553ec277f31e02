//! Markdown documents in the state folder, which give an editor with no plugin everything that an extension shows.

use std::path::{Path, PathBuf};

use countersign_core::decide::Refusal;
use countersign_core::visible;
use countersign_host::folders;
use countersign_host::journal::{self, Stored};
use countersign_protocol::{Changes, Document, DocumentRef, Export, HistoryEntry, Rule, Show};

use super::Supervisor;
use super::catalogue::answer_later;
use crate::audit::Audit;
use crate::editor::{Editor, named_path};
use crate::export;
use crate::failure::{Reply, Result};
use crate::present::changes;
use crate::project::Project;

const CONFIG_TEMPLATE: &str =
    "# Countersign's settings. `countersign config` prints every key with its present value.\n";
/// The pages that belong to no conversation.
pub const PROJECT_PAGES: &str = "project";

impl Supervisor {
    pub(super) fn show(&mut self, show: Show, reply: &mut Reply) -> Result<()> {
        let conversation = show.changes.conversation.clone();
        match show.what {
            Document::Approval => {
                let oldest = || self.status().approvals.into_iter().next().map(|it| it.id);
                let id = show.id.or_else(oldest).ok_or(Refusal::NotPending)?;
                let page = self.review(&id)?.page();
                self.shown.update(&self.editor, &mut self.conversations, false);
                for approval in self.shown.at(&self.conversations, &page) {
                    self.shown.write_page(approval)?;
                }
                reply.defer().send(Ok(open(&self.editor, &page)));
            }
            Document::Config => {
                let file = self.setup.folders.config_file();
                if !file.exists() {
                    folders::create_with(&file, CONFIG_TEMPLATE)?;
                }
                reply.defer().send(Ok(open(&self.editor, &file)));
            }
            Document::Changes => {
                let (query, conversation) =
                    (show.changes.clone(), self.for_changes(&show.changes)?);
                let (project, id) = (conversation.cx.project.clone(), conversation.cx.id.clone());
                let (found, search) = changes::query(conversation, &query)?;
                self.show_later(reply, move || {
                    let files = search()?.into_iter().map(|(_, file)| file).collect();
                    write_version(
                        &project,
                        &id,
                        "changes",
                        &changes::page(&Changes { files, ..found }, &query),
                    )
                });
            }
            Document::Transcript => {
                let (project, id) = self.locate(conversation.as_deref())?;
                self.show_later(reply, move || {
                    let page = project.folder.pages(&id).join("transcript.md");
                    project.setup.write_page(&page, &export::markdown(&project, &id)?)?;
                    Ok(page)
                });
            }
            Document::Log => {
                let (project, stored) = self.locate_stored(conversation.as_deref())?;
                self.show_later(reply, move || {
                    write_version(&project, &stored.id, "log", &log_page(&stored)?)
                });
            }
            Document::Rules => {
                let (project, page) = (self.project(None)?, rules_page(&self.rules(conversation)?));
                self.show_later(reply, move || {
                    write_version(&project, PROJECT_PAGES, "rules", &page)
                });
            }
            Document::History => {
                let (project, read) = (self.project(None)?, self.history_reader());
                self.show_later(reply, move || {
                    write_version(&project, PROJECT_PAGES, "history", &history_page(&read()?))
                });
            }
        }
        Ok(())
    }

    pub(super) fn export(&mut self, request: Export, reply: &mut Reply) -> Result<()> {
        let (project, Stored { id, .. }) = self.locate_stored(request.conversation.as_deref())?;
        let to = match request.to.as_deref() {
            Some(uri) if uri.starts_with("file:") => Some(named_path(uri)?),
            Some(path) => Some(match path.strip_prefix("~/") {
                Some(in_home) => self.setup.folders.home.join(in_home),
                None => project.root().join(path),
            }),
            None => None,
        };
        self.show_later(reply, move || match to {
            Some(file) => export::save_as(&project, &id, &file, request.overwrite == Some(true))
                .map(|()| file),
            None => export::save(&project, &id),
        });
        Ok(())
    }

    fn show_later(
        &self,
        reply: &mut Reply,
        write: impl FnOnce() -> Result<PathBuf> + Send + 'static,
    ) {
        let editor = self.editor.clone();
        answer_later(reply, write, move |page| open(&editor, &page));
    }
}

/// Showing a document always disturbs, so this is only ever the answer to the user's own command.
fn open(editor: &Editor, page: &Path) -> DocumentRef {
    let uri = editor.uri_of(page);
    if !editor.is_extension {
        editor.outbox.show_document(&uri);
        editor.files_changed([page.to_owned()]);
    }
    DocumentRef { uri }
}

/// Editors keep showing a file's old text, so other content gets another name.
fn write_version(project: &Project, folder: &str, name: &str, text: &str) -> Result<PathBuf> {
    let version = countersign_core::change::Digest::of(text.as_bytes()).to_string();
    let page = project.folder.pages(folder).join(format!("{name}-{}.md", &version[..6]));
    project.setup.write_page(&page, text).map(|()| page)
}

fn log_page(stored: &Stored) -> Result<String> {
    let (mut audit, mut lines) = (Audit::default(), Vec::new());
    journal::read(&stored.path, |record| lines.extend(audit.line(&record)))?;
    Ok(format!("# Audit log\n\n{}", visible::fenced("text", &lines.join("\n"))))
}

fn rules_page(rules: &[Rule]) -> String {
    let line = |rule: &Rule| {
        entry(
            &rule.id,
            &format!("{} (this {})", rule.text, format!("{:?}", rule.scope).to_lowercase()),
        )
    };
    let hint =
        if rules.is_empty() { "There are none." } else { "A code action on a rule revokes it." };
    format!("# Rules\n\n{hint}\n\n{}", rules.iter().map(line).collect::<String>())
}

fn history_page(entries: &[HistoryEntry]) -> String {
    let line =
        |it: &HistoryEntry| entry(&it.id, &format!("{}, {}: {}", it.updated, it.agent, it.title));
    let hint = if entries.is_empty() {
        "There are none yet."
    } else {
        "Code actions on a conversation resume, export or delete it."
    };
    format!("# Conversations\n\n{hint}\n\n{}", entries.iter().map(line).collect::<String>())
}

fn entry(id: &str, text: &str) -> String {
    format!("- `{id}` {}\n", visible::markdown(text))
}

/// The id that [`entry`] put on a line.
pub fn id_on(line: &str) -> Option<&str> {
    Some(line.strip_prefix("- `")?.split_once('`')?.0)
}
