//! Recording. A review's thread only copies the body into a queue; another thread does the rest.

mod encode;
mod queue;
mod redact;
mod store;
mod witness;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use celgate::{Cluster, Decision, Engine, ReviewError};
use prometheus_client::registry::Registry;

use self::encode::Pending;
use self::queue::{Item, Queue};
use self::store::Store;
use self::witness::Witness;
use self::writer::{Counters, Writer};
use super::format::Rule;
use super::{Cause, Violation};

const LEAST_CAP: u64 = 1 << 20;
/// A disk that hangs must not keep the process from exiting.
const LONGEST_CLOSE: Duration = Duration::from_secs(5);
/// Redaction recurses as deep as a review nests.
const STACK_BYTES: usize = 16 << 20;

/// What to record, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// It is made if it is missing. Replicas may share one.
    pub folder: PathBuf,
    /// The cap on all segments in the folder: 1 GiB by default, and at least 1 MiB.
    pub most_bytes: u64,
    /// Writes the values of ConfigMaps, which are redacted by default.
    pub keep_config_maps: bool,
    /// Writes literal values of environment variables, which are redacted by default.
    pub keep_env: bool,
    pub(super) queue_bytes: usize,
}

impl Settings {
    /// The defaults, for this folder.
    pub fn new(folder: impl Into<PathBuf>) -> Settings {
        Settings {
            folder: folder.into(),
            most_bytes: 1 << 30,
            keep_config_maps: false,
            keep_env: false,
            queue_bytes: 32 << 20,
        }
    }
}

/// An open journal, to which a webhook records its requests. Clones write to the same journal.
#[derive(Clone)]
pub struct Journal {
    queue: Arc<Queue>,
    counters: Arc<Counters>,
}

impl Journal {
    /// Starts a run. It fails if the folder cannot be used, but not because the disk is full.
    pub fn open(settings: &Settings) -> io::Result<Journal> {
        if settings.most_bytes < LEAST_CAP {
            return Err(io::Error::other("its size must be at least 1Mi"));
        }
        handle_file_size_signal();
        let journal =
            Journal { queue: Arc::new(Queue::new(settings.queue_bytes)), counters: Arc::default() };
        let writer = Writer::new(Store::open(settings)?, settings, journal.counters.clone());
        let (queue, builder) = (journal.queue.clone(), thread::Builder::new());
        builder.name("journal".into()).stack_size(STACK_BYTES).spawn(move || writer.run(&queue))?;
        tracing::info!(folder = &*settings.folder.to_string_lossy(), "recording to the journal");
        Ok(journal)
    }

    /// Writes what is queued, and marks the run as stopped. Without this it reads as a crash.
    pub fn close(&self) {
        if !self.queue.close(LONGEST_CLOSE) {
            tracing::warn!("the journal could not be finished in time");
        }
    }

    /// Starts the period that the journal covers. Call it when the webhook becomes ready. The first
    /// recorded request has the same effect.
    pub fn mark_ready(&self) {
        self.queue.begin();
    }

    /// Calls [`Engine::review`], and records the request, its lookups and its verdict.
    pub fn review<'e>(
        &self,
        engine: &'e Engine,
        body: &[u8],
        cluster: &dyn Cluster,
    ) -> Result<Decision<'e>, ReviewError> {
        let witness = Witness::new(cluster);
        let decision = engine.review(body, &witness)?;
        let violations = decision.results().iter().filter(|result| result.is_violation());
        let mut violations = Vec::from_iter(violations.map(|result| Violation {
            policy: result.policy().to_owned(),
            outcome: result.outcome().to_string(),
            action: result.action().to_string(),
        }));
        violations.dedup();
        let (clock, allowed) = (witness.now().into(), decision.allowed());
        let lookups = witness.into_lookups();
        self.queue.push_request(Pending {
            body: body.to_vec(),
            clock,
            allowed,
            violations,
            lookups,
        });
        Ok(decision)
    }

    /// Records a gap for a request that got no verdict, as the API server may have admitted it.
    pub fn record_no_verdict(&self) {
        self.queue.lose(Cause::NoVerdict);
    }

    /// Records which requests the API server sends to a webhook that is registered for `engine`.
    pub fn record_registration(&self, engine: &Engine) {
        let rules = engine.interests().into_iter().map(Rule::of);
        self.queue.push(Item::Registered(rules.collect()));
    }

    /// Adds the counters of recorded and lost requests to `registry`.
    pub fn register_metrics(&self, registry: &mut Registry) {
        let Counters { recorded, lost } = &*self.counters;
        registry.register("journal_recorded", "Requests written to the journal", recorded.clone());
        registry.register("journal_lost", "Requests missing from the journal", lost.clone());
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Journal").finish_non_exhaustive()
    }
}

/// Under `ulimit -f`, a write past the limit kills the process unless SIGXFSZ is handled. With a
/// handler, the write fails and the journal records a gap.
fn handle_file_size_signal() {
    #[cfg(unix)]
    drop(signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default()));
}
