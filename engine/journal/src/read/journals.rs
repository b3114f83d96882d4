//! Finds the segments of each run under some paths, and reads the runs one after another.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::{ReadError, ReadErrorKind};
use super::run::{RunReader, SegmentState};
use super::{Ending, Entry, Source};
use crate::files::{self, SegmentFile};
use crate::{Cause, Gap, Time};

/// A running writer whose last watermark is older than this is taken to be stuck.
const WATERMARK_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_LIST_ATTEMPTS: usize = 10;

/// A segment, and its state at the time when its folder was listed.
struct ListedSegment {
    file: SegmentFile,
    state: SegmentState,
}

impl ListedSegment {
    fn new(file: &SegmentFile) -> ListedSegment {
        let state = if file.is_being_written() { SegmentState::Open } else { SegmentState::Closed };
        ListedSegment { file: file.clone(), state }
    }

    /// Of two copies of one segment, the one that is being written is newer, or else the longer.
    fn is_newer_than(&self, other: &ListedSegment) -> bool {
        (self.state, self.file.bytes) > (other.state, other.file.bytes)
    }
}

/// Calls `each` for every request in the given folders or segment files, one run after another.
/// Returns one [`Source`] for each run. A segment that is found twice is read once.
pub fn read_journals(
    paths: &[PathBuf],
    each: &mut dyn FnMut(Entry),
) -> Result<Vec<Source>, ReadError> {
    let began = Time::now();
    let mut segments_by_run: BTreeMap<String, BTreeMap<u64, ListedSegment>> = BTreeMap::new();
    for path in paths {
        for segment in list_segments(path)? {
            let by_index = segments_by_run.entry(segment.file.run.clone()).or_default();
            if by_index.get(&segment.file.index).is_none_or(|other| segment.is_newer_than(other)) {
                by_index.insert(segment.file.index, segment);
            }
        }
    }
    let mut runs = Vec::new();
    for (name, segments) in segments_by_run {
        let mut run = RunReader::new(name);
        for ListedSegment { file, state } in segments.into_values() {
            run.folder = file.path.parent().and_then(|folder| fs::canonicalize(folder).ok());
            let result = match File::open(&file.path) {
                Ok(opened) => run.read(BufReader::new(opened), state, each),
                // Rotation deleted the segment after the listing. The record count in the next
                // segment's header reveals the loss.
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                Err(error) => Err(error.into()),
            };
            result.map_err(|error| ReadError::unreadable(&file.path, error))?;
        }
        runs.push(run);
    }
    let restarts = Vec::from_iter(runs.iter().map(|run| run.restart_among(&runs)));
    let finish = |(run, restart): (RunReader, _)| {
        let mut source = run.finish(restart);
        let last_watermark = source.span.map(|(_, to)| to);
        if source.ending == Ending::Running
            && last_watermark.is_some_and(|time| time.plus(WATERMARK_TIMEOUT) < began)
        {
            source.gaps.push(Gap::between(Cause::Unwritten, last_watermark, None));
        }
        source
    };
    Ok(runs.into_iter().zip(restarts).map(finish).collect())
}

/// Lists the segments at `path` and checks which are being written. It starts again if the list
/// has changed meanwhile, because a rotation between the two steps would look like a crash.
fn list_segments(path: &Path) -> Result<Vec<ListedSegment>, ReadError> {
    let list = || {
        let listed = match fs::metadata(path) {
            Ok(found) if found.is_file() => SegmentFile::at(path.to_owned()).map(Vec::from_iter),
            _ => files::list(path),
        };
        listed.map_err(|error| ReadError::unreadable(path, error))
    };
    let mut listed = list()?;
    let mut segments = Vec::new();
    for _ in 0..MAX_LIST_ATTEMPTS {
        segments = Vec::from_iter(listed.iter().map(ListedSegment::new));
        listed = list()?;
        let checked = segments.iter().map(|segment| &segment.file.path);
        if listed.iter().map(|file| &file.path).eq(checked) {
            break;
        }
    }
    if segments.is_empty() {
        return Err(ReadError::new(ReadErrorKind::NoSegments { path: path.to_owned() }));
    }
    Ok(segments)
}
