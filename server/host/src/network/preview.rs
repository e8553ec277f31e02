//! Gives a server in a draft, which has a network of its own, an address on this machine's loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::Builder;

use super::relay;
use crate::sandbox::MountView;

/// The address closes when this is dropped.
pub(super) struct Preview {
    listener: TcpListener,
    /// Where the server listens in the draft.
    pub inner: SocketAddr,
    pub port: u16,
}

impl Preview {
    /// The system picks the port, so the real project's own server can have the usual one, now or later.
    pub fn open(view: Arc<MountView>, inner: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (accepting, port) = (listener.try_clone()?, listener.local_addr()?.port());
        let address = match inner.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            address => address,
        };
        Builder::new().name("preview".into()).spawn(move || {
            for near in accepting.incoming().map_while(Result::ok) {
                let view = view.clone();
                let _ = Builder::new().spawn(move || {
                    let far = view.connect(SocketAddr::new(address, inner.port()));
                    drop(view);
                    far.map(|far| relay::join(&near, &far))
                });
            }
        })?;
        Ok(Self { listener, inner, port })
    }
}

impl Drop for Preview {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}
