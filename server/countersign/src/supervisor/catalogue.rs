//! The requests that list things: rules, agents, history, transcripts, completions and checks.

use std::collections::{HashMap, HashSet};

use countersign_core::event::{Event, ItemId};
use countersign_core::scope::Scope;
use countersign_core::visible;
use countersign_policy::rules::Effect;
use countersign_protocol::{self as protocol, *};

use super::lookups::stored_in;
use super::{Message, Supervisor};
use crate::agents::Profile;
use crate::attachments::{self, Sources};
use crate::config::Config;
use crate::conversation::{Conversation, Request};
use crate::failure::{Reply, Result};
use crate::mailbox::off_loop;
use crate::project::Project;
use crate::rule_book::{Entry, parse_rule};
use crate::setup::{Setup, lock};
use crate::{terminal_sessions, transcript, wire};

const COMPLETIONS: usize = 30;
const RECALLED_CONVERSATIONS: usize = 20;
const RECALLED_PROMPTS: usize = 100;
const TRANSCRIPT_PAGE: usize = 500;

impl Supervisor {
    pub(super) fn rules(
        &mut self,
        conversation: Option<String>,
    ) -> Result<impl Future<Output = Result<Vec<protocol::Rule>>> + use<>> {
        let conversation = conversation.or(self.current.clone());
        let project = match &conversation {
            Some(id) => self.locate(Some(id))?.0,
            None => self.project(None)?,
        };
        let rule = |entry: Entry| protocol::Rule {
            id: entry.id(),
            text: visible::headline(&entry.rule.to_string(), usize::MAX),
            scope: entry.scope(),
        };
        Ok(off_loop(move || {
            let stored = project.rules.in_force(conversation.as_deref())?.into_iter().map(rule);
            // A config that cannot be read is reported by every prompt, and must not hide the stored rules.
            let configured = project.configured().map(|it| it.deny).unwrap_or_default().into_iter();
            let configured =
                configured.map(|it| rule(Entry::for_project(it))).map(|it| protocol::Rule {
                    id: "config".into(),
                    text: format!("{}, from a config file", it.text),
                    ..it
                });
            Ok(stored.chain(configured).collect())
        }))
    }

    pub(super) fn add_rule(&mut self, new: NewRule, reply: &mut Reply) -> Result<()> {
        self.change_rules(reply, move |project| {
            let effect = if new.effect == RuleEffect::Allow { Effect::Allow } else { Effect::Deny };
            let rule = parse_rule(effect, &new.kind, &new.pattern, project.root())?;
            project.rules.add(&[Entry::for_project(rule.clone())])?;
            Ok(Event::RuleAdded { rule: rule.to_string() })
        })
    }

    pub(super) fn revoke_rule(&mut self, id: String, reply: &mut Reply) -> Result<()> {
        self.change_rules(reply, move |project| {
            Ok(Event::RuleRevoked { rule: project.rules.revoke(&id)?.rule.to_string() })
        })
    }

    fn change_rules(
        &mut self,
        reply: &mut Reply,
        change: impl FnOnce(&Project) -> Result<Event> + Send + 'static,
    ) -> Result<()> {
        let (project, reply) = (self.project(None)?, reply.defer());
        self.mailbox.offload(move || Message::RuleChanged(change(&project), reply));
        Ok(())
    }

    pub(super) fn agents(&self) -> impl Future<Output = Result<Vec<protocol::Agent>>> + use<> {
        let (setup, project) = (self.setup.clone(), self.current().map(|it| it.cx.project.clone()));
        off_loop(move || describe_agents(&setup, project.as_deref()))
    }

    pub(super) fn history(&mut self) -> impl Future<Output = Result<Vec<HistoryEntry>>> + use<> {
        let (projects, open) = (self.all_projects(), self.open_ids());
        let uris: HashMap<_, _> = projects
            .iter()
            .map(|it| (it.root().to_owned(), self.editor.uri_of(it.root())))
            .collect();
        off_loop(move || {
            let entries = stored_in(&projects)?.into_iter().map(|(project, stored)| {
                let heading = stored.heading().unwrap_or_default();
                HistoryEntry {
                    title: if heading.title.is_empty() { "Untitled".into() } else { heading.title },
                    root: uris[project.root()].clone(),
                    agent: heading.agent,
                    updated: humantime::format_rfc3339_seconds(stored.updated).to_string(),
                    open_elsewhere: !open.contains(&stored.id) && stored.is_in_use(),
                    id: stored.id,
                }
            });
            let mut entries = Vec::from_iter(entries);
            for project in &projects {
                entries.extend(terminal_sessions::list(project).into_iter().map(|it| {
                    HistoryEntry {
                        id: it.id,
                        title: format!("{} (from a terminal)", it.title),
                        root: uris[project.root()].clone(),
                        agent: it.agent.into(),
                        updated: humantime::format_rfc3339_seconds(
                            it.updated.max(std::time::UNIX_EPOCH),
                        )
                        .to_string(),
                        open_elsewhere: false,
                    }
                }));
            }
            entries.sort_by(|one, other| other.updated.cmp(&one.updated));
            Ok(entries)
        })
    }

