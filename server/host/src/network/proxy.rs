//! Reads which host a command asks the user's own HTTP proxy for. Without that, agreeing to the proxy would open every host.

use std::ffi::{OsStr, OsString};

use countersign_core::destination::Destination;
use url::Url;

const VARIABLES: [&str; 5] =
    ["http_proxy", "https_proxy", "all_proxy", "npm_config_proxy", "npm_config_https_proxy"];
/// The port that curl takes a proxy to have, if none is given.
const USUAL_PORT: u16 = 1080;

pub(crate) fn is_named_by(variable: &OsStr) -> bool {
    VARIABLES.iter().any(|it| variable.eq_ignore_ascii_case(it))
}

/// The proxies that speak plain HTTP. Any other is a host like the rest.
pub(super) fn named_in(env: &[(OsString, OsString)]) -> Vec<Destination> {
    let named = env.iter().filter(|(name, _)| is_named_by(name));
    let urls = named.filter_map(|(_, value)| match value.to_str()? {
        text if text.contains("://") => Url::parse(text).ok(),
        text => Url::parse(&format!("http://{text}")).ok(),
    });
    let places = urls.filter(|url| url.scheme() == "http").flat_map(|url| {
        let ports = url.port().map_or(vec![80, USUAL_PORT], |port| vec![port]);
        Vec::from_iter(
            ports.into_iter().filter_map(|port| Some(Destination::host(url.host_str()?, port))),
        )
    });
    places.collect()
}

#[derive(Debug, PartialEq)]
pub struct Request {
    pub to: Destination,
    /// What to send to the proxy in place of the head. It is made from the parsed parts, so the proxy reads the same host.
    pub head: Vec<u8>,
    /// The length of the body. `None` for a tunnel, which has no end.
    pub body: Option<u64>,
}

/// `head` ends with its empty line. The error is the status to answer with.
pub fn parse(head: &[u8]) -> Result<Request, &'static str> {
    const BAD: &str = "400 Bad Request";
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head).ok().filter(httparse::Status::is_complete).ok_or(BAD)?;
    let (method, target) = request.method.zip(request.path).ok_or(BAD)?;
    let is_tunnel = method.eq_ignore_ascii_case("CONNECT");
    let url = Url::parse(&if is_tunnel { format!("https://{target}") } else { target.into() });
    let url = url.ok().filter(|it| matches!(it.scheme(), "http" | "https")).ok_or(BAD)?;
    let (name, port) = url.host_str().zip(url.port_or_known_default()).ok_or(BAD)?;
    let (target, host) = match is_tunnel {
        true => (format!("{name}:{port}"), format!("{name}:{port}")),
        false => {
            let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
            let rest = &url[url::Position::BeforePath..url::Position::AfterQuery];
            (format!("{}://{host}{rest}", url.scheme()), host.to_owned())
        }
    };

    let (mut head, mut body) =
        (format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\n").into_bytes(), 0);
    for header in request.headers.iter() {
        match header.name.to_ascii_lowercase().as_str() {
            "host" | "connection" | "proxy-connection" => {}
            // Another request could follow a body whose end is not known, and be for another host.
            "transfer-encoding" => return Err("411 Length Required"),
            "content-length" => {
                body =
                    str::from_utf8(header.value).ok().and_then(|it| it.parse().ok()).ok_or(BAD)?;
            }
            _ => head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat()),
        }
    }
    if !is_tunnel {
        head.extend(format!("Content-Length: {body}\r\nConnection: close\r\n").bytes());
    }
    head.extend(b"\r\n");
    Ok(Request { to: Destination::host(name, port), head, body: (!is_tunnel).then_some(body) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_sent_the_host_that_was_read_and_one_request() {
        let read = |head: &str| {
            let Request { to, head, body } = parse(head.replace('\n', "\r\n").as_bytes())?;
            Ok(format!("{to} {body:?} {}", String::from_utf8_lossy(&head).replace("\r\n", "|")))
        };
        for (head, expected) in [
            (
                "CONNECT A.test:22 HTTP/1.1\nHost: b.test\nProxy-Authorization: x\n\n",
                Ok(
                    "a.test:22 None CONNECT a.test:22 HTTP/1.1|Host: a.test:22|Proxy-Authorization: x||",
                ),
            ),
            (
                "POST http://b.test@a.test/x?y HTTP/1.1\nContent-Length: 3\nConnection: keep-alive\n\n",
                Ok(
                    "a.test:80 Some(3) POST http://a.test/x?y HTTP/1.1|Host: a.test|Content-Length: 3|Connection: close||",
                ),
            ),
            ("GET /x HTTP/1.1\nHost: a.test\n\n", Err("400 Bad Request")),
            (
                "POST http://a.test/ HTTP/1.1\nTransfer-Encoding: chunked\n\n",
                Err("411 Length Required"),
            ),
        ] {
            assert_eq!(read(head), expected.map(String::from), "{head}");
        }
    }
}
