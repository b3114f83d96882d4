//! A record of the requests that the webhook judged, and reading it back to judge them again.
//! docs/journal.md has the format.
//!
//! ```text
//! write:  review -> witness (lookups) -> queue | encode, redact -> writer -> store -> segments
//! read:   segments -> run, or audit_log -> entries (playback) and sources -> coverage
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
    Coverage, Ending, Entry, ReadError, Registration, Source, Summary, Window, read_audit_log,
    read_journals,
};
pub use self::time::Time;
pub use self::write::{Journal, Settings};
