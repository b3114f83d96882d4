//! What a policy may ask of Kubewarden's host: logging, and getting and listing objects.

use std::time::Instant;

use celgate::PluginHost;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tracing::Level;
use wasmtime::Result;

use super::selector::Selector;
use super::wapc::{Host, MOST_TEXT_BYTES, Reply, text};
use crate::sandbox::{clipped, fault};

const MOST_QUESTION_BYTES: usize = 64 << 10;

/// Its `disable_cache` and `field_masks` only tune Kubewarden's own cache.
#[derive(Deserialize)]
struct Question {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
    label_selector: Option<String>,
    field_selector: Option<String>,
}

/// The guest hears of no error but a missing object. Any other ends the call, since a policy might
/// shrug it off and accept the request.
pub(super) fn answer(host: &mut Host, name: &str, payload: &[u8]) -> Result<Reply> {
    match name {
        "kubewarden/tracing/log" => {
            let (level, line) = log_event(payload).unwrap_or_else(|| (Level::INFO, text(payload)));
            host.log(level, &line);
            Ok(Ok(Vec::new()))
        }
        "kubewarden/kubernetes/get_resource" => {
            host.look_up(|cluster| Question::read(payload)?.get(cluster))
        }
        "kubewarden/kubernetes/list_resources_all"
        | "kubewarden/kubernetes/list_resources_by_namespace" => {
            host.look_up(|cluster| Question::read(payload)?.list(cluster).map(Ok))
        }
        _ => Err(fault(clipped(&format!(
            "it uses the capability {name}, and celgate offers only logging and Kubernetes get and list"
        )))),
    }
}

fn log_event(payload: &[u8]) -> Option<(Level, String)> {
    let payload = payload.get(..MOST_TEXT_BYTES).unwrap_or(payload);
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

impl Question {
    fn read(payload: &[u8]) -> Result<Question, String> {
        if payload.len() > MOST_QUESTION_BYTES {
            return Err("its lookup is larger than the limit of 64 KiB".to_owned());
        }
        serde_json::from_slice(payload).map_err(|error| format!("its lookup is malformed: {error}"))
    }

    fn get(&self, cluster: &dyn PluginHost) -> Result<Reply, String> {
        let Question { api_version, kind, .. } = self;
        let name = self.name.as_deref().ok_or("its lookup is malformed: missing field `name`")?;
        let namespace = self.namespace.as_deref().unwrap_or_default();
        let found = cluster.get(api_version, kind, namespace, name)?;
        // Policies tell a missing object from a failure by how Kubewarden's message starts.
        Ok(found.map(String::into_bytes).ok_or_else(|| {
            format!(
                "Cannot find {api_version}/{kind} named '{name}' inside of namespace '{namespace}'"
            )
        }))
    }

    fn list(&self, cluster: &dyn PluginHost) -> Result<Vec<u8>, String> {
        let Question { api_version, kind, namespace, .. } = self;
        let selector = Selector::parse(
            self.label_selector.as_deref().unwrap_or_default(),
            self.field_selector.as_deref().unwrap_or_default(),
        )?;
        let mut items =
            cluster.list(api_version, kind, namespace.as_deref().unwrap_or_default())?;
        if !selector.is_empty() {
            items = selected(&items, &selector, cluster.deadline())?;
        }
        let (api_version, kind) = (json!(api_version), json!(format!("{kind}List")));
        let head = format!(r#""apiVersion":{api_version},"kind":{kind},"metadata":{{}}"#);
        Ok(format!(r#"{{{head},"items":{items}}}"#).into_bytes())
    }
}

fn selected(items: &str, selector: &Selector<'_>, deadline: Instant) -> Result<String, String> {
    let unreadable = |error| format!("cannot read what was listed: {error}");
    let mut kept = Vec::new();
    for item in serde_json::from_str::<Vec<&RawValue>>(items).map_err(unreadable)? {
        // The sandbox's timer stops only the guest's own code.
        if Instant::now() >= deadline {
            return Err("it ran out of time in a lookup".to_owned());
        }
        if selector.matches(&serde_json::from_str(item.get()).map_err(unreadable)?) {
            kept.push(item.get());
        }
    }
    Ok(format!("[{}]", kept.join(",")))
}
