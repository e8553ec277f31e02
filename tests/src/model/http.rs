//! One HTTP exchange per connection, on the bare socket so that a reply can be slowed or cut.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub method: String,
    /// Without the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// Null where the body is not JSON.
    pub body: Value,
    #[serde(skip)]
    pub received: Instant,
}

pub fn read_request(socket: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(socket);
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: BTreeMap<_, _> = parsed
        .headers
        .iter()
        .map(|header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        })
        .collect();
    let length = headers
        .get("content-length")
        .map_or(Ok(0), |length| length.parse())
        .map_err(io::Error::other)?;
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body)?;
    Ok(Request {
        received: Instant::now(),
        method: parsed.method.unwrap_or_default().into(),
        path: parsed.path.and_then(|path| path.split('?').next()).unwrap_or_default().into(),
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

/// The body that follows ends when the connection closes.
pub fn send_head(
    mut socket: &TcpStream,
    status: u16,
    content_type: &str,
    headers: &BTreeMap<String, String>,
) -> io::Result<()> {
    let extra: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-type: {content_type}\r\n{extra}\r\n"
    );
    socket.write_all(head.as_bytes())
}

pub fn send_json(
    mut socket: &TcpStream,
    status: u16,
    headers: &BTreeMap<String, String>,
    body: &Value,
) -> io::Result<()> {
    send_head(socket, status, "application/json", headers)?;
    socket.write_all(body.to_string().as_bytes())
}

pub fn send_ok(socket: &TcpStream, body: &Value) -> io::Result<()> {
    send_json(socket, 200, &BTreeMap::new(), body)
}

/// An event with no name.
pub fn send_data(mut socket: &TcpStream, data: &impl std::fmt::Display) -> io::Result<()> {
    socket.write_all(format!("data: {data}\n\n").as_bytes())
}

pub fn send_event(mut socket: &TcpStream, name: &str, data: &Value) -> io::Result<()> {
    socket.write_all(format!("event: {name}\ndata: {data}\n\n").as_bytes())
}
