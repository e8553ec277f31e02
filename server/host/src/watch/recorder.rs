//! Keeps what each call is about to change, and reports what became of it once the write is over.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_core::any_path::AnyPath;
use countersign_core::change::{Changes, LeftOut, Why};
use countersign_core::limits::{CHECKPOINT_BYTES, FILE_BYTES, WALK_ENTRIES, WRITE_SETTLE_TIME};
use countersign_core::scope::Scope;
use countersign_core::structure::Move;

use super::inbox::{Effect, Inbox, Message, Write};
use super::links::Links;
use super::log::{Log, Record};
use super::moves::{self, Moves};
use super::rebuilt::Rebuilt;
use super::repositories::{Repositories, is_gits_lock};
use super::touched::Touched;
use super::writers::{Thread, Writers};
use super::{Event, Source, Watcher};
use crate::checkpoint::PathState;
use crate::file_facts;
use crate::rebuilt::is_mark;

/// Paths are as the scope names them.
pub(super) struct Recorder {
    watcher: Watcher,
    source: Source,
    scope: Scope,
    inbox: Inbox,
    log: Log,
    rebuilt: Rebuilt,
    repositories: Repositories,
    writers: Writers,
    touched: BTreeMap<PathBuf, Touched>,
    /// How often each path has been reported.
    reported: HashMap<PathBuf, u32>,
    links: Links,
    moves: Moves,
    left_out: Vec<LeftOut>,
    named: HashSet<PathBuf>,
    /// How many more bytes may be kept of what is replaced, and of what is written.
    room: [u64; 2],
    /// What the user has agreed to lose: see [`Why::covers`]. `None` once they have refused.
    may_lose: Option<HashSet<PathBuf>>,
    /// A command or turn has ended, and these processes went on.
    is_in_background: bool,
}

impl Recorder {
    pub fn new(
        watcher: Watcher,
        source: Source,
        scope: Scope,
        rebuilt: Rebuilt,
        inbox: Inbox,
    ) -> Self {
        Self {
            log: Log::new(watcher.logs.clone(), source),
            watcher,
            source,
            scope,
            inbox,
            rebuilt,
            repositories: Repositories::default(),
            writers: Writers::default(),
            touched: BTreeMap::new(),
            reported: HashMap::new(),
            links: Links::default(),
            moves: Moves::default(),
            left_out: Vec::new(),
            named: HashSet::new(),
            room: [CHECKPOINT_BYTES as u64; 2],
            may_lose: Some(HashSet::new()),
            is_in_background: false,
        }
    }

