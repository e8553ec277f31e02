//! What one command has printed: its last bytes in memory, and the whole of it, up to a limit, in a file with no name.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use countersign_core::limits::{KEPT_OUTPUT_BYTES, TOOL_OUTPUT_BYTES};
use tempfile::SpooledTempFile;

/// Escape codes and redrawn lines may take up most of it.
const TAIL_BYTES: usize = 4 * TOOL_OUTPUT_BYTES;
/// The file keeps this much from the start, and then goes round and round as much again.
const HALF: u64 = KEPT_OUTPUT_BYTES as u64 / 2;

pub struct Output {
    recent: Mutex<Recent>,
    /// With how many bytes were printed.
    file: Mutex<(SpooledTempFile, u64)>,
    on_news: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct Recent {
    bytes: VecDeque<u8>,
    is_cut: bool,
    lines: u64,
    is_news: bool,
}

pub struct Tail {
    /// It begins with a line's start.
    pub bytes: Vec<u8>,
    /// Earlier output is left out.
    pub is_cut: bool,
    /// In the whole output.
    pub lines: u64,
}

impl Output {
    /// `on_news` is called, on another thread, when something is first printed after a call of [`Self::tail`].
    pub fn new(folder: &Path, on_news: impl Fn() + Send + Sync + 'static) -> Self {
        let file = Mutex::new((SpooledTempFile::new_in(TAIL_BYTES, folder), 0));
        Self { recent: Mutex::default(), file, on_news: Box::new(on_news) }
    }

    /// It does not block.
    pub fn tail(&self) -> Tail {
        let mut recent = lock(&self.recent);
        recent.is_news = false;
        let (is_cut, all) = (recent.is_cut, &*recent.bytes.make_contiguous());
        let bytes = if is_cut { from_a_line(all) } else { all }.to_vec();
        Tail { bytes, is_cut, lines: recent.lines }
    }

    /// The output, or its start and its end if the middle was not kept. Blocks.
    pub fn whole(&self) -> io::Result<Vec<Vec<u8>>> {
        let (mut kept, (file, printed)) = (Vec::new(), &mut *lock(&self.file));
        file.rewind()?;
        file.read_to_end(&mut kept)?;
        if *printed <= 2 * HALF || (kept.len() as u64) < 2 * HALF {
            return Ok(vec![kept]);
        }
        let mut end = kept.split_off(HALF as usize);
        end.rotate_left((*printed % HALF) as usize);
        kept.truncate(memchr::memrchr(b'\n', &kept).map_or(kept.len() - TAIL_BYTES, |it| it + 1));
        Ok(vec![kept, from_a_line(&end).to_vec()])
    }

    pub(super) fn add(&self, bytes: &[u8]) {
        if let Err(error) = self.keep(bytes) {
            tracing::debug!(%error, "some of a command's output was not kept");
        }
        let mut recent = lock(&self.recent);
        recent.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
        let (new, old) = (&bytes[bytes.len().saturating_sub(TAIL_BYTES)..], recent.bytes.len());
        recent.is_cut |= old + bytes.len() > TAIL_BYTES;
        recent.bytes.drain(..(old + new.len()).saturating_sub(TAIL_BYTES));
        recent.bytes.extend(new);
        if !std::mem::replace(&mut recent.is_news, true) {
            (self.on_news)();
        }
    }

    fn keep(&self, mut bytes: &[u8]) -> io::Result<()> {
        let (file, printed) = &mut *lock(&self.file);
        while !bytes.is_empty() {
            let (offset, now) = (*printed % HALF, bytes);
            let (now, later) = now.split_at(now.len().min((HALF - offset) as usize));
            file.seek(SeekFrom::Start(if *printed < HALF { offset } else { HALF + offset }))?;
            file.write_all(now)?;
            (*printed, bytes) = (*printed + now.len() as u64, later);
        }
        Ok(())
    }
}

/// A cut may have gone through a token or an escape code, so what follows it is left out: the rest of that line, or of a
/// very long line more than any token takes.
fn from_a_line(bytes: &[u8]) -> &[u8] {
    let near = &bytes[..bytes.len().min(TAIL_BYTES / 2)];
    &bytes[memchr::memchr2(b'\n', b'\r', near).map_or(near.len(), |it| it + 1)..]
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_whole_lines_of_the_start_and_the_end_are_kept_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let (output, count) = (Output::new(folder.path(), || {}), KEPT_OUTPUT_BYTES / 600);
        let line = |number: usize| format!("{number:0999}\n");
        (0..count).for_each(|it| output.add(line(it).as_bytes()));

        let [start, end] = <[_; 2]>::try_from(output.whole().unwrap()).unwrap();
        let lines = |numbers: std::ops::Range<usize>| numbers.map(line).collect::<String>();
        assert!(start == lines(0..HALF as usize / 1000).as_bytes());
        assert!(end == lines(count - HALF as usize / 1000..count).as_bytes());
        let tail = output.tail();
        assert!(tail.is_cut && tail.bytes == lines(count - TAIL_BYTES / 1000..count).as_bytes());
        assert_eq!(tail.lines, count as u64);
    }
}
