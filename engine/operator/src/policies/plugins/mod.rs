//! Loads the cluster's plugins in the background, so that nothing waits on one but its users.

mod load;
mod settings;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use celgate::{Plugin, PluginLoader, PluginSource, PluginSpec};
use kube::Client;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use self::load::{LoadTask, Outcome};
use super::documents::Document;

/// How long the documents that use a plugin wait for its code. After that they come into force, and
/// are errors under their `failurePolicy` until the code has loaded.
const LOAD_GRACE: Duration = Duration::from_secs(10);
/// How long to wait before repeating what failed.
pub(crate) const RETRY_DELAY: Duration = Duration::from_secs(10);
/// How long a load is kept after a compile last asked for it. Admission can ask before the watch
/// shows the Plugin.
const UNUSED_TTL: Duration = Duration::from_secs(5);
const STILL_LOADING: &str = "it is still being fetched or compiled";

/// Wraps a [`PluginLoader`], adding `configmap://` sources. Its `load` gives what has loaded so far.
pub(crate) struct ClusterPluginLoader {
    inner: Arc<dyn PluginLoader>,
    client: Client,
    runtime: Handle,
    /// Notified when a load has another outcome, or its grace ends.
    changed: Arc<Notify>,
    loads: Mutex<Vec<Load>>,
}

/// The code of one version of a Plugin.
struct Load {
    spec: PluginSpec,
    started: Instant,
    last_asked: Instant,
    outcome: watch::Receiver<Option<Outcome>>,
    _task: AbortOnDropHandle<()>,
}

/// A plugin whose first attempt to load has not ended.
pub(super) struct PendingPlugin {
    pub(super) name: String,
    /// Whether its users should still wait for it.
    pub(super) is_in_grace: bool,
}

/// A loader for one compile, which notes the plugins that it could not give yet.
pub(super) struct RecordingLoader {
    loader: Arc<ClusterPluginLoader>,
    pending: Mutex<Vec<PendingPlugin>>,
}

/// A loader for the admission of one document, which waits for the plugins that the document uses.
/// It blocks, so do not use it from an async task.
pub(crate) struct AdmissionLoader {
    pub(crate) loader: Arc<ClusterPluginLoader>,
    pub(crate) document: Arc<Document>,
    pub(crate) deadline: Instant,
}

/// A loader for a command that compiles once, which waits until each plugin has loaded or failed. It
/// blocks too.
pub(crate) struct WaitingLoader(pub(crate) ClusterPluginLoader);

impl ClusterPluginLoader {
    pub(crate) fn new(inner: Arc<dyn PluginLoader>, client: &Client, changed: Arc<Notify>) -> Self {
        let runtime = Handle::current();
        ClusterPluginLoader {
            inner,
            client: client.clone(),
            runtime,
            changed,
            loads: Mutex::default(),
        }
    }

    /// Drops the code and the ConfigMap watch of each plugin that the compile which began at
    /// `compile_started` did not ask for.
    pub(super) fn drop_unused(&self, compile_started: Instant) {
        lock(&self.loads).retain(|load| load.last_asked + UNUSED_TTL >= compile_started);
    }

    /// The outcome of loading `spec`, and when that load started. The first call starts it.
    fn find_or_start(&self, spec: &PluginSpec) -> (watch::Receiver<Option<Outcome>>, Instant) {
        let mut loads = lock(&self.loads);
        let load = match loads.iter().position(|load| load.spec == *spec) {
            Some(position) => &mut loads[position],
            None => loads.push_mut(self.start(spec)),
        };
        load.last_asked = Instant::now();
        (load.outcome.clone(), load.started)
    }

    fn start(&self, spec: &PluginSpec) -> Load {
        let (sender, outcome) = watch::channel(None);
        let task = LoadTask {
            spec: spec.clone(),
            inner: self.inner.clone(),
            client: self.client.clone(),
            outcome: sender,
            changed: self.changed.clone(),
        };
        let started = Instant::now();
        let task = AbortOnDropHandle::new(self.runtime.spawn(task.run()));
        Load { spec: spec.clone(), started, last_asked: started, outcome, _task: task }
    }

    /// Calls `on_pending` with the start of a load that has no outcome yet.
    fn load_so_far(
        &self,
        spec: &PluginSpec,
        on_pending: impl FnOnce(Instant),
    ) -> Result<Arc<dyn Plugin>, String> {
        if matches!(spec.source, PluginSource::File(_)) {
            return self.inner.load(spec);
        }
        let (outcome, started) = self.find_or_start(spec);
        let outcome = outcome.borrow().clone();
        let plugin = outcome.ok_or(STILL_LOADING).inspect_err(|_| on_pending(started))??;
        Ok(plugin)
    }
}

impl PluginLoader for ClusterPluginLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        self.load_so_far(spec, drop)
    }
}

impl RecordingLoader {
    pub(super) fn new(loader: &Arc<ClusterPluginLoader>) -> Arc<Self> {
        Arc::new(RecordingLoader { loader: loader.clone(), pending: Mutex::default() })
    }

    pub(super) fn take_pending(&self) -> Vec<PendingPlugin> {
        std::mem::take(&mut lock(&self.pending))
    }
}

impl PluginLoader for RecordingLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        self.loader.load_so_far(spec, |started| {
            let is_in_grace = started.elapsed() < LOAD_GRACE;
            lock(&self.pending).push(PendingPlugin { name: spec.name.clone(), is_in_grace });
        })
    }
}

impl PluginLoader for AdmissionLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if matches!(spec.source, PluginSource::File(_)) || !self.document.uses_plugin(&spec.name) {
            return self.loader.load(spec);
        }
        let (mut outcome, started) = self.loader.find_or_start(spec);
        let deadline = self.deadline.min(started + LOAD_GRACE).into();
        let loaded = async {
            tokio::time::timeout_at(deadline, outcome.wait_for(Option::is_some)).await.is_ok()
        };
        self.loader.runtime.block_on(loaded);
        let plugin = outcome.borrow().clone().ok_or(STILL_LOADING)??;
        Ok(plugin.without_cache())
    }
}

impl PluginLoader for WaitingLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if matches!(spec.source, PluginSource::File(_)) {
            return self.0.load(spec);
        }
        let (mut outcome, _) = self.0.find_or_start(spec);
        drop(self.0.runtime.block_on(outcome.wait_for(Option::is_some)));
        let plugin = outcome.borrow().clone().ok_or(STILL_LOADING)??;
        Ok(plugin.without_cache())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
