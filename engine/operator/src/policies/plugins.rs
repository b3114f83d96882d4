//! Loads the cluster's plugins, from a ConfigMap or a registry, and caches them between compiles.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate::{Plugin, PluginLoader, PluginSource, PluginSpec};
use celgate_types::names::is_dns_label;
use kube::Client;
use tempfile::NamedTempFile;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::client::watch_cache::{WatchCache, WatchTarget};
use crate::client::{ApiError, DynamicApi, resources};

/// How long to wait before loading a failed plugin again.
pub(crate) const RETRY_DELAY: Duration = Duration::from_secs(10);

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
    /// The inner [`PluginLoader`] failed, with this message.
    #[error("{0}")]
    Loader(String),
}

type LoadResult = Result<Arc<dyn Plugin>, LoadError>;

/// Wraps a [`PluginLoader`], adding `configmap://` sources and a cache. Loading blocks, so do not
/// call it from an async task.
pub(crate) struct ClusterPluginLoader {
    inner: Arc<dyn PluginLoader>,
    client: Client,
    runtime: Handle,
    /// Notified when a plugin's ConfigMap changes.
    changed: Arc<Notify>,
    by_name: Mutex<HashMap<String, CachedPlugin>>,
}

/// The outcome of a plugin's last load.
struct CachedPlugin {
    spec: PluginSpec,
    /// The module in base64, if it came from a ConfigMap.
    module: Option<String>,
    plugin: LoadResult,
    loaded_at: Instant,
    /// Held only so that a change in the ConfigMap triggers a recompile.
    config_map: Option<WatchCache<()>>,
}

impl ClusterPluginLoader {
    pub(crate) fn new(inner: Arc<dyn PluginLoader>, client: &Client, changed: Arc<Notify>) -> Self {
        ClusterPluginLoader {
            inner,
            client: client.clone(),
            runtime: Handle::current(),
            changed,
            by_name: Mutex::default(),
        }
    }

    /// Drops the cached code and the ConfigMap watch of each plugin that is no longer in use.
    pub(crate) fn retain(&self, is_in_use: impl Fn(&str) -> bool) {
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        by_name.retain(|name, _| is_in_use(name));
    }

    /// Loads the plugin, unless the `previous` load is still valid.
    fn refresh(&self, spec: &PluginSpec, previous: Option<CachedPlugin>) -> CachedPlugin {
        let mut previous = previous.filter(|previous| previous.spec == *spec);
        let config_map = previous.as_mut().and_then(|previous| previous.config_map.take());
        let config_map = config_map.or_else(|| self.watch(&spec.source));
        let is_fresh = |previous: &CachedPlugin| {
            previous.plugin.is_ok() || previous.loaded_at.elapsed() < RETRY_DELAY
        };
        let (module, plugin) = match (self.fetch(&spec.source), previous.filter(is_fresh)) {
            (Ok(module), Some(previous)) if previous.module == module => {
                return CachedPlugin { config_map, ..previous };
            }
            // Keep running the loaded code while the API server is unavailable.
            (Err(LoadError::Api(_)), Some(previous)) if previous.plugin.is_ok() => {
                return CachedPlugin { config_map, ..previous };
            }
            (Err(error), _) => (None, Err(error)),
            (Ok(None), _) => (None, self.inner.load(spec).map_err(LoadError::Loader)),
            (Ok(Some(module)), _) => {
                let plugin = self.load_module(spec, &module);
                (Some(module), plugin)
            }
        };
        CachedPlugin { spec: spec.clone(), module, plugin, loaded_at: Instant::now(), config_map }
    }

    fn watch(&self, source: &PluginSource) -> Option<WatchCache<()>> {
        let PluginSource::ConfigMap { namespace, name, .. } = source else { return None };
        let _runtime_guard = self.runtime.enter();
        let only_name = Some(name.clone());
        let target =
            WatchTarget { only_name, ..WatchTarget::new(resources::config_maps(), namespace) };
        is_dns_label(namespace)
            .then(|| WatchCache::start(&self.client, target, drop, self.changed.clone()))
    }

    /// Reads the module, in base64, from its ConfigMap. Returns `None` for any other kind of
    /// source.
    fn fetch(&self, source: &PluginSource) -> Result<Option<String>, LoadError> {
        let PluginSource::ConfigMap { namespace, name, key } = source else { return Ok(None) };
        let no_config_map =
            || LoadError::NoConfigMap { namespace: namespace.clone(), name: name.clone() };
        if !is_dns_label(namespace) {
            return Err(no_config_map());
        }
        let config_maps = DynamicApi::new(&self.client, resources::config_maps(), namespace);
        let config_map =
            self.runtime.block_on(config_maps.get_opt(name))?.ok_or_else(no_config_map)?;
        let module = config_map.data["binaryData"][key].as_str().ok_or_else(|| {
            LoadError::NoKey { namespace: namespace.clone(), name: name.clone(), key: key.clone() }
        })?;
        Ok(Some(module.to_owned()))
    }

    /// The inner loader takes a path, so the module goes through a temporary file that only this
    /// user can read.
    fn load_module(&self, spec: &PluginSpec, module: &str) -> LoadResult {
        let bytes = BASE64_STANDARD.decode(module).map_err(|_| LoadError::NotBase64)?;
        let mut file = NamedTempFile::new()?;
        file.write_all(&bytes)?;
        let mut from_file = spec.clone();
        from_file.source = PluginSource::File(file.path().to_owned());
        let path = file.path().display().to_string();
        self.inner
            .load(&from_file)
            .map_err(|cause| LoadError::Loader(cause.replace(&path, "the module")))
    }
}

impl PluginLoader for ClusterPluginLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if matches!(spec.source, PluginSource::File(_)) {
            return self.inner.load(spec);
        }
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = self.refresh(spec, by_name.remove(&spec.name));
        let plugin = cached.plugin.as_ref().cloned().map_err(LoadError::to_string);
        by_name.insert(spec.name.clone(), cached);
        plugin
    }
}
