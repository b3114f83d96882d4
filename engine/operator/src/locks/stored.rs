//! A lock as the cluster holds it.

use celgate::lock::{Hold, Lock};
use celgate::{Diagnostic, Severity, Source};
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::KIND;
use crate::policies::compiler::Problem;

pub(super) struct StoredLock {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) uid: String,
    pub(super) generation: i64,
    /// In seconds.
    pub(super) created: i64,
    pub(super) is_deleted: bool,
    pub(super) spec: Value,
    pub(super) status: Value,
}

/// A lock and its warnings.
pub(super) type Compiled = Result<(Lock, String), Problem>;

impl StoredLock {
    pub(super) fn new(DynamicObject { metadata, data, .. }: DynamicObject) -> Self {
        StoredLock {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            created: metadata.creation_timestamp.map_or(0, |time| time.0.as_second()),
            is_deleted: metadata.deletion_timestamp.is_some(),
            spec: data["spec"].clone(),
            status: data["status"].clone(),
        }
    }

    /// `namespace/name`.
    pub(super) fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(super) fn account(&self) -> &str {
        let written = self.spec["serviceAccountRef"]["name"].as_str();
        written.filter(|name| !name.is_empty()).unwrap_or("default")
    }

    /// It runs the lock's templates, so it may take a while.
    pub(super) fn compile(&self) -> Compiled {
        let document = json!({
            "apiVersion": super::resource().api_version,
            "kind": KIND,
            "metadata": {"namespace": self.namespace, "name": self.name},
            "spec": self.spec,
        });
        let (lock, diagnostics) = match Source::new("lock", document.to_string()).manifests().pop()
        {
            Some(Ok(manifest)) => Lock::compile(&manifest),
            unread => (None, Vec::from_iter(unread.and_then(Result::err))),
        };
        // Lines and columns are left out, since they are those of a text that no user has seen.
        let prefix = format!("{KIND} '{}': ", self.name);
        let describe = |Diagnostic { message, help, .. }: &Diagnostic| {
            let help = help.as_ref().map_or(String::new(), |help| format!("; {help}"));
            format!("{}{help}", message.strip_prefix(&prefix).unwrap_or(message))
        };
        let shown =
            diagnostics.iter().filter(|it| lock.is_some() || it.severity == Severity::Error);
        let message = Vec::from_iter(shown.map(describe)).join("; ");
        match lock {
            Some(lock) => Ok((lock, message)),
            None => Err(Problem { reason: "Invalid", message }),
        }
    }

    /// What the status says of one resource or patch, or null.
    pub(super) fn entry(&self, hold: &Hold) -> &Value {
        let target = hold.target();
        let is_it = |entry: &&Value| {
            entry["id"].as_str() == hold.id()
                && [&entry["apiVersion"], &entry["kind"], &entry["name"]]
                    == [&target.api_version, &target.kind, &target.name]
                && entry["namespace"].as_str().is_none_or(|it| it == target.namespace)
        };
        let mut entries = self.status[list_of(hold)].as_array().into_iter().flatten();
        entries.find(is_it).unwrap_or(&Value::Null)
    }

    /// What a proof is about. It outlasts an edit of the lock that leaves the account and the
    /// target alone, so that prevention has no gap.
    pub(super) fn subject(&self, hold: &Hold) -> String {
        let target = hold.target();
        let mut patches = self.spec["patches"].as_array().into_iter().flatten();
        let recipe = patches.find(|patch| is_computed(hold) && patch["id"].as_str() == hold.id());
        let target = [&target.api_version, &target.kind, &target.namespace, &target.name];
        json!([self.uid, self.account(), target, recipe]).to_string()
    }
}

/// The field of the spec and of the status that lists it.
pub(super) fn list_of(hold: &Hold) -> &'static str {
    if hold.id().is_some() { "patches" } else { "resources" }
}

pub(super) fn is_computed(hold: &Hold) -> bool {
    hold.sources().next().is_some()
}

/// Such as `the patch 'ca' on ConfigMap 'trust'`.
pub(super) fn title_of(hold: &Hold) -> String {
    let patch = hold.id().map_or(String::new(), |id| format!("the patch '{id}' on "));
    format!("{patch}{}", hold.target())
}
