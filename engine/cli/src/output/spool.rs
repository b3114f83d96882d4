//! Holds back a part of a document until what goes before it is known.

use std::io::{self, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

/// The rest goes to a file that has no name and that only this user can read.
const MOST_BYTES_IN_MEMORY: usize = 1 << 20;

pub(super) struct Spool(BufWriter<SpooledTempFile>);

impl Default for Spool {
    fn default() -> Self {
        Spool(BufWriter::new(SpooledTempFile::new(MOST_BYTES_IN_MEMORY)))
    }
}

impl Spool {
    pub(super) fn empty_into(self, out: &mut impl Write) -> io::Result<()> {
        let mut held = self.0.into_inner().map_err(|error| with_cause(error.into_error()))?;
        held.rewind()?;
        io::copy(&mut held, out).map(drop)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(with_cause)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(with_cause)
    }
}

fn with_cause(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot use a temporary file (see TMPDIR): {error}"))
}
