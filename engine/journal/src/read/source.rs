//! What is known about one run or one audit log after reading it.

use crate::format::RegistrationRecord;
use crate::{Gap, Time};

/// One run of one replica, or one audit log.
#[derive(Debug)]
#[non_exhaustive]
pub struct Source {
    /// The name of the run or of the audit log.
    pub name: String,
    /// The host name of the run's process; empty if it is not known.
    pub replica: String,
    /// The times of a run's first and last watermarks, or of an audit log's first and last events.
    pub span: Option<(Time, Time)>,
    /// How the source ends.
    pub ending: Ending,
    /// How many requests in an audit log were left out because something other than a policy
    /// refused them.
    pub refused: u64,
    pub(super) gaps: Vec<Gap>,
    pub(super) registered: Vec<RegistrationRecord>,
}

/// How a [`Source`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The run shut down cleanly, and wrote a final watermark.
    Stopped,
    /// The run is still writing.
    Running,
    /// The run has no final watermark, and is not writing: it crashed, or this is a copy.
    Cut,
    /// The source is an audit log, which has no watermarks.
    Log,
}

impl Source {
    /// Creates a source of which nothing has been read yet.
    pub(super) fn new(name: String, ending: Ending) -> Source {
        Source {
            name,
            replica: String::new(),
            span: None,
            ending,
            refused: 0,
            gaps: Vec::new(),
            registered: Vec::new(),
        }
    }
}
