//! Keeps a value in step with the files that it is loaded from.
//!
//! Contents are polled, which works alike for an edit, a rename and the symlink swap of a mounted
//! volume. A change counts once two polls in a row agree on it, and what was then loaded is put in
//! force only if the files are still the same afterwards. So a load never mixes two versions.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{fs, io, thread};

use arc_swap::ArcSwap;
use celgate::Diagnostic;

use super::metrics::{Metrics, ReloadResult};
use super::{Config, ServeError};

/// A load can fail for a passing reason, such as a lack of file descriptors.
const POLLS_BETWEEN_RETRIES: u32 = 120;
const TRIES_AT_START: usize = 10;

/// What is loaded from files.
pub trait Reloadable: Send + Sync + 'static {
    /// Its name in logs and metrics.
    const SOURCE: &'static str;

    /// Logs that it has come into force.
    fn on_loaded(&self);
}

type Load<T> = Box<dyn FnMut(Option<&T>) -> Result<T, Vec<Diagnostic>> + Send>;

/// The polling threads, which end when this is dropped.
pub struct FileReloader {
    interval: Duration,
    metrics: Arc<Metrics>,
    keep_alive: Vec<Sender<()>>,
}

impl FileReloader {
    /// Creates a reloader that counts its reloads in `metrics`.
    pub fn new(config: &Config, metrics: Arc<Metrics>) -> Self {
        FileReloader { interval: config.poll_interval, metrics, keep_alive: Vec::new() }
    }

    /// Loads a value now, and again whenever the files under `paths` change.
    pub fn load_and_watch<T: Reloadable>(
        &mut self,
        paths: Vec<PathBuf>,
        load: Load<T>,
    ) -> Result<Arc<ArcSwap<T>>, ServeError> {
        let mut watch = Watch::start(paths, load).map_err(ServeError::Load)?;
        let in_force = watch.in_force.clone();
        let (interval, metrics) = (self.interval, self.metrics.clone());
        metrics.init_reload_series(T::SOURCE);
        let (keep_alive, stop) = mpsc::channel();
        self.keep_alive.push(keep_alive);
        thread::Builder::new().name("reload".into()).spawn(move || {
            while stop.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let Some(reloaded) = watch.poll() else { continue };
                let result =
                    if reloaded.is_ok() { ReloadResult::Success } else { ReloadResult::Failure };
                metrics.count_reload(T::SOURCE, result);
                for problem in reloaded.err().unwrap_or_default() {
                    let (source, problem) = (T::SOURCE, problem.to_string());
                    tracing::error!(source, problem, "reload failed; the last good version stays");
                }
            }
        })?;
        Ok(in_force)
    }
}

pub(super) struct Watch<T> {
    pub(super) in_force: Arc<ArcSwap<T>>,
    paths: Vec<PathBuf>,
    load: Load<T>,
    /// The files behind what is in force.
    loaded: Snapshot,
    /// The files at the last attempt, whether it failed or not.
    tried: Snapshot,
    /// The files at the last poll.
    seen: Snapshot,
    /// `None` if the last attempt succeeded.
    polls_since_failure: Option<u32>,
}

impl<T: Reloadable> Watch<T> {
    pub(super) fn start(paths: Vec<PathBuf>, mut load: Load<T>) -> Result<Self, Vec<Diagnostic>> {
        paths.iter().try_for_each(|path| check_rereadable(path))?;
        for _ in 0..TRIES_AT_START {
            let seen = Snapshot::take(&paths);
            let value = load(None);
            if Snapshot::take(&paths) == seen {
                let in_force = Arc::new(ArcSwap::from_pointee(value.inspect(T::on_loaded)?));
                let (loaded, tried) = (seen.clone(), seen.clone());
                let polls_since_failure = None;
                return Ok(Watch {
                    in_force,
                    paths,
                    load,
                    loaded,
                    tried,
                    seen,
                    polls_since_failure,
                });
            }
        }
        Err(fault(format!("the files of the {} keep changing while they are read", T::SOURCE)))
    }

    /// Looks at the files once. Gives the result of a reload, if it was time for one.
    pub(super) fn poll(&mut self) -> Option<Result<(), Vec<Diagnostic>>> {
        let before = std::mem::replace(&mut self.seen, Snapshot::take(&self.paths));
        self.polls_since_failure = self.polls_since_failure.map(|polls| polls.saturating_add(1));
        let retry = self.polls_since_failure >= Some(POLLS_BETWEEN_RETRIES);
        if self.seen != before || (self.seen == self.tried && !retry) {
            return None;
        }
        let value = self.load_again();
        self.seen = Snapshot::take(&self.paths);
        if self.seen != before {
            return None;
        }
        self.tried = before;
        self.polls_since_failure = value.is_err().then_some(0);
        Some(value.map(|value| {
            self.in_force.store(Arc::new(value));
            self.in_force.load().on_loaded();
            self.loaded = self.tried.clone();
        }))
    }

    fn load_again(&mut self) -> Result<T, Vec<Diagnostic>> {
        // `generate > policy.yaml` leaves the file empty for as long as the generator runs.
        if let Some(file) = self.seen.emptied_since(&self.loaded) {
            let file = file.display();
            return Err(fault(format!("{file} is now empty; if that is meant, delete the file")));
        }
        let in_force = self.in_force.load_full();
        catch_unwind(AssertUnwindSafe(|| (self.load)(Some(&in_force))))
            .unwrap_or_else(|_| Err(fault("celgate failed while loading, which is a bug".into())))
    }
}

fn check_rereadable(path: &Path) -> Result<(), Vec<Diagnostic>> {
    let special = fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
    if special || path == Path::new("-") {
        let path = path.display();
        return Err(fault(format!("{path} cannot be reloaded; give a regular file or a folder")));
    }
    Ok(())
}

pub(super) fn fault(message: String) -> Vec<Diagnostic> {
    vec![Diagnostic::error(message)]
}

/// The files under some paths, at one time.
#[derive(Clone, PartialEq)]
struct Snapshot(BTreeMap<PathBuf, Content>);

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Unreadable,
    Empty,
    Hash(u64),
}

impl Snapshot {
    fn take(paths: &[PathBuf]) -> Self {
        let mut contents = BTreeMap::new();
        for path in paths {
            for file in celgate::files_under(path).unwrap_or_else(|_| vec![path.clone()]) {
                let content = Content::of(&file).unwrap_or(Content::Unreadable);
                contents.insert(file, content);
            }
        }
        Snapshot(contents)
    }

    fn emptied_since(&self, earlier: &Snapshot) -> Option<&Path> {
        let had_content = |file| matches!(earlier.0.get(file), Some(Content::Hash(_)));
        let mut empty = self.0.iter().filter(|(_, content)| **content == Content::Empty);
        empty.find_map(|(file, _)| had_content(file).then_some(file.as_path()))
    }
}

impl Content {
    fn of(file: &Path) -> io::Result<Self> {
        // Opening a pipe would block.
        if !fs::metadata(file)?.is_file() {
            return Ok(Content::Unreadable);
        }
        let mut hashing = Hashing(DefaultHasher::new());
        let length = io::copy(&mut fs::File::open(file)?, &mut hashing)?;
        Ok(if length == 0 { Content::Empty } else { Content::Hash(hashing.0.finish()) })
    }
}

struct Hashing(DefaultHasher);

impl io::Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
