//! An audit event as the AdmissionRequest that it led to, as far as the log can tell.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::Entry;
use crate::format::{Judged, Partial};
use crate::{Time, Violation};

const AS_SENT: &str =
    "the audit log has some objects only as their clients sent them, before mutating admission";
const CONNECTIONS: [&str; 4] = ["exec", "attach", "portforward", "proxy"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event {
    api_version: String,
    #[serde(rename = "auditID")]
    pub(super) audit_id: String,
    pub(super) stage: String,
    pub(super) stage_timestamp: Time,
    pub(super) request_received_timestamp: Time,
    #[serde(default, rename = "requestURI")]
    request_uri: String,
    verb: String,
    user: Value,
    impersonated_user: Option<Value>,
    object_ref: Option<Target>,
    response_status: Option<Status>,
    request_object: Option<Box<RawValue>>,
    response_object: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    api_group: String,
    api_version: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
}

impl Event {
    pub(super) fn parse(line: &[u8]) -> Option<Event> {
        let event = serde_json::from_slice::<Event>(line).ok();
        event.filter(|event| event.api_version == "audit.k8s.io/v1")
    }

    /// `None` for what admission never sees.
    pub(super) fn operation(&self) -> Option<&'static str> {
        let target = self.object_ref.as_ref()?;
        let is_created = self.response_status.as_ref().is_some_and(|status| status.code == 201);
        match self.verb.as_str() {
            _ if target.api_group.is_empty() && CONNECTIONS.contains(&&*target.subresource) => {
                Some("CONNECT")
            }
            "create" => Some("CREATE"),
            "update" | "patch" if is_created => Some("CREATE"),
            "update" | "patch" => Some("UPDATE"),
            "delete" | "deletecollection" => Some("DELETE"),
            _ => None,
        }
    }

    /// `None` if it was refused, but neither by celgate nor by one of `policies`.
    pub(super) fn into_entry(self, policies: &[&str]) -> Option<Entry> {
        let violations = match &self.response_status {
            Some(status) if status.code >= 400 => deniers(&status.message, policies)?,
            _ => Vec::new(),
        };
        let (request, guess) = self.request()?;
        let (time, clock) = (self.stage_timestamp, self.request_received_timestamp);
        let (allowed, lookups) = (violations.is_empty(), Vec::new());
        Some(Entry::rebuilt(Judged { time, clock, allowed, violations, request, lookups }, guess))
    }

    fn request(&self) -> Option<(Partial, Option<&'static str>)> {
        let (target, operation) = (self.object_ref.as_ref()?, self.operation()?);
        // A created subresource, such as an eviction or a token, is answered with something else.
        let is_echoed = self.verb != "create" || target.subresource.is_empty();
        let stored = self.response_object.as_deref().filter(|_| is_echoed).and_then(as_object);
        let is_whole = matches!(&*self.verb, "create" | "update") && operation != "CONNECT";
        let sent = || self.request_object.as_deref().filter(|_| is_whole).and_then(as_object);
        let is_stored = stored.is_some();
        let mut subject = stored.filter(|_| operation != "CONNECT").or_else(sent);
        let guess = (subject.is_some() && !is_stored).then_some(AS_SENT);
        let name = subject.as_mut().map_or_else(|| target.name.clone(), |it| target.name_in(it));

        let resource = json!({
            "group": target.api_group, "version": target.api_version, "resource": target.resource,
        });
        let is_namespace = (&*target.api_group, &*target.resource) == ("", "namespaces");
        let options = self.options(operation);
        let mut request = json!({
            "uid": self.audit_id,
            "operation": operation,
            "resource": resource,
            "requestResource": resource,
            "subResource": target.subresource,
            "requestSubResource": target.subresource,
            "name": name,
            "namespace": if is_namespace { &name } else { &target.namespace },
            "userInfo": self.impersonated_user.as_ref().unwrap_or(&self.user),
            "dryRun": options["dryRun"].is_array(),
            "options": options,
        });
        let kind = subject.as_ref().map(kind_of);
        let (object, old_object) = match operation {
            "DELETE" => (Some(Value::Null), subject.map(|it| self.before_deletion(it))),
            "UPDATE" => (subject, None),
            _ => (subject, Some(Value::Null)),
        };
        let mut redacted = Vec::new();
        for (key, part) in [
            ("kind", kind.clone()),
            ("requestKind", kind),
            ("object", object),
            ("oldObject", old_object),
        ] {
            redacted.extend(part.is_none().then(|| key.to_owned()));
            request[key] = part.unwrap_or_else(|| json!({}));
        }
        Some((Partial { value: to_raw_value(&request).ok()?, redacted }, guess))
    }

    /// A deletion that takes time is answered with the object as this very request has marked it.
    fn before_deletion(&self, mut object: Value) -> Value {
        let Some(metadata) = object["metadata"].as_object_mut() else { return object };
        let grace = metadata.get("deletionGracePeriodSeconds").and_then(Value::as_u64);
        let due = metadata.get("deletionTimestamp").and_then(|it| Time::deserialize(it).ok());
        let marked = due.map(|due| due.minus(Duration::from_secs(grace.unwrap_or_default())));
        // The mark has only whole seconds.
        if marked > Some(self.request_received_timestamp.minus(Duration::from_secs(1))) {
            metadata.remove("deletionTimestamp");
            metadata.remove("deletionGracePeriodSeconds");
        }
        object
    }

    fn options(&self, operation: &str) -> Value {
        let kind = match operation {
            "CREATE" => "CreateOptions",
            "UPDATE" => "UpdateOptions",
            "DELETE" => "DeleteOptions",
            _ => return Value::Null,
        };
        let body = self.request_object.as_ref().filter(|_| operation == "DELETE");
        let body = body.and_then(|body| serde_json::from_str(body.get()).ok());
        let mut options = body.filter(Value::is_object).unwrap_or_else(|| json!({}));
        (options["kind"], options["apiVersion"]) = (kind.into(), "meta.k8s.io/v1".into());
        let (_, query) = self.request_uri.split_once('?').unwrap_or_default();
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            options[&*key] = match &*key {
                "dryRun" => json!([value]),
                "gracePeriodSeconds" => json!(value.parse::<i64>().ok()),
                "fieldManager" | "fieldValidation" | "propagationPolicy" => json!(value),
                _ => continue,
            };
        }
        options
    }
}

