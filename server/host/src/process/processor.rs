//! Keeps a helper's child off the agent's processor.
//!
//! Linux starts a forked child on another processor than its parent's. Where there are only two, that is the agent's, and
//! each then holds the other up, although the parent is about to wait.

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Until it is dropped, this thread stays on its processor. So does a forked child, until that drops its copy.
pub(crate) struct SameProcessor {
    #[cfg(target_os = "linux")]
    allowed: Option<CpuSet>,
}

#[cfg(target_os = "linux")]
impl SameProcessor {
    pub fn hold() -> Self {
        // This fails on a machine with more processors than a set can name.
        let allowed = sched_getaffinity(None).ok().filter(|_| {
            let mut own = CpuSet::new();
            own.set(sched_getcpu());
            sched_setaffinity(None, &own).is_ok()
        });
        Self { allowed }
    }
}

#[cfg(not(target_os = "linux"))]
impl SameProcessor {
    pub fn hold() -> Self {
        Self {}
    }
}

impl Drop for SameProcessor {
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        if let Some(allowed) = &self.allowed {
            // This fails only if none of them is allowed any more, and the kernel has then chosen others.
            let _ = sched_setaffinity(None, allowed);
        }
    }
}
