//! A new conversation whose journal begins as a copy of another's, up to a turn.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use countersign_core::event::Event;
use countersign_core::visible;
use countersign_host::{folders, journal};
use countersign_protocol::{Reverted, Rewound};

use super::context::Context;
use super::log::Log;
use super::past::{Moment, Past};
use crate::failure::{Failure, Result};
use crate::project::Project;

const FILES_STAY: &str =
    "The files may have changed since you last saw them. Read one again before you change it.";

pub struct Fork {
    pub project: Arc<Project>,
    pub id: String,
    pub log: Log,
    pub answer: Answer,
}

pub struct Answer {
    past: Past,
    message: String,
}

impl Fork {
    /// The work that it returns blocks.
    pub fn of(cx: &Context, turn: u32) -> Result<impl FnOnce() -> Result<Self> + Send + use<>> {
        let (state, moment) = (cx.state(), Moment::before(cx, turn)?);
        let (project, from) = (cx.project.clone(), cx.id.clone());
        let title = state.title.trim_end_matches(" (fork)");
        let message = format!("Forked from \"{title}\" before turn {turn}. No file was changed.");
        let title = format!("{} (fork)", visible::headline(title, 60));
        let settings = Event::Configured { model: state.model.clone(), mode: state.mode };
        Ok(move || {
            let (id, mut past) = (folders::new_id()?, moment.read()?);
            let mut untold = moment.start.untold.clone();
            untold.extend(past.recap.as_ref().map(|_| FILES_STAY.into()));
            let forked = Event::Forked { from, turn, untold, recap: past.recap.take() };

            // Without its last events the copy would share the agent's session, so it gets its name only with them.
            let path = project.folder.journal(&id);
            let unfinished = path.with_extension("fork");
            let made = copy(&moment, &unfinished).and_then(|()| {
                let mut log = Log::open(unfinished.clone())?;
                let noted = Event::Noted { item: log.state.last_item + 1, text: message.clone() };
                // The prompts that were waiting are given back with the turn's own.
                let recalled = log.state.queued.keys().map(|item| Event::Recalled { item: *item });
                let events = Vec::from_iter(recalled.chain([
                    forked,
                    settings,
                    Event::Renamed { title },
                    noted,
                ]));
                log.append(&events, &project.setup.redactor())?;
                Ok(std::fs::rename(&unfinished, &path)?)
            });
            made.inspect_err(|_| drop(std::fs::remove_file(&unfinished)))?;
            Ok(Self { log: Log::open(path)?, project, id, answer: Answer { past, message } })
        })
    }
}

impl Answer {
    pub fn give(self, cx: &mut Context) -> Rewound {
        let files = Reverted { restored: Vec::new(), left: Vec::new(), message: self.message };
        self.past.give_back(cx, files)
    }
}

/// The records keep their times, so that the audit log stays true.
fn copy(moment: &Moment, to: &std::path::Path) -> Result<()> {
    let unwritable = |error: io::Error| {
        Failure::new(format!(
            "The fork's journal cannot be written: {error}. Check that its disk has room."
        ))
    };
    let file = folders::open_private(to, File::options().write(true).create_new(true));
    let mut file = BufWriter::new(file.map_err(unwritable)?);
    let (mut turn, mut written) = (0, Ok(()));
    journal::read(&moment.journal, |record| {
        turn += u32::from(record.event == Event::TurnStarted);
        if turn < moment.turn && written.is_ok() {
            let line = serde_json::to_writer(&mut file, &record);
            written = line.map_err(io::Error::from).and_then(|()| file.write_all(b"\n"));
        }
    })?;
    written.and_then(|()| file.flush()).map_err(unwritable)
}
