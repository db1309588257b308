//! Filters a program's output for a terminal, so that only colours take effect.

use std::io::{self, Write};

use belay_records::internal::text::printable;

use super::Paint;

/// The longest control sequence that can be a colour. A longer one is escaped.
const SEQUENCE_LIMIT: usize = 64;

/// A writer that passes text and colours, and drops or escapes every other control sequence.
pub struct TerminalFilter<W: Write> {
    inner: W,
    keeps_colour: bool,
    /// The start of a character or a sequence whose end is yet to come.
    held: Vec<u8>,
}

impl<W: Write> TerminalFilter<W> {
    /// Wraps `inner`. Colours pass only if `paint` has colour.
    pub fn new(inner: W, paint: Paint) -> Self {
        let keeps_colour = paint.has_colour();
        let held = Vec::new();
        Self {
            inner,
            keeps_colour,
            held,
        }
    }

    /// Writes what is held, and leaves no colour switched on.
    pub fn finish(&mut self) -> io::Result<()> {
        let held = std::mem::take(&mut self.held);
        let reset = if self.keeps_colour { "\x1b[0m" } else { "" };
        write!(
            self.inner,
            "{}{reset}",
            printable(&String::from_utf8_lossy(&held))
        )?;
        self.inner.flush()
    }

    /// Appends the filtered form of `bytes` to `out`. Returns how many bytes it consumed.
    fn convert(&self, bytes: &[u8], out: &mut String) -> usize {
        let mut done = 0;
        while let Some(&first) = bytes.get(done) {
            let rest = &bytes[done..];
            done += match (first, rest.get(1)) {
                (0x1b | b'\r', None) => break,
                (b'\r', Some(next)) => {
                    out.extend((*next != b'\n').then_some('\n'));
                    1
                }
                (0x1b, Some(b'[')) => {
                    let body = rest[2..].iter().take(SEQUENCE_LIMIT);
                    let end = 2 + body
                        .take_while(|byte| byte.is_ascii_digit() || b";:?".contains(byte))
                        .count();
                    match rest.get(end) {
                        None => break,
                        Some(b'm') if self.keeps_colour && !rest[..end].contains(&b'?') => {
                            out.push_str(&String::from_utf8_lossy(&rest[..=end]));
                            end + 1
                        }
                        // Moving the cursor or erasing a line means nothing in a log.
                        Some(last) if last.is_ascii_alphabetic() => end + 1,
                        Some(_) => {
                            out.push_str(&printable("\x1b"));
                            1
                        }
                    }
                }
                _ => {
                    let length = rest[1..].iter().position(|byte| b"\x1b\r".contains(byte));
                    let length = length.map_or_else(|| whole_characters(rest), |length| length + 1);
                    if length == 0 {
                        break;
                    }
                    out.push_str(&printable(&String::from_utf8_lossy(&rest[..length])));
                    length
                }
            };
        }
        done
    }
}

/// The length of `bytes` without a character that is cut off at their end.
fn whole_characters(bytes: &[u8]) -> usize {
    let cut = bytes
        .utf8_chunks()
        .last()
        .map_or(0, |chunk| chunk.invalid().len());
    bytes.len() - cut
}

impl<W: Write> Write for TerminalFilter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend(bytes);
        let mut text = String::new();
        let done = self.convert(&self.held, &mut text);
        self.held.drain(..done);
        self.inner.write_all(text.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colours_pass_however_the_bytes_arrive() {
        let input = "\x1b[31m漢\x1b[2J\x1b]0;title\x07\u{9b}a\r\nb\rc\x1b".as_bytes();
        for size in 1..input.len() {
            let mut filter = TerminalFilter::new(Vec::new(), Paint::with_colour());
            input
                .chunks(size)
                .for_each(|piece| filter.write_all(piece).unwrap());
            filter.finish().unwrap();
            let expected = "\x1b[31m漢\\u{1b}]0;title\\u{7}\\u{9b}a\nb\nc\\u{1b}\x1b[0m";
            assert_eq!(String::from_utf8(filter.inner).unwrap(), expected, "{size}");
        }
    }
}
