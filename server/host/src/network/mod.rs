//! Lets a command reach only what has been agreed to.
//!
//! The kernel holds each `connect`, and reports it. The call itself is never let go on, as its process could change the
//! address meanwhile. Countersign makes the connection on the command's own socket, so the data does not pass through here.
//! A name is looked up only once it has been agreed to: until then the command has a made-up address for it (`names`).

#[cfg(target_os = "linux")]
mod addresses;
mod answers;
#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod datagrams;
#[cfg(target_os = "linux")]
mod listeners;
#[cfg(target_os = "linux")]
mod names;
#[cfg(target_os = "linux")]
mod preview;
pub mod proxy;
#[cfg(target_os = "linux")]
mod relay;
#[cfg(target_os = "linux")]
mod servers;
#[cfg(target_os = "linux")]
mod sockets;
#[cfg(target_os = "linux")]
mod tcp;
#[cfg(target_os = "linux")]
mod through_proxy;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::destination::Destination;
#[cfg(target_os = "linux")]
use countersign_core::limits::DRAFT_SERVERS;

pub use self::answers::Answer;
use self::answers::Answers;
#[cfg(target_os = "linux")]
pub(crate) use self::{calls::SystemCall, datagrams::run_holder, relay::Relay};
use crate::sandbox::MountView;

pub enum Event {
    /// The command waits for the answer. Each destination is asked about once.
    Wants(Request, Answer),
    /// It takes connections on this TCP port of the user's loopback.
    Listens(u16),
    /// It has tried too many hosts, and the rest are refused unasked.
    Flooded,
    /// The last process has ended.
    Ended,
}

pub struct Request {
    pub to: Destination,
    /// The name that was agreed to, and turned out to lead to this private address.
    pub by_way_of: Option<String>,
}

/// Paths are real ones.
pub struct Options {
    /// The folders that commands write. A Unix socket in one is theirs.
    pub own: Vec<PathBuf>,
    /// A Unix socket at or under one of these is never asked about.
    pub hidden: Vec<PathBuf>,
    /// Whether this system lets a user make namespaces.
    pub has_namespaces: bool,
    /// The user's environment, which may name a proxy.
    pub env: Vec<(OsString, OsString)>,
    /// A draft's, whose commands have a network of their own.
    pub(crate) view: Option<Arc<MountView>>,
}

/// The variable that has a command's resolver ask for a name as it was typed. Every name gets an address, so the first
/// search domain would always win. Countersign's own look-up tries those domains later.
pub(crate) fn resolver_options(env: &[(OsString, OsString)]) -> (OsString, OsString) {
    const NAME: &str = "RES_OPTIONS";
    let users = env.iter().filter(|(name, _)| name == NAME).map(|(_, value)| value.as_os_str());
    (NAME.into(), Vec::from_iter(users.chain(["ndots:0".as_ref()])).join(" ".as_ref()))
}

/// What one agent's commands share. Cheap to clone.
#[derive(Clone)]
pub struct Network(Arc<Shared>);

#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
struct Shared {
    own: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    proxies: Vec<Destination>,
    view: Option<Arc<MountView>>,
    #[cfg(target_os = "linux")]
    addresses: addresses::Addresses,
    #[cfg(target_os = "linux")]
    datagrams: datagrams::Datagrams,
    #[cfg(target_os = "linux")]
    servers: servers::Servers,
}

/// One command's way out.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct NetworkGate {
    network: Arc<Shared>,
    /// The sockets of the logins that it was lent.
    lent: Vec<PathBuf>,
    answers: Answers,
    #[cfg(target_os = "linux")]
    previews: std::sync::Mutex<Vec<preview::Preview>>,
}

impl Network {
    /// `None` where the network cannot be closed, which is wherever calls cannot be listened to. Blocks.
    pub fn new(Options { own, hidden, has_namespaces, env, view }: Options) -> Option<Self> {
        #[cfg(not(target_os = "linux"))]
        let _ = has_namespaces;
        crate::watch::is_possible().then(|| {
            Self(Arc::new(Shared {
                own,
                hidden,
                view,
                proxies: proxy::named_in(&env),
                #[cfg(target_os = "linux")]
                addresses: addresses::Addresses::default(),
                #[cfg(target_os = "linux")]
                datagrams: datagrams::Datagrams::new(has_namespaces),
                #[cfg(target_os = "linux")]
                servers: servers::Servers::default(),
            }))
        })
    }

    /// `tell` is called on other threads.
    pub fn gate(
        &self,
        lent: Vec<PathBuf>,
        tell: impl Fn(Event) + Send + Sync + 'static,
    ) -> NetworkGate {
        NetworkGate {
            network: self.0.clone(),
            lent,
            answers: Answers::new(Box::new(tell)),
            #[cfg(target_os = "linux")]
            previews: Default::default(),
        }
    }
}

#[cfg(target_os = "linux")]
impl NetworkGate {
    pub(crate) fn end(&self) {
        self.answers.end();
        self.previews.lock().unwrap_or_else(std::sync::PoisonError::into_inner).clear();
    }

    /// `is_apart` says that the command has a network of its own.
    fn note_listening(&self, at: std::net::SocketAddr, is_apart: bool) {
        let Some(view) = self.network.view.clone().filter(|_| is_apart) else {
            return self.answers.note_listening(at.port());
        };
        let mut previews = self.previews.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        // A server that restarts keeps its address.
        if previews.len() < DRAFT_SERVERS
            && previews.iter().all(|it| it.inner.port() != at.port())
            && let Ok(preview) = preview::Preview::open(view, at)
        {
            self.answers.note_listening(preview.port);
            previews.push(preview);
        }
    }
}
