//! Reads a file or a stream, and stops early at a document that is over the size limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memchr::{memchr_iter, memmem};

use super::stream::{MAX_DOCUMENT_BYTES, TOO_LARGE};
use super::{Diagnostic, Position, Source, unreadable};

/// Ends an endless stream of small documents.
const MAX_SOURCE_BYTES: usize = 2 << 30;

/// The bytes at which the next YAML document or JSON value starts, in UTF-8 and then in UTF-16.
const DOCUMENT_STARTS: [&[u8]; 6] = [b"\n---", b"\n{", b"}{", b"} {", b"\n\0-\0-\0-", b"\n\0{"];

impl Source {
    /// Reads a file, and names the source after `path`.
    pub fn read(path: &Path) -> Result<Source, Diagnostic> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        Source::read_stream(path.display().to_string(), file)
    }

    /// The parsers apply the exact limit. This only keeps far larger input out of memory.
    pub(crate) fn read_stream(name: String, mut reader: impl Read) -> Result<Source, Diagnostic> {
        let failed = |cause: &dyn std::fmt::Display| {
            Diagnostic::error(format!("cannot read {name}: {cause}"))
        };
        let mut bytes = Vec::new();
        let mut document_start = 0;
        loop {
            let wanted = document_start + MAX_DOCUMENT_BYTES + 1 - bytes.len();
            let read = reader.by_ref().take(wanted as u64).read_to_end(&mut bytes);
            if read.map_err(|error| failed(&error))? < wanted {
                return Source::from_bytes(name, bytes);
            } else if bytes.len() > MAX_SOURCE_BYTES {
                return Err(failed(&"it is larger than the limit of 2 GiB"));
            }
            let document = &bytes[document_start..];
            match DOCUMENT_STARTS.iter().filter_map(|start| memmem::rfind(document, start)).max() {
                Some(offset) => document_start += offset + 1,
                None => {
                    let line = memchr_iter(b'\n', &bytes[..document_start]).count() as u32 + 1;
                    return Err(
                        Source::new(name, "").error_at(Position { line, column: 1 }, TOO_LARGE)
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::repeat;

    use super::*;

    #[test]
    fn an_endless_document_is_refused_at_the_limit_with_its_line() {
        let mut endless = b"a: 1\n---\nb: ".chain(repeat(b'x')).take(u64::MAX);
        let error = Source::read_stream("a.yaml".to_owned(), &mut endless).unwrap_err();
        assert_eq!(error.to_string(), format!("a.yaml:2:1: {TOO_LARGE}"));
        assert!(u64::MAX - endless.limit() < MAX_DOCUMENT_BYTES as u64 + 100);
    }

    #[test]
    fn documents_that_only_together_pass_the_limit_are_read() {
        let half = || repeat(b'x').take(MAX_DOCUMENT_BYTES as u64 / 2);
        let two = half().chain(&b"\n---\n"[..]).chain(half());
        let source = Source::read_stream("a.yaml".to_owned(), two).unwrap();
        assert_eq!(source.text().len(), MAX_DOCUMENT_BYTES + 5);
    }
}
