//! Keeps what each call is about to change, and reports what became of it once the write is over.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Changes, LeftOut, Why};
use countersign_core::limits::{
    CHECKPOINT_BYTES, FILE_BYTES, OPEN_FILE_SETTLE_TIME, WALK_ENTRIES, WRITE_SETTLE_TIME,
};

use super::inbox::{Effect, Inbox, Message, Write};
use super::log::{Log, Record};
use super::rebuilt::Rebuilt;
use super::repositories::Repositories;
use super::writers::{Thread, Writers};
use super::{Event, Source, Watcher};
use crate::checkpoint::Held;
use crate::file_facts;
use crate::rebuilt::is_mark;

/// A file that is written again and again is looked at less and less often, down to this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A path that has been kept, and whose write may not be over.
struct Touched {
    before: Held,
    /// It is not looked at again before this.
    due: Instant,
    since: Instant,
}

/// Paths are relative to the workspace root.
pub(super) struct Recorder {
    watcher: Watcher,
    source: Source,
    inbox: Inbox,
    log: Log,
    rebuilt: Rebuilt,
    repositories: Repositories,
    writers: Writers,
    touched: BTreeMap<PathBuf, Touched>,
    /// How often each path has been reported.
    reported: HashMap<PathBuf, u32>,
    /// The names that these processes have given one file. A write through one changes all.
    links: HashMap<PathBuf, Vec<PathBuf>>,
    left_out: Vec<LeftOut>,
    named: HashSet<PathBuf>,
    /// How many more bytes may be kept of what is replaced, and of what is written.
    room: [u64; 2],
    /// The user's answer about what cannot be kept.
    may_lose: Option<bool>,
}

impl Recorder {
    pub fn new(watcher: Watcher, source: Source, rebuilt: Rebuilt, inbox: Inbox) -> Self {
        Self {
            log: Log::new(watcher.logs.clone(), source),
            watcher,
            source,
            inbox,
            rebuilt,
            repositories: Repositories::default(),
            writers: Writers::default(),
            touched: BTreeMap::new(),
            reported: HashMap::new(),
            links: HashMap::new(),
            left_out: Vec::new(),
            named: HashSet::new(),
            room: [CHECKPOINT_BYTES as u64; 2],
            may_lose: None,
        }
    }

    pub fn run(mut self) {
        let (mut next_look, mut turn) = (None::<Instant>, self.watcher.memory().turn);
        loop {
            let message = self.inbox.next(next_look);
            // The limits and the user's answer are for one turn, and an agent or a server works through many.
            if std::mem::replace(&mut turn, self.watcher.memory().turn) != turn {
                (self.room, self.may_lose) = ([CHECKPOINT_BYTES as u64; 2], None);
                self.reported.clear();
                self.named.clear();
            }
            match message {
                Some(Message::Write(write, thread, answer)) => answer(self.before(write, thread)),
                Some(Message::LeftOut(left_out)) => self.name(left_out),
                Some(Message::Flush(_done)) => self.settle(true),
                Some(Message::Ended) => {
                    self.settle(true);
                    return (self.inbox.tell)(Event::Ended);
                }
                Some(Message::Answer(_)) | None => {}
            }
            let soon = Instant::now() + WRITE_SETTLE_TIME;
            next_look = match next_look {
                Some(time) if time <= Instant::now() => {
                    self.settle(false);
                    let due = self.touched.values().map(|it| it.due);
                    let git = (!self.repositories.is_empty()).then_some(soon);
                    due.chain(git).min().map(|it| it.max(Instant::now() + WRITE_SETTLE_TIME))
                }
                time => Some(time.map_or(soon, |it| it.min(soon))),
            };
        }
    }

    /// Keeps all that a call would change, and says whether it may go on.
    fn before(&mut self, Write { path, effect }: Write, thread: Thread) -> bool {
        let target = self.recorded_as(&path, &thread);
        let source = if let Effect::Moves { from, .. } = &effect {
            self.recorded_as(from, &thread)
        } else {
            None
        };
        let removed = if effect == Effect::Removes { &target } else { &source };
        if removed.as_ref().is_some_and(|it| self.repositories.would_break(&self.absolute(it))) {
            self.settle(true);
        }
        let exists = path.symlink_metadata().is_ok();
        let mut paths = Vec::new();
        let may_go_on = match (effect, target) {
            (Effect::Moves { from, swaps }, target) => {
                let may_replace =
                    target.as_ref().is_none_or(|it| self.touch(it, !swaps, &mut paths));
                self.before_move(&from, [source.as_deref(), target.as_deref()], &mut paths);
                if swaps {
                    self.before_move(&path, [target.as_deref(), source.as_deref()], &mut paths);
                }
                may_replace
            }
            (_, None) => true,
            (Effect::Creates | Effect::MakesFolder | Effect::Links(_), _) if exists => true,
            (Effect::Removes | Effect::SetsMode, _) if !exists => true,
            (Effect::Removes, Some(target)) => self.touch(&target, true, &mut paths),
            (effect, Some(target)) => {
                self.note_new(&target, &effect);
                let names = self.links.get(&target).cloned().unwrap_or_else(|| vec![target]);
                names.iter().all(|it| self.touch(it, effect == Effect::Overwrites, &mut paths))
            }
        };
        self.writers.add(thread, paths);
        may_go_on
    }