    pub fn run(mut self) {
        let (mut next_look, mut turn) = (None::<Instant>, self.watcher.memory().turn);
        loop {
            let message = self.inbox.next(next_look);
            // The limits and the user's answer are for one turn, and an agent or a server works through many.
            if std::mem::replace(&mut turn, self.watcher.memory().turn) != turn {
                (self.room, self.may_lose) = ([CHECKPOINT_BYTES as u64; 2], Some(HashSet::new()));
                self.reported.clear();
                self.named.clear();
            }
            match message {
                Some(Message::Write(write, thread, answer)) => answer(self.before(write, thread)),
                Some(Message::LeftOut(left_out)) => self.name(left_out),
                Some(Message::Flush(_done)) => {
                    self.settle(true);
                    self.is_in_background = true;
                }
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
                    let is_waiting = !self.repositories.is_empty() || self.moves.len() > 0;
                    due.chain(is_waiting.then_some(soon))
                        .min()
                        .map(|it| it.max(Instant::now() + WRITE_SETTLE_TIME))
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
            // These fail. `mv` begins with one, to learn whether its target is a folder.
            (Effect::Moves { replaces: false, .. }, _) if exists => true,
            (Effect::Moves { swaps: false, .. }, _) if is_full_folder(&path) => true,
            (Effect::Moves { from, swaps, .. }, target) => {
                let replaced = target.as_ref().filter(|_| exists);
                let may_replace = replaced.is_none_or(|it| self.touch(it, !swaps, &mut paths));
                self.before_move(&from, [source.as_deref(), target.as_deref()], &mut paths);
                if swaps {
                    self.before_move(&path, [target.as_deref(), source.as_deref()], &mut paths);
                }
                may_replace
            }
            (_, None) => true,
            (Effect::Creates | Effect::MakesFolder | Effect::Links(_), _) if exists => true,
            (Effect::Removes | Effect::SetsMode, _) if !exists => true,
            (Effect::Removes, Some(target)) => {
                self.links.remove(&target);
                self.touch(&target, true, &mut paths)
            }
            (effect @ (Effect::Creates | Effect::MakesFolder | Effect::Links(_)), Some(target)) => {
                self.note_new(&target, &effect);
                self.touch(&target, false, &mut paths)
            }
            (effect, Some(target)) => {
                self.note_new(&target, &effect);
                let names = self.links.names(&target);
                names.iter().all(|it| self.touch(it, effect == Effect::Overwrites, &mut paths))
            }
        };
        self.writers.add(thread, paths);
        may_go_on
    }

    /// The relative path under which a write is recorded as a file's or a folder's, if it is.
    fn recorded_as(&mut self, path: &Path, thread: &Thread) -> Option<PathBuf> {
        let is_gits = self.repositories.take((&self.watcher, &self.scope), &self.log, thread, path);
        let path = self
            .scope
            .name_of(path)
            .filter(|_| !is_gits && !is_gits_lock(&self.scope.root, path))?;
        (self.source != Source::Agent || !self.watcher.is_excused(path)).then(|| path.to_owned())
    }

    fn note_new(&mut self, path: &Path, effect: &Effect) {
        let watcher = self.watcher.clone();
        let mut memory = watcher.memory();
        match (effect, path.parent()) {
            (Effect::MakesFolder, _) => drop(memory.new_folders.insert(path.into())),
            (Effect::Links(file), _) => {
                if let Some(file) = self.scope.name_of(file) {
                    self.links.add(file, path);
                }
            }
            (_, Some(folder))
                if is_mark(&self.absolute(path)) && memory.new_folders.contains(folder) =>
            {
                self.rebuilt.set(folder, true);
            }
            _ => {}
        }
    }

    /// A move is recorded as the removal of each path under one name, and its creation under the other. So it merges
    /// with other changes to those files. Only what cannot be kept is recorded as moved.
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
                    self.before_moving_rebuilt([old, new], paths);
                    entries.skip_current_dir();
                    continue;
                }
            } else if let (Some(old), Some(new)) = (&old, &new)
                && self.moves_unkept_file(old, new, paths)
            {
                continue;
            }
            for path in old.iter().chain(&new) {
                self.touch(path, false, paths);
            }
            // Undo must not remove a file under its new name if it cannot bring it back under the old one.
            if let Some(Touched { before: lost @ PathState::NotKept(..), .. }) =
                old.as_ref().and_then(|it| self.touched.get(it))
                && let (lost, Some(new)) = (lost.clone(), &new)
                && let Some(touched) =
                    self.touched.get_mut(new).filter(|it| it.before == PathState::Nothing)
            {
                touched.before = lost;
            }
            if let Some((old, new)) = old.zip(new) {
                self.links.rename(&old, &new);
            }
        }
    }

    /// Undo leaves a rebuilt folder that this turn made wherever it went, as its first place may be gone.
    fn before_moving_rebuilt(&mut self, names: [Option<PathBuf>; 2], paths: &mut Vec<PathBuf>) {
        if let [Some(old), Some(new)] = &names {
            let watcher = self.watcher.clone();
            let mut memory = watcher.memory();
            let is_old = memory.moved_folders.contains(old)
                || old.ancestors().all(|it| !memory.new_folders.contains(it));
            if is_old
                && self
                    .note_move(Move { from: old.clone(), to: new.clone(), is_rebuilt: true }, paths)
            {
                memory.moved_folders.insert(new.clone());
                return;
            }
        }
        for path in names.into_iter().flatten() {
            self.name(LeftOut { path, why: Why::Rebuilt });
        }
    }

    /// Keeps the file, or else notes its move and says so.
    fn moves_unkept_file(&mut self, old: &Path, new: &Path, paths: &mut Vec<PathBuf>) -> bool {
        let before = match self.touched.get(old) {
            Some(touched) => touched.before.clone(),
            None if self.is_full(old) => PathState::NotKept(Why::TooMany, None),
            None => self.look_before(old),
        };
        if !matches!(before, PathState::NotKept(..)) {
            self.hold(old, before);
            return false;
        }
        self.note_move(Move { from: old.into(), to: new.into(), is_rebuilt: false }, paths)
    }

    /// Says whether undo will be able to take the move back. It will not if something is replaced by it.
    fn note_move(&mut self, step: Move, paths: &mut Vec<PathBuf>) -> bool {
        let [from, to] = [&step.from, &step.to].map(|it| moves::inode(&self.absolute(it)));
        let (Some(inode), None) = (from, to) else { return false };
        let is_noted = self.log.append(&Record::Moving(step.clone(), inode)).is_ok();
        if is_noted {
            paths.push(step.to.clone());
            self.moves.add(step, inode);
        }
        is_noted
    }

    /// Keeps what is at `path`, unless that has been done. Says whether the call may go on.
    fn touch(&mut self, path: &Path, destroys: bool, paths: &mut Vec<PathBuf>) -> bool {
        let before = match self.touched.get(path) {
            Some(touched) => touched.before.clone(),
            None if self.is_full(path) => {
                self.name(LeftOut { path: PathBuf::new(), why: Why::TooMany });
                let is_lost = destroys && self.absolute(path).is_file();
                return !is_lost || self.may_lose(path, Why::TooMany);
            }
            None => self.look_before(path),
        };
        let absolute = self.absolute(path);
        let touched = self.hold(path, before);
        touched.note_call(&absolute);
        paths.push(path.into());
        match touched.before {
            PathState::NotKept(why, _) if destroys && absolute.is_file() => {
                self.may_lose(path, why)
            }
            _ => true,
        }
    }

    fn is_full(&self, path: &Path) -> bool {
        self.reported.len() + self.touched.len() >= WALK_ENTRIES
            && !self.reported.contains_key(path)
    }

    fn look_before(&mut self, path: &Path) -> PathState {
        let written = self.watcher.memory().written.get(path).cloned();
        match written {
            Some((then, content)) if Some(then) == file_facts::stamp(&self.absolute(path)) => {
                PathState::File(content)
            }
            _ => self.watcher.store.look(path, Some(&mut self.room[0])),
        }
    }

    /// Notes what a path held before, unless it is noted already.
    fn hold(&mut self, path: &Path, before: PathState) -> &mut Touched {
        let (reports, absolute) =
            (self.reported.get(path).copied().unwrap_or_default(), self.absolute(path));
        self.touched.entry(path.into()).or_insert_with(|| {
            let before =
                match self.log.append(&Record::Touched(AnyPath(path.into()), before.clone())) {
                    Err(_) if matches!(before, PathState::File(_)) => {
                        PathState::NotKept(Why::NotStored, file_facts::stamp(&absolute))
                    }
                    _ => before,
                };
            Touched::new(before, reports)
        })
    }

    /// Blocks while the user is asked.
    fn may_lose(&mut self, path: &Path, why: Why) -> bool {
        if self.watcher.memory().given_up.contains(path) {
            return true;
        }
        let Some(agreed) = &mut self.may_lose else { return false };
        let may_lose = !agreed.insert(why.covers(path).into())
            || self.inbox.ask(LeftOut { path: path.into(), why });
        self.may_lose.take_if(|_| !may_lose);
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
        let needs_look = |touched: &Touched| is_forced || touched.needs_look(now);
        let busy = match self.moves.len() > 0 || self.touched.values().any(needs_look) {
            true => self.writers.busy(&self.scope, &self.links),
            false => HashMap::new(),
        };
        let mut changes = Changes { is_exact: true, ..Changes::default() };
        let (mut paths, mut still_open) = (Vec::new(), Vec::new());
        for (path, mut touched) in std::mem::take(&mut self.touched) {
            let (absolute, why) = (self.absolute(&path), busy.get(&path).copied());
            let is_busy = why.is_some();
            if needs_look(&touched) {
                touched.note_look(&absolute, why);
            }
            // The user has had time to work in it, even if it is new.
            if is_forced && is_busy && self.is_in_background {
                touched.doubt_unless_log();
            }
            let waits = if is_forced {
                is_busy && touched.is_as_reported(&absolute)
            } else {
                is_busy || touched.due > now
            };
            if waits {
                self.touched.insert(path, touched);
                continue;
            }
            let rebuilt =
                self.rebuilt.around(&path, false).filter(|_| touched.before == PathState::Nothing);
            if let Some(folder) = rebuilt {
                self.name(LeftOut { path: folder.into(), why: Why::Rebuilt });
            } else {
                let stamp = file_facts::stamp(&absolute);
                let after = self.report(&path, &touched, &mut changes);
                still_open
                    .extend(is_busy.then(|| (path.clone(), touched.still_busy(after, stamp))));
            }
            paths.push(AnyPath(path));
        }
        let repositories = self.repositories.settle(&store, is_forced, &mut changes.structure.git);
        changes.left_out.append(&mut self.left_out);
        let mut moves = 0;
        if !self.moves.are_under_way(&self.scope.root, |path| busy.contains_key(path)) {
            moves = self.moves.len();
            changes.structure.moves = std::mem::take(&mut self.moves).finish(&self.scope.root);
        }
        if paths.is_empty() && repositories.is_empty() && moves == 0 && changes.is_empty() {
            return;
        }
        let mut records =
            vec![Record::Settled { paths, repositories, moves, changes: changes.clone() }];
        for (path, touched) in still_open {
            records.push(Record::Touched(AnyPath(path.clone()), touched.before.clone()));
            self.touched.insert(path, touched);
        }
        if let Err(error) = records.iter().try_for_each(|it| self.log.append(it)) {
            tracing::warn!(%error, "a restart would not know of some changes");
        }
        (self.inbox.tell)(Event::Changed(changes, self.log.receipt()));
    }

    /// Adds what became of a path, and returns what it holds now.
    fn report(&mut self, path: &Path, touched: &Touched, changes: &mut Changes) -> PathState {
        let after = match touched.before {
            PathState::NotKept(why, _) => {
                PathState::NotKept(why, file_facts::stamp(&self.absolute(path)))
            }
            _ => self.look_after(path),
        };
        if after != touched.before {
            *self.reported.entry(path.into()).or_default() += 1;
        }
        let first = changes.files.len();
        touched.before.compare(&after, path.into(), changes);
        for change in &mut changes.files[first..] {
            // Undo must part a name from a file that it now shares, and only does that when it asks.
            let is_linked = change.before.is_some() && self.links.is_shared(path);
            change.certain = !touched.is_doubtful && !is_linked;
        }
        after
    }

    /// What was written is kept too, if it is small enough to show and to merge with the user's later edits.
    fn look_after(&mut self, path: &Path) -> PathState {
        let absolute = self.absolute(path);
        let size = absolute.symlink_metadata().map_or(0, |it| it.len());
        let mut is_kept = size <= FILE_BYTES as u64 && size <= self.room[1];
        let stamp = file_facts::stamp(&absolute);
        let after = match self.watcher.store.look(path, is_kept.then_some(&mut self.room[1])) {
            PathState::NotKept(..) => {
                is_kept = false;
                self.watcher.store.look(path, None)
            }
            held => held,
        };
        if let (PathState::File(content), Some(stamp), false) = (&after, stamp, is_kept) {
            self.watcher.memory().written.insert(path.into(), (stamp, content.clone()));
        }
        after
    }

    fn is_rebuilt(&self, folder: &Path) -> bool {
        self.rebuilt.around(folder, false).is_some()
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        self.scope.root.join(path)
    }
}

fn is_full_folder(path: &Path) -> bool {
    !path.is_symlink() && path.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}
