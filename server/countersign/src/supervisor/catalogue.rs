//! The requests that list things: rules, agents, history, transcripts, completions and checks.

use countersign_core::event::{Event, ItemId};
use countersign_core::visible;
use countersign_policy::rules::Rule;
use countersign_protocol::{self as protocol, *};
use serde::Serialize;

use super::conversations::stored_in;
use super::{Message, Supervisor};
use crate::agents::Profile;
use crate::attachments::{self, Sources};
use crate::conversation::Request;
use crate::failure::{Reply, Result};
use crate::rule_book::{Entry, parse_pattern};
use crate::setup::lock;
use crate::{doctor, transcript, wire};

const COMPLETIONS: usize = 30;
const TRANSCRIPT_PAGE: usize = 500;

/// Answers with what `work` finds on another thread, once `finish` has had it back on the loop's.
pub fn answer_later<T: Send + 'static, R: Serialize>(
    reply: &mut Reply,
    work: impl FnOnce() -> Result<T> + Send + 'static,
    finish: impl FnOnce(T) -> R + 'static,
) {
    let reply = reply.defer();
    tokio::task::spawn_local(async move {
        reply.send(async { Ok(finish(tokio::task::spawn_blocking(work).await??)) }.await)
    });
}

impl Supervisor {
    pub(super) fn rules(&mut self, conversation: Option<String>) -> Result<Vec<protocol::Rule>> {
        let conversation = conversation.or(self.current.clone());
        let project = match &conversation {
            Some(id) => self.locate(Some(id))?.0,
            None => self.project(None)?,
        };
        let entries = project
            .rules
            .load()?
            .all
            .into_iter()
            .filter(|entry| entry.applies_to(conversation.as_deref()));
        let rule = |entry: Entry| protocol::Rule {
            id: entry.id(),
            scope: if entry.conversation.is_some() {
                RuleScope::Conversation
            } else {
                RuleScope::Project
            },
            text: visible::headline(&entry.rule.to_string(), usize::MAX),
        };
        Ok(entries.map(rule).collect())
    }

    pub(super) fn add_rule(&mut self, new: &NewRule, reply: &mut Reply) -> Result<()> {
        let project = self.project(None)?;
        let pattern = parse_pattern(&new.kind, &new.pattern, project.root())?;
        let rule = if new.effect == RuleEffect::Allow {
            Rule::allow(pattern)
        } else {
            Rule::deny(pattern)
        };
        let reply = reply.defer();
        self.mailbox.offload(move || {
            let stored = project.rules.add(&[Entry { rule: rule.clone(), conversation: None }]);
            Message::RuleChanged(
                stored.map(|()| Event::RuleAdded { rule: rule.to_string() }),
                reply,
            )
        });
        Ok(())
    }

    pub(super) fn revoke_rule(&mut self, id: String, reply: &mut Reply) -> Result<()> {
        let (project, reply) = (self.project(None)?, reply.defer());
        self.mailbox.offload(move || {
            let revoked = project.rules.revoke(&id);
            Message::RuleChanged(
                revoked.map(|it| Event::RuleRevoked { rule: it.rule.to_string() }),
                reply,
            )
        });
        Ok(())
    }

    pub(super) fn agents(&mut self) -> Result<Vec<protocol::Agent>> {
        let describe = |agent: Profile| {
            let named = lock(&self.setup.menus)
                .get(&agent.name)
                .map(|menu| menu.models.iter().map(wire::choice).collect::<Vec<_>>());
            let known = || {
                agent
                    .kind
                    .models
                    .iter()
                    .map(|model| Choice { label: model.to_string(), description: String::new() })
                    .collect()
            };
            protocol::Agent {
                description: agent.description(),
                unavailable: agent.program(&self.setup).err().map(|failure| failure.message),
                modes: agent.modes().into_iter().map(wire::mode).collect(),
                models: named.filter(|models| !models.is_empty()).unwrap_or_else(known),
                has_token: agent.token_file(&self.setup).exists(),
                name: agent.name,
            }
        };
        let config = self.current().map(|it| it.cx.project.policy().map(|policy| policy.config));
        Ok(Profile::all(
            &config.unwrap_or_else(|| crate::config::Config::load(&self.setup.folders))?,
        )
        .into_iter()
        .map(describe)
        .collect())
    }

    pub(super) fn doctor(&mut self, reply: &mut Reply) -> Result<()> {
        let project = self.project(None)?;
        answer_later(reply, move || Ok(doctor::check(&project)), |checks| checks);
        Ok(())
    }

    pub(super) fn history(&mut self, reply: &mut Reply) {
        answer_later(reply, self.history_reader(), |entries| entries);
    }

