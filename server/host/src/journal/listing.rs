//! The stored conversations of a project, without replaying them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::event::Event;
use countersign_core::state::State;

use super::{READ_BYTES, Record};
use crate::folders::{self, ProjectFolder};

/// Enough to hold a record's time and the name of its event.
const HEAD_BYTES: usize = 96;
/// Enough to hold whatever may follow the end of a turn, short of a very large undo.
const TAIL_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug)]
pub struct Stored {
    pub id: String,
    pub path: PathBuf,
    pub updated: SystemTime,
}

/// Newest first.
pub fn list(project: &ProjectFolder) -> io::Result<Vec<Stored>> {
    let entries = folders::if_present(std::fs::read_dir(project.journals()))?;
    let stored = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned();
        let metadata = entry.metadata().ok().filter(|metadata| metadata.len() > 0)?;
        // A waiting draft is put up for review again at each start, which writes to its journal.
        let worked = project.draft(&id).exists().then(|| last_turn(&entry.path())).flatten();
        Some(Stored { id, path: entry.path(), updated: worked.or(metadata.modified().ok())? })
    };
    let mut all: Vec<Stored> = entries.into_iter().flatten().flatten().filter_map(stored).collect();
    all.sort_by_key(|stored| std::cmp::Reverse(stored.updated));
    Ok(all)
}

impl Stored {
    /// The conversation's agent and title, in an otherwise empty state.
    pub fn heading(&self) -> io::Result<State> {
        let (mut state, mut line) = (State::default(), Vec::new());
        let mut reader = BufReader::with_capacity(READ_BYTES, File::open(&self.path)?);
        while reader.read_until(b'\n', &mut line)? > 0 {
            let is_wanted = match event_name(&line) {
                b"opened" | b"renamed" => true,
                b"prompted" => state.title.is_empty(),
                _ => false,
            };
            if is_wanted && let Ok(record) = serde_json::from_slice::<Record<Event>>(&line) {
                state.apply(&record.event);
            }
            line.clear();
        }
        Ok(state)
    }

    pub fn is_in_use(&self) -> bool {
        File::open(&self.path)
            .is_ok_and(|file| file.try_lock_shared().is_err() || file.unlock().is_err())
    }

    /// False when the end of the journal shows that no turn, undo, redo or landing was under way.
    pub fn may_be_cut_off(&self) -> bool {
        let tail = tail(&self.path).unwrap_or_default();
        let last = tail.rsplit(|byte| *byte == b'\n').find_map(|line| match event_name(line) {
            b"turn_started" | b"revert_started" | b"landing_started" => Some(true),
            b"turn_ended" | b"revert_finished" | b"landing_undone" | b"draft_closed" => {
                line.ends_with(b"}").then_some(false)
            }
            _ => None,
        });
        last.unwrap_or(true)
    }
}

/// When the latest turn ended, unless one is under way.
fn last_turn(path: &Path) -> Option<SystemTime> {
    let tail = tail(path).ok()?;
    let mut lines = tail.rsplit(|byte| *byte == b'\n');
    let last = lines.find(|it| matches!(event_name(it), b"turn_ended" | b"turn_started"))?;
    let Record { at, event: Event::TurnEnded { .. }, .. } = serde_json::from_slice(last).ok()?
    else {
        return None;
    };
    humantime::parse_rfc3339(&at).ok()
}

/// Empty if the line has none.
fn event_name(line: &[u8]) -> &[u8] {
    const KEY: &[u8] = b"\"event\":";
    let head = &line[..line.len().min(HEAD_BYTES)];
    let key = head.windows(KEY.len()).position(|it| it == KEY);
    let event = key.map_or(&[][..], |key| &head[key + KEY.len()..]);
    event.split(|byte| *byte == b'"').nth(1).unwrap_or_default()
}

fn tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    Ok(tail)
}
