//! A ResourceLock as the cluster stores it, and its compiled form.

use celgate::internal::lock::{Lock, LockEntry};
use celgate::{Severity, Source};
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::KIND;
use crate::conditions::{Problem, Reason};
use crate::policies::compiler::summarize;

pub(super) struct StoredLock {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) uid: String,
    pub(super) generation: i64,
    /// The creation time, in seconds since the Unix epoch.
    pub(super) created: i64,
    pub(super) is_deleted: bool,
    pub(super) spec: Value,
    pub(super) status: Value,
}

#[derive(Clone)]
pub(super) struct CompiledLock {
    pub(super) lock: Lock,
    /// The compiler's warnings as one message, which is empty if there are none.
    pub(super) warnings: String,
}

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

    /// Identifies the lock in messages, as `namespace/name`.
    pub(super) fn display_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The name of the ServiceAccount that the lock acts as.
    pub(super) fn service_account(&self) -> &str {
        let written = self.spec["serviceAccountRef"]["name"].as_str();
        written.filter(|name| !name.is_empty()).unwrap_or("default")
    }

    /// Compiling runs the lock's templates, so it can block for a while.
    pub(super) fn compile(&self) -> Result<CompiledLock, Problem> {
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
        let shown = diagnostics
            .iter()
            .filter(|diagnostic| lock.is_some() || diagnostic.severity == Severity::Error);
        let message = summarize(shown, KIND, &self.name);
        match lock {
            Some(lock) => Ok(CompiledLock { lock, warnings: message }),
            None => Err(Problem { reason: Reason::Invalid, message }),
        }
    }

    /// The item of `status.resources` or `status.patches` for `entry`, or null.
    pub(super) fn entry_status(&self, entry: &LockEntry) -> &Value {
        let target = entry.target();
        let matches = |status: &&Value| {
            status["id"].as_str() == entry.id()
                && [&status["apiVersion"], &status["kind"], &status["name"]]
                    == [&target.api_version, &target.kind, &target.name]
                && status["namespace"]
                    .as_str()
                    .is_none_or(|namespace| namespace == target.namespace)
        };
        let mut statuses = self.status[list_field(entry)].as_array().into_iter().flatten();
        statuses.find(matches).unwrap_or(&Value::Null)
    }

    /// What the proof for `entry` is bound to: the lock's UID, its account, the target, and the
    /// definition of a computed patch. Any other edit of the lock leaves the proof valid, so that
    /// prevention has no gap.
    pub(super) fn proof_subject(&self, entry: &LockEntry) -> String {
        let target = entry.target();
        let mut patches = self.spec["patches"].as_array().into_iter().flatten();
        let patch_spec =
            patches.find(|patch| has_sources(entry) && patch["id"].as_str() == entry.id());
        let target = [&target.api_version, &target.kind, &target.namespace, &target.name];
        json!([self.uid, self.service_account(), target, patch_spec]).to_string()
    }
}

/// The field that lists `entry`, in both the spec and the status.
pub(super) fn list_field(entry: &LockEntry) -> &'static str {
    if entry.id().is_some() { "patches" } else { "resources" }
}

/// Whether `entry` is a patch that is computed from other objects.
pub(super) fn has_sources(entry: &LockEntry) -> bool {
    entry.sources().next().is_some()
}

/// Identifies `entry` in messages, such as `the patch 'ca' on ConfigMap 'trust'`.
pub(super) fn describe_entry(entry: &LockEntry) -> String {
    let patch = entry.id().map_or(String::new(), |id| format!("the patch '{id}' on "));
    format!("{patch}{}", entry.target())
}