    /// The returned work blocks.
    pub(super) fn history_reader(
        &mut self,
    ) -> impl FnOnce() -> Result<Vec<HistoryEntry>> + Send + use<> {
        let projects = self.all_projects();
        let uris: Vec<_> = projects
            .iter()
            .map(|project| (project.root().to_owned(), self.editor.uri_of(project.root())))
            .collect();
        let open: Vec<String> = self.conversations.iter().map(|it| it.cx.id.clone()).collect();
        move || {
            let entries = stored_in(&projects)?.into_iter().map(|(project, stored)| {
                let heading = stored.heading().unwrap_or_default();
                HistoryEntry {
                    title: if heading.title.is_empty() { "Untitled".into() } else { heading.title },
                    root: uris
                        .iter()
                        .find(|(root, _)| root == project.root())
                        .map(|(_, uri)| uri.clone())
                        .unwrap_or_default(),
                    agent: heading.agent,
                    updated: humantime::format_rfc3339_seconds(stored.updated).to_string(),
                    open_elsewhere: !open.contains(&stored.id) && stored.is_in_use(),
                    id: stored.id,
                }
            });
            Ok(entries.collect())
        }
    }

    pub(super) fn transcript(&mut self, query: TranscriptQuery, reply: &mut Reply) -> Result<()> {
        let (project, id) = self.locate(query.conversation.as_deref())?;
        let (before, limit) =
            (query.before.unwrap_or(ItemId::MAX), query.limit.unwrap_or(TRANSCRIPT_PAGE));
        let streaming =
            self.conversations.iter().find(|it| it.cx.id == id).and_then(|it| it.streaming_item());
        let (journal, editor) = (project.folder.journal(&id), self.editor.clone());
        answer_later(
            reply,
            move || transcript::page(&journal, before, limit),
            move |mut page| {
                page.items.extend(streaming.filter(|item| {
                    item.id < before && page.items.last().is_none_or(|last| last.id < item.id)
                }));
                let items = page
                    .items
                    .into_iter()
                    .map(|item| wire::item(item, &id, project.root(), &editor));
                Transcript { items: items.collect(), more: page.more }
            },
        );
        Ok(())
    }

    pub(super) fn preview_context(&mut self, turn: StartTurn, reply: &mut Reply) -> Result<()> {
        let (project, editor, reply) =
            (self.project(turn.settings.root.as_deref())?, self.editor.clone(), reply.defer());
        tokio::task::spawn_local(async move {
            let diagnostics = if attachments::wants_diagnostics(&turn) {
                editor.diagnostics().await
            } else {
                Ok(Vec::new())
            };
            reply.send(
                Sources { project: &project, editor: &editor, diagnostics: &diagnostics }
                    .gather(&turn)
                    .map(|it| it.previews),
            );
        });
        Ok(())
    }

    pub(super) fn complete(&mut self, query: CompletionQuery, reply: &mut Reply) -> Result<()> {
        let word = query.text.rsplit(char::is_whitespace).next().unwrap_or_default().to_owned();
        if let Some(typed) =
            word.strip_prefix('@').map(|typed| typed.trim_start_matches('"').to_owned())
        {
            let index = self.project(query.root.as_deref())?.mentions.clone();
            answer_later(
                reply,
                move || Ok(index.complete(&typed, COMPLETIONS)),
                |found| {
                    let item = |path: String| Completion {
                        insert: attachments::mention(&path),
                        label: visible::headline(&path, usize::MAX),
                        detail: None,
                    };
                    Completions {
                        replaces: word,
                        items: found.paths.into_iter().map(item).collect(),
                        partial: found.is_partial,
                    }
                },
            );
            return Ok(());
        }
        let menus = lock(&self.setup.menus);
        let menu = self
            .current()
            .and_then(|it| menus.get(&it.state().agent))
            .filter(|_| word == query.text);
        let matching = menu.zip(word.strip_prefix('/')).into_iter().flat_map(|(menu, typed)| {
            menu.commands.iter().filter(move |it| it.label.contains(typed))
        });
        let mut items: Vec<Completion> = matching
            .map(wire::choice)
            .map(|it| Completion {
                label: format!("/{}", it.label),
                insert: format!("/{}", it.label),
                detail: Some(visible::headline(&it.description, 120)),
            })
            .collect();
        items.sort_by_key(|item| !item.label.starts_with(&word));
        let replaces = if items.is_empty() { String::new() } else { word };
        reply.defer().send(Ok(Completions { replaces, items, partial: false }));
        Ok(())
    }

    pub(super) fn on_rule_changed(&mut self, event: Event) -> Result<()> {
        self.apply_rules();
        let current = self
            .conversations
            .iter_mut()
            .find(|it| Some(&it.cx.id) == self.current.as_ref() && it.state().turn > 0);
        current.map_or(Ok(()), |conversation| {
            conversation.request(Request::Record(event), &mut Reply::default())
        })
    }
}
