//! A watch's notes of what it has kept and found, for as long as the journal lacks them. A kill loses none.
//!
//! This is a stored format: one JSON record a line. The file exists only while it holds something that is not journalled.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Changes, Digest};
use countersign_core::structure::Move;
use serde::{Deserialize, Serialize};

use super::moves::Moves;
use super::{Source, repositories};
use crate::checkpoint::{PathState, Store};
use crate::folders::{new_id, open_private};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Source(Source),
    /// What a path held before a call was let go on.
    Touched(AnyPath, PathState),
    /// The same for a repository, whose state is in the store.
    GitTouched(AnyPath, Digest),
    /// A move that a call is about to make, with the inode of what it moves.
    Moving(Move, u64),
    /// What became of these paths and repositories. `moves` is how many were open, or 0 if those still are.
    Settled {
        paths: Vec<AnyPath>,
        repositories: Vec<AnyPath>,
        #[serde(default)]
        moves: usize,
        changes: Changes,
    },
    /// The oldest `Settled` that was not in the journal now is.
    Journalled,
}

#[derive(Clone)]
pub(super) struct Log(Arc<Mutex<State>>);

struct State {
    folder: PathBuf,
    source: Source,
    file: Option<(PathBuf, File)>,
    /// How many `Touched`, `GitTouched`, `Moving` and `Settled` still matter.
    open: usize,
}

/// Comes with changes, which a restart finds again until [`Receipt::journalled`] is called.
pub struct Receipt(Log);

impl Receipt {
    pub fn journalled(self) {
        if let Err(error) = self.0.append(&Record::Journalled) {
            tracing::warn!(%error, "a restart will look at some recorded changes again");
        }
    }
}

impl Log {
    pub fn new(folder: PathBuf, source: Source) -> Self {
        Self(Arc::new(Mutex::new(State { folder, source, file: None, open: 0 })))
    }

    pub fn receipt(&self) -> Receipt {
        Receipt(self.clone())
    }

    pub fn append(&self, record: &Record) -> io::Result<()> {
        let mut state = self.state();
        state.open = match record {
            Record::Settled { paths, repositories, moves, .. } => {
                state.open.saturating_sub(paths.len() + repositories.len() + moves) + 1
            }
            Record::Journalled => state.open.saturating_sub(1),
            _ => state.open + 1,
        };
        if state.open == 0 {
            return state.file.take().map_or(Ok(()), |(path, _)| fs::remove_file(path));
        }
        let State { folder, source, file, .. } = &mut *state;
        let (_, file) = match file {
            Some(file) => file,
            None => {
                let path = folder.join(format!("{}.jsonl", new_id()?));
                let mut new = open_private(&path, File::options().append(true).create_new(true))?;
                write_line(&mut new, &Record::Source(*source))?;
                file.insert((path, new))
            }
        };
        write_line(file, record)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn write_line(file: &mut File, record: &Record) -> io::Result<()> {
    let mut line = serde_json::to_vec(record)?;
    line.push(b'\n');
    file.write_all(&line)
}

/// What a watch had seen, and the journal may lack, when its server ended.
pub struct Recovered {
    pub source: Source,
    /// Those whose end the watch never saw are not `certain`.
    pub changes: Changes,
    file: PathBuf,
}

impl Recovered {
    pub fn journalled(self) {
        let _ = fs::remove_file(self.file);
    }
}

/// Reads the logs in `folder`, oldest first. No watch may be using it. Blocks.
pub fn recover(store: &Store, folder: &Path) -> Vec<Recovered> {
    let mut files: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect();
    files.sort_by_cached_key(|file| crate::file_facts::modified(file));
    files.into_iter().filter_map(|file| read(store, file)).collect()
}

fn read(store: &Store, file: PathBuf) -> Option<Recovered> {
    let (mut source, mut settled, mut journalled) = (Source::Agent, Vec::new(), 0);
    let (mut touched, mut git, mut moving) = (BTreeMap::new(), BTreeMap::new(), Moves::default());
    let lines = BufReader::new(File::open(&file).ok()?).split(b'\n').map_while(Result::ok);
    for record in lines.filter_map(|line| serde_json::from_slice(&line).ok()) {
        match record {
            Record::Source(it) => source = it,
            Record::Touched(path, held) => drop(touched.insert(path, held)),
            Record::GitTouched(repository, state) => drop(git.insert(repository, state)),
            Record::Moving(step, inode) => moving.add(step, inode),
            Record::Settled { paths, repositories, moves, changes } => {
                if moves > 0 {
                    moving = Moves::default();
                }
                paths.iter().for_each(|path| drop(touched.remove(path)));
                git.retain(|repository, _| !repositories.contains(repository));
                settled.push(changes);
            }
            Record::Journalled => journalled += 1,
        }
    }
    let mut unseen = Changes { is_exact: true, ..Changes::default() };
    let mut room = countersign_core::limits::CHECKPOINT_BYTES as u64;
    for (AnyPath(path), before) in touched {
        before.compare(&store.look(&path, Some(&mut room)), path, &mut unseen);
    }
    // A lock that was taken later is another program's.
    let ended =
        crate::file_facts::modified(&file).map(|it| it + countersign_core::limits::AGENT_STOP_TIME);
    for (AnyPath(repository), state) in git {
        ended.inspect(|ended| {
            store.git().remove_left_locks(store.workspace().root(), &repository, *ended)
        });
        unseen.structure.git.extend(repositories::changes_since(store, &repository, &state));
    }
    unseen.structure.moves = moving.finish(store.workspace().root());
    unseen.make_uncertain();
    let mut changes = Changes::default();
    settled.into_iter().skip(journalled).chain([unseen]).for_each(|it| changes.extend(it));
    Some(Recovered { source, changes, file })
}
