//! What a policy may ask of Kubewarden's host: logging, and getting and listing objects.

use std::time::Instant;

use celgate::PluginHost;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tracing::Level;
use wasmtime::Result;

use super::selector::Selector;
use super::wapc::{Host, Reply};
use crate::error::CallError;
use crate::sandbox::{MAX_TEXT_BYTES, text};

const MAX_LOOKUP_BYTES: usize = 64 << 10;

/// Why a policy's request to the host was not understood or not finished.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LookupError {
    #[error(
        "it uses the capability {0}, and celgate offers only logging and Kubernetes get and list"
    )]
    UnsupportedCapability(String),
    #[error("its lookup is larger than the limit of 64 KiB")]
    TooLarge,
    #[error("its lookup is malformed: {0}")]
    Malformed(serde_json::Error),
    #[error("its lookup is malformed: missing field `name`")]
    MissingName,
    #[error("cannot read its label selector {0:?}")]
    LabelSelector(String),
    #[error("cannot read its field selector {0:?}")]
    FieldSelector(String),
    #[error("cannot read what was listed: {0}")]
    UnreadableList(serde_json::Error),
    #[error("it ran out of time in a lookup")]
    Timeout,
}

/// A get or a list. `disable_cache` and `field_masks` are ignored: they tune Kubewarden's cache.
#[derive(Deserialize)]
struct Lookup {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
    label_selector: Option<String>,
    field_selector: Option<String>,
}

/// Runs the capability `name`. Only a missing object is reported to the guest. Any other error ends
/// the call, since a policy might ignore the error and accept the request.
pub(super) fn answer(host: &mut Host, name: &str, payload: &[u8]) -> Result<Reply> {
    match name {
        "kubewarden/tracing/log" => {
            let (level, line) = log_event(payload).unwrap_or_else(|| (Level::INFO, text(payload)));
            host.log(level, &line);
            Ok(Reply::Response(Vec::new()))
        }
        "kubewarden/kubernetes/get_resource" => {
            host.look_up(|cluster| Lookup::read(payload)?.get(cluster))
        }
        "kubewarden/kubernetes/list_resources_all"
        | "kubewarden/kubernetes/list_resources_by_namespace" => {
            host.look_up(|cluster| Lookup::read(payload)?.list(cluster).map(Reply::Response))
        }
        _ => Err(CallError::from(LookupError::UnsupportedCapability(name.to_owned())).into()),
    }
}

fn log_event(payload: &[u8]) -> Option<(Level, String)> {
    let payload = payload.get(..MAX_TEXT_BYTES).unwrap_or(payload);
    let mut fields: Map<String, Value> = serde_json::from_slice(payload).ok()?;
    let level = match fields.remove("level").as_ref().and_then(Value::as_str) {
        Some("trace" | "debug") => Level::DEBUG,
        Some("warn" | "warning") => Level::WARN,
        Some("error" | "fatal") => Level::ERROR,
        _ => Level::INFO,
    };
    let message = fields.remove("message")?;
    let details = fields.iter().map(|(key, value)| format!(" {key}={value}"));
    Some((level, message.as_str()?.to_owned() + &String::from_iter(details)))
}

impl Lookup {
    fn read(payload: &[u8]) -> Result<Lookup, LookupError> {
        if payload.len() > MAX_LOOKUP_BYTES {
            return Err(LookupError::TooLarge);
        }
        serde_json::from_slice(payload).map_err(LookupError::Malformed)
    }

    fn get(&self, cluster: &dyn PluginHost) -> Result<Reply, CallError> {
        let Lookup { api_version, kind, .. } = self;
        let name = self.name.as_deref().ok_or(LookupError::MissingName)?;
        let namespace = self.namespace.as_deref().unwrap_or_default();
        let found = cluster.get(api_version, kind, namespace, name).map_err(CallError::Host)?;
        Ok(match found {
            Some(object) => Reply::Response(object.into_bytes()),
            // Policies tell a missing object from a failure by how Kubewarden's message starts.
            None => Reply::Error(format!(
                "Cannot find {api_version}/{kind} named '{name}' inside of namespace '{namespace}'"
            )),
        })
    }

    fn list(&self, cluster: &dyn PluginHost) -> Result<Vec<u8>, CallError> {
        let Lookup { api_version, kind, namespace, .. } = self;
        let selector = Selector::parse(
            self.label_selector.as_deref().unwrap_or_default(),
            self.field_selector.as_deref().unwrap_or_default(),
        )?;
        let mut items = cluster
            .list(api_version, kind, namespace.as_deref().unwrap_or_default())
            .map_err(CallError::Host)?;
        if !selector.is_empty() {
            items = selected(&items, &selector, cluster.deadline())?;
        }
        let api_version = json!(api_version);
        let kind = json!(format!("{kind}List"));
        let head = format!(r#""apiVersion":{api_version},"kind":{kind},"metadata":{{}}"#);
        Ok(format!(r#"{{{head},"items":{items}}}"#).into_bytes())
    }
}

fn selected(
    items: &str,
    selector: &Selector<'_>,
    deadline: Instant,
) -> Result<String, LookupError> {
    let unreadable = LookupError::UnreadableList;
    let mut kept = Vec::new();
    for item in serde_json::from_str::<Vec<&RawValue>>(items).map_err(unreadable)? {
        // The sandbox's timer stops only the guest's own code.
        if Instant::now() >= deadline {
            return Err(LookupError::Timeout);
        }
        if selector.matches(&serde_json::from_str(item.get()).map_err(unreadable)?) {
            kept.push(item.get());
        }
    }
    Ok(format!("[{}]", kept.join(",")))
}
