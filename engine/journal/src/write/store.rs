//! Appends records to one run's segments, rotates them, and keeps the folder within its size cap.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::Settings;
use crate::format::{Header, MAX_LINE_BYTES, Record, RegistrationRecord, VERSION};
use crate::{Cause, Time, files};

/// A segment is this fraction of the cap, so rotation deletes a sixteenth of the journal at a time.
const SEGMENTS_PER_CAP: u64 = 16;
const MAX_SEGMENT_BYTES: u64 = 64 << 20;
/// How long to wait after a failure before trying to start a segment again.
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) struct SegmentStore {
    folder: PathBuf,
    cap: u64,
    run: String,
    next_index: u64,
    /// The header that the next segment will get.
    header: Header,
    /// The latest registration. Every segment repeats it, so that rotation cannot delete the only
    /// copy.
    pub(super) registered: Option<RegistrationRecord>,
    segment: Option<Segment>,
    last_failure: Option<(Instant, ErrorKind)>,
}

/// The result of [`SegmentStore::append`], when there is no I/O error.
pub(super) enum Appended {
    Written,
    /// The record is too large for the journal's cap, and was not written.
    TooLarge,
}

struct Segment {
    file: File,
    path: PathBuf,
    bytes: u64,
}

pub(super) fn cause_of(error: &io::Error) -> Cause {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Cause::DiskFull
        }
        _ => Cause::WriteFailed,
    }
}

impl SegmentStore {
    pub(super) fn open(settings: &Settings) -> io::Result<SegmentStore> {
        let started = Time::now();
        let replica = host_name();
        let mut store = SegmentStore {
            folder: settings.folder.clone(),
            cap: settings.most_bytes,
            run: files::new_run_name(started),
            next_index: 0,
            header: Header { version: VERSION, replica, started, before: 0, rotated: None },
            registered: None,
            segment: None,
            last_failure: None,
        };
        // Restore the permissions of existing segments, because Kubernetes makes a volume's files
        // readable by the Pod's `fsGroup` at each mount.
        #[cfg(unix)]
        for earlier in files::list(&store.folder).unwrap_or_default() {
            let _ = fs::set_permissions(earlier.path, fs::Permissions::from_mode(0o600));
        }
        match store.rotate(0) {
            // A full disk must not keep the webhook from starting, as that would stop admission.
            Err(error) if cause_of(&error) == Cause::DiskFull => {
                tracing::warn!(cause = error.to_string(), "the journal cannot be written yet");
                Ok(store)
            }
            started => started.map(|()| store),
        }
    }

    /// Returns how many request and gap records this run has written.
    pub(super) fn count(&self) -> u64 {
        self.header.before
    }

    /// Writes a whole record or nothing, and starts a new segment first if the current one is full.
    pub(super) fn append(&mut self, record: &Record) -> io::Result<Appended> {
        let line = record.to_line();
        let bytes = line.len() as u64;
        let limit = self.segment_bytes();
        if line.len() > MAX_LINE_BYTES || bytes > self.cap / 3 {
            return Ok(Appended::TooLarge);
        } else if self.segment.as_ref().is_none_or(|segment| segment.bytes + bytes > limit) {
            self.rotate(bytes)?;
        }
        let Some(segment) = &mut self.segment else { return Err(ErrorKind::NotFound.into()) };
        if let Err(error) = segment.file.write_all(&line) {
            // Remove the partial line, so that the next record starts on a line of its own.
            if segment.file.set_len(segment.bytes).is_err() {
                self.segment = None;
            }
            return Err(error);
        }
        segment.bytes += bytes;
        self.header.before += u64::from(record.is_counted());
        Ok(Appended::Written)
    }

    /// Flushes the segment to disk. Also fails if someone has deleted the segment's file.
    pub(super) fn sync(&self) -> io::Result<()> {
        let Some(segment) = &self.segment else { return Ok(()) };
        segment.file.sync_data().and(fs::metadata(&segment.path).map(drop))
    }

