//! What a command connects to. This is a stored format.

use core::net::IpAddr;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{any_path, visible};

/// The name that every address of this machine goes by.
pub const LOCALHOST: &str = "localhost";
/// How a rule names a Unix socket, ahead of its path.
pub const SOCKET_PREFIX: &str = "unix:";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    /// `name` is in lower case, and may be an address.
    Host {
        name: String,
        port: u16,
    },
    Socket(#[serde(with = "any_path")] PathBuf),
}

impl Destination {
    pub fn host(name: &str, port: u16) -> Self {
        let name = name.trim_end_matches('.').to_ascii_lowercase();
        let name = match name.trim_matches(['[', ']']).parse().map(|it: IpAddr| it.to_canonical()) {
            Ok(address) if address.is_loopback() || address.is_unspecified() => LOCALHOST.into(),
            Ok(IpAddr::V6(address)) => format!("[{address}]"),
            Ok(address) => address.to_string(),
            Err(_) if name.ends_with(".localhost") => LOCALHOST.into(),
            Err(_) => name,
        };
        Self::Host { name, port }
    }

    /// As a `fetch` rule has it, which leaves out the web's own ports.
    pub fn for_rule(&self) -> String {
        match self {
            Self::Host { name, port: 80 | 443 } => name.clone(),
            Self::Host { .. } => self.to_string(),
            Self::Socket(_) => format!("{SOCKET_PREFIX}{self}"),
        }
    }

    /// Whether `host`, written as in a rule, is this. One that starts with a dot is any name that ends in it.
    pub fn is(&self, host: &str) -> bool {
        let Self::Host { name: own, port: own_port } = self else { return self.for_rule() == host };
        let with_port =
            host.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
        let (name, port) = with_port.unwrap_or((host, if *own_port == 80 { 80 } else { 443 }));
        Self::host(name, port) == *self
            || name.starts_with('.') && own.ends_with(name) && port == *own_port
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host { name, port } => write!(f, "{name}:{port}"),
            Self::Socket(path) => f.write_str(&visible::path(path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rules_host_is_one_name_on_one_port_or_on_the_webs() {
        for (name, port, host, expected) in [
            ("Example.com.", 443, "example.com", true),
            ("example.com", 80, "example.com", true),
            ("example.com", 22, "example.com", false),
            ("example.com", 22, "example.com:22", true),
            ("a.example.com", 443, "example.com", false),
            ("a.example.com", 443, ".example.com", true),
            ("aexample.com", 443, ".example.com", false),
            ("a.example.com", 22, ".example.com", false),
            ("::ffff:127.0.0.1", 5432, "localhost:5432", true),
            ("localhost", 5432, "127.0.0.1:5432", true),
            ("2001:db8::1", 443, "[2001:db8::1]", true),
        ] {
            let destination = Destination::host(name, port);
            assert_eq!(destination.is(host), expected, "{destination} {host}");
            assert!(destination.is(&destination.for_rule()));
        }
    }
}
