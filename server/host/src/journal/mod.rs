//! A conversation's append-only journal: one JSON record a line, and an OS lock that admits one writer.

mod listing;
#[cfg(test)]
mod tests;

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use countersign_core::event::{Event, FORMAT};
use countersign_core::limits;
use countersign_core::redact::Redactor;
use serde::{Deserialize, Serialize};

use crate::folders;
pub use listing::{Stored, list};

/// A listing in another window holds the lock for an instant.
const LOCK_TRIES: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(10);
const READ_BYTES: usize = 64 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub struct Record<E = Event> {
    /// In the first record only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format_version: Option<u32>,
    /// In RFC 3339.
    pub at: String,
    pub event: E,
}

#[derive(Debug, thiserror::Error)]
#[error("The journal {} {fault}", path.display())]
pub struct JournalError {
    pub path: PathBuf,
    pub fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(
        "is open in another editor window. Go on there, or close that window first. A remote window that has lost its connection still counts, until you end its `countersign serve` process."
    )]
    InUse,
    #[error(
        "has the newer format version {0}, and this Countersign reads up to {FORMAT}. Update Countersign to open it."
    )]
    Newer(u32),
    #[error(
        "is damaged at line {line} ({cause}). It was kept as it is; repair that line, or start a new conversation."
    )]
    Damaged { line: usize, cause: String },
    #[error("cannot take a record: {0}. This is a fault in Countersign; please report it.")]
    Unencodable(serde_json::Error),
    #[error(
        "cannot take a record of over {} MiB, which is too large. Ask for the work in smaller parts.",
        limits::JOURNAL_RECORD_BYTES >> 20
    )]
    TooLarge,
    #[error("cannot be used: {0}. Check that its disk has free space and can be written.")]
    Io(#[from] io::Error),
}

pub struct Journal {
    open: Arc<OpenFile>,
    /// Where the last whole record ends.
    length: u64,
    /// A failed write may have left part of a record past `length`.
    has_debris: bool,
}

/// A journal's file, which any thread can sync while it takes more records.
pub struct OpenFile {
    path: PathBuf,
    file: File,
    /// Whoever made the file may have ended before syncing its folder, so each opening does that once.
    is_name_synced: AtomicBool,
}

impl OpenFile {
    /// Blocks until a power cut can no longer take back what has been appended.
    pub fn sync(&self) -> Result<(), JournalError> {
        at(&self.path, || {
            self.file.sync_data()?;
            if !self.is_name_synced.load(Ordering::Relaxed) {
                folders::sync_parent(&self.path)?;
                self.is_name_synced.store(true, Ordering::Relaxed);
            }
            Ok(())
        })
    }
}

impl Journal {
    pub fn create(path: &Path) -> Result<Self, JournalError> {
        at(path, || {
            let file =
                folders::open_private(path, OpenOptions::new().append(true).create_new(true))?;
            lock(&file)?;
            Ok(Self::new(path, file, 0))
        })
    }

    /// Takes the lock and replays every record. A torn last record is dropped.
    pub fn open(path: &Path, each: impl FnMut(Record)) -> Result<Self, JournalError> {
        at(path, || {
            let mut file = OpenOptions::new().read(true).append(true).open(path)?;
            lock(&file)?;
            let Replayed { mut length, ends_in_newline } =
                replay(BufReader::with_capacity(READ_BYTES, &file), each)?;
            // Even a truncation that changes nothing would make it the latest conversation.
            if file.metadata()?.len() != length {
                file.set_len(length)?;
            }
            if !ends_in_newline {
                file.write_all(b"\n")?;
                length += 1;
            }
            Ok(Self::new(path, file, length))
        })
    }

    fn new(path: &Path, file: File, length: u64) -> Self {
        let open = OpenFile { path: path.into(), file, is_name_synced: false.into() };
        Self { open: Arc::new(open), length, has_debris: false }
    }

    pub fn file(&self) -> Arc<OpenFile> {
        self.open.clone()
    }

