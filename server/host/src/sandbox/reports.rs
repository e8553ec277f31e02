//! The calls that a filter reports. Each waits in the kernel until it is answered.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};

use crate::process::channel;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: the listener runs on the processor of the caller, which waits for it anyway.
const WAKE_ON_SAME_PROCESSOR: libc::c_ulong = 1;

pub(crate) struct Reports(OwnedFd);

impl Reports {
    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Waits for the filtered process to send its end. `None` if it never does.
    pub fn receive(socket: &UnixStream) -> Option<Self> {
        let ((), mut fds) = channel::receive(socket).ok()?;
        fds.pop().map(Self::new)
    }

    pub fn new(listener: OwnedFd) -> Self {
        // SAFETY: this request takes a number. A kernel before 6.6 refuses it, and is only slower.
        unsafe {
            libc::ioctl(
                listener.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                WAKE_ON_SAME_PROCESSOR,
            )
        };
        Self(listener)
    }

    /// `None` once no process is left to make a call.
    pub fn next(&self) -> Option<libc::seccomp_notif> {
        loop {
            let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut waiting, None)).ok()?;
            waiting[0].revents().contains(PollFlags::IN).then_some(())?;
            // SAFETY: the structure is plain numbers, and the kernel wants it zeroed.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // The request fails if the caller has been killed meanwhile, and then needs no answer.
            if self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
                return Some(call);
            }
        }
    }

    /// Whether no process is left to make a call.
    pub fn is_over(&self) -> bool {
        let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut waiting, Some(&Default::default())).is_ok()
            && waiting[0].revents() == PollFlags::HUP
    }

    pub fn is_waiting(&self, mut id: u64) -> bool {
        self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id)
    }

    pub fn let_go_on(&self, id: u64) {
        self.respond(id, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Ends the call without running it, with an error number or 0.
    pub fn answer(&self, id: u64, error: i32) {
        self.respond(id, error, 0);
    }

    /// Ends a call to open something else by giving it `file`. Says whether that worked.
    pub fn hand_over(&self, id: u64, file: &File, open_flags: u32) -> bool {
        let mut answer = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: open_flags & libc::O_CLOEXEC as u32,
        };
        self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut answer)
    }

    fn respond(&self, id: u64, error: i32, flags: u32) {
        let mut answer = libc::seccomp_notif_resp { id, val: 0, error: -error, flags };
        self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
    }

    /// Says whether it worked. `T` must be the structure that `code` takes.
    fn request<T>(&self, code: libc::Ioctl, argument: &mut T) -> bool {
        // SAFETY: the kernel touches only `argument`, whose size is part of `code`.
        let call =
            || match unsafe { libc::ioctl(self.0.as_raw_fd(), code, std::ptr::from_mut(argument)) }
            {
                ..0 => Err(std::io::Error::last_os_error().kind()),
                _ => Ok(()),
            };
        // A signal to this process must not leave the caller unanswered.
        std::iter::repeat_with(call).find(|it| *it != Err(std::io::ErrorKind::Interrupted))
            == Some(Ok(()))
    }
}
