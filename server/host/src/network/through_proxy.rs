//! Passes one request of a command's to the user's proxy, if its host is allowed.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use countersign_core::limits::PROXY_HEAD_BYTES;

use super::answers::Answers;
use super::{Request, proxy, relay};

/// `near` is the command's connection. It is open already, so a refusal is of a proxy's kind. Blocks.
pub(super) fn pass_on(
    answers: &Answers,
    mut near: &TcpStream,
    proxy: (&str, u16),
) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(near.take(PROXY_HEAD_BYTES as u64)), Vec::new());
    while !head.ends_with(b"\n\r\n")
        && !head.ends_with(b"\n\n")
        && reader.read_until(b'\n', &mut head)? > 0
    {}
    let request = proxy::parse(&head).and_then(|request| {
        let is_allowed =
            answers.allows(Request { to: request.to.clone(), by_way_of: None }, &|| {});
        is_allowed.then_some(request).ok_or("403 Refused by Countersign")
    });
    let opened = request.and_then(|it| {
        Ok((it, TcpStream::connect(proxy).map_err(|_| "502 Your proxy did not answer")?))
    });
    let (request, mut far) = match opened {
        Ok(opened) => opened,
        Err(status) => {
            return write!(
                near,
                "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            );
        }
    };
    far.write_all(&request.head)?;
    let mut rest = reader.buffer().chain(near);
    if let Some(length) = request.body {
        let replies = far.try_clone()?;
        return std::thread::scope(|scope| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || io::copy(&mut rest.take(length), &mut far))?;
            let copied = io::copy(&mut &replies, &mut near);
            near.shutdown(std::net::Shutdown::Both).and(copied.map(drop))
        });
    }
    // A proxy that refuses the tunnel may go on to read another request, so nothing is passed on until it has agreed.
    let mut reply = Vec::new();
    for byte in BufReader::with_capacity(1, &far).take(PROXY_HEAD_BYTES as u64).bytes() {
        reply.push(byte?);
        if reply.ends_with(b"\r\n\r\n") {
            break;
        }
    }
    near.write_all(&reply)?;
    if reply.get(b"HTTP/1.1 ".len()) == Some(&b'2') {
        far.write_all(rest.get_mut().0)?;
        relay::join(near, &far);
    }
    Ok(())
}
