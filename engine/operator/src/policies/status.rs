//! Writes the status of each policy, exception and plugin: its `Ready` condition, and for a policy its
//! actions and its violations at the last audit.

use std::collections::HashMap;
use std::sync::Arc;

use celgate::DocumentStatus;
use celgate::internal::{Kind, NeverSent, Role};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::compiler::{CompiledPolicies, Compiler, audit_only, failed_plugins, summarize};
use super::constraint_crds::ConstraintCrds;
use super::documents::Document;
use super::gatekeeper_status;
use super::kinds::{self, CELGATE_GROUP};
use super::permissions::PermissionChecker;
use crate::audit::AuditMetrics;
use crate::client::{self, ApiError, DynamicApi};
use crate::conditions::{IN_FORCE, Problem, Reason};

/// Keeps a message within Kubernetes' limit of 32 KiB, whatever its characters.
const MAX_MESSAGE_CHARACTERS: usize = 4096;

enum Readiness {
    Ready { warnings: String },
    NotReady(Problem),
}

/// Why a document's status was not brought up to date.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StatusError {
    #[error("{document}: {source}")]
    CheckPermissions { document: String, source: ApiError },
    #[error("{document}: {source}")]
    Write { document: String, source: ApiError },
}

/// Why each webhook configuration could not be written, if it could not.
#[derive(Clone)]
pub(crate) struct Unregistered {
    pub(crate) validating: Option<Problem>,
    pub(crate) mutating: Option<Problem>,
}

impl Unregistered {
    fn of(&self, document: &Document) -> Option<&Problem> {
        self.validating.as_ref().or(self.mutating.as_ref().filter(|_| document.mutates()))
    }
}

pub(crate) struct StatusWriter {
    pub(crate) client: Client,
    pub(crate) compiler: Arc<Compiler>,
    pub(crate) permissions: PermissionChecker,
    pub(crate) audit: AuditMetrics,
    pub(crate) constraint_crds: ConstraintCrds,
}

impl StatusWriter {
    /// Writes each status that is out of date, and returns the first failure. Kyverno and Gatekeeper own the
    /// status of their resources, unless the settings say otherwise.
    ///
    /// Stops early once a newer engine exists, since the remaining statuses may be out of date.
    pub(crate) async fn reconcile(
        &mut self,
        compiled: &Arc<CompiledPolicies>,
        unregistered: &Unregistered,
    ) -> Result<(), StatusError> {
        let has_own_status = |kind| kinds::has_own_status(kind, &self.compiler.settings);
        let own = compiled.documents.iter().filter(|it| it.kind().is_some_and(has_own_status));
        let own =
            Vec::from_iter(own.map(|it| (it, compiled.status_of(it, &self.compiler.settings))));
        let needs = own.iter().flat_map(|(_, loaded)| loaded.iter().flat_map(|it| &it.needs));
        self.permissions.refresh(&Vec::from_iter(needs)).await;
        let stored = self.compiler.documents.all().unwrap_or_default();
        let statuses: HashMap<&str, &Value> =
            stored.iter().map(|stored| (stored.document.uid(), &*stored.status)).collect();
        let mut outcome = Ok(());
        for (document, loaded) in own {
            if !self.compiler.current().is_some_and(|current| Arc::ptr_eq(&current, compiled)) {
                break;
            }
            let Some(stored) = statuses.get(document.uid()) else { continue };
            // An invalid template gets its CRD too, since constraints may already need it.
            let served = self.constraint_crds.reconcile(&self.client, document).await;
            let readiness = match loaded.and_then(|loaded| served.map(|()| loaded)) {
                Ok(loaded) => self.readiness(document, loaded, compiled, unregistered.of(document)),
                Err(problem) => Some(Ok(Readiness::NotReady(problem))),
            };
            let Some(readiness) = readiness else { continue };
            let written = async {
                let readiness = readiness.map_err(|source| StatusError::CheckPermissions {
                    document: document.display_name(),
                    source,
                })?;
                let mut desired =
                    status(document.generation(), readiness, stored, Timestamp::now());
                let only_mutates = document.kind().is_some_and(Kind::mutates);
                // celgate's own MutatingPolicy has neither field.
                if document.is(Role::Policy) && !(only_mutates && document.group() == CELGATE_GROUP)
                {
                    let audit_only = audit_only(document, &self.compiler.settings);
                    desired["action"] =
                        audit_only.as_ref().unwrap_or(document).actions().join(",").into();
                    desired["violations"] =
                        self.violations(document, stored).filter(|_| !only_mutates).into();
                }
                if document.is(Role::Plugin) {
                    desired["sha256"] = compiled.modules.sha256(document.name()).into();
                }
                if kinds::is_gatekeeper(document.group()) {
                    gatekeeper_status::add(&mut desired, document);
                }
                // A null removes its field.
                if gatekeeper_status::is_stored_in_part(&desired, stored)
                    || desired
                        .as_object()
                        .into_iter()
                        .flatten()
                        .all(|(key, value)| stored[key] == *value)
                {
                    return Ok(());
                }
                let written = client::promptly(self.write(document, desired)).await;
                written.map_err(|source| StatusError::Write {
                    document: document.display_name(),
                    source,
                })
            };
            outcome = outcome.and(written.await);
        }
        outcome
    }

