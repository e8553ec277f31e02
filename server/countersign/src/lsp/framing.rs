//! LSP's `Content-Length` frames, with limits. After a bad frame, reading goes on with the next.

use std::io::{self, BufRead, Read};

use countersign_core::limits::{LSP_FRAME_BYTES, LSP_HEADER_BYTES};

const LENGTH: &str = "content-length:";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("A message has no valid Content-Length header, and was skipped.")]
    NoLength,
    #[error("A message's headers are longer than {} KiB, and it was skipped.", LSP_HEADER_BYTES >> 10)]
    LongHeaders,
    #[error("A message of {0} bytes is over the limit of {limit} MiB, and was skipped.", limit = LSP_FRAME_BYTES >> 20)]
    LongBody(u64),
}

/// The next frame's body, or `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Result<Vec<u8>, Fault>>> {
    let (mut length, mut header_bytes, mut line) = (None, 0, Vec::new());
    loop {
        line.clear();
        let read = input.take(LSP_HEADER_BYTES as u64).read_until(b'\n', &mut line)?;
        let skipped = if line.ends_with(b"\n") { 0 } else { input.skip_until(b'\n')? };
        match (read, line.trim_ascii()) {
            (0, _) => return Ok(None),
            (_, []) if header_bytes == 0 => continue,
            (_, []) => break,
            (_, header) => length = length_in(header).or(length),
        }
        header_bytes += read + skipped;
    }
    let mut body = input.take(length.unwrap_or_default());
    let fault = match length {
        _ if header_bytes > LSP_HEADER_BYTES => Fault::LongHeaders,
        None => Fault::NoLength,
        Some(length) if length > LSP_FRAME_BYTES as u64 => Fault::LongBody(length),
        Some(_) => {
            // It grows as bytes arrive, so a false length costs nothing.
            let mut bytes = Vec::new();
            body.read_to_end(&mut bytes)?;
            return Ok((body.limit() == 0).then_some(Ok(bytes)));
        }
    };
    io::copy(&mut body, &mut io::sink())?;
    Ok(Some(Err(fault)))
}

pub fn frame(body: &str) -> Vec<u8> {
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// The header need not start its line: the body of a frame with no length runs into the next frame.
fn length_in(line: &[u8]) -> Option<u64> {
    String::from_utf8_lossy(line).to_ascii_lowercase().rsplit_once(LENGTH)?.1.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(mut input: &[u8]) -> Vec<Result<Vec<u8>, Fault>> {
        std::iter::from_fn(|| read(&mut input).unwrap()).collect()
    }

    #[test]
    fn the_frame_after_a_bad_one_is_read() {
        let long = format!("X: {}\r\nContent-Length: 2\r\n\r\n{{}}", "x".repeat(LSP_HEADER_BYTES));
        for (bad, fault) in
            [("Content-Length: two\r\n\r\n{}", Fault::NoLength), (&long, Fault::LongHeaders)]
        {
            let input = [bad.as_bytes(), &frame("[]")].concat();
            assert_eq!(frames(&input), [Err(fault), Ok(b"[]".to_vec())]);
        }
    }

    #[test]
    fn a_cut_off_body_is_the_end_of_the_input() {
        assert_eq!(frames(b"content-length: 9\r\n\r\n{}"), []);
    }
}