    /// Closes the segment after `error`. Releasing its lock tells readers that the time since the
    /// last watermark is not covered.
    pub(super) fn abandon(&mut self, error: &io::Error) {
        if self.segment.take().is_some() {
            self.last_failure = Some((Instant::now(), error.kind()));
        }
    }

    fn segment_bytes(&self) -> u64 {
        (self.cap / SEGMENTS_PER_CAP).min(MAX_SEGMENT_BYTES)
    }

    /// Starts a new segment with room for a first record of `first_bytes`. The old segment stays
    /// locked until the new one is, so that a reader never takes the run for a crashed one.
    fn rotate(&mut self, first_bytes: u64) -> io::Result<()> {
        if let Some((_, kind)) = self.last_failure.filter(|(when, _)| when.elapsed() < RETRY_DELAY)
        {
            return Err(kind.into());
        }
        let _ = self.sync();
        let started = self.start_segment(first_bytes);
        self.last_failure = started.as_ref().err().map(|error| (Instant::now(), error.kind()));
        self.segment = None;
        self.segment = Some(started?);
        self.next_index += 1;
        Ok(())
    }

    fn start_segment(&mut self, first_bytes: u64) -> io::Result<Segment> {
        let mut folder = DirBuilder::new();
        let mut options = File::options();
        #[cfg(unix)]
        {
            folder.mode(0o700);
            options.mode(0o600);
        }
        folder.recursive(true).create(&self.folder)?;
        // Twice the preamble's size, because `make_room` may add `rotated` to the header.
        let needed = 2 * self.preamble().len() as u64 + first_bytes;
        self.make_room(needed.max(self.segment_bytes()))?;

        let path = self.folder.join(files::name(&self.run, self.next_index));
        let mut file = options.append(true).create_new(true).open(&path)?;
        // A failure to lock is tolerated. On a file system without locks, readers report a running
        // journal as a crashed one.
        let _ = file.lock();
        let preamble = self.preamble();
        if let Err(error) = file.write_all(&preamble) {
            // Keep a run's first segment as an empty file. It is the only evidence that the run
            // existed and recorded nothing.
            if self.next_index == 0 && file.set_len(0).is_ok() {
                self.next_index += 1;
            } else {
                let _ = fs::remove_file(&path);
            }
            return Err(error);
        }
        let _ = File::open(&self.folder).and_then(|folder| folder.sync_all());
        Ok(Segment { file, path, bytes: preamble.len() as u64 })
    }

    /// Returns the lines that every segment starts with: the header and the latest registration.
    fn preamble(&self) -> Vec<u8> {
        let registered = self.registered.clone().map(Record::Registered);
        let records = [Record::Segment(self.header.clone())].into_iter().chain(registered);
        records.flat_map(|record| record.to_line()).collect()
    }

    /// Deletes the oldest closed segments until `needed` more bytes fit within the cap. A segment
    /// that any replica is still writing is never deleted, and counts at its full size.
    fn make_room(&mut self, needed: u64) -> io::Result<()> {
        let (open, mut closed): (Vec<_>, Vec<_>) =
            files::list(&self.folder)?.into_iter().partition(|file| file.is_being_written());
        let open = open.iter().map(|file| file.bytes.max(self.segment_bytes()));
        let mut total = needed + open.chain(closed.iter().map(|file| file.bytes)).sum::<u64>();
        closed.sort_by_key(|file| (file.modified, file.index));
        for oldest in closed {
            if total <= self.cap {
                break;
            }
            match fs::remove_file(&oldest.path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => total -= oldest.bytes,
            }
            self.header.rotated = self.header.rotated.max(Some(oldest.modified));
        }
        Ok(())
    }
}

fn host_name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname");
    name.or_else(|_| std::env::var("HOSTNAME")).unwrap_or_default().trim().to_owned()
}