    /// A new leader keeps the `stored` count until its first audit has ended. An audit counts by
    /// name, which does not identify a namespaced policy.
    fn violations(&self, policy: &Document, stored: &Value) -> Option<i64> {
        self.compiler.settings.audit_interval.filter(|_| policy.namespace().is_empty())?;
        let counted = stored["violations"].as_i64().or(stored["totalViolations"].as_i64());
        self.audit.violations(policy.name()).unwrap_or(counted)
    }

    /// `None` while celgate's permissions are being checked, and an error if they could not be.
    fn readiness(
        &self,
        document: &Document,
        loaded: &DocumentStatus,
        compiled: &CompiledPolicies,
        unregistered: Option<&Problem>,
    ) -> Option<Result<Readiness, ApiError>> {
        let never_sent = describe_never_sent(loaded.never_sent());
        let warnings = summarize(&loaded.warnings, document.kind_name(), document.name());
        let is_never_judged = !loaded.never_sent().has_others;
        let problem = plugin_problem(document, loaded, compiled)
            .or_else(|| expiry_problem(document))
            .or_else(|| loaded.is_skipped().then(|| Problem::new(Reason::Unsupported, &warnings)))
            .or_else(|| {
                Some(Problem::new(
                    Reason::NotJudged,
                    never_sent.as_ref().filter(|_| is_never_judged)?,
                ))
            })
            .or_else(|| unregistered.filter(|_| document.is(Role::Policy)).cloned());
        if let Some(problem) = problem {
            return Some(Ok(Readiness::NotReady(problem)));
        }
        Some(self.permissions.outcome(&loaded.needs)?.map(|problem| match problem {
            Some(problem) => Readiness::NotReady(problem),
            None => {
                let all = never_sent.into_iter().chain((!warnings.is_empty()).then_some(warnings));
                let all = all.chain(compiled.kept_modules(|name| document.uses_plugin(name)));
                Readiness::Ready { warnings: Vec::from_iter(all).join("; ") }
            }
        }))
    }

    async fn write(&self, document: &Document, status: Value) -> Result<(), ApiError> {
        let Some(kind) = document.kind() else { return Ok(()) };
        let resource = kinds::resource_named(kind, document.kind_name());
        let api = DynamicApi::new(&self.client, resource, document.namespace()).api;
        // The uid keeps the patch from landing on a newer object of the same name.
        let patch = Patch::Merge(json!({"metadata": {"uid": document.uid()}, "status": status}));
        match client::call(api.patch_status(document.name(), &PatchParams::default(), &patch)).await
        {
            Ok(_) | Err(ApiError::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// Returns a problem if `document` is a plugin that does not run the module that it names, or uses a
/// plugin that runs none.
fn plugin_problem(
    document: &Document,
    loaded: &DocumentStatus,
    compiled: &CompiledPolicies,
) -> Option<Problem> {
    let problem = |message| Problem { reason: Reason::PluginNotLoaded, message };
    if let Some(message) = compiled.kept_modules(|name| document.is_plugin_named(name)).next() {
        return Some(Problem { reason: Reason::LastGoodModule, message });
    } else if document.is(Role::Plugin) {
        return (!loaded.warnings.is_empty())
            .then(|| problem(summarize(&loaded.warnings, document.kind_name(), document.name())));
    }
    let plugin =
        failed_plugins(&compiled.engine).find(|plugin| document.uses_plugin(&plugin.name))?;
    Some(problem(format!("the Plugin '{}' did not load; its status says why", plugin.name)))
}

fn describe_never_sent(never_sent: &NeverSent) -> Option<String> {
    let resources = Vec::from_iter(never_sent.resources.iter().map(String::as_str)).join(", ");
    (!resources.is_empty())
        .then(|| format!("the API server never sends it a request for {resources}"))
}

fn expiry_problem(document: &Document) -> Option<Problem> {
    let end = document.spec()["expiresAt"].as_str()?;
    let has_expired = end.parse::<Timestamp>().is_ok_and(|end| end <= Timestamp::now());
    has_expired
        .then(|| Problem { reason: Reason::Expired, message: format!("it expired at {end}") })
}

/// Builds the `status` field. `lastTransitionTime` is kept from `stored` unless readiness flips.
fn status(generation: i64, readiness: Readiness, stored: &Value, now: Timestamp) -> Value {
    let (is_ready, reason, message) = match readiness {
        Readiness::Ready { warnings } => ("True", IN_FORCE, warnings),
        Readiness::NotReady(Problem { reason, message }) => ("False", reason.as_str(), message),
    };
    let before = &stored["conditions"][0];
    let since = before["lastTransitionTime"].as_str().filter(|_| before["status"] == is_ready);
    let condition = json!({
        "type": "Ready",
        "status": is_ready,
        "reason": reason,
        "message": String::from_iter(message.chars().take(MAX_MESSAGE_CHARACTERS)),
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
        let ready = || Readiness::Ready { warnings: String::new() };
        let since = |status: &Value| status["conditions"][0]["lastTransitionTime"].clone();
        let first = status(1, ready(), &Value::Null, at(0));
        assert_eq!(since(&first), "1970-01-01T00:00:00Z");
        assert_eq!(status(1, ready(), &first, at(5)), first);
        assert_eq!(since(&status(2, ready(), &first, at(5))), since(&first));
        let broken =
            Readiness::NotReady(Problem { reason: Reason::Invalid, message: "no".to_owned() });
        assert_eq!(since(&status(2, broken, &first, at(5))), "1970-01-01T00:00:05Z");
    }
}
