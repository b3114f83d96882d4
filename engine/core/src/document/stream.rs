//! Cuts a source into documents where kubectl does: after each JSON value, and at `---` lines.

use super::encoding::BYTE_ORDER_MARK;
use super::source::Tracker;
use super::{Content, Node, Source, json, yaml};
use crate::Diagnostic;

pub(super) const MOST_DOCUMENT_BYTES: usize = 64 << 20;
pub(super) const TOO_LARGE: &str = "the document is larger than the limit of 64 MiB";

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
    /// Each document that is not empty. A broken one does not hide those that follow it.
    pub(crate) fn documents(&self) -> Vec<Result<Node, Diagnostic>> {
        let mut reader = Reader {
            source: self,
            tracker: Tracker::new(self.text()),
            aliases: yaml::Allowance::default(),
            documents: Vec::new(),
        };
        let (mut start, mut end) = (0, 0);
        for line in self.text().split_inclusive('\n') {
            if let Some(rest) = line.trim_start_matches(BYTE_ORDER_MARK).strip_prefix("---") {
                reader.section(start, end);
                start = end + line.len();
                if !matches!(rest.trim_start().chars().next(), None | Some('#')) {
                    let cause = "only a comment may follow `---` on its line";
                    reader.fail(0, Malformed::new(end, cause));
                }
            }
            end += line.len();
        }
        reader.section(start, end);
        reader.documents
    }
}

struct Reader<'a> {
    source: &'a Source,
    tracker: Tracker<'a>,
    aliases: yaml::Allowance,
    documents: Vec<Result<Node, Diagnostic>>,
}

impl Reader<'_> {
    /// Reads what stands between two separators.
    fn section(&mut self, start: usize, end: usize) {
        let text = self.source.text()[start..end].trim_start_matches(BYTE_ORDER_MARK);
        let start = end - text.len();
        if text.trim_start().starts_with('{') {
            self.json_or_yaml(start, end);
        } else if let Err(error) = self.yaml(start, end) {
            self.fail(start, error);
        }
    }

    fn json_or_yaml(&mut self, start: usize, end: usize) {
        let mut offset = start;
        let before = self.tracker.clone();
        let count = self.documents.len();
        while offset < end {
            let text = &self.source.text()[..end];
            match json::read(text, offset, &mut self.tracker) {
                Ok(None) => return,
                Ok(Some((node, next))) => {
                    self.keep(node);
                    offset = next;
                }
                Err(error) => {
                    if self.documents.len() <= count + 1 {
                        let after = std::mem::replace(&mut self.tracker, before.clone());
                        let first = self.documents.split_off(count);
                        if self.yaml(start, end).is_ok() {
                            return;
                        }
                        self.documents.extend(first);
                        self.tracker = after;
                    }
                    offset = next_json_line(text, error.offset);
                    self.fail(0, error);
                }
            }
        }
    }

    fn yaml(&mut self, start: usize, end: usize) -> Result<(), Malformed> {
        let first = self.tracker.advance_to(start);
        let node = yaml::read(&self.source.text()[start..end], first, &mut self.aliases)?;
        self.keep(node);
        Ok(())
    }

    fn keep(&mut self, node: Node) {
        if !matches!(node.content, Content::Null) {
            self.documents.push(Ok(node));
        }
    }

    fn fail(&mut self, base: usize, error: Malformed) {
        let position = self.source.position_of(base + error.offset);
        let line = self.source.line(position.line);
        let help = (line.contains("{{") && !line.trim_start().starts_with("{\"")).then(|| {
            "this looks like a Helm template; pass the output of `helm template` instead".to_owned()
        });
        self.documents.push(Err(self.source.error_at(position, error.cause).with_help(help)));
    }
}

/// Where the next value seems to start after an error: at a line that begins with `{`.
fn next_json_line(text: &str, offset: usize) -> usize {
    let found = text.as_bytes()[offset..].windows(2).position(|pair| pair == b"\n{");
    found.map_or(text.len(), |distance| offset + distance + 1)
}
