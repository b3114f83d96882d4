//! The task that loads one plugin, from a ConfigMap or a registry, and keeps it up to date.

use std::io::{self, Write};
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate::internal::PluginFailure;
use celgate::{Plugin, PluginLoader, PluginSource, PluginSpec};
use celgate_types::names::is_dns_label;
use kube::Client;
use tempfile::NamedTempFile;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::settings::CachingPlugin;
use super::{LOAD_GRACE, RETRY_DELAY};
use crate::client::watch_cache::{WatchCache, WatchTarget};
use crate::client::{self, ApiError, DynamicApi, resources};

/// The code, or why it did not load.
pub(super) type Outcome = Result<Arc<CachingPlugin>, PluginFailure>;

/// Why a plugin did not load.
#[derive(Debug, thiserror::Error)]
enum LoadError {
    /// The ConfigMap could not be read, so its module may be unchanged.
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("the ConfigMap {namespace}/{name} does not exist")]
    NoConfigMap { namespace: String, name: String },
    #[error("the ConfigMap {namespace}/{name} has no {key:?} in its binaryData")]
    NoKey { namespace: String, name: String, key: String },
    #[error("the module is not in base64")]
    NotBase64,
    #[error("cannot write a temporary file: {0}")]
    TempFile(#[from] io::Error),
    /// The inner [`PluginLoader`] refused a ConfigMap's module, with this message.
    #[error("{0}")]
    Module(String),
    #[error("{}", .0.message)]
    Pull(PluginFailure),
    #[error("celgate failed while loading it, which is a bug")]
    Panicked,
}

pub(super) struct LoadTask {
    pub(super) spec: PluginSpec,
    pub(super) inner: Arc<dyn PluginLoader>,
    pub(super) client: Client,
    /// `None` until the first attempt ends. During a later attempt, the last outcome stays.
    pub(super) outcome: watch::Sender<Option<Outcome>>,
    pub(super) changed: Arc<Notify>,
}

impl LoadTask {
    pub(super) async fn run(self) {
        let end_grace = async {
            sleep(LOAD_GRACE).await;
            if self.outcome.borrow().is_none() {
                self.changed.notify_one();
            }
        };
        tokio::join!(self.keep_loaded(), end_grace);
    }

    /// Runs for ever. Loads again when the ConfigMap changes, and after a failure.
    async fn keep_loaded(&self) {
        let config_map_changed = Arc::new(Notify::new());
        let _watch = self.watch(config_map_changed.clone());
        // What `fetch` gave for the code that is running.
        let mut running = None;
        loop {
            let fetched = self.fetch().await;
            let must_retry = fetched.is_err();
            match fetched {
                Ok(module) if running.as_ref() == Some(&module) => {}
                // Keep running the loaded code while the API server is unavailable.
                Err(LoadError::Api(_)) if running.is_some() => {}
                Ok(module) => {
                    running = self.publish(self.load(module.clone()).await).then_some(module)
                }
                Err(error) => {
                    self.publish(Err(error));
                    running = None;
                }
            }
            tokio::select! {
                () = config_map_changed.notified() => {}
                () = sleep(RETRY_DELAY), if must_retry || running.is_none() => {}
            }
        }
    }

    /// Returns whether the plugin loaded.
    fn publish(&self, loaded: Result<Arc<dyn Plugin>, LoadError>) -> bool {
        let is_loaded = loaded.is_ok();
        let outcome = loaded
            .map(|plugin| Arc::new(CachingPlugin::new(plugin, self.changed.clone())))
            .map_err(|error| match error {
                LoadError::Pull(failure) => failure,
                // A ConfigMap may be written just after its Plugin.
                error => PluginFailure { message: error.to_string(), is_permanent: false },
            });
        let cause = outcome.as_ref().err().cloned();
        let previous = self.outcome.send_replace(Some(outcome));
        if is_loaded || previous.and_then(Result::err) != cause {
            self.changed.notify_one();
        }
        is_loaded
    }

    fn watch(&self, changed: Arc<Notify>) -> Option<WatchCache<()>> {
        let PluginSource::ConfigMap { namespace, name, .. } = &self.spec.source else {
            return None;
        };
        let only_name = Some(name.clone());
        let target =
            WatchTarget { only_name, ..WatchTarget::new(resources::config_maps(), namespace) };
        is_dns_label(namespace).then(|| WatchCache::start(&self.client, target, drop, changed))
    }

    /// Reads the module, in base64, from its ConfigMap. Returns `None` for any other kind of
    /// source.
    async fn fetch(&self) -> Result<Option<Arc<str>>, LoadError> {
        let PluginSource::ConfigMap { namespace, name, key } = &self.spec.source else {
            return Ok(None);
        };
        let no_config_map =
            || LoadError::NoConfigMap { namespace: namespace.clone(), name: name.clone() };
        if !is_dns_label(namespace) {
            return Err(no_config_map());
        }
        let config_maps = DynamicApi::new(&self.client, resources::config_maps(), namespace);
        let config_map =
            client::promptly(config_maps.get_opt(name)).await?.ok_or_else(no_config_map)?;
        let module = config_map.data["binaryData"][key].as_str().ok_or_else(|| {
            LoadError::NoKey { namespace: namespace.clone(), name: name.clone(), key: key.clone() }
        })?;
        Ok(Some(module.into()))
    }

    async fn load(&self, module: Option<Arc<str>>) -> Result<Arc<dyn Plugin>, LoadError> {
        let inner = self.inner.clone();
        let spec = self.spec.clone();
        let load = move || match module {
            Some(module) => load_module(&*inner, spec, &module),
            None => inner.try_load(&spec).map_err(LoadError::Pull),
        };
        spawn_blocking(load).await.map_err(|_| LoadError::Panicked)?
    }
}

/// A loader takes a path, so the module goes through a temporary file that only this user can read.
fn load_module(
    loader: &dyn PluginLoader,
    mut spec: PluginSpec,
    module: &str,
) -> Result<Arc<dyn Plugin>, LoadError> {
    let bytes = BASE64_STANDARD.decode(module).map_err(|_| LoadError::NotBase64)?;
    let mut file = NamedTempFile::new()?;
    file.write_all(&bytes)?;
    spec.source = PluginSource::File(file.path().to_owned());
    let path = file.path().display().to_string();
    loader.load(&spec).map_err(|cause| LoadError::Module(cause.replace(&path, "the module")))
}
