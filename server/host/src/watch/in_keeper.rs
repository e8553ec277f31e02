//! Puts the filter on a keeper's program, and answers its calls once Countersign has died.
//!
//! The program then has a moment to clean up. With no listener, each of its writes would fail, and git would leave its locks.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::calls::Caller;
use super::inbox::{Effect, Write};
use super::listener::{filter, is_in_a_repository};
use crate::process::channel;
use crate::sandbox::reports::Reports;

/// Returns the step for the child, between fork and exec, and the one for the keeper once the child has started.
pub(crate) fn prepare(tap: OwnedFd) -> io::Result<(impl Fn() -> io::Result<()>, impl FnOnce())> {
    let (child, keeper) = UnixStream::pair()?;
    let in_child = move || channel::send(&child, &(), &[filter()?.as_fd()]);
    let in_keeper = move || {
        let (Some(reports), mut tap) = (Reports::receive(&keeper), UnixStream::from(tap)) else {
            return;
        };
        let _ = channel::send(&tap, &(), &[reports.as_fd()]);
        std::thread::spawn(move || {
            let Ok((root, _)) = channel::receive::<OsString>(&tap) else { return };
            let _ = tap.read_to_end(&mut Vec::new());
            while let Some(call) = reports.next() {
                match Caller(call.pid).write(&call.data) {
                    Ok(write)
                        if write.as_ref().is_none_or(|it| needs_no_record(it, root.as_ref())) =>
                    {
                        reports.let_go_on(call.id)
                    }
                    _ => reports.answer(call.id, libc::EROFS),
                }
            }
        });
    };
    Ok((in_child, in_keeper))
}

fn needs_no_record(Write { path, effect }: &Write, root: &Path) -> bool {
    let is_elsewhere = |path: &Path| !path.starts_with(root) && !is_in_a_repository(path);
    match effect {
        Effect::Removes if is_in_a_repository(path) => {
            path.extension().is_some_and(|it| it == "lock")
        }
        Effect::Moves { from, .. } => is_elsewhere(from) && is_elsewhere(path),
        _ => is_elsewhere(path),
    }
}
