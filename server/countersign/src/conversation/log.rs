//! A journal, with the state and transcript that its events add up to.

use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::event::Event;
use countersign_core::redact::Redactor;
use countersign_core::state::State;
use countersign_core::transcript::{Item, Transcript};
use countersign_host::journal::{Journal, OpenFile};

use crate::failure::Result;

pub struct Log {
    pub state: State,
    pub transcript: Transcript,
    path: PathBuf,
    journal: Option<Journal>,
    /// Applied, but not in the journal yet. They go ahead of the next events.
    unwritten: Vec<Event>,
}

impl Log {
    pub fn create(path: PathBuf, opening: Vec<Event>) -> Self {
        let (state, transcript) = Default::default();
        let mut log = Self { state, transcript, path, journal: None, unwritten: opening.clone() };
        opening.iter().for_each(|event| drop(log.apply(event)));
        log
    }

    /// Takes the journal's lock, and blocks while it is replayed.
    pub fn open(path: PathBuf) -> Result<Self> {
        let (mut state, mut transcript) = (State::default(), Transcript::default());
        let journal = Journal::open(&path, |record| {
            state.apply(&record.event);
            transcript.apply(&record.event);
        })?;
        // Recovery finishes a transaction, and a kill may have come before the sync of its record.
        if state.transactions().next().is_some() {
            journal.file().sync()?;
        }
        Ok(Self { state, transcript, path, journal: Some(journal), unwritten: Vec::new() })
    }

    /// Returns the file, if the events need it synced.
    pub fn append(
        &mut self,
        events: &[Event],
        redactor: &Redactor,
    ) -> Result<Option<Arc<OpenFile>>> {
        let is_only_set_up =
            |event: &Event| matches!(event, Event::Configured { .. } | Event::AgentSession { .. });
        if events.is_empty() || (self.journal.is_none() && events.iter().all(is_only_set_up)) {
            self.unwritten.extend_from_slice(events);
            return Ok(None);
        }
        let journal = match &mut self.journal {
            Some(journal) => journal,
            none => none.insert(Journal::create(&self.path)?),
        };
        let needs_sync = self.unwritten.iter().chain(events).any(Event::needs_sync);
        if !self.unwritten.is_empty() {
            journal.append(&self.unwritten, redactor)?;
            self.unwritten.clear();
        }
        journal.append(events, redactor)?;
        Ok(needs_sync.then(|| journal.file()))
    }

    pub fn is_stored(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| !journal.is_empty())
    }

    /// Whether the journal has every event.
    pub fn is_written(&self) -> bool {
        self.unwritten.is_empty()
    }

    pub fn write_later(&mut self, events: Vec<Event>) {
        self.unwritten.extend(events);
    }

    /// Returns the transcript item that the event adds or changes.
    pub fn apply(&mut self, event: &Event) -> Option<Item> {
        self.state.apply(event);
        self.transcript.apply(event)
    }

    pub fn delete(&mut self) -> Result<()> {
        Ok(self.journal.take().map_or(Ok(()), Journal::delete)?)
    }
}
