//! Keeps a plugin that is slow to validate its settings from holding up every compile.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use celgate::{Finding, Plugin, PluginAnswer, PluginFunction, PluginHost};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::{RETRY_DELAY, lock};

/// How long a compile waits for the first validation of some settings.
const MAX_WAIT: Duration = Duration::from_millis(100);

/// A plugin that validates settings in the background, and remembers the result.
///
/// Until there is one, the settings count as valid, since admission has validated them before.
pub(super) struct CachingPlugin {
    plugin: Arc<dyn Plugin>,
    /// By check and settings.
    validations: Arc<Mutex<HashMap<(String, String), Validation>>>,
    runtime: Handle,
    /// Notified when a result differs from what was known.
    changed: Arc<Notify>,
}

#[derive(Default)]
struct Validation {
    error: Option<String>,
    /// Set after an error, which may be a timeout on a busy machine.
    retry_at: Option<Instant>,
}

impl CachingPlugin {
    pub(super) fn new(plugin: Arc<dyn Plugin>, changed: Arc<Notify>) -> Self {
        CachingPlugin { plugin, validations: Arc::default(), runtime: Handle::current(), changed }
    }

    pub(super) fn without_cache(&self) -> Arc<dyn Plugin> {
        self.plugin.clone()
    }

    /// The channel closes when the validation has ended.
    fn start_validation(&self, key: (String, String)) -> mpsc::Receiver<()> {
        let (running, ended) = mpsc::channel();
        let plugin = self.plugin.clone();
        let validations = self.validations.clone();
        let changed = self.changed.clone();
        self.runtime.spawn_blocking(move || {
            let error = plugin.validate_settings(&key.0, &key.1).err();
            let retry_at = error.is_some().then(|| Instant::now() + RETRY_DELAY);
            let known =
                lock(&validations).insert(key, Validation { error: error.clone(), retry_at });
            if known.and_then(|known| known.error) != error {
                changed.notify_one();
            }
            drop(running);
        });
        ended
    }
}

impl Plugin for CachingPlugin {
    fn validate_settings(&self, check: &str, settings_json: &str) -> Result<(), String> {
        let key = (check.to_owned(), settings_json.to_owned());
        let mut validations = lock(&self.validations);
        let is_new = !validations.contains_key(&key);
        let retry_at = &mut validations.entry(key.clone()).or_default().retry_at;
        let is_due = retry_at.take_if(|time| *time <= Instant::now()).is_some();
        drop(validations);
        if is_new {
            let _ = self.start_validation(key.clone()).recv_timeout(MAX_WAIT);
        } else if is_due {
            self.start_validation(key.clone());
        }
        lock(&self.validations).get(&key).and_then(|it| it.error.clone()).map_or(Ok(()), Err)
    }

    fn checks(&self) -> &[String] {
        self.plugin.checks()
    }

    fn sha256(&self) -> Option<&str> {
        self.plugin.sha256()
    }

    fn functions(&self) -> &[PluginFunction] {
        self.plugin.functions()
    }

    fn check(
        &self,
        check: &str,
        request_json: &str,
        settings_json: &str,
        host: &dyn PluginHost,
    ) -> Result<Vec<Finding>, String> {
        self.plugin.check(check, request_json, settings_json, host)
    }

    fn mutate(
        &self,
        check: &str,
        request_json: &str,
        settings_json: &str,
        host: &dyn PluginHost,
    ) -> Result<PluginAnswer, String> {
        self.plugin.mutate(check, request_json, settings_json, host)
    }

    fn call(
        &self,
        function: &str,
        arguments_json: &str,
        host: &dyn PluginHost,
    ) -> Result<String, String> {
        self.plugin.call(function, arguments_json, host)
    }
}
