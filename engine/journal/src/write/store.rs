//! One run's segments: appending, rotating, and keeping the folder within its cap.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::Settings;
use crate::format::{Header, MOST_LINE_BYTES, Record, Registered, VERSION};
use crate::{Cause, Time, files};

/// Rotation then gives up a sixteenth of the journal at a time.
const SEGMENTS_IN_CAP: u64 = 16;
const MOST_SEGMENT_BYTES: u64 = 64 << 20;
/// Between attempts to start a segment.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Store {
    folder: PathBuf,
    cap: u64,
    run: String,
    next_index: u64,
    /// For the next segment.
    header: Header,
    /// Repeated in each segment, so that it outlives rotation.
    pub(super) registered: Option<Registered>,
    segment: Option<Segment>,
    failed: Option<(Instant, ErrorKind)>,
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

impl Store {
    pub(super) fn open(settings: &Settings) -> io::Result<Store> {
        let (started, replica) = (Time::now(), host_name());
        let mut store = Store {
            folder: settings.folder.clone(),
            cap: settings.most_bytes,
            run: files::new_run(started),
            next_index: 0,
            header: Header { version: VERSION, replica, started, before: 0, rotated: None },
            registered: None,
            segment: None,
            failed: None,
        };
        // Kubernetes opens a volume's files to the Pod's fsGroup at each mount.
        #[cfg(unix)]
        for earlier in files::list(&store.folder).unwrap_or_default() {
            let _ = fs::set_permissions(earlier.path, fs::Permissions::from_mode(0o600));
        }
        match store.rotate(0) {
            // Refusing to start would stop admission.
            Err(error) if cause_of(&error) == Cause::DiskFull => {
                tracing::warn!(cause = error.to_string(), "the journal cannot be written yet");
                Ok(store)
            }
            started => started.map(|()| store),
        }
    }

    /// How many of the records that watermarks count have been written.
    pub(super) fn count(&self) -> u64 {
        self.header.before
    }

    /// Writes a whole record or nothing. Gives `false` for one that the cap could never hold.
    pub(super) fn append(&mut self, record: &Record) -> io::Result<bool> {
        let line = record.to_line();
        let (bytes, limit) = (line.len() as u64, self.segment_bytes());
        if line.len() > MOST_LINE_BYTES || bytes > self.cap / 3 {
            return Ok(false);
        } else if self.segment.as_ref().is_none_or(|segment| segment.bytes + bytes > limit) {
            self.rotate(bytes)?;
        }
        let Some(segment) = &mut self.segment else { return Err(ErrorKind::NotFound.into()) };
        if let Err(error) = segment.file.write_all(&line) {
            // The next record must start on a line of its own.
            if segment.file.set_len(segment.bytes).is_err() {
                self.segment = None;
            }
            return Err(error);
        }
        segment.bytes += bytes;
        self.header.before += u64::from(record.is_counted());
        Ok(true)
    }

    /// Also notices that someone has deleted the segment.
    pub(super) fn sync(&self) -> io::Result<()> {
        let Some(segment) = &self.segment else { return Ok(()) };
        segment.file.sync_data().and(fs::metadata(&segment.path).map(drop))
    }

    /// Gives up the segment and its lock, which tells readers that the run cannot vouch for the
    /// time since its last watermark.
    pub(super) fn abandon(&mut self, error: &io::Error) {
        if self.segment.take().is_some() {
            self.failed = Some((Instant::now(), error.kind()));
        }
    }

    fn segment_bytes(&self) -> u64 {
        (self.cap / SEGMENTS_IN_CAP).min(MOST_SEGMENT_BYTES)
    }

    /// The old segment stays locked until the new one is.
    fn rotate(&mut self, first_bytes: u64) -> io::Result<()> {
        if let Some((_, kind)) = self.failed.filter(|(when, _)| when.elapsed() < RETRY_PAUSE) {
            return Err(kind.into());
        }
        let _ = self.sync();
        let started = self.start_segment(first_bytes);
        self.failed = started.as_ref().err().map(|error| (Instant::now(), error.kind()));
        self.segment = None;
        self.segment = Some(started?);
        self.next_index += 1;
        Ok(())
    }

    fn start_segment(&mut self, first_bytes: u64) -> io::Result<Segment> {
        let (mut folder, mut options) = (DirBuilder::new(), File::options());
        #[cfg(unix)]
        let (folder, options) = (folder.mode(0o700), options.mode(0o600));
        folder.recursive(true).create(&self.folder)?;
        // The header may yet grow by the time of this rotation.
        let needed = 2 * self.opening().len() as u64 + first_bytes;
        self.make_room(needed.max(self.segment_bytes()))?;

        let path = self.folder.join(files::name(&self.run, self.next_index));
        let mut file = options.append(true).create_new(true).open(&path)?;
        // On a file system without locks, a running journal reads as a crashed one.
        let _ = file.lock();
        let opening = self.opening();
        if let Err(error) = file.write_all(&opening) {
            // Left empty, a first segment is the only trace of a run that recorded nothing.
            if self.next_index == 0 && file.set_len(0).is_ok() {
                self.next_index += 1;
            } else {
                let _ = fs::remove_file(&path);
            }
            return Err(error);
        }
        let _ = File::open(&self.folder).and_then(|folder| folder.sync_all());
        Ok(Segment { file, path, bytes: opening.len() as u64 })
    }

    fn opening(&self) -> Vec<u8> {
        let registered = self.registered.clone().map(Record::Registered);
        let records = [Record::Segment(self.header.clone())].into_iter().chain(registered);
        records.flat_map(|record| record.to_line()).collect()
    }

    /// Deletes the oldest segments. One that is still being written counts as full.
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
