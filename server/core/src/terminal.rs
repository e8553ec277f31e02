//! What a terminal would show of a program's output, as plain text.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

/// `printed` with no escape codes, and with only the last state of each line that was drawn over.
pub fn plain(printed: &[u8]) -> String {
    let (mut parser, mut screen) = (Parser::<DefaultCharAccumulator>::new(), Screen::default());
    for byte in printed {
        parser.advance(&mut screen, *byte);
    }
    screen.below.retain(|line| !line.is_empty());
    screen.below.push(screen.line);
    screen.below.reverse();
    screen.above + &screen.below.join("\n")
}

/// Programs redraw whole lines, so the cursor is only ever at a line's start or its end.
#[derive(Default)]
struct Screen {
    /// Each with its line end.
    above: String,
    line: String,
    /// The nearest last.
    below: Vec<String>,
    is_at_start: bool,
}

/// The cursor goes up no further than a tall terminal's height, and not into a line that none would redraw.
const REDRAWN_LINES: usize = 100;
const REDRAWN_LINE_BYTES: usize = 2048;

impl Screen {
    fn go_up(&mut self) -> Option<()> {
        let rest = self.above.strip_suffix('\n').filter(|_| self.below.len() < REDRAWN_LINES)?;
        let near = rest.ceil_char_boundary(rest.len().saturating_sub(REDRAWN_LINE_BYTES));
        let start = rest[near..].rfind('\n').map(|it| near + it + 1).or((near == 0).then_some(0))?;
        let previous = rest[start..].to_owned();
        self.above.truncate(start);
        self.below.push(std::mem::replace(&mut self.line, previous));
        Some(())
    }

    fn go_down(&mut self) {
        self.above.extend([self.line.as_str(), "\n"]);
        (self.line, self.is_at_start) = (self.below.pop().unwrap_or_default(), true);
    }
}

impl Perform for Screen {
    fn print(&mut self, character: char) {
        if std::mem::take(&mut self.is_at_start) {
            self.line.clear();
        }
        self.line.push(character);
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\n' => self.go_down(),
            b'\r' => self.is_at_start = true,
            b'\t' => self.print('\t'),
            0x08 => _ = self.line.pop(),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let number = params.iter().flatten().next().copied().unwrap_or_default();
        match action {
            b'A' | b'F' => {
                (0..number.max(1)).try_for_each(|_| self.go_up());
                self.is_at_start = true;
            }
            b'G' => self.is_at_start |= number <= 1,
            b'K' if number > 0 || self.is_at_start => self.line.clear(),
            b'J' => {
                self.below.clear();
                self.line.truncate(if self.is_at_start { 0 } else { usize::MAX });
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_go_and_a_redrawn_line_keeps_its_last_state() {
        for (printed, shown) in [
            ("\x1b[1;31merror\x1b[0m: é\r\n\tx\n", "error: é\n\tx\n"),
            ("10%\r50%\r100%\ndone", "100%\ndone"),
            ("50%\r", "50%"),
            ("spin |\x08/\x08-", "spin -"),
            ("a 1\nb 1\n\x1b[2Aa 2\nb 2\n", "a 2\nb 2\n"),
            ("keep\nbar\x1b[2K\x1b[1Gend", "keep\nend"),
            ("keep\na\nb\n\x1b[2F\x1b[Jend", "keep\nend"),
            ("\x1b]8;;file:///x\x07link\x1b]8;;\x07", "link"),
            ("\x1b[9Aonly", "only"),
        ] {
            assert_eq!(plain(printed.as_bytes()), shown, "{printed:?}");
        }
    }
}
