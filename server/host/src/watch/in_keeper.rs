//! Puts the filter on a keeper's program, and answers its calls once Countersign has died.
//!
//! The program then has a moment to clean up. With no listener, each of its writes would fail, and git would leave its locks.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::calls::Caller;
use super::inbox::{Effect, Write};
use super::listener::REPORT_EVERY;
use super::repositories::{is_gits_lock, may_be_gits};
use super::{TapFilter, filter};
use crate::network::Relay;
use crate::process::channel;
use crate::sandbox::reports::Reports;

/// Returns the step for the keeper's child, and the one for the keeper once it has the tap's socket.
pub(crate) fn prepare(
    TapFilter { filter, closes_network, folders }: TapFilter,
) -> io::Result<(impl Fn() -> io::Result<()>, impl FnOnce(UnixStream))> {
    let (child, keeper) = UnixStream::pair()?;
    let (install, relay) = (filter.installer(), closes_network.then(Relay::listen).transpose()?);
    let in_child = move || channel::send(&child, &(), &[install()?.as_fd()]);
    let in_keeper = move |tap: UnixStream| {
        let Some(reports) = Reports::receive(&keeper) else { return };
        // A socket that this process made tells Countersign its id, which is another in here.
        let own = [keeper.as_fd(), reports.as_fd()];
        let fds: Vec<_> = relay.iter().map(AsFd::as_fd).chain(own).collect();
        let _ = channel::send(&tap, &(), &fds);
        std::thread::spawn(move || {
            let recent = std::iter::from_fn(|| channel::receive::<u64>(&tap).ok()).last();
            // A call that Countersign had taken would wait for ever, deaf to SIGTERM. The kernel numbers them in order.
            if let Some((recent, _)) = recent.filter(|_| !reports.is_over()) {
                let first = recent.wrapping_sub(4 * REPORT_EVERY);
                (0..5 * REPORT_EVERY)
                    .for_each(|it| reports.answer(first.wrapping_add(it), libc::EROFS));
            }
            while let Some(call) = reports.next() {
                let is_harmless = |write: Option<Write>| {
                    write.is_none_or(|it| {
                        folders.iter().all(|root| needs_no_record(&it, root.as_ref()))
                    })
                };
                match filter::name(&call.data) {
                    Some(name) if filter::is_for_network(name) => {
                        reports.answer(call.id, libc::ENETDOWN)
                    }
                    _ if Caller(call.pid).write(&call.data, None).is_ok_and(is_harmless) => {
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
    let is_elsewhere = |path: &Path| !path.starts_with(root) && !may_be_gits(root, path);
    match effect {
        Effect::Removes if is_gits_lock(root, path) => true,
        Effect::Moves { from, .. } => is_elsewhere(from) && is_elsewhere(path),
        _ => is_elsewhere(path),
    }
}
