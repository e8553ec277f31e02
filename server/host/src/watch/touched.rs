//! A path that has been kept, until its change is reported: when to look at it, and whether another program may have written it.

use std::path::Path;
use std::time::{Duration, Instant};

use countersign_core::limits::{OPEN_FILE_SETTLE_TIME, WRITE_SETTLE_TIME};

use super::writers::Busy;
use crate::checkpoint::PathState;
use crate::file_facts::{self, Stamp};

/// A file that is written again and again is reported less and less often, down to this.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Touched {
    pub before: PathState,
    /// It is not reported before this.
    pub due: Instant,
    /// The change may be another program's, in whole or in part.
    pub is_doubtful: bool,
    written: Instant,
    seen: Seen,
    /// The command made the file.
    is_new: bool,
    /// How the command had it open, when it was last seen to.
    open: Option<Open>,
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    AsLog,
    Otherwise,
}

/// What was found since the latest call that was aimed at it.
#[derive(PartialEq)]
enum Seen {
    Nothing,
    Busy,
    Over(Option<Stamp>),
    /// It was reported like this, and is still open.
    Reported(Option<Stamp>),
}

impl Touched {
    /// `reports` is how often the path has been reported in this turn.
    pub fn new(before: PathState, reports: u32) -> Self {
        let wait = WRITE_SETTLE_TIME * ((1 << reports.saturating_sub(8).min(16)) - 1);
        let (written, due) = (Instant::now(), Instant::now() + wait.min(LONGEST_WAIT));
        let (is_new, seen) = (before == PathState::Nothing, Seen::Nothing);
        Self { before, due, is_doubtful: false, written, seen, is_new, open: None }
    }

    /// For a file that stays busy once it has been reported. Unless it is a log, nothing says who writes it from then on.
    pub fn still_busy(&self, before: PathState, stamp: Option<Stamp>) -> Self {
        let Self { is_new, open, .. } = *self;
        let mut next = Self { seen: Seen::Reported(stamp), is_new, open, ..Self::new(before, 0) };
        next.doubt_unless_log();
        next
    }

    /// A call that has yet to open the file raises no doubt.
    pub fn doubt_unless_log(&mut self) {
        self.is_doubtful |= self.open == Some(Open::Otherwise);
    }

    pub fn note_call(&mut self, path: &Path) {
        self.note_over(path);
        (self.written, self.seen) = (Instant::now(), Seen::Nothing);
    }

    pub fn needs_look(&self, now: Instant) -> bool {
        self.due <= now || self.seen == Seen::Nothing
    }

    pub fn note_look(&mut self, path: &Path, busy: Option<Busy>) {
        let open_for = self.written.elapsed();
        match (&self.seen, busy) {
            (Seen::Over(_), _) => self.note_over(path),
            (_, Some(busy)) => {
                let was_log = self.open == Some(Open::AsLog);
                self.open = match busy {
                    Busy::InCall => self.open,
                    Busy::OwnLog => Some(Open::AsLog),
                    Busy::AppendedLog if self.is_new => Some(Open::AsLog),
                    Busy::AppendedLog | Busy::Open => Some(Open::Otherwise),
                };
                self.is_doubtful |= self.open != Some(Open::AsLog)
                    && self.before != PathState::Nothing
                    && (was_log || open_for > OPEN_FILE_SETTLE_TIME);
                self.due = self.due.max(Instant::now() + OPEN_FILE_SETTLE_TIME.min(open_for / 10));
                if self.seen == Seen::Nothing {
                    self.seen = Seen::Busy;
                }
            }
            (_, None) => self.seen = Seen::Over(file_facts::stamp(path)),
        }
    }

    /// Whether it is still as it was last reported, so that it need not be read again.
    pub fn is_as_reported(&self, path: &Path) -> bool {
        self.seen == Seen::Reported(file_facts::stamp(path))
    }

    fn note_over(&mut self, path: &Path) {
        if let (Seen::Over(stamp), false) = (&self.seen, path.is_symlink() || path.is_dir()) {
            self.is_doubtful |= *stamp != file_facts::stamp(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a new file is in doubt once it has been reported after each of these looks.
    fn is_doubtful_after(looks: &[Busy]) -> bool {
        let mut touched = Touched::new(PathState::Nothing, 0);
        for busy in looks {
            touched.note_look(Path::new("dev.log"), Some(*busy));
            touched = touched.still_busy(PathState::Nothing, None);
        }
        touched.is_doubtful
    }

    #[test]
    fn a_report_that_comes_before_a_file_is_open_leaves_no_doubt() {
        assert!(!is_doubtful_after(&[Busy::InCall]));
        assert!(!is_doubtful_after(&[Busy::InCall, Busy::OwnLog, Busy::InCall]));
        assert!(is_doubtful_after(&[Busy::InCall, Busy::Open]));
        assert!(is_doubtful_after(&[Busy::Open, Busy::InCall]));
    }
}
