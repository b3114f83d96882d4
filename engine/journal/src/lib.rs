//! Records the admission requests that the webhook evaluates, and reads them back so that they can
//! be replayed against other policies. docs/journal.md describes the format.
//!
//! A *run* is the life of one process, and writes a series of files called *segments*. A
//! *watermark* is a record which promises that every earlier request is either in the journal or
//! inside a recorded [`Gap`]. Watermarks are how a reader tells a quiet hour from a lost one.
//!
//! ```text
//! write:  review -> recording_cluster -> queue -> writer (encode, redact) -> store -> segments
//! read:   journals, run | audit_log -> entries (replayed through playback), sources -> coverage
//! ```

mod files;
mod format;
mod question;
mod read;
#[cfg(test)]
mod tests;
mod time;
mod write;

pub use self::format::{Cause, Gap, Violation, covers};
pub use self::read::{
    Coverage, Ending, Entry, MutationComparison, ReadError, Registration, Source, Summary, Window,
    read_audit_log, read_journals,
};
pub use self::time::Time;
pub use self::write::{Journal, Settings};
