//! Splits a source into documents as kubectl does: after each JSON value, and at `---` lines.

use std::borrow::Cow;

use super::source::BYTE_ORDER_MARK;
use super::source::PositionTracker;
use super::{Node, Position, RepeatedKeys, Source, hint, json, yaml};
use crate::document::Diagnostic;

pub(super) const MAX_DOCUMENT_BYTES: usize = 64 << 20;
pub(super) const TOO_LARGE: &str = "the document is larger than the limit of 64 MiB";
const IGNORED_TEXT: &str =
    "kubectl ignores the text from here on; check its indentation, or put a `---` line before it";

/// Why a document cannot be read.
#[derive(Debug)]
pub(super) struct SyntaxError {
    /// The error's byte offset in the text that the parser was given.
    pub(super) offset: usize,
    pub(super) cause: String,
}

impl SyntaxError {
    pub(super) fn new(offset: usize, cause: impl Into<String>) -> Self {
        SyntaxError { offset, cause: cause.into() }
    }
}

impl Source {
    /// Calls `emit` with each non-empty document. Reading continues after a broken document.
    pub(crate) fn each_document(
        &self,
        emit: &mut dyn FnMut(Result<Node, Diagnostic>),
    ) -> RepeatedKeys {
        let mut reader = Reader {
            source: self,
            tracker: PositionTracker::new(self.text(), Position::START),
            aliases: yaml::AliasBudget::default(),
            repeated: RepeatedKeys::new(),
            emit,
        };
        let (text, mut start) = (self.text(), 0);
        for dashes in memchr::memmem::find_iter(text.as_bytes(), "---") {
            let before = text[..dashes].trim_end_matches(BYTE_ORDER_MARK);
            if !before.is_empty() && !before.ends_with('\n') {
                continue;
            }
            let rest = text[dashes + "---".len()..].split_inclusive('\n').next().unwrap_or("");
            reader.section(start, before.len());
            start = dashes + "---".len() + rest.len();
            if !matches!(rest.trim_start().chars().next(), None | Some('#')) {
                let cause = "only a comment may follow `---` on its line";
                reader.emit_error(SyntaxError::new(before.len(), cause), "");
            }
        }
        reader.section(start, text.len());
        reader.repeated
    }
}

struct Reader<'a> {
    source: &'a Source,
    tracker: PositionTracker<'a>,
    aliases: yaml::AliasBudget,
    repeated: RepeatedKeys,
    emit: &'a mut dyn FnMut(Result<Node, Diagnostic>),
}

impl Reader<'_> {
    /// Reads the text between two `---` lines. Only the file's first section can be JSON.
    fn section(&mut self, start: usize, end: usize) {
        let text = self.source.text()[start..end].trim_start_matches(BYTE_ORDER_MARK);
        if start == 0 && text.trim_start().starts_with('{') {
            self.json_values(end);
        } else if let Err(error) = self.yaml(end - text.len(), end) {
            self.emit_error(error, text);
        }
    }

    /// Reads a stream of JSON values. If the first or second value is not valid JSON, this falls
    /// back to YAML, as kubectl does.
    fn json_values(&mut self, end: usize) {
        let text = &self.source.text()[..end];
        let mut offset = 0;
        for count in 0_usize.. {
            let before = self.tracker.clone();
            let error = match json::read(text, offset, &mut self.tracker, &mut self.repeated) {
                Ok(None) => return,
                Ok(Some((node, next))) => {
                    self.emit_document(node);
                    offset = next;
                    continue;
                }
                Err(error) => error,
            };
            let resume = next_json_line(text, offset, error.offset);
            if count < 2 {
                self.tracker = before.clone();
                let Err(as_yaml) = self.yaml(offset, end) else { return };
                if !opens_like_json(&text[offset..]) {
                    return self.emit_error(as_yaml, text);
                }
            }
            self.emit_error(error, "");
            (self.tracker, offset) = (before, resume);
            self.tracker.advance_to(resume);
        }
    }

    fn yaml(&mut self, start: usize, end: usize) -> Result<(), SyntaxError> {
        let mut text = Cow::Borrowed(&self.source.text()[start..end]);
        if !text.ends_with('\n') {
            // kubectl adds a final newline, which becomes part of a block scalar that ends the
            // file.
            text.to_mut().push('\n');
        }
        let position = self.tracker.advance_to(start);
        let read = yaml::read(&text, position, &mut self.aliases, &mut self.repeated);
        let in_file =
            |error: SyntaxError| SyntaxError { offset: end.min(start + error.offset), ..error };
        match read.map_err(in_file)? {
            (node, None) => self.emit_document(node),
            (_, Some(rest)) => return Err(in_file(SyntaxError::new(rest, IGNORED_TEXT))),
        }
        Ok(())
    }

    fn emit_document(&mut self, node: Node) {
        if !node.is_null() {
            (self.emit)(Ok(node));
        }
    }

    /// Emits an error. `yaml` is the text of the broken document, or "" if the document is not
    /// YAML.
    fn emit_error(&mut self, error: SyntaxError, yaml: &str) {
        let position = self.source.position_of(error.offset);
        let help = Some(yaml)
            .filter(|yaml| !yaml.is_empty())
            .and_then(|yaml| hint::likely_cause(self.source.line(position.line), yaml));
        let error = self.source.error_at(position, error.cause);
        (self.emit)(Err(error.with_help(help.map(str::to_owned))));
    }
}

fn opens_like_json(text: &str) -> bool {
    text.trim_start().trim_start_matches('{').trim_start().starts_with('"')
}

/// Where to resume after a JSON value that starts at `start` and fails at `error`: the next line
/// that begins with `{`. In JSON Lines, the error of a truncated line is at the start of the next
/// line, so the search starts just before `error`.
fn next_json_line(text: &str, start: usize, error: usize) -> usize {
    let first = text.len() - text[start..].trim_start().len();
    let from = first.max(error.saturating_sub(1));
    let found = text.as_bytes()[from..].windows(2).position(|pair| pair == b"\n{");
    found.map_or(text.len(), |distance| from + distance + 1)
}
