//! Reloads a value when the files that it was loaded from change.
//!
//! File contents are polled, which works equally for an edit, a rename and the symlink swap of a
//! mounted volume. A reload starts when two polls in a row see the same change, and its result is
//! used only if the files are still the same afterwards. So a load never mixes two versions.

mod snapshot;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{fs, thread};

use arc_swap::ArcSwap;
use celgate::Diagnostic;

use self::snapshot::Snapshot;
use super::metrics::{Metrics, ReloadResult};
use super::{Config, ServeError};

/// A failed load is retried even if the files stay the same, because the cause may be temporary,
/// such as a lack of file descriptors.
const POLLS_BETWEEN_RETRIES: u32 = 120;
const MAX_STARTUP_ATTEMPTS: usize = 10;

/// A value that a [`FileReloader`] can load from files.
pub trait Reloadable: Send + Sync + 'static {
    /// The value's name in logs and in the `source` label of metrics.
    const SOURCE: &'static str;

    /// Called when this value has become the current one, at startup and after each reload.
    fn on_loaded(&self);
}

/// Loads a value. On a reload it is given the current value.
type Load<T> = Box<dyn FnMut(Option<&T>) -> Result<T, Vec<Diagnostic>> + Send>;

/// A failure of the reloading itself, as opposed to one that a [`Load`] function reports.
#[derive(Debug, thiserror::Error)]
enum ReloadError {
    #[error("{0} cannot be reloaded; give a regular file or a folder")]
    NotRereadable(PathBuf),
    #[error("the files of the {0} keep changing while they are read")]
    KeepsChanging(&'static str),
    #[error("{0} is now empty; if that is meant, delete the file")]
    Emptied(PathBuf),
    #[error("celgate failed while loading, which is a bug")]
    Panicked,
}

impl From<ReloadError> for Vec<Diagnostic> {
    fn from(error: ReloadError) -> Self {
        vec![Diagnostic::error(error.to_string())]
    }
}

/// Runs one polling thread for each watched value. The threads stop when this is dropped.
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
        let mut poller = Poller::start(paths, load).map_err(ServeError::Load)?;
        let current = poller.current.clone();
        let interval = self.interval;
        let metrics = self.metrics.clone();
        metrics.init_reload_series(T::SOURCE);
        let (keep_alive, stop) = mpsc::channel();
        self.keep_alive.push(keep_alive);
        thread::Builder::new().name("reload".into()).spawn(move || {
            while stop.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                let Some(reloaded) = poller.poll() else { continue };
                let result =
                    if reloaded.is_ok() { ReloadResult::Success } else { ReloadResult::Failure };
                metrics.count_reload(T::SOURCE, result);
                for problem in reloaded.err().unwrap_or_default() {
                    let problem = problem.to_string();
                    tracing::error!(
                        source = T::SOURCE,
                        problem,
                        "reload failed; the last good version stays"
                    );
                }
            }
        })?;
        Ok(current)
    }
}

/// The reload state of one value.
pub(super) struct Poller<T> {
    pub(super) current: Arc<ArcSwap<T>>,
    paths: Vec<PathBuf>,
    load: Load<T>,
    /// The files from which `current` was loaded.
    loaded: Snapshot,
    /// The files at the last attempt, whether it failed or not.
    attempted: Snapshot,
    /// The files at the last poll.
    polled: Snapshot,
    /// `None` if the last attempt succeeded.
    polls_since_failure: Option<u32>,
}

impl<T: Reloadable> Poller<T> {
    pub(super) fn start(paths: Vec<PathBuf>, mut load: Load<T>) -> Result<Self, Vec<Diagnostic>> {
        paths.iter().try_for_each(|path| check_rereadable(path))?;
        for _ in 0..MAX_STARTUP_ATTEMPTS {
            let polled = Snapshot::take(&paths);
            let value = load(None);
            if Snapshot::take(&paths) == polled {
                let current = Arc::new(ArcSwap::from_pointee(value.inspect(T::on_loaded)?));
                return Ok(Poller {
                    current,
                    paths,
                    load,
                    loaded: polled.clone(),
                    attempted: polled.clone(),
                    polled,
                    polls_since_failure: None,
                });
            }
        }
        Err(ReloadError::KeepsChanging(T::SOURCE).into())
    }

    /// Checks the files once. Returns the result of the reload, or `None` if no reload took place.
    pub(super) fn poll(&mut self) -> Option<Result<(), Vec<Diagnostic>>> {
        let before = std::mem::replace(&mut self.polled, Snapshot::take(&self.paths));
        self.polls_since_failure = self.polls_since_failure.map(|polls| polls.saturating_add(1));
        let retry = self.polls_since_failure >= Some(POLLS_BETWEEN_RETRIES);
        if self.polled != before || (self.polled == self.attempted && !retry) {
            return None;
        }
        let value = self.reload();
        self.polled = Snapshot::take(&self.paths);
        if self.polled != before {
            return None;
        }
        self.attempted = before;
        self.polls_since_failure = value.is_err().then_some(0);
        Some(value.map(|value| {
            self.current.store(Arc::new(value));
            self.current.load().on_loaded();
            self.loaded = self.attempted.clone();
        }))
    }

    fn reload(&mut self) -> Result<T, Vec<Diagnostic>> {
        // `generate > policy.yaml` leaves the file empty while the generator runs. Loading it then
        // would drop its policies.
        if let Some(file) = self.polled.emptied_since(&self.loaded) {
            return Err(ReloadError::Emptied(file.to_owned()).into());
        }
        self.paths.iter().try_for_each(|path| check_rereadable(path))?;
        let current = self.current.load_full();
        catch_unwind(AssertUnwindSafe(|| (self.load)(Some(&current))))
            .unwrap_or_else(|_| Err(ReloadError::Panicked.into()))
    }
}

fn check_rereadable(path: &Path) -> Result<(), ReloadError> {
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
    if is_special || path == Path::new("-") {
        return Err(ReloadError::NotRereadable(path.to_owned()));
    }
    Ok(())
}
