//! The conversations that the user began in a terminal. One gets a journal when it is first used here.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_agents::sessions::{Heading, Sessions, Step};
use countersign_agents::{KINDS, Kind};
use countersign_core::action::Mode;
use countersign_core::change::Digest;
use countersign_core::event::{Event, TurnOutcome};
use countersign_core::{limits, visible};
use countersign_host::file_facts;
use countersign_host::journal::Journal;
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::project::Project;

const NOTE: &str =
    "This conversation began in a terminal. What was done there cannot be undone here.";

pub struct Session {
    /// That of its conversation, now or once it has one.
    pub id: String,
    pub agent: &'static str,
    pub title: String,
    pub updated: SystemTime,
    token: String,
    file: PathBuf,
    reader: Sessions,
}

/// Those that have no journal yet. Blocks.
pub fn list(project: &Project) -> Vec<Session> {
    let (setup, mut all) = (&project.setup, Vec::new());
    for (agent, reader) in KINDS.iter().filter_map(|kind| Some((kind.name, kind.sessions?))) {
        let files = files(project, reader);
        let mut files =
            Vec::from_iter(files.filter_map(|it| Some((Reverse(file_facts::modified(&it)?), it))));
        files.sort();
        for (Reverse(updated), file) in files.into_iter().take(limits::TERMINAL_SESSIONS) {
            let start = records(&file, limits::FILE_BYTES as u64).ok();
            let heading = start.and_then(|mut it| (reader.heading)(&mut it, project.root()));
            let Some(Heading { token, first_prompt }) = heading else { continue };
            let id = Digest::of(format!("{agent} {token}").as_bytes()).to_string()[..10].to_owned();
            if !project.folder.journal(&id).exists() {
                let title = visible::headline(&setup.redactor().redact(&first_prompt), 80);
                all.push(Session { id, agent, title, updated, token, file, reader });
            }
        }
    }
    all
}

/// The mark of the end of a session, which a rewind can go back to. Blocks.
pub fn last_mark(project: &Project, agent: &Kind, token: &str) -> Option<String> {
    let (reader, name) = (agent.sessions?, format!("{token}.jsonl"));
    let file = files(project, reader).find(|it| it.to_string_lossy().ends_with(&name))?;
    let steps = (reader.steps)(&mut records(&file, u64::MAX).ok()?);
    steps
        .into_iter()
        .rev()
        .find_map(|it| if let Step::Reached(mark) = it { Some(mark) } else { None })
}

fn files(project: &Project, reader: Sessions) -> impl Iterator<Item = PathBuf> {
    let (home, environment) = (&project.setup.folders.home, &project.setup.environment);
    let all = (reader.files)((project.root(), home), environment, file_facts::paths_in);
    all.into_iter().filter(|it| it.extension().is_some_and(|it| it == "jsonl"))
}

/// A line that is not JSON is passed over, as the last may be half written.
fn records(file: &Path, most_bytes: u64) -> std::io::Result<impl Iterator<Item = Value> + use<>> {
    let lines =
        BufReader::new(File::open(file)?.take(most_bytes)).split(b'\n').map_while(|it| it.ok());
    Ok(lines.filter_map(|line| serde_json::from_slice(&line).ok()))
}

impl Session {
    /// Writes its journal. The agent's own file stays as it is. Blocks.
    pub fn adopt(self, project: &Project) -> Result<()> {
        let mut records = records(&self.file, u64::MAX).map_err(|error| {
            Failure::new(format!("{} cannot be read: {error}.", visible::path(&self.file)))
        })?;
        let mut events = vec![
            Event::Opened { root: project.root().into(), agent: self.agent.into() },
            Event::Configured {
                model: None,
                mode: project.configured()?.config.default_mode.min(Mode::Confirm),
            },
            Event::AgentSession { token: Some(self.token) },
        ];
        let (mut item, mut mark) = (0, None);
        let end = |mark: Option<String>| {
            mark.map(|mark| Event::AgentReached { mark })
                .into_iter()
                .chain([Event::TurnEnded { outcome: TurnOutcome::Completed }])
        };
        for step in (self.reader.steps)(&mut records) {
            let next = item + 1;
            match step {
                Step::Prompt(text) => {
                    events.extend(end(mark.take()).filter(|_| item > 0));
                    let (attachments, attached, is_command) =
                        (Vec::new(), Vec::new(), countersign_agents::is_command(&text));
                    events.push(Event::TurnStarted);
                    events.push(Event::Prompted {
                        item: next,
                        text,
                        attachments,
                        attached,
                        is_command,
                        is_queued: false,
                    });
                }
                _ if item == 0 => continue,
                Step::Text(text) => {
                    events.push(Event::Said { item: next, text, is_thinking: false, within: None })
                }
                Step::Call(text) => {
                    events.push(Event::Noted { item: next, text: visible::headline(&text, 200) })
                }
                Step::Reached(reached) => {
                    mark = Some(reached);
                    continue;
                }
            }
            item = next;
        }
        events.extend(end(mark).filter(|_| item > 0));
        events.push(Event::Noted { item: item + 1, text: NOTE.into() });

        // A journal that stopped halfway would pass for the whole conversation.
        let path = project.folder.journal(&self.id);
        let unfinished = path.with_extension(countersign_host::folders::new_id()?);
        let write = || {
            let mut journal = Journal::create(&unfinished)?;
            journal.append(&events, &project.setup.redactor())?;
            journal.file().sync()?;
            // Unlike a rename, this leaves the journal that another window has just made.
            match std::fs::hard_link(&unfinished, &path) {
                Err(error) if !path.exists() => Err(error.into()),
                _ => Ok(()),
            }
        };
        let written = write();
        let _ = std::fs::remove_file(&unfinished);
        written
    }
}
