//! Reading: requests one at a time, and what each source can vouch for.

mod audit_event;
mod audit_log;
mod coverage;
mod entry;
mod playback;
mod run;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::audit_log::read_audit_log;
pub use self::coverage::{Coverage, Registration, Window};
pub use self::entry::{Entry, Summary};
use self::run::Run;
use super::files::{self, SegmentFile};
use super::format::{MOST_LINE_BYTES, Registered};
use super::{Cause, Gap, Time};

/// A writer that has been silent for longer is stuck.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const MOST_LISTINGS: usize = 10;

/// Why nothing, or not everything, could be read. Damage is no error, but a [`Gap`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(String);

/// One run of one replica, or one audit log.
#[derive(Debug)]
#[non_exhaustive]
pub struct Source {
    /// The run's name, or the log's.
    pub name: String,
    /// The host that wrote it; empty if that is not known.
    pub replica: String,
    /// From its first watermark to its last, or from a log's first event to its last.
    pub span: Option<(Time, Time)>,
    /// How it ends.
    pub ending: Ending,
    /// The requests in a log that something other than a policy refused, and that are left out.
    pub refused: u64,
    gaps: Vec<Gap>,
    registered: Vec<Registered>,
}

/// How a [`Source`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With the watermark of an orderly stop.
    Stopped,
    /// It is still being written.
    Running,
    /// With neither.
    Cut,
    /// It is an audit log, which has no watermarks.
    Log,
}

/// Gives each request in these folders or segments to `each`, run by run. A segment that is there
/// twice is read once.
pub fn read_journals(
    paths: &[PathBuf],
    each: &mut dyn FnMut(Entry),
) -> Result<Vec<Source>, ReadError> {
    let mut runs: BTreeMap<String, BTreeMap<u64, (SegmentFile, bool)>> = BTreeMap::new();
    let began = Time::now();
    for path in paths {
        for (file, is_open) in snapshot(path)? {
            let run = runs.entry(file.run.clone()).or_default();
            let is_better =
                |other: &(SegmentFile, bool)| (is_open, file.bytes) > (other.1, other.0.bytes);
            if run.get(&file.index).is_none_or(is_better) {
                run.insert(file.index, (file, is_open));
            }
        }
    }
    let mut read = Vec::new();
    for (name, segments) in runs {
        let mut run = Run::new(name);
        for (file, is_open) in segments.into_values() {
            run.folder = file.path.parent().and_then(|folder| fs::canonicalize(folder).ok());
            match File::open(&file.path) {
                // Rotation took it meanwhile, and the next segment's count will show it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                opened => opened.and_then(|it| run.read(BufReader::new(it), is_open, each)),
            }
            .map_err(|error| unreadable(&file.path, &error))?;
        }
        read.push(run);
    }
    let restarts = Vec::from_iter(read.iter().map(|run| run.restart_among(&read)));
    let finish = |(run, restart): (Run, _)| {
        let mut source = run.finish(restart);
        let silent_since = source.span.map(|(_, to)| to);
        if source.ending == Ending::Running
            && silent_since.is_some_and(|since| since.plus(LONGEST_SILENCE) < began)
        {
            source.gaps.push(Gap::between(Cause::Unwritten, silent_since, None));
        }
        source
    };
    Ok(read.into_iter().zip(restarts).map(finish).collect())
}

/// [`read_journals`], for the bytes of one segment.
#[cfg(test)]
pub(super) fn read_segment(bytes: &[u8], each: &mut dyn FnMut(Entry)) -> Result<Source, ReadError> {
    let mut run = Run::new(String::new());
    run.read(bytes, false, each).map_err(|error| ReadError(error.to_string()))?;
    Ok(run.finish(None))
}

/// The segments at `path`, and whether each is being written, as they were at one moment.
fn snapshot(path: &Path) -> Result<Vec<(SegmentFile, bool)>, ReadError> {
    let list = || {
        let listed = match fs::metadata(path) {
            Ok(found) if found.is_file() => SegmentFile::at(path.to_owned()).map(Vec::from_iter),
            _ => files::list(path),
        };
        listed.map_err(|error| unreadable(path, &error))
    };
    let (mut listed, mut found) = (list()?, Vec::new());
    for _ in 0..MOST_LISTINGS {
        found = Vec::from_iter(listed.iter().map(|file| (file.clone(), file.is_being_written())));
        listed = list()?;
        if listed.iter().map(|file| &file.path).eq(found.iter().map(|(file, _)| &file.path)) {
            break;
        }
    }
    if found.is_empty() {
        let path = path.display();
        return Err(ReadError(format!("{path} holds no journal: its segments end in .journal")));
    }
    Ok(found)
}

fn unreadable(path: &Path, error: &io::Error) -> ReadError {
    ReadError(format!("cannot read {}: {error}", path.display()))
}

/// Reads the next line, with its line break if it has one. Of a line past the limit, only the
/// start is kept. Gives `false` at the end.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = reader.take(MOST_LINE_BYTES as u64).read_until(b'\n', line)?;
    if length == MOST_LINE_BYTES && !line.ends_with(b"\n") {
        reader.skip_until(b'\n')?;
        line.push(b'\n');
    }
    Ok(length > 0)
}
