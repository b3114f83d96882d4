//! Reads requests back from journals and audit logs, and works out which periods those cover.

mod audit_event;
mod audit_log;
mod coverage;
mod entry;
mod error;
mod journals;
mod mutation;
mod playback;
mod run;
mod source;

use std::io::{self, BufRead, Read};

pub use self::audit_log::read_audit_log;
pub use self::coverage::{Coverage, Registration, Window};
pub use self::entry::{Entry, Summary};
pub use self::error::ReadError;
pub use self::journals::read_journals;
pub use self::mutation::MutationComparison;
pub use self::source::{Ending, Source};
use super::format::MAX_LINE_BYTES;

/// Does what [`read_journals`] does, for the bytes of one closed segment.
#[cfg(test)]
pub(super) fn read_segment(
    bytes: &[u8],
    each: &mut dyn FnMut(Entry),
) -> Result<Source, error::SegmentError> {
    let mut run = run::RunReader::new(String::new());
    run.read(bytes, run::SegmentState::Closed, each)?;
    Ok(run.finish(None))
}

/// Reads the next line into `line`, with its line break if it has one. A line that is longer than
/// [`MAX_LINE_BYTES`] is truncated. Returns `false` at the end of the input.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = reader.take(MAX_LINE_BYTES as u64).read_until(b'\n', line)?;
    if length == MAX_LINE_BYTES && !line.ends_with(b"\n") {
        reader.skip_until(b'\n')?;
        line.push(b'\n');
    }
    Ok(length > 0)
}
