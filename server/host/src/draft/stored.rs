//! A file's versions in the form that git stores them, so that they can be compared and merged with its blobs.

use std::os::unix::ffi::OsStrExt;

use countersign_core::change::Content;
use countersign_core::merge;
use countersign_core::version::Version;

/// `like` is a blob of the same file. Where that has no CRLF and the file does, git is taken to convert line endings.
pub(super) fn bytes(version: &Version, like: Option<&[u8]>) -> Option<Vec<u8>> {
    let has_crlf = |bytes: &[u8]| memchr::memmem::find(bytes, b"\r\n").is_some();
    Some(match (version.content.as_ref()?, str::from_utf8(&version.bytes)) {
        (Content::Symlink { target }, _) => target.as_os_str().as_bytes().into(),
        (_, Ok(text)) if like.is_some_and(|it| !has_crlf(it)) => text.replace("\r\n", "\n").into(),
        _ => version.bytes.to_vec(),
    })
}

pub(super) fn mode(version: &Version) -> &'static str {
    match version.mode() {
        None => "120000",
        Some(mode) if mode & 0o100 != 0 => "100755",
        Some(_) => "100644",
    }
}

/// `ours` with the change from `base` to `theirs`. `None` if those overlap, or are not text.
pub(super) fn merged(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if base == ours || base == theirs {
        return Some(if base == ours { theirs } else { ours }.into());
    }
    let [base, ours, theirs] = [base, ours, theirs].map(|it| str::from_utf8(it).ok());
    merge::three_way(base?, ours?, theirs?).ok().map(Into::into)
}
