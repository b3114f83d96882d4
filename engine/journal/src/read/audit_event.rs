//! Rebuilds an AdmissionRequest from an audit event, as far as the event has the information.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::Entry;
use crate::format::{RedactedJson, RequestRecord};
use crate::{Time, Violation};

const BEFORE_MUTATION: &str =
    "the audit log has some objects only as their clients sent them, before mutating admission";
const CONNECT_SUBRESOURCES: [&str; 4] = ["exec", "attach", "portforward", "proxy"];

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
    object_ref: Option<ObjectRef>,
    response_status: Option<Status>,
    request_object: Option<Box<RawValue>>,
    response_object: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectRef {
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

    /// Returns the admission operation, or `None` for a request that admission never sees, such as
    /// a read.
    pub(super) fn operation(&self) -> Option<&'static str> {
        let object_ref = self.object_ref.as_ref()?;
        let is_created = self.response_status.as_ref().is_some_and(|status| status.code == 201);
        match self.verb.as_str() {
            _ if object_ref.api_group.is_empty()
                && CONNECT_SUBRESOURCES.contains(&&*object_ref.subresource) =>
            {
                Some("CONNECT")
            }
            "create" => Some("CREATE"),
            "update" | "patch" if is_created => Some("CREATE"),
            "update" | "patch" => Some("UPDATE"),
            "delete" | "deletecollection" => Some("DELETE"),
            _ => None,
        }
    }

    /// Returns `None` if the request was refused by something other than celgate or one of
    /// `policies`.
    pub(super) fn into_entry(self, policies: &[&str]) -> Option<Entry> {
        let violations = match &self.response_status {
            Some(status) if status.code >= 400 => denying_policies(&status.message, policies)?,
            _ => Vec::new(),
        };
        let (request, assumption) = self.request()?;
        let record = RequestRecord {
            elsewhere: Vec::new(),
            time: self.stage_timestamp,
            clock: self.request_received_timestamp,
            allowed: violations.is_empty(),
            violations,
            request,
            lookups: Vec::new(),
            mutation: None,
            is_after_mutation: false,
        };
        Some(Entry::from_audit_event(record, assumption))
    }

    /// Builds the AdmissionRequest, with the parts that the event lacks marked as redacted. Also
    /// returns the assumption that this needed, if any.
    fn request(&self) -> Option<(RedactedJson, Option<&'static str>)> {
        let object_ref = self.object_ref.as_ref()?;
        let operation = self.operation()?;
        // The response to creating a subresource, such as an eviction or a token, is not the object
        // that admission saw.
        let is_echoed = self.verb != "create" || object_ref.subresource.is_empty();
        let stored = self.response_object.as_deref().filter(|_| is_echoed).and_then(as_object);
        let is_whole = matches!(&*self.verb, "create" | "update") && operation != "CONNECT";
        let sent = || self.request_object.as_deref().filter(|_| is_whole).and_then(as_object);
        let is_stored = stored.is_some();
        let mut subject = stored.filter(|_| operation != "CONNECT").or_else(sent);
        let assumption = (subject.is_some() && !is_stored).then_some(BEFORE_MUTATION);
        let name = subject
            .as_mut()
            .map_or_else(|| object_ref.name.clone(), |it| object_ref.fill_metadata(it));

        let resource = json!({
            "group": object_ref.api_group,
            "version": object_ref.api_version,
            "resource": object_ref.resource,
        });
        let is_namespace = (&*object_ref.api_group, &*object_ref.resource) == ("", "namespaces");
        let options = self.options(operation);
        let mut request = json!({
            "uid": self.audit_id,
            "operation": operation,
            "resource": resource,
            "requestResource": resource,
            "subResource": object_ref.subresource,
            "requestSubResource": object_ref.subresource,
            "name": name,
            "namespace": if is_namespace { &name } else { &object_ref.namespace },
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
        Some((RedactedJson { value: to_raw_value(&request).ok()?, redacted }, assumption))
    }

    /// Removes the `deletionTimestamp` that this request itself set. The response to a graceful
    /// deletion has the object as marked, but admission saw it before that.
    fn before_deletion(&self, mut object: Value) -> Value {
        let Some(metadata) = object["metadata"].as_object_mut() else { return object };
        let grace = metadata.get("deletionGracePeriodSeconds").and_then(Value::as_u64);
        let due = metadata.get("deletionTimestamp").and_then(|it| Time::deserialize(it).ok());
        let marked = due.map(|due| due.minus(Duration::from_secs(grace.unwrap_or_default())));
        // Allow a second, because `deletionTimestamp` is truncated to whole seconds.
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
        options["kind"] = kind.into();
        options["apiVersion"] = "meta.k8s.io/v1".into();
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

impl ObjectRef {
    /// Sets the namespace and the name, as the API server does before admission. Returns the name.
    fn fill_metadata(&self, object: &mut Value) -> String {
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

/// Parses a request or response body. Returns `None` if the body is not the object itself, but a
/// Status, a Table, only metadata, or a list.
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

/// Finds the denying policies in the message of a refused request, as celgate, Kyverno or
/// Kubernetes words it. Returns `None` if neither celgate nor one of `policies` denied the request.
fn denying_policies(message: &str, policies: &[&str]) -> Option<Vec<Violation>> {
    let webhook = message.split_once("admission webhook \"").and_then(|(_, it)| it.split_once('"'));
    let own_webhook = match webhook.map(|(name, _)| name) {
        // This webhook rejects invalid policies. Its message names the rejected policy, which did
        // not deny anything.
        Some("documents.celgate.dev" | "plugin-deletions.celgate.dev") => return None,
        // A cluster's ResourceLocks apply whichever policies are replayed, so a lock's denial
        // counts only if the lock is among `policies`.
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
