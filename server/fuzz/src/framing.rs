//! LSP framing: how the bytes arrive makes no difference, and a body is read back as it was framed.

use std::io::{BufRead, BufReader};

use countersign::lsp::framing::{self, Fault};
use countersign_core::limits::LSP_HEADER_BYTES;

/// Stands for nearly a whole header's worth of padding, so that a short input can reach the limit.
const PADDING: u8 = 0xff;

pub fn run(input: &[u8]) {
    let padded = input.splitn(3, |byte| *byte == PADDING).collect::<Vec<_>>();
    let stream = padded.join(&[b'x'; LSP_HEADER_BYTES - 32][..]);
    let whole = frames(&stream[..]);
    assert_eq!(whole, frames(BufReader::with_capacity(1 + input.len() % 61, &stream[..])));
    assert!(whole.iter().flatten().map(Vec::len).sum::<usize>() <= stream.len());

    let body = String::from_utf8_lossy(input);
    let twice = framing::frame(&body).repeat(2);
    assert_eq!(frames(&twice[..]), [Ok(body.as_bytes().to_vec()), Ok(body.as_bytes().to_vec())]);
}

fn frames(mut input: impl BufRead) -> Vec<Result<Vec<u8>, Fault>> {
    std::iter::from_fn(|| framing::read(&mut input).expect("memory can be read")).collect()
}
