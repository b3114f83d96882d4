//! Cuts a source into documents where kubectl does: after each JSON value, and at `---` lines.

use std::borrow::Cow;

use super::source::BYTE_ORDER_MARK;
use super::source::Tracker;
use super::{Node, Position, RepeatedKeys, Source, hint, json, yaml};
use crate::document::Diagnostic;

pub(super) const MAX_DOCUMENT_BYTES: usize = 64 << 20;
pub(super) const TOO_LARGE: &str = "the document is larger than the limit of 64 MiB";
const IGNORED_TEXT: &str =
    "kubectl ignores the text from here on; check its indentation, or put a `---` line before it";

/// Why a document cannot be read.
#[derive(Debug)]
pub(super) struct Malformed {
    /// In bytes, from the start of the text that the reader was given.
    pub(super) offset: usize,
    pub(super) cause: String,
}

impl Malformed {
    pub(super) fn new(offset: usize, cause: impl Into<String>) -> Self {
        Malformed { offset, cause: cause.into() }
    }
}

impl Source {
    /// Hands over each document that is not empty. A broken one does not hide those that follow it.
    pub(crate) fn each_document(
        &self,
        take: &mut dyn FnMut(Result<Node, Diagnostic>),
    ) -> RepeatedKeys {
        let mut reader = Reader {
            source: self,
            tracker: Tracker::new(self.text(), Position::START),
            aliases: yaml::Allowance::default(),
            repeated: RepeatedKeys::new(),
            take,
        };
        let (mut start, mut end) = (0, 0);
        for line in self.text().split_inclusive('\n') {
            if let Some(rest) = line.trim_start_matches(BYTE_ORDER_MARK).strip_prefix("---") {
                reader.section(start, end);
                start = end + line.len();
                if !matches!(rest.trim_start().chars().next(), None | Some('#')) {
                    let cause = "only a comment may follow `---` on its line";
                    reader.fail(Malformed::new(end, cause), "");
                }
            }
            end += line.len();
        }
        reader.section(start, end);
        reader.repeated
    }
}

struct Reader<'a> {
    source: &'a Source,
    tracker: Tracker<'a>,
    aliases: yaml::Allowance,
    repeated: RepeatedKeys,
    take: &'a mut dyn FnMut(Result<Node, Diagnostic>),
}

impl Reader<'_> {
    /// Reads what stands between two separators. Only a file's start can be JSON.
    fn section(&mut self, start: usize, end: usize) {
        let text = self.source.text()[start..end].trim_start_matches(BYTE_ORDER_MARK);
        if start == 0 && text.trim_start().starts_with('{') {
            self.json_values(end);
        } else if let Err(error) = self.yaml(end - text.len(), end) {
            self.fail(error, text);
        }
    }

    /// Where the first or second value is no JSON, kubectl goes on in YAML.
    fn json_values(&mut self, end: usize) {
        let text = &self.source.text()[..end];
        let mut offset = 0;
        for count in 0_usize.. {
            let before = self.tracker.clone();
            let error = match json::read(text, offset, &mut self.tracker, &mut self.repeated) {
                Ok(None) => return,
                Ok(Some((node, next))) => {
                    self.keep(node);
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
                    return self.fail(as_yaml, text);
                }
            }
            self.fail(error, "");
            (self.tracker, offset) = (before, resume);
            self.tracker.advance_to(resume);
        }
    }

    fn yaml(&mut self, start: usize, end: usize) -> Result<(), Malformed> {
        let mut text = Cow::Borrowed(&self.source.text()[start..end]);
        if !text.ends_with('\n') {
            // kubectl ends the last line, which shows in a block scalar.
            text.to_mut().push('\n');
        }
        let position = self.tracker.advance_to(start);
        let read = yaml::read(&text, position, &mut self.aliases, &mut self.repeated);
        let in_file =
            |error: Malformed| Malformed { offset: end.min(start + error.offset), ..error };
        match read.map_err(in_file)? {
            (node, None) => self.keep(node),
            (_, Some(rest)) => return Err(in_file(Malformed::new(rest, IGNORED_TEXT))),
        }
        Ok(())
    }

    fn keep(&mut self, node: Node) {
        if !node.is_null() {
            (self.take)(Ok(node));
        }
    }

    /// `yaml` is the text of the document at fault, or "" if that is no YAML.
    fn fail(&mut self, error: Malformed, yaml: &str) {
        let position = self.source.position_of(error.offset);
        let help = Some(yaml)
            .filter(|yaml| !yaml.is_empty())
            .and_then(|yaml| hint::likely_cause(self.source.line(position.line), yaml));
        let error = self.source.error_at(position, error.cause);
        (self.take)(Err(error.with_help(help.map(str::to_owned))));
    }
}

fn opens_like_json(text: &str) -> bool {
    text.trim_start().trim_start_matches('{').trim_start().starts_with('"')
}

/// Where the next value seems to start, after one that starts at `start` and breaks at `error`:
/// at a line that begins with `{`. A line of JSON Lines that is cut short breaks at the next one.
fn next_json_line(text: &str, start: usize, error: usize) -> usize {
    let first = text.len() - text[start..].trim_start().len();
    let from = first.max(error.saturating_sub(1));
    let found = text.as_bytes()[from..].windows(2).position(|pair| pair == b"\n{");
    found.map_or(text.len(), |distance| from + distance + 1)
}