    /// Appends all of `events` or none. It does not sync them.
    pub fn append(&mut self, events: &[Event], redactor: &Redactor) -> Result<(), JournalError> {
        self.write(events, redactor).map_err(|fault| {
            self.has_debris = self.open.file.set_len(self.length).is_err();
            JournalError { path: self.open.path.clone(), fault }
        })
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Deletes the file while the lock is still held.
    pub fn delete(self) -> Result<(), JournalError> {
        at(&self.open.path, || Ok(std::fs::remove_file(&self.open.path)?))
    }

    fn write(&mut self, events: &[Event], redactor: &Redactor) -> Result<(), Fault> {
        if self.has_debris {
            self.open.file.set_len(self.length)?;
            self.has_debris = false;
        }
        let at = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut lines = String::new();
        for event in events {
            let format_version = (self.is_empty() && lines.is_empty()).then_some(FORMAT);
            let record = Record { format_version, at: at.clone(), event };
            lines += &redactor.to_json(&record).map_err(Fault::Unencodable)?;
            lines.push('\n');
        }
        if lines.len() > limits::JOURNAL_RECORD_BYTES {
            return Err(Fault::TooLarge);
        }
        (&self.open.file).write_all(lines.as_bytes())?;
        self.length += lines.len() as u64;
        Ok(())
    }
}

impl Drop for Journal {
    /// A child that is being started holds the file too, so closing it would not free the lock at once.
    fn drop(&mut self) {
        let _ = self.open.file.unlock();
    }
}

/// Replays a journal that may be in use, without changing it.
pub fn read(path: &Path, each: impl FnMut(Record)) -> Result<(), JournalError> {
    at(path, || replay(BufReader::with_capacity(READ_BYTES, File::open(path)?), each).map(drop))
}

/// The same, but of the turns that began before the last `bytes`, it gives only the start. Their other lines
/// are not parsed, so damage there shows only on resuming or in an older page.
pub fn read_latest(path: &Path, bytes: u64, each: impl FnMut(Record)) -> Result<(), JournalError> {
    at(path, || {
        let file = File::open(path)?;
        let from = file.metadata()?.len().saturating_sub(bytes);
        let mut has_arrived = from == 0;
        let is_wanted = |offset: u64, line: &[u8]| {
            let starts_turn = line.trim_ascii_end().ends_with(br#""turn_started"}"#);
            has_arrived |= starts_turn && offset >= from;
            has_arrived || starts_turn || offset == 0
        };
        replay_some(BufReader::with_capacity(READ_BYTES, file), is_wanted, each).map(drop)
    })
}

/// Deletes a journal that no window has open, even a damaged one.
pub fn delete(path: &Path) -> Result<(), JournalError> {
    at(path, || {
        let file = File::open(path)?;
        lock(&file)?;
        Ok(std::fs::remove_file(path)?)
    })
}

pub struct Replayed {
    /// Where the last whole record ends.
    length: u64,
    ends_in_newline: bool,
}

pub fn replay(reader: impl BufRead, each: impl FnMut(Record)) -> Result<Replayed, Fault> {
    replay_some(reader, |_, _| true, each)
}

/// `is_wanted` is given each line and where it starts. The others are not parsed.
fn replay_some(
    mut reader: impl BufRead,
    mut is_wanted: impl FnMut(u64, &[u8]) -> bool,
    mut each: impl FnMut(Record),
) -> Result<Replayed, Fault> {
    let mut replayed = Replayed { length: 0, ends_in_newline: true };
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        if reader
            .by_ref()
            .take(limits::JOURNAL_RECORD_BYTES as u64)
            .read_until(b'\n', &mut bytes)?
            == 0
        {
            break;
        }
        if !is_wanted(replayed.length, &bytes) {
            replayed.length += bytes.len() as u64;
            continue;
        }
        let parsed = if line == 1 { parse_first(&bytes)? } else { serde_json::from_slice(&bytes) };
        match parsed {
            Ok(record) => each(record),
            // Whole JSON of the wrong shape is not what a cut-off write leaves.
            Err(cause) if !cause.is_data() && reader.fill_buf()?.is_empty() => break,
            Err(cause) => return Err(Fault::Damaged { line, cause: cause.to_string() }),
        }
        replayed = Replayed {
            length: replayed.length + bytes.len() as u64,
            ends_in_newline: bytes.ends_with(b"\n"),
        };
    }
    Ok(replayed)
}

/// The version is read on its own, since a newer format may differ in everything else.
fn parse_first(bytes: &[u8]) -> Result<serde_json::Result<Record>, Fault> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u32,
    }
    match serde_json::from_slice(bytes) {
        Ok(Version { format_version }) if format_version > FORMAT => {
            Err(Fault::Newer(format_version))
        }
        version => Ok(version.and_then(|_| serde_json::from_slice(bytes))),
    }
}

fn lock(file: &File) -> Result<(), Fault> {
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(cause)) => return Err(cause.into()),
        }
    }
    Err(Fault::InUse)
}

fn at<T>(path: &Path, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, JournalError> {
    work().map_err(|fault| JournalError { path: path.into(), fault })
}