    /// The relative path under which a write is recorded as a file's or a folder's, if it is.
    fn recorded_as(&mut self, path: &Path, thread: &Thread) -> Option<PathBuf> {
        let is_gits = self.repositories.take(&self.watcher, &self.log, thread, path);
        let path =
            path.strip_prefix(self.watcher.store.workspace().root()).ok().filter(|_| !is_gits)?;
        (self.source != Source::Agent || !self.watcher.is_excused(path)).then(|| path.to_owned())
    }

    fn note_new(&mut self, path: &Path, effect: &Effect) {
        let mut memory = self.watcher.memory();
        match (effect, path.parent()) {
            (Effect::MakesFolder, _) => drop(memory.new_folders.insert(path.into())),
            (Effect::Links(file), _) => {
                let Ok(file) = file.strip_prefix(self.watcher.store.workspace().root()) else {
                    return;
                };
                let mut names = self.links.get(file).cloned().unwrap_or_else(|| vec![file.into()]);
                names.push(path.into());
                self.links.extend(names.iter().map(|name| (name.clone(), names.clone())));
            }
            (_, Some(folder)) if is_mark(path) && memory.new_folders.contains(folder) => {
                self.rebuilt.set(folder, true);
            }
            _ => {}
        }
    }

    /// A move is recorded as the removal of each path under one name, and its creation under the other.
    fn before_move(&mut self, from: &Path, names: [Option<&Path>; 2], paths: &mut Vec<PathBuf>) {
        let names =
            names.map(|it| it.filter(|it| it.parent().is_none_or(|it| !self.is_rebuilt(it))));
        let mut entries = walkdir::WalkDir::new(from).follow_root_links(false).into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let rest = entry.path().strip_prefix(from).unwrap_or(entry.path());
            let [old, new] = names
                .map(|it| Some(it?.components().chain(rest.components()).collect::<PathBuf>()));
            if entry.file_type().is_dir() {
                let is_rebuilt = old.as_ref().is_some_and(|it| self.is_rebuilt(it));
                if let Some(new) = &new {
                    self.rebuilt.set(new, is_rebuilt);
                }
                if is_rebuilt {
                    for path in old.into_iter().chain(new) {
                        self.name(LeftOut { path, why: Why::Rebuilt });
                    }
                    entries.skip_current_dir();
                    continue;
                }
            }
            for path in old.iter().chain(&new) {
                self.touch(path, false, paths);
            }
            // Undo must not remove a file under its new name if it cannot bring it back under the old one.
            if let Some(Touched { before: lost @ Held::NotKept(..), .. }) =
                old.as_ref().and_then(|it| self.touched.get(it))
                && let (lost, Some(new)) = (lost.clone(), &new)
                && let Some(touched) =
                    self.touched.get_mut(new).filter(|it| it.before == Held::Nothing)
            {
                touched.before = lost;
            }
            if let Some((mut names, new)) = old.and_then(|it| self.links.remove(&it)).zip(new) {
                names.push(new);
                self.links.extend(names.iter().map(|name| (name.clone(), names.clone())));
            }
        }
    }

    /// Keeps what is at `path`, unless that has been done. Says whether the call may go on.
    fn touch(&mut self, path: &Path, destroys: bool, paths: &mut Vec<PathBuf>) -> bool {
        let before = match self.touched.get(path) {
            Some(touched) => touched.before.clone(),
            None if self.reported.len() + self.touched.len() >= WALK_ENTRIES
                && !self.reported.contains_key(path) =>
            {
                self.name(LeftOut { path: PathBuf::new(), why: Why::TooMany });
                let is_lost = destroys && self.absolute(path).is_file();
                return !is_lost || self.may_lose(path, Why::TooMany);
            }
            None => self.keep(path),
        };
        let reports = self.reported.get(path).map_or(0, |it| it.saturating_sub(8).min(16));
        let due = Instant::now() + LONGEST_WAIT.min(WRITE_SETTLE_TIME * ((1 << reports) - 1));
        self.touched.entry(path.into()).or_insert(Touched {
            before: before.clone(),
            due,
            since: Instant::now(),
        });
        paths.push(path.into());
        match before {
            Held::NotKept(why, _) if destroys && self.absolute(path).is_file() => {
                self.may_lose(path, why)
            }
            _ => true,
        }
    }

    fn keep(&mut self, path: &Path) -> Held {
        let stamp = file_facts::stamp(&self.absolute(path));
        let written = self.watcher.memory().written.get(path).cloned();
        let held = match written {
            Some((then, content)) if Some(then) == stamp => Held::File(content),
            _ => self.watcher.store.look(path, Some(&mut self.room[0])),
        };
        match self.log.append(&Record::Touched(AnyPath(path.into()), held.clone())) {
            Err(_) if matches!(held, Held::File(_)) => Held::NotKept(Why::NotStored, stamp),
            _ => held,
        }
    }

    /// Blocks while the user is asked.
    fn may_lose(&mut self, path: &Path, why: Why) -> bool {
        if self.watcher.memory().given_up.contains(path) {
            return true;
        }
        let ask = || self.inbox.ask(LeftOut { path: path.into(), why });
        let may_lose = *self.may_lose.get_or_insert_with(ask);
        self.watcher.memory().given_up.extend(may_lose.then(|| path.into()));
        may_lose
    }

    fn name(&mut self, left_out: LeftOut) {
        if self.named.insert(left_out.path.clone()) {
            self.left_out.push(left_out);
        }
    }

    /// Reports the writes that are over. With `is_forced` it reports the others too, as far as they have got.
    fn settle(&mut self, is_forced: bool) {
        let (store, now) = (self.watcher.store.clone(), Instant::now());
        let is_due = |touched: &Touched| is_forced || touched.due <= now;
        let busy = match self.touched.values().any(is_due) {
            true => self.writers.busy(store.workspace().root()),
            false => HashSet::new(),
        };
        let mut changes = Changes { is_watched: true, ..Changes::default() };
        let (mut paths, mut still_open) = (Vec::new(), Vec::new());
        for (path, touched) in std::mem::take(&mut self.touched) {
            let is_busy = self
                .links
                .get(&path)
                .map_or(busy.contains(&path), |names| names.iter().any(|it| busy.contains(it)));
            if !is_due(&touched) || is_busy && !is_forced {
                let later = now + OPEN_FILE_SETTLE_TIME.min(touched.since.elapsed() / 10);
                let touched = Touched { due: touched.due.max(later), ..touched };
                self.touched.insert(path, touched);
                continue;
            }
            let rebuilt =
                self.rebuilt.around(&path, false).filter(|_| touched.before == Held::Nothing);
            if let Some(folder) = rebuilt {
                self.name(LeftOut { path: folder.into(), why: Why::Rebuilt });
            } else {
                let after = self.look_after(&path);
                if after != touched.before {
                    *self.reported.entry(path.clone()).or_default() += 1;
                }
                touched.before.compare(&after, path.clone(), &mut changes);
                still_open.extend(is_busy.then(|| (path.clone(), after)));
            }
            paths.push(AnyPath(path));
        }
        // Undo must part these names from the file that they now share, and only does that when it asks.
        for change in
            changes.files.iter_mut().filter(|it| it.before.is_some() && it.after.is_some())
        {
            change.certain = !self.links.contains_key(&change.path);
        }
        let repositories = self.repositories.settle(&store, is_forced, &mut changes.structure.git);
        changes.left_out.append(&mut self.left_out);
        if paths.is_empty() && repositories.is_empty() && changes.is_empty() {
            return;
        }
        let mut records = vec![Record::Settled { paths, repositories, changes: changes.clone() }];
        for (path, before) in still_open {
            records.push(Record::Touched(AnyPath(path.clone()), before.clone()));
            self.touched.insert(path, Touched { before, due: now, since: now });
        }
        if let Err(error) = records.iter().try_for_each(|it| self.log.append(it)) {
            tracing::warn!(%error, "a restart would not know of some changes");
        }
        (self.inbox.tell)(Event::Changed(changes, self.log.receipt()));
    }

    /// What was written is kept too, if it is small enough to show and to merge with the user's later edits.
    fn look_after(&mut self, path: &Path) -> Held {
        let absolute = self.absolute(path);
        let size = absolute.symlink_metadata().map_or(0, |it| it.len());
        let mut is_kept = size <= FILE_BYTES as u64 && size <= self.room[1];
        let stamp = file_facts::stamp(&absolute);
        let after = match self.watcher.store.look(path, is_kept.then_some(&mut self.room[1])) {
            Held::NotKept(..) => {
                is_kept = false;
                self.watcher.store.look(path, None)
            }
            held => held,
        };
        if let (Held::File(content), Some(stamp), false) = (&after, stamp, is_kept) {
            self.watcher.memory().written.insert(path.into(), (stamp, content.clone()));
        }
        after
    }

    fn is_rebuilt(&self, folder: &Path) -> bool {
        self.rebuilt.around(folder, false).is_some()
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        self.watcher.store.workspace().root().join(path)
    }
}
