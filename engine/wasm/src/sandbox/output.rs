//! A guest's stdout and stderr, which go to its log.

use tracing::Level;

use super::State;

/// How much of a guest's text is read. It is more than a log line or an error can show.
pub(crate) const MAX_TEXT_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Default)]
pub(super) struct Output {
    /// The current line of each stream.
    unfinished_lines: [Vec<u8>; 2],
    /// The start of stderr.
    errors: Vec<u8>,
}

impl<D> State<D> {
    pub(crate) fn print(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr {
            append(&mut self.output.errors, bytes);
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            append(&mut self.output.unfinished_lines[stream as usize], piece);
            if piece.ends_with(b"\n") {
                self.end_line(stream);
            }
        }
    }

    /// Logs any unfinished lines, and returns the start of stderr.
    pub(super) fn finish_output(&mut self) -> String {
        self.end_line(Stream::Stdout);
        self.end_line(Stream::Stderr);
        Vec::from_iter(text(&self.output.errors).split_whitespace()).join(" ")
    }

    fn end_line(&mut self, stream: Stream) {
        let line = std::mem::take(&mut self.output.unfinished_lines[stream as usize]);
        let line = text(line.trim_ascii_end());
        if !line.is_empty() {
            self.log(if stream == Stream::Stderr { Level::WARN } else { Level::INFO }, &line);
        }
    }
}

/// The start of a guest's bytes, as text.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.get(..MAX_TEXT_BYTES).unwrap_or(bytes)).into_owned()
}

fn append(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend(bytes.iter().take(MAX_TEXT_BYTES - kept.len()));
}