    pub(super) fn transcript(&mut self, query: TranscriptQuery, reply: &mut Reply) -> Result<()> {
        let (project, id) = self.locate(query.conversation.as_deref())?;
        let (before, limit) =
            (query.before.unwrap_or(ItemId::MAX), query.limit.unwrap_or(TRANSCRIPT_PAGE));
        let opened = self.opened(&id);
        let live = opened.map(Conversation::live_items).unwrap_or_default();
        let running_turn =
            opened.map(Conversation::state).filter(|it| it.running).map(|it| it.turn);
        let (journal, editor) = (project.folder.journal(&id), self.editor.clone());
        reply.when(async move {
            let mut page = off_loop(move || transcript::page(&journal, before, limit)).await?;
            page.catch_up(live.into_iter().filter(|it| it.id < before), running_turn);
            let shown = |item| wire::item(item, &id, project.root(), &editor);
            Ok(Transcript { items: page.items.into_iter().map(shown).collect(), more: page.more })
        })
    }

    pub(super) fn prompts(&mut self) -> Result<impl Future<Output = Result<Vec<String>>> + use<>> {
        let project = self.project(None)?;
        Ok(off_loop(move || {
            let (stored, mut seen) = (project.conversations()?, HashSet::new());
            let of_each = stored
                .iter()
                .take(RECALLED_CONVERSATIONS)
                .flat_map(|it| transcript::prompts(&it.path));
            let all = of_each.flat_map(|prompts| prompts.into_iter().rev());
            Ok(all.filter(|it| seen.insert(it.clone())).take(RECALLED_PROMPTS).collect())
        }))
    }

    pub(super) fn preview_context(&mut self, turn: StartTurn, reply: &mut Reply) -> Result<()> {
        let (project, editor) = (self.project(turn.settings.root.as_deref())?, self.editor.clone());
        let id = turn.settings.conversation.as_ref().or(self.current.as_ref());
        let open = id.and_then(|id| self.opened(id)).map(|it| it.cx.scope());
        let scope = open.filter(|it| it.root == project.root());
        let scope = scope.unwrap_or(Scope { root: project.root().into(), included: Vec::new() });
        reply.when(async move {
            let is_wanted = attachments::wants_diagnostics(&turn);
            let diagnostics = if is_wanted { editor.diagnostics().await } else { Ok(Vec::new()) };
            let sources = Sources::new(&project, scope, &editor, diagnostics);
            off_loop(move || Ok(sources.gather(&turn)?.into_previews())).await
        })
    }

    pub(super) fn complete(&mut self, query: CompletionQuery, reply: &mut Reply) -> Result<()> {
        let word = query.text.rsplit(char::is_whitespace).next().unwrap_or_default().to_owned();
        if word.starts_with('@') {
            let index = self.project(query.root.as_deref())?.mentions.clone();
            return reply.when(off_loop(move || {
                let found = index.complete(word[1..].trim_start_matches('"'), COMPLETIONS);
                let item = |path: String| Completion {
                    insert: attachments::mention(&path),
                    label: visible::headline(&path, usize::MAX),
                    detail: None,
                };
                let items = found.paths.into_iter().map(item).collect();
                Ok(Completions { replaces: word, items, partial: found.is_partial })
            }));
        }
        let menus = lock(&self.setup.menus);
        let mut items = Vec::new();
        if let Some(typed) = word.strip_prefix('/').filter(|_| word == query.text)
            && let Some(menu) = self.current().and_then(|it| menus.get(&it.state().agent))
        {
            let matching = menu.commands.iter().filter(|it| it.label.contains(typed));
            items.extend(matching.map(wire::choice).map(|it| Completion {
                label: format!("/{}", it.label),
                insert: format!("/{}", it.label),
                detail: Some(visible::headline(&it.description, 120)),
            }));
        }
        items.sort_by_key(|item| !item.label.starts_with(&word));
        let replaces = if items.is_empty() { String::new() } else { word };
        reply.with(Completions { replaces, items, partial: false })
    }

    pub(super) fn on_rule_changed(&mut self, event: Event) -> Result<()> {
        self.apply_rules();
        match self.current.clone().and_then(|id| self.opened_mut(&id)) {
            Some(it) if it.state().turn > 0 => {
                it.request(Request::Record(event), &mut Reply::default())
            }
            _ => Ok(()),
        }
    }
}

fn describe_agents(setup: &Setup, project: Option<&Project>) -> Result<Vec<protocol::Agent>> {
    let config = match project {
        Some(project) => project.configured()?.config,
        None => Config::load(&setup.folders)?,
    };
    let choice = |model: &&str| Choice { label: model.to_string(), description: String::new() };
    let describe = |agent: Profile| protocol::Agent {
        description: agent.description(),
        unavailable: agent.program(setup).err().map(|failure| failure.message),
        modes: agent.modes().into_iter().map(wire::mode).collect(),
        models: match lock(&setup.menus).get(&agent.name).map(|menu| &menu.models[..]) {
            None | Some([]) => agent.kind.models.iter().map(choice).collect(),
            Some(named) => named.iter().map(wire::choice).collect(),
        },
        has_token: agent.token_file(setup).exists(),
        name: agent.name,
    };
    Ok(Profile::all(&config).into_iter().map(describe).collect())
}
