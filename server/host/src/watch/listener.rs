//! Takes the kernel's reports, and passes each to what deals with it.
//!
//! It never waits: until a report has been taken, a signal can interrupt its call.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};

use rustix::net::sockopt::socket_peercred;
use rustix::process::Pid;

use super::calls::Caller;
use super::filter::{self, Filter, Wanted};
use super::{Writes, signals};
use crate::network::{NetworkGate, Relay, SystemCall};
use crate::process::channel;
use crate::sandbox::Restrictions;
use crate::sandbox::reports::Reports;

/// How often the keeper is told the number of a call.
pub(super) const REPORT_EVERY: u64 = 512;

pub(super) fn is_possible() -> bool {
    static IS_POSSIBLE: OnceLock<bool> = OnceLock::new();
    *IS_POSSIBLE.get_or_init(|| {
        // A filter ends with the thread that it was put on.
        let wanted = Wanted { writes: false, network: false, handlers: false };
        let install = Filter::of(wanted).installer();
        let trial = std::thread::Builder::new().spawn(move || install().map(drop));
        Restrictions::CAN_FILTER_CALLS
            && Caller::can_be_read()
            && trial.is_ok_and(|it| it.join().is_ok_and(|it| it.is_ok()))
    })
}

pub(super) fn start(
    socket: UnixStream,
    writes: Option<Writes>,
    gate: Option<NetworkGate>,
    wanted: Wanted,
) -> io::Result<()> {
    std::thread::Builder::new().spawn(move || {
        let (gate, mut fds) = (
            gate.map(Arc::new),
            channel::receive::<()>(&socket).map(|it| it.1).unwrap_or_default(),
        );
        if let Some(reports) = fds.pop().map(|it| Arc::new(Reports::new(it))) {
            let keeper = fds.pop().and_then(|it| Some(socket_peercred(it).ok()?.pid));
            let relay = fds.pop().and_then(|it| Relay::new(it).ok().map(Arc::new));
            let network = gate.clone().zip(relay);
            let listener = Listener { reports, keeper, wanted, writes: writes.as_ref(), network };
            let mut reported = None::<u64>;
            while let Some(call) = listener.reports.next() {
                if reported.is_none_or(|id| call.id.wrapping_sub(id) >= REPORT_EVERY) {
                    reported = channel::send(&socket, &call.id, &[]).ok().map(|()| call.id);
                }
                listener.pass_on(call);
            }
        }
        if let Some(gate) = gate {
            gate.end();
        }
    })?;
    Ok(())
}

struct Listener<'a> {
    reports: Arc<Reports>,
    keeper: Option<Pid>,
    wanted: Wanted,
    writes: Option<&'a Writes>,
    network: Option<(Arc<NetworkGate>, Arc<Relay>)>,
}

impl Listener<'_> {
    fn pass_on(&self, call: libc::seccomp_notif) {
        let (reports, id) = (self.reports.clone(), call.id);
        match (filter::name(&call.data).unwrap_or_default(), self.writes) {
            ("rt_sigaction", _) if Caller(call.pid).sets_interrupting_handler(&call.data) => {
                signals::guard(call.pid, self.wanted, move || reports.let_go_on(id));
            }
            ("ptrace", _) => signals::make_way(call.pid, &call.data, move || reports.let_go_on(id)),
            (name, _) if filter::is_for_network(name) => {
                let carry_out = |(gate, relay)| {
                    let call = SystemCall { gate, relay, reports, report: call };
                    std::thread::Builder::new().spawn(move || call.carry_out(name)).ok()
                };
                if self.network.clone().and_then(carry_out).is_none() {
                    self.reports.answer(id, libc::ENOBUFS);
                }
            }
            (_, Some(writes)) => writes.pass_on(reports, call, self.keeper),
            (_, None) => reports.let_go_on(id),
        }
    }
}
