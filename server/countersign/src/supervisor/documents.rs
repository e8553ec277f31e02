//! Markdown documents in the state folder, which give an editor with no plugin everything that an extension shows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::change::Digest;
use countersign_core::decide::Refusal;
use countersign_core::event::ItemId;
use countersign_core::transcript::{Body, Item};
use countersign_core::{limits, terminal, visible};
use countersign_host::folders;
use countersign_host::journal;
use countersign_host::shell::Output;
use countersign_protocol::{Document, DocumentRef, Export, HistoryEntry, Rule, Show};

use super::Supervisor;
use crate::audit::Audit;
use crate::editor::{Editor, named_path};
use crate::failure::{Reply, Result, fail};
use crate::mailbox::off_loop;
use crate::present::{changes, pages};
use crate::project::Project;
use crate::{export, transcript};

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
                reply.with(open(&self.editor, &page))
            }
            Document::Config => {
                let file = self.setup.folders.config_file();
                if !file.exists() {
                    folders::create_with(&file, CONFIG_TEMPLATE)?;
                }
                reply.with(open(&self.editor, &file))
            }
            Document::Changes => {
                let conversation = self.for_changes(&show.changes)?;
                let (project, id) = (conversation.cx.project.clone(), conversation.cx.id.clone());
                let found = changes::query(conversation, &show.changes)?;
                self.show_later(reply, async move {
                    let found = found.await?;
                    let page = move || Ok(changes::page(&found, &show.changes));
                    write_version(project, &id, "changes", page).await
                })
            }
            Document::Commits => {
                let conversation = self.find(conversation.as_deref())?;
                conversation.require_review()?;
                let Some(commits) = conversation.approvals().draft.commits().cloned() else {
                    fail!("This draft has no commits to land.")
                };
                let (project, id) = (conversation.cx.project.clone(), conversation.cx.id.clone());
                self.show_later(
                    reply,
                    write_version(project, &id, "commits", move || Ok(pages::commits(&commits))),
                )
            }
            Document::Transcript => {
                let (project, id) = self.locate(conversation.as_deref())?;
                let page = project.folder.pages(&id).join("transcript.md");
                let write = move || {
                    project
                        .setup
                        .write_page(&page, &export::markdown(&project, &id)?)
                        .map(|()| page)
                };
                self.show_later(reply, off_loop(write))
            }
            Document::Output => {
                let Some(call) = show.changes.item else { fail!("Name the command's `item`.") };
                let (project, id) = self.locate_stored(conversation.as_deref())?;
                let output = self.opened(&id).and_then(|it| it.output_of(call));
                self.show_later(reply, off_loop(move || write_output(&project, &id, call, output)))
            }
            Document::Log => {
                let (project, id) = self.locate_stored(conversation.as_deref())?;
                let path = project.folder.journal(&id);
                self.show_later(reply, write_version(project, &id, "log", move || log_page(&path)))
            }
            Document::Rules => {
                let (project, rules) = (self.project(None)?, self.rules(conversation)?);
                self.show_later(reply, async {
                    let page = rules_page(&rules.await?);
                    write_version(project, PROJECT_PAGES, "rules", || Ok(page)).await
                })
            }
            Document::History => {
                let (project, entries) = (self.project(None)?, self.history());
                self.show_later(reply, async {
                    let page = history_page(&entries.await?);
                    write_version(project, PROJECT_PAGES, "history", || Ok(page)).await
                })
            }
        }
    }

    pub(super) fn export(&mut self, request: Export, reply: &mut Reply) -> Result<()> {
        let (project, id) = self.locate_stored(request.conversation.as_deref())?;
        let to = match request.to.as_deref() {
            Some(uri) if uri.starts_with("file:") => Some(named_path(uri)?),
            Some(path) => Some(match path.strip_prefix("~/") {
                Some(in_home) => self.setup.folders.home.join(in_home),
                None => project.root().join(path),
            }),
            None => None,
        };
        let overwrite = request.overwrite == Some(true);
        let save = move || match to {
            Some(file) => export::save_as(&project, &id, &file, overwrite).map(|()| file),
            None => export::save(&project, &id),
        };
        self.show_later(reply, off_loop(save))
    }

    fn show_later(
        &self,
        reply: &mut Reply,
        page: impl Future<Output = Result<PathBuf>> + 'static,
    ) -> Result<()> {
        let editor = self.editor.clone();
        reply.when(async move { Ok(open(&editor, &page.await?)) })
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
fn write_version<F>(
    project: Arc<Project>,
    folder: &str,
    name: &'static str,
    text: F,
) -> impl Future<Output = Result<PathBuf>> + use<F>
where
    F: FnOnce() -> Result<String> + Send + 'static,
{
    let folder = project.folder.pages(folder);
    off_loop(move || {
        let text = text()?;
        let page = folder.join(format!("{name}-{:.6}.md", Digest::of(text.as_bytes())));
        project.setup.write_page(&page, &text).map(|()| page)
    })
}

/// With no `output`, only the end that the journal has is left.
fn write_output(
    project: &Project,
    id: &str,
    call: ItemId,
    output: Option<Arc<Output>>,
) -> Result<PathBuf> {
    let text = match output {
        Some(output) => {
            let parts = output.whole()?.into_iter().map(|it| terminal::plain(&it));
            let most = limits::KEPT_OUTPUT_BYTES >> 20;
            let gap =
                format!("\n[… the middle is left out, as the output was over {most} MiB …]\n\n");
            // A command that still runs may be in the middle of a token.
            project.setup.redactor().release(&mut visible::joined(parts, &gap).unwrap_or_default())
        }
        None => match transcript::page(&project.folder.journal(id), call.saturating_add(1), 1)?
            .items
            .pop()
        {
            Some(Item { id, body: Body::Tool(tool), .. }) if id == call => tool.output,
            _ => fail!("Item {call} of this conversation is not a call, so it has no output."),
        },
    };
    let page = project
        .folder
        .pages(id)
        .join(format!("output-{call}-{:.6}.log", Digest::of(text.as_bytes())));
    project.setup.write_page(&page, &visible::characters(&text)).map(|()| page)
}

fn log_page(journal: &Path) -> Result<String> {
    let (mut audit, mut lines) = (Audit::default(), Vec::new());
    journal::read(journal, |record| lines.extend(audit.line(&record)))?;
    Ok(format!("# Audit log\n\n{}", visible::fenced("text", &lines.join("\n"))))
}

fn rules_page(rules: &[Rule]) -> String {
    let line = |rule: &Rule| {
        let scope = format!("{:?}", rule.scope).to_lowercase();
        entry(&rule.id, &format!("{} (this {scope})", rule.text))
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
