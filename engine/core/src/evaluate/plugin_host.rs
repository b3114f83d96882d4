//! Calls into plugins: their deadlines, their lookups, and keeping Secrets out of what they say.

use std::cell::OnceCell;
use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use celgate_cel::{Error, REDACTED, Value, json};

use super::activation::Activation;
use super::plugin_time::Group;
use super::scrub::{hidden_strings, scrub};
use crate::decision::PluginLine;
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
    /// What may be shown of an error that could otherwise quote a Secret.
    kept_in_error: OnceCell<String>,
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
        let request_left = (self.lookups.deadline)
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
            kept_in_error: OnceCell::new(),
        };
        let outcome = call(&**code, &host);
        time.spend(group, now.elapsed());
        if let Some(unknown) = host.unknown.get() {
            return Err(unknown.clone());
        }
        outcome.map_err(|error| {
            if !host.handles_secret() {
                return fail(format_args!("failed: {error}"));
            }
            let kept = host.kept_in_error.get().map(|part| host.scrub(format!("{part}: ")));
            let kept = kept.unwrap_or_default();
            fail(format_args!("failed: {kept}{REDACTED}, since it could show a Secret's data"))
        })
    }

    /// Answers `plugins.NAME.function(…)`, or a call of a native function.
    pub(super) fn call_function(&self, dotted: &str, arguments: &str) -> Result<Value<'r>, Error> {
        let plugins = &self.policy.plugins;
        if let Some(native) = plugins.native.iter().find(|native| native.declared.name == dotted) {
            return self.remember(format!("{dotted} {arguments}"), || {
                let answer = native.call(arguments).map_err(CallError::Plugin);
                let answer = answer.and_then(|json| read_result(&json, &native.declared.result));
                answer.map_err(|error| Error::new(format!("{dotted} failed: {error}")))
            });
        }
        let (plugin, function) = plugins
            .function(dotted)
            .ok_or_else(|| Error::new(format!("there is no function {dotted}")))?;
        // A call that ran out of one group's time may succeed in another's.
        let group = Group::of(self.enforcement, self.policy, &plugin.spec.name);
        self.remember(format!("{group:?} {dotted} {arguments}"), || {
            self.with_plugin(plugin, |code, host| {
                let answer = code.call(function, arguments, host).map_err(CallError::Plugin)?;
                let declared = code.functions().iter().find(|it| it.name == function);
                read_result(&answer, declared.map_or("dyn", |declared| &declared.result))
            })
        })
    }

    /// Makes `call` only once in a request.
    fn remember(
        &self,
        key: String,
        call: impl FnOnce() -> Result<Object, Error>,
    ) -> Result<Value<'r>, Error> {
        let answer = self.lookups.get_or_ask(key, || {
            Ok(self.lookups.keep(call().map_err(|error| match error.is_unknown() {
                true => LookupError::Unknown(error.to_string()),
                false => LookupError::Failed(error.to_string()),
            })?))
        });
        answer.map_err(|error| error.to_rule_error(error.to_string()))
    }
}

fn read_result(json: &str, declared_type: &str) -> Result<Object, CallError> {
    let with_uints = declared_type.contains("uint").then(|| Object::from_uints(json)).flatten();
    with_uints.map_or_else(|| Object::from_json(json), Ok).map_err(CallError::MalformedAnswer)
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
        let namespace = if resource.namespaced { namespace } else { "" };
        let collection = Collection::new(api_version, &resource.plural, namespace);
        self.to_json(find(&collection).map_err(failed)?)
    }

    fn to_json(&self, answer: Value<'_>) -> Result<Option<String>, String> {
        match answer {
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

    fn now(&self) -> SystemTime {
        self.activation.lookups.now()
    }

    fn namespace(&self) -> Result<Option<String>, String> {
        self.to_json(self.activation.namespace_object().map_err(|error| self.refuse(error))?)
    }

    fn log(&self, line: &str) {
        let Activation { lookups, policy, .. } = *self.activation;
        if lookups.is_offline() {
            let text = format!("the plugin '{}' logs: {line}", self.plugin.spec.name);
            let line = PluginLine { policy: policy.name.clone(), text: self.scrub(text) };
            lookups.plugin_log.borrow_mut().push(line);
        }
    }

    fn keep_in_error(&self, part: &str) {
        self.kept_in_error.get_or_init(|| part.to_owned());
    }
}
