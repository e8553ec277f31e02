//! Builds a granted command's sandbox while the agent is still on its way to ask for it. Nothing runs there until it does.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use countersign_core::limits::STANDBY_TIME;
use tokio::task::JoinHandle;

use super::enclosed::{Enclosed, Variables};
use super::{GrantId, Shared};

/// Holds at most one sandbox.
#[derive(Default)]
pub(super) struct Standby(Mutex<State>);

#[derive(Default)]
struct State {
    /// A sandbox depends on the agent's environment, which is only known from its last command.
    last_env: Option<Variables>,
    building: Option<Building>,
}

struct Building {
    grant: GrantId,
    began: Instant,
    task: JoinHandle<io::Result<Enclosed>>,
}

impl Standby {
    pub fn begin(shared: &Arc<Shared>, grant: GrantId) {
        let mut state = shared.standby.state();
        let Some((granted, env)) = shared.grants.peek(grant).zip(state.last_env.clone()) else {
            return;
        };
        let task = Enclosed::build(granted, env, None, shared);
        state.building = Some(Building { grant, began: Instant::now(), task });
        let for_timer = Arc::downgrade(shared);
        tokio::spawn(async move {
            tokio::time::sleep(STANDBY_TIME).await;
            let shared = for_timer.upgrade()?;
            shared.standby.state().building.take_if(|it| it.grant == grant).map(drop)
        });
    }

    /// The sandbox, if it was built just now, for this grant and this environment.
    pub async fn take(&self, grant: GrantId, env: &Variables) -> Option<Enclosed> {
        let building = {
            let mut state = self.state();
            let is_same_env = state.last_env.replace(env.clone()).as_ref() == Some(env);
            // Another grant's sandbox goes too, as this command may change what that one must protect.
            state.building.take().filter(|it| is_same_env && it.grant == grant)?
        };
        let is_fresh = building.began.elapsed() < STANDBY_TIME;
        building.task.await.ok()?.ok().filter(|_| is_fresh)
    }

    /// A command has ended, and may have changed what a sandbox must protect.
    pub fn discard(&self) {
        self.state().building = None;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