impl Target {
    /// Fills in what the API server does before admission, and gives the object's name.
    fn name_in(&self, object: &mut Value) -> String {
        let Some(metadata) = object["metadata"].as_object_mut() else { return self.name.clone() };
        if !self.namespace.is_empty() && self.resource != "namespaces" {
            metadata.insert("namespace".to_owned(), self.namespace.clone().into());
        }
        let text = |key| metadata.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let name = match (text("name"), text("generateName")) {
            (Some(name), _) => name.to_owned(),
            (None, Some(prefix)) => format!("{prefix}xxxxx"),
            (None, None) => self.name.clone(),
        };
        metadata.insert("name".to_owned(), name.clone().into());
        name
    }
}

/// `None` for what only stands in for the object, and for a list of them.
fn as_object(raw: &RawValue) -> Option<Value> {
    let value: Value = serde_json::from_str(raw.get()).ok()?;
    let kind = value["kind"].as_str()?;
    let is_other = matches!(kind, "Status" | "Table" | "PartialObjectMetadata")
        || kind.ends_with("List") && value.get("items").is_some();
    (!is_other).then_some(value)
}

fn kind_of(object: &Value) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    json!({"group": group, "version": version, "kind": object["kind"]})
}

/// The policies that a refusal names, in the wording of celgate, Kyverno or Kubernetes.
fn deniers(message: &str, policies: &[&str]) -> Option<Vec<Violation>> {
    let webhook = message.split_once("admission webhook \"").and_then(|(_, it)| it.split_once('"'));
    let own_webhook = match webhook.map(|(name, _)| name) {
        // It names the document that it refuses, which is no policy's verdict.
        Some("documents.celgate.dev") => return None,
        // Locks stay in force whatever policies are tried, so only a candidate's own count.
        Some(name) if name.ends_with(".locks.celgate.dev") => None,
        name => name.filter(|name| name.contains("celgate")),
    };
    let named = message.split("Policy ").skip(1).filter_map(|rest| match rest.strip_prefix('\'') {
        Some(quoted) => quoted.split_once('\'').map(|(name, _)| name),
        None => {
            let (name, rest) = rest.split_once(' ')?;
            (rest.starts_with("failed: ") || rest.starts_with("error: ")).then_some(name)
        }
    });
    let mut named =
        Vec::from_iter(named.filter(|it| own_webhook.is_some() || policies.contains(it)));
    if named.is_empty() {
        named.push(own_webhook?);
    }
    let violation = |policy: &str| Violation {
        policy: policy.to_owned(),
        outcome: "fail".to_owned(),
        action: "deny".to_owned(),
    };
    Some(named.into_iter().map(violation).collect())
}
