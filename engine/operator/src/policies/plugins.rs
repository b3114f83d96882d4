//! Loads plugins whose code is in a ConfigMap, and remembers what has been loaded.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate::{Plugin, PluginLoader, PluginSource, PluginSpec};
use kube::Client;
use kube::api::DynamicObject;
use tempfile::NamedTempFile;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::client::dynamic::{self as api, Objects};
use crate::client::watch_cache::{Mirror, Target};
use crate::settings::is_label;

/// How long a plugin that did not load is left before the next try.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_secs(10);

type Code = Result<Arc<dyn Plugin>, String>;

/// Its methods block, so it must be used off the async workers.
pub(crate) struct Plugins {
    inner: Arc<dyn PluginLoader>,
    client: Client,
    runtime: Handle,
    /// Told when a plugin's ConfigMap changes.
    changed: Arc<Notify>,
    by_name: Mutex<HashMap<String, Remembered>>,
}

struct Remembered {
    spec: PluginSpec,
    /// The module in base64, if it came from a ConfigMap.
    module: Option<String>,
    code: Code,
    loaded_at: Instant,
    config_map: Option<Mirror<()>>,
}

impl Plugins {
    pub(crate) fn new(inner: Arc<dyn PluginLoader>, client: &Client, changed: Arc<Notify>) -> Self {
        let (client, runtime) = (client.clone(), Handle::current());
        Plugins { inner, client, runtime, changed, by_name: Mutex::default() }
    }

    /// Frees the code, and ends the watch, of every other plugin.
    pub(crate) fn keep_only(&self, is_in_force: impl Fn(&str) -> bool) {
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        by_name.retain(|name, _| is_in_force(name));
    }

    fn refresh(&self, spec: &PluginSpec, earlier: Option<Remembered>) -> Remembered {
        let mut earlier = earlier.filter(|earlier| earlier.spec == *spec);
        let config_map = earlier.as_mut().and_then(|earlier| earlier.config_map.take());
        let config_map = config_map.or_else(|| self.watch(&spec.source));
        let is_fresh = |earlier: &Remembered| {
            earlier.code.is_ok() || earlier.loaded_at.elapsed() < RETRY_PAUSE
        };
        let (module, code) = match (self.fetch(&spec.source), earlier.filter(is_fresh)) {
            (Ok(module), Some(earlier)) if earlier.module == module => {
                return Remembered { config_map, ..earlier };
            }
            // An API server that is away is no reason to stop running what was loaded.
            (Err(Unfetched::Unknown(_)), Some(earlier)) if earlier.code.is_ok() => {
                return Remembered { config_map, ..earlier };
            }
            (Err(Unfetched::Unknown(cause) | Unfetched::Missing(cause)), _) => (None, Err(cause)),
            (Ok(None), _) => (None, self.inner.load(spec)),
            (Ok(Some(module)), _) => {
                let code = self.load_module(spec, &module);
                (Some(module), code)
            }
        };
        Remembered { spec: spec.clone(), module, code, loaded_at: Instant::now(), config_map }
    }

    fn watch(&self, source: &PluginSource) -> Option<Mirror<()>> {
        let PluginSource::ConfigMap { namespace, name, .. } = source else { return None };
        let _on_the_runtime = self.runtime.enter();
        let only_name = Some(name.clone());
        let target = Target { only_name, ..Target::new(config_maps(), namespace) };
        is_label(namespace).then(|| Mirror::start(&self.client, target, drop, self.changed.clone()))
    }

    /// The module in base64; `None` if the source is no ConfigMap.
    fn fetch(&self, source: &PluginSource) -> Result<Option<String>, Unfetched> {
        let PluginSource::ConfigMap { namespace, name, key } = source else { return Ok(None) };
        let missing =
            |what: String| Unfetched::Missing(format!("the ConfigMap {namespace}/{name} {what}"));
        let objects =
            is_label(namespace).then(|| Objects::new(&self.client, config_maps(), namespace));
        let found = objects.map_or(Ok(None), |objects| self.runtime.block_on(objects.find(name)));
        let found: DynamicObject = found
            .map_err(Unfetched::Unknown)?
            .ok_or_else(|| missing("does not exist".to_owned()))?;
        let module = found.data["binaryData"][key].as_str();
        let module = module.ok_or_else(|| missing(format!("has no {key:?} in its binaryData")))?;
        Ok(Some(module.to_owned()))
    }

    /// A loader reads files, so the module is in one, which only this user can read, while it loads.
    fn load_module(&self, spec: &PluginSpec, module: &str) -> Code {
        let bytes = BASE64_STANDARD.decode(module).map_err(|_| "the module is not in base64")?;
        let file = NamedTempFile::new().and_then(|mut file| file.write_all(&bytes).map(|()| file));
        let file = file.map_err(|error| format!("cannot write a temporary file: {error}"))?;
        let mut from_file = spec.clone();
        from_file.source = PluginSource::File(file.path().to_owned());
        let path = file.path().display().to_string();
        self.inner.load(&from_file).map_err(|cause| cause.replace(&path, "the module"))
    }
}

enum Unfetched {
    Missing(String),
    /// There was no telling.
    Unknown(String),
}

impl PluginLoader for Plugins {
    fn load(&self, spec: &PluginSpec) -> Code {
        if matches!(spec.source, PluginSource::File(_)) {
            return self.inner.load(spec);
        }
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        let remembered = self.refresh(spec, by_name.remove(&spec.name));
        let code = remembered.code.clone();
        by_name.insert(spec.name.clone(), remembered);
        code
    }
}

fn config_maps() -> kube::api::ApiResource {
    api::resource("v1", "ConfigMap", "configmaps")
}
