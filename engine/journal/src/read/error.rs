//! Why a journal or an audit log cannot be read.

use std::io;
use std::path::{Path, PathBuf};

use crate::format::VERSION;

/// Why reading failed. A damaged record is not an error: it is reported as a [`Gap`](crate::Gap).
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ReadError(ReadErrorKind);

#[derive(Debug, thiserror::Error)]
pub(super) enum ReadErrorKind {
    #[error("cannot read {path}: {cause}")]
    UnreadableJournal { path: PathBuf, cause: SegmentError },
    #[error("{path} holds no journal: its segments end in .journal")]
    NoSegments { path: PathBuf },
    #[error("cannot read {name}: {cause}")]
    UnreadableAuditLog { name: String, cause: io::Error },
    #[error("{name} holds no audit.k8s.io/v1 event in JSON, one a line")]
    NoAuditEvents { name: String },
}

/// Why one segment, or the folder that holds it, cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SegmentError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is a journal of version {0}, and this celgate reads version {VERSION}")]
    UnsupportedVersion(u64),
}

impl ReadError {
    pub(super) fn new(kind: ReadErrorKind) -> ReadError {
        ReadError(kind)
    }

    pub(super) fn unreadable(path: &Path, cause: impl Into<SegmentError>) -> ReadError {
        ReadError(ReadErrorKind::UnreadableJournal { path: path.to_owned(), cause: cause.into() })
    }
}
