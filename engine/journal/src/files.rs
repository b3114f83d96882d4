//! Names and lists segment files. Each is named `STARTED-ID-INDEX.journal`, where `STARTED-ID` is
//! the name of its run.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::Time;

const EXTENSION: &str = ".journal";

#[derive(Clone, Debug)]
pub(super) struct SegmentFile {
    pub(super) path: PathBuf,
    pub(super) run: String,
    pub(super) index: u64,
    pub(super) bytes: u64,
    pub(super) modified: Time,
}

pub(super) fn new_run_name(started: Time) -> String {
    format!("{}-{:08x}", started.compact(), fastrand::u32(..))
}

/// Reads a run's start time from its name, which has it to the second.
pub(super) fn run_start_time(run: &str) -> Option<Time> {
    run.split_once('-')?.0.parse().ok()
}

pub(super) fn name(run: &str, index: u64) -> String {
    format!("{run}-{index:06}{EXTENSION}")
}

/// Lists the segments in `folder`. Files with other names are left out, so they are never read,
/// counted against the cap or deleted.
pub(super) fn list(folder: &Path) -> io::Result<Vec<SegmentFile>> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(folder)? {
        match SegmentFile::at(entry?.path()) {
            // Rotation deleted the file after the folder was listed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            found => segments.extend(found?),
        }
    }
    Ok(segments)
}

impl SegmentFile {
    /// Returns `None` if `path` is not a file with a segment's name.
    pub(super) fn at(path: PathBuf) -> io::Result<Option<SegmentFile>> {
        let parts = || {
            let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
            let (run, index) = name.rsplit_once('-')?;
            run_start_time(run).and(Some((run.to_owned(), index.parse().ok()?)))
        };
        let Some((run, index)) = parts() else { return Ok(None) };
        let found = fs::metadata(&path)?;
        let bytes = found.len();
        let modified = found.modified()?.into();
        Ok(found.is_file().then_some(SegmentFile { path, run, index, bytes, modified }))
    }

    /// Returns whether a writer holds this segment's file lock. A writer releases the lock when it
    /// moves to the next segment, stops, or can no longer write.
    pub(super) fn is_being_written(&self) -> bool {
        let is_locked =
            |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(&self.path).is_ok_and(is_locked)
    }
}
