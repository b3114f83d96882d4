//! Records requests. A review's thread only copies the request into a queue. A writer thread
//! redacts it and writes it, so admission never waits for the disk.

mod encode;
mod patch;
mod queue;
mod recording_cluster;
mod redact;
mod store;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use celgate::internal::Conversion;
use celgate::{Cluster, Decision, Engine, ReviewError};
use prometheus_client::registry::Registry;

use self::encode::PendingRequest;
use self::patch::PendingMutation;
use self::queue::{Item, Queue};
use self::recording_cluster::RecordingCluster;
use self::store::SegmentStore;
use self::writer::{Counters, Writer};
use super::Cause;
use super::format::WebhookRule;

const MIN_CAP_BYTES: u64 = 1 << 20;
/// How long [`Journal::close`] waits, so that a hung disk cannot keep the process from exiting.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// The writer thread's stack. Redaction recurses as deeply as a request's JSON is nested.
const STACK_BYTES: usize = 16 << 20;

/// What to record, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The folder for the segments, which is created if it is missing. Replicas may share one.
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
    /// Returns the default settings for a journal in `folder`.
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
    /// Starts a run and its writer thread.
    ///
    /// Fails if the folder cannot be used. A full disk is not an error, because admission must go
    /// on.
    pub fn open(settings: &Settings) -> io::Result<Journal> {
        if settings.most_bytes < MIN_CAP_BYTES {
            return Err(io::Error::other("its size must be at least 1Mi"));
        }
        handle_file_size_signal();
        let journal =
            Journal { queue: Arc::new(Queue::new(settings.queue_bytes)), counters: Arc::default() };
        let writer = Writer::new(SegmentStore::open(settings)?, settings, journal.counters.clone());
        let queue = journal.queue.clone();
        let builder = thread::Builder::new().name("journal".into()).stack_size(STACK_BYTES);
        builder.spawn(move || writer.run(&queue))?;
        tracing::info!(folder = &*settings.folder.to_string_lossy(), "recording to the journal");
        Ok(journal)
    }

    /// Writes what is queued, and marks the run as stopped. A run that is not closed is later
    /// reported as a crash.
    pub fn close(&self) {
        if !self.queue.close(CLOSE_TIMEOUT) {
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
        self.review_with(engine, body, Conversion::ByCelgate, cluster)
    }

    /// [`Journal::review`], with a choice of who converts between versions.
    #[doc(hidden)]
    pub fn review_with<'e>(
        &self,
        engine: &'e Engine,
        body: &[u8],
        conversion: Conversion<'_>,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'e>, ReviewError> {
        let recording_cluster = RecordingCluster::new(cluster);
        let decision = engine.review_with(body, &[], conversion, &recording_cluster)?;
        let is_after_mutation = engine.is_for_mutating_webhook(body, cluster);
        let pending = PendingRequest::new(body, &decision, recording_cluster);
        self.queue.push_request(PendingRequest { is_after_mutation, ..pending });
        Ok(decision)
    }

    /// Calls [`Engine::review_mutating`], and records the request, its lookups and its patch.
    pub fn review_mutating<'e>(
        &self,
        engine: &'e Engine,
        body: &[u8],
        cluster: &dyn Cluster,
    ) -> Result<Decision<'e>, ReviewError> {
        let recording_cluster = RecordingCluster::new(cluster);
        let decision = engine.review_mutating(body, &recording_cluster)?;
        let pending = PendingRequest::new(body, &decision, recording_cluster);
        self.queue.push_request(PendingRequest {
            mutation: Some(PendingMutation::of(&decision)),
            ..pending
        });
        Ok(decision)
    }

    /// Records a gap for a request that got no verdict, as the API server may have admitted it.
    pub fn record_no_verdict(&self) {
        self.queue.record_loss(Cause::NoVerdict);
    }

    /// Records which requests the API server sends to a webhook that is registered for `engine`.
    pub fn record_registration(&self, engine: &Engine) {
        let rules = engine.interests().into_iter().map(WebhookRule::new);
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
