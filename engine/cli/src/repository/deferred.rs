//! Which files need not be in memory until their turn comes.
//!
//! Any object may be looked up, so all files are parsed before the first is judged. For a large input
//! that takes too much memory, and most rules need only Namespaces and CRDs. So the other files wait,
//! and the run starts again with all of them if that turns out to be a mistake.

use std::path::{Path, PathBuf};

use celgate::internal::FUNDAMENTAL_KINDS;
use celgate::{Diagnostic, Manifest, Source};

use crate::inputs::is_stdin;

/// So much of the input is always parsed at once.
const EAGER_BYTES: u64 = 8 << 20;

/// The position of the first file that may wait.
pub(super) fn first<'f>(files: impl Iterator<Item = &'f Result<PathBuf, Diagnostic>>) -> usize {
    let mut bytes = 0;
    let eager = files.take_while(|file| {
        let is_eager = bytes < EAGER_BYTES;
        bytes += file.as_ref().ok().and_then(|it| it.metadata().ok()).map_or(0, |it| it.len());
        is_eager
    });
    eager.count()
}

/// Whether the file can be read again, and does not look as if it had one of the fundamental kinds.
pub(super) fn can_wait(file: &Path, source: &Source) -> bool {
    let text = source.as_str();
    let is_kind =
        |start: usize| text[..start].trim_end_matches([' ', '"', '\'', ':']).ends_with("kind");
    let mut mentions =
        FUNDAMENTAL_KINDS.iter().flat_map(|it| memchr::memmem::find_iter(text.as_bytes(), it.1));
    !is_stdin(file) && file.is_file() && !mentions.any(is_kind)
}

pub(crate) fn is_fundamental(manifest: &Manifest) -> bool {
    FUNDAMENTAL_KINDS.iter().any(|it| it.1 == manifest.kind())
}
