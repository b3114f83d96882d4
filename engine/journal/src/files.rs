//! The segments in a folder. Each is named `STARTED-ID-INDEX.journal`, where `STARTED-ID` is its run.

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

pub(super) fn new_run(started: Time) -> String {
    format!("{}-{:08x}", started.compact(), fastrand::u32(..))
}

/// To the second.
pub(super) fn start_of(run: &str) -> Option<Time> {
    run.split_once('-')?.0.parse().ok()
}

pub(super) fn name(run: &str, index: u64) -> String {
    format!("{run}-{index:06}{EXTENSION}")
}

/// Files with other names are never read, counted or deleted.
pub(super) fn list(folder: &Path) -> io::Result<Vec<SegmentFile>> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(folder)? {
        match SegmentFile::at(entry?.path()) {
            // Rotation has just taken it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            found => segments.extend(found?),
        }
    }
    Ok(segments)
}

impl SegmentFile {
    /// `None` if it is no segment, by its name.
    pub(super) fn at(path: PathBuf) -> io::Result<Option<SegmentFile>> {
        let parts = || {
            let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
            let (run, index) = name.rsplit_once('-')?;
            start_of(run).and(Some((run.to_owned(), index.parse().ok()?)))
        };
        let Some((run, index)) = parts() else { return Ok(None) };
        let found = fs::metadata(&path)?;
        let (bytes, modified) = (found.len(), found.modified()?.into());
        Ok(found.is_file().then_some(SegmentFile { path, run, index, bytes, modified }))
    }

    /// A writer holds a lock on its segment for as long as it can vouch for it.
    pub(super) fn is_being_written(&self) -> bool {
        let is_locked =
            |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(&self.path).is_ok_and(is_locked)
    }
}
