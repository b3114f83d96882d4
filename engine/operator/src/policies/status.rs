//! Writes each document's `Ready` condition.

use std::collections::HashMap;
use std::sync::Arc;

use celgate::DocumentStatus;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::client::dynamic::{self as api, Objects};
use crate::policies::compiler::{Compiled, Compiler, Problem, describe};
use crate::policies::documents::{Document, OWN_GROUP, Role};
use crate::policies::permissions::Permissions;

/// Kubernetes' limit for a condition's message is 32 KiB.
const MOST_MESSAGE_CHARACTERS: usize = 4096;

/// A message if the document is doing its job.
type Readiness = Result<String, Problem>;

pub(crate) struct Statuses {
    pub(crate) client: Client,
    pub(crate) compiler: Arc<Compiler>,
    pub(crate) permissions: Permissions,
}

impl Statuses {
    /// Writes those that are not as they should be, and gives the first failure. The status of
    /// Kyverno's resources is Kyverno's. It gives way to a newer engine, whose registration must
    /// not wait for hundreds of writes.
    pub(crate) async fn keep(
        &mut self,
        compiled: &Arc<Compiled>,
        registered: &Result<(), String>,
    ) -> Result<(), String> {
        let stored = self.compiler.documents.all().unwrap_or_default();
        let statuses: HashMap<&str, &Value> =
            stored.iter().map(|stored| (stored.document.uid(), &*stored.status)).collect();
        let mut outcome = Ok(());
        for document in compiled.documents.iter().filter(|document| document.group() == OWN_GROUP) {
            if !self.compiler.current().is_some_and(|now| Arc::ptr_eq(&now, compiled)) {
                break;
            }
            let Some(stored) = statuses.get(document.uid()) else { continue };
            let written = async {
                let readiness = self.readiness(document, compiled, registered).await?;
                let wanted = status(document.generation(), readiness, stored, Timestamp::now());
                if wanted == **stored { Ok(()) } else { self.write(document, wanted).await }
            };
            let written = written.await.map_err(|cause| format!("{}: {cause}", document.title()));
            outcome = outcome.and(written);
        }
        outcome
    }

    /// Fails if there was no telling.
    async fn readiness(
        &mut self,
        document: &Document,
        compiled: &Compiled,
        registered: &Result<(), String>,
    ) -> Result<Readiness, String> {
        let loaded = match compiled.outcome(document, &self.compiler.settings) {
            Ok(loaded) => loaded,
            Err(problem) => return Ok(Err(problem)),
        };
        let unregistered = registered.as_ref().err().filter(|_| document.is(Role::Policy));
        let unregistered = unregistered.map(|cause| Problem {
            reason: "NotRegistered",
            message: format!("the webhook configuration could not be written: {cause}"),
        });
        let problem = plugin_problem(document, loaded, compiled).or_else(|| expiry(document));
        Ok(match problem.or(unregistered) {
            Some(problem) => Err(problem),
            None => match self.permissions.problem(&loaded.needs).await? {
                Some(problem) => Err(problem),
                None => Ok(describe(&loaded.warnings, document)),
            },
        })
    }

    async fn write(&self, document: &Document, status: Value) -> Result<(), String> {
        let Some(kind) = document.kind() else { return Ok(()) };
        let objects = Objects::new(&self.client, kind.resource(), document.namespace());
        // The uid keeps it from landing on a newer object of the same name.
        let patch = Patch::Merge(json!({"metadata": {"uid": document.uid()}, "status": status}));
        let written = async {
            match objects.api.patch_status(document.name(), &PatchParams::default(), &patch).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                written => written.map(drop),
            }
        };
        api::call(written).await
    }
}

/// If it is a plugin that did not load, or uses one.
fn plugin_problem(
    document: &Document,
    loaded: &DocumentStatus,
    compiled: &Compiled,
) -> Option<Problem> {
    let problem = |message| Problem { reason: "PluginNotLoaded", message };
    if document.is(Role::Plugin) {
        return (!loaded.warnings.is_empty())
            .then(|| problem(describe(&loaded.warnings, document)));
    }
    let uses = |name: &str| {
        let mut validations = document.spec()["validations"].as_array().into_iter().flatten();
        let prefix = format!("plugins.{}.", name.replace(['-', '.'], "_"));
        validations.any(|validation| validation["plugin"]["name"] == name)
            || document.spec().to_string().contains(&prefix)
    };
    let plugin = compiled.failed_plugins().find(|plugin| uses(&plugin.name))?;
    Some(problem(format!("the Plugin '{}' did not load; its status says why", plugin.name)))
}

fn expiry(document: &Document) -> Option<Problem> {
    let end = document.spec()["expiresAt"].as_str()?;
    let has_expired = end.parse::<Timestamp>().is_ok_and(|end| end <= Timestamp::now());
    has_expired.then(|| Problem { reason: "Expired", message: format!("it expired at {end}") })
}

fn status(generation: i64, readiness: Readiness, stored: &Value, now: Timestamp) -> Value {
    let (is_ready, reason, message) = match readiness {
        Ok(warnings) => ("True", "InForce", warnings),
        Err(Problem { reason, message }) => ("False", reason, message),
    };
    let before = &stored["conditions"][0];
    let since = before["lastTransitionTime"].as_str().filter(|_| before["status"] == is_ready);
    let condition = json!({
        "type": "Ready",
        "status": is_ready,
        "reason": reason,
        "message": String::from_iter(message.chars().take(MOST_MESSAGE_CHARACTERS)),
        "observedGeneration": generation,
        "lastTransitionTime": since.map_or_else(|| format!("{now:.0}"), str::to_owned),
    });
    json!({"observedGeneration": generation, "conditions": [condition]})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_when_readiness_does() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let since = |status: &Value| status["conditions"][0]["lastTransitionTime"].clone();
        let first = status(1, Ok(String::new()), &Value::Null, at(0));
        assert_eq!(since(&first), "1970-01-01T00:00:00Z");
        assert_eq!(status(1, Ok(String::new()), &first, at(5)), first);
        assert_eq!(since(&status(2, Ok(String::new()), &first, at(5))), since(&first));
        let broken = Err(Problem { reason: "Invalid", message: "no".to_owned() });
        assert_eq!(since(&status(2, broken, &first, at(5))), "1970-01-01T00:00:05Z");
    }
}
