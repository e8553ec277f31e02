//! The terminal that the command line runs in.

use rustix::termios::{QueueSelector, tcflush};

/// Drops input that has been typed but not read. It does nothing to a pipe or a file.
pub fn discard_typed_ahead() {
    let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
}
