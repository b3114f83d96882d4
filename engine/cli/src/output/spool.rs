//! Buffers a document's body until its header, which has the totals, can be written.

use std::io::{self, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

/// Beyond this size, the buffer moves to an unnamed temporary file that only this user can read.
const MAX_MEMORY_BYTES: usize = 1 << 20;

pub(super) struct Spool(BufWriter<SpooledTempFile>);

impl Default for Spool {
    fn default() -> Self {
        Spool(BufWriter::new(SpooledTempFile::new(MAX_MEMORY_BYTES)))
    }
}

impl Spool {
    pub(super) fn copy_to(self, out: &mut impl Write) -> io::Result<()> {
        let mut buffer = self.0.into_inner().map_err(|error| with_context(error.into_error()))?;
        buffer.rewind()?;
        io::copy(&mut buffer, out).map(drop)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(with_context)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(with_context)
    }
}

fn with_context(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot use a temporary file (see TMPDIR): {error}"))
}
