//! Loads the cluster's plugins in the background, so that nothing waits on one but its users.

mod admission;
mod load;
mod running;
mod settings;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use celgate::{Plugin, PluginLoader, PluginSource, PluginSpec};
use kube::Client;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::admission::AdmissionLoader;
use self::load::{LoadTask, Outcome};
pub(crate) use self::running::RunningModules;
pub(super) use self::running::{PendingPlugin, RecordingLoader};
use self::settings::CachingPlugin;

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

    /// Drops a load of `spec` that has failed, so that the next request for it tries afresh.
    pub(crate) fn forget_failure(&self, spec: &PluginSpec) {
        let has_failed = |load: &Load| matches!(*load.outcome.borrow(), Some(Err(_)));
        lock(&self.loads).retain(|load| load.spec != *spec || !has_failed(load));
    }

    /// The outcome of loading `spec`, unless there is none by `deadline` or the end of its grace. It
    /// blocks, so do not call it from an async task.
    fn wait_for(&self, spec: &PluginSpec, deadline: Instant) -> Option<Outcome> {
        let (mut outcome, started) = self.find_or_start(spec);
        let deadline = deadline.min(started + LOAD_GRACE).into();
        self.runtime.block_on(async {
            drop(tokio::time::timeout_at(deadline, outcome.wait_for(Option::is_some)).await);
        });
        outcome.borrow().clone()
    }
}

impl PluginLoader for ClusterPluginLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if is_file(spec) {
            return self.inner.load(spec);
        }
        let outcome = self.find_or_start(spec).0.borrow().clone();
        Ok(code_of(outcome)?)
    }
}

impl PluginLoader for WaitingLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if is_file(spec) {
            return self.0.load(spec);
        }
        let (mut outcome, _) = self.0.find_or_start(spec);
        drop(self.0.runtime.block_on(outcome.wait_for(Option::is_some)));
        let outcome = outcome.borrow().clone();
        Ok(code_of(outcome)?.without_cache())
    }
}

/// Only celgate's own files can name a file, which is loaded at once.
fn is_file(spec: &PluginSpec) -> bool {
    matches!(spec.source, PluginSource::File(_))
}

fn code_of(outcome: Option<Outcome>) -> Result<Arc<CachingPlugin>, String> {
    outcome.ok_or(STILL_LOADING)?.map_err(|failure| failure.message)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
