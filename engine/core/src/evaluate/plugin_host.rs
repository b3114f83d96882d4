//! Calls into plugins: their deadlines, their lookups, and keeping Secrets out of what they say.

use std::cell::OnceCell;
use std::fmt;
use std::time::{Duration, Instant};

use celgate_cel::{Error, REDACTED, Value, json};

use super::activation::Activation;
use super::plugin_time::Group;
use super::scrub::{hidden_strings, scrub};
use crate::document::Diagnostic;
use crate::lookup::{Collection, LoadedPlugin, LookupError, Object, Plugin, PluginHost};

const MAX_LOOKUP_BYTES: usize = 32 << 20;

/// Why a call of a plugin gave no result. The text may quote a Secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// The [`Plugin`]'s own message.
    #[error("{0}")]
    Plugin(String),
    #[error("its answer is malformed: {0}")]
    MalformedAnswer(Diagnostic),
    #[error("its finding has the malformed path {0:?}")]
    MalformedPath(String),
}

/// What one call of a plugin may ask for. Its errors are text for the plugin to read.
pub(super) struct Host<'h, 'a, 'r> {
    activation: &'h Activation<'a, 'r>,
    plugin: &'h LoadedPlugin,
    deadline: Instant,
    /// Set by a lookup whose answer is not known, even if the plugin ignores the error.
    unknown: OnceCell<Error>,
    sent_secrets: OnceCell<Vec<&'a str>>,
}

impl<'a, 'r> Activation<'a, 'r> {
    /// Makes one call. The error names the plugin, and is safe to show.
    pub(super) fn with_plugin<T>(
        &self,
        plugin: &LoadedPlugin,
        call: impl FnOnce(&dyn Plugin, &Host<'_, 'a, 'r>) -> Result<T, CallError>,
    ) -> Result<T, Error> {
        let name = &plugin.spec.name;
        let fail = |problem: fmt::Arguments<'_>| {
            self.lookups.failed_plugins.borrow_mut().push(name.clone());
            Error::new(format!("the plugin '{name}' {problem}"))
        };
        let code =
            plugin.code.as_ref().map_err(|error| fail(format_args!("did not load: {error}")))?;
        let now = Instant::now();
        let group = Group::of(self.enforcement, self.policy, name);
        let request_left = (self.lookups.cluster.deadline())
            .map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(now));
        let time = &self.lookups.plugin_time;
        let left = time.left(&group, self.policy.plugins.shared_timeout(), request_left);
        if left.is_zero() {
            return Err(fail(format_args!(
                "was not run: this request's plugins are past their shared deadline"
            )));
        }
        let host = Host {
            activation: self,
            plugin,
            deadline: now + left.min(plugin.spec.timeout),
            unknown: OnceCell::new(),
            sent_secrets: OnceCell::new(),
        };
        let outcome = call(&**code, &host);
        time.spend(group, now.elapsed());
        if let Some(unknown) = host.unknown.get() {
            return Err(unknown.clone());
        }
        outcome.map_err(|error| match host.handles_secret() {
            true => fail(format_args!("failed: {REDACTED}, since it could show a Secret's data")),
            false => fail(format_args!("failed: {error}")),
        })
    }

    /// Answers `plugins.NAME.function(…)`.
    pub(super) fn call_plugin(&self, dotted: &str, arguments: &str) -> Result<Value<'r>, Error> {
        let (plugin, function) = self
            .policy
            .plugins
            .function(dotted)
            .ok_or_else(|| Error::new(format!("there is no function {dotted}")))?;
        // A call that ran out of one group's time may succeed in another's.
        let group = Group::of(self.enforcement, self.policy, &plugin.spec.name);
        let answer = self.lookups.get_or_ask(format!("{group:?} {dotted} {arguments}"), || {
            let answer = self.with_plugin(plugin, |code, host| {
                let answer = code.call(function, arguments, host).map_err(CallError::Plugin)?;
                let gives_uints = (code.functions().iter())
                    .any(|declared| declared.name == function && declared.result.contains("uint"));
                (gives_uints.then(|| Object::from_uints(&answer)).flatten())
                    .map_or_else(|| Object::from_json(&answer), Ok)
                    .map_err(CallError::MalformedAnswer)
            });
            Ok(self.lookups.keep(answer.map_err(|error| match error.is_unknown() {
                true => LookupError::Unknown(error.to_string()),
                false => LookupError::Failed(error.to_string()),
            })?))
        });
        answer.map_err(|error| error.to_rule_error(error.to_string()))
    }
}

impl<'a> Host<'_, 'a, '_> {
    /// The secret strings that the call may have seen, in the request or through lookups.
    fn secrets(&self) -> Vec<&'a str> {
        let Activation { object, old_object, lookups, .. } = *self.activation;
        let looked_up = hidden_strings(lookups.secrets.borrow().iter().copied());
        let sent = self.sent_secrets.get_or_init(|| hidden_strings([object, old_object]));
        [&sent[..], &looked_up].concat()
    }

    /// `message` without the values of the Secrets that the call may have seen.
    pub(super) fn scrub(&self, message: String) -> String {
        scrub(message, &self.secrets())
    }

    fn refuse(&self, error: Error) -> String {
        if error.is_unknown() {
            self.unknown.get_or_init(|| error.clone());
        }
        error.to_string()
    }

    fn look_up(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        find: impl FnOnce(&Collection<'_>) -> Result<Value<'a>, LookupError>,
    ) -> Result<Option<String>, String> {
        if !self
            .plugin
            .lookups
            .iter()
            .any(|listed| (listed.0.as_str(), listed.1.as_str()) == (api_version, kind))
        {
            return Err(format!(
                "it may not look up {kind} in {api_version}, which the Plugin's `spec.lookups` does not list"
            ));
        }
        let failed = |error: LookupError| {
            self.refuse(error.to_rule_error(format!("cannot look up {kind}: {error}")))
        };
        let resource = self.activation.lookups.resource(api_version, kind).map_err(failed)?;
        let resource =
            resource.ok_or_else(|| format!("no resource is known for {kind} in {api_version}"))?;
        match find(&Collection::new(
            api_version,
            &resource.plural,
            if resource.namespaced { namespace } else { "" },
        ))
        .map_err(failed)?
        {
            Value::Null => Ok(None),
            found => json::to_string(
                found.wholly_known().map_err(|error| self.refuse(error))?,
                MAX_LOOKUP_BYTES,
            )
            .map(Some)
            .ok_or_else(|| "the lookup's answer is larger than the limit of 32 MiB".to_owned()),
        }
    }
}

impl PluginHost for Host<'_, '_, '_> {
    fn deadline(&self) -> Instant {
        self.deadline
    }

    fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<String>, String> {
        self.look_up(api_version, kind, namespace, |collection| {
            self.activation.lookups.get(collection, name)
        })
    }

    fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Result<String, String> {
        let list = self.look_up(api_version, kind, namespace, |collection| {
            self.activation.lookups.list(collection).map(Value::List)
        });
        list.map(Option::unwrap_or_default)
    }

    fn handles_secret(&self) -> bool {
        !self.secrets().is_empty()
    }
}
