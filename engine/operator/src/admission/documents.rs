//! Admission of celgate's own resources. A policy, exception, plugin or lock that would not load is
//! denied, so that its author sees the error from `kubectl apply`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use celgate::internal::Role;
use celgate::{Need, PluginLoader};
use celgate_webhook::components::{RequestError, ReviewResponse};
use futures_util::future::join_all;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Admission, gatekeeper, lint};
use crate::conditions::{Problem, Reason};
use crate::locks::prevention::{self, LockError};
use crate::policies::compiler::summarize;
use crate::policies::documents::{Document, StoredDocument};
use crate::policies::kinds;
use crate::policies::permissions::check_one;

/// Bounds on the check of a policy's permissions. Its status has the full outcome.
const MAX_PERMISSION_WAIT: Duration = Duration::from_secs(1);
const MAX_CHECKED_NEEDS: usize = 16;

#[derive(Deserialize)]
struct AdmissionReview {
    request: AdmissionRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest {
    uid: String,
    user_info: Option<Value>,
    dry_run: Option<bool>,
    object: Option<DynamicObject>,
    old_object: Option<DynamicObject>,
}

pub(super) enum Verdict {
    Allow { warnings: Vec<String> },
    Deny { cause: String },
}

impl Admission {
    /// Reviews the creation or update of a policy, an exception, a plugin or a lock, and the deletion of
    /// a plugin.
    pub(crate) fn validate_document(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        let AdmissionReview { request } =
            serde_json::from_slice(body).map_err(|_| RequestError::NotAPolicyDocument)?;
        let read = |object: &DynamicObject| StoredDocument::new(object.clone()).document;
        let old = request.old_object.as_ref().map(read);
        let Some(object) = request.object else {
            let plugin = old.filter(|old| old.is(Role::Plugin));
            let plugin = plugin.ok_or(RequestError::NotAPolicyDocument)?;
            let verdict = self.review_plugin(Some(&plugin), None, deadline)?;
            return Ok(verdict.into_answer(&request.uid, &plugin));
        };
        let document = read(&object);
        // An unchanged spec is always allowed, so that a finalizer can be removed from a broken
        // document.
        let verdict = if old.as_ref().is_some_and(|old| old.spec() == document.spec()) {
            Verdict::Allow { warnings: Vec::new() }
        } else if document.is(Role::Lock) {
            let user = request.user_info.ok_or(RequestError::NotAPolicyDocument)?;
            match prevention::validate(&user, object, request.old_object, &self.lookups(deadline)) {
                Ok(warnings) => Verdict::Allow { warnings: vec![warnings] },
                Err(LockError::AccessReview(error)) => {
                    return Err(RequestError::Unavailable(error.to_string()));
                }
                Err(denial @ (LockError::CannotImpersonate { .. } | LockError::Invalid(_))) => {
                    Verdict::Deny { cause: denial.to_string() }
                }
            }
        } else if document.is(Role::Plugin) {
            self.review_plugin(old.as_ref(), Some(&document), deadline)?
        } else {
            match self.try_compile(&document, deadline)? {
                Verdict::Deny { cause }
                    if request.dry_run == Some(true)
                        && self.compiles_with_any_plugins(&document) =>
                {
                    let warning =
                        format!("it will be refused unless its Plugin is applied first: {cause}");
                    Verdict::Allow { warnings: vec![warning] }
                }
                verdict => verdict,
            }
        };
        Ok(verdict.into_answer(&request.uid, &document))
    }

    /// Compiles `document` together with the documents that it can refer to.
    fn try_compile(
        &self,
        document: &Arc<Document>,
        deadline: Instant,
    ) -> Result<Verdict, RequestError> {
        let lookups = self.lookups(deadline);
        let mut documents = vec![document.clone()];
        let loader = self.plugin_loader(Some(document), deadline)?;
        let loader = loader.map(|loader| loader as Arc<dyn PluginLoader>);
        documents.extend(match kinds::is_gatekeeper(document.group()) {
            true => gatekeeper::related(document, &self.compiler, &lookups)?,
            false => self.list_own(Role::Plugin, deadline)?,
        });
        if document.is(Role::Exception) {
            let stored = self.compiler.documents.all().unwrap_or_default();
            let stored = stored.into_iter().map(|stored| stored.document);
            documents.extend(stored.filter(|other| other.is(Role::Policy)));
        }
        let compiled = self.compiler.compile(documents.clone(), loader.clone());
        Ok(match compiled.status_of(document, &self.compiler.settings) {
            // No constraint can be there before its template, so that is not worth a warning.
            Ok(status) if document.constraint_kind().is_some() && !status.is_skipped() => {
                Verdict::Allow {
                    warnings: gatekeeper::broken_constraints(&compiled, &self.compiler),
                }
            }
            Ok(status) => {
                let mut warnings =
                    vec![summarize(&status.warnings, document.kind_name(), document.name())];
                if document.is(Role::Policy)
                    && (document.actions().contains(&"Deny") || document.mutates())
                {
                    warnings.extend(self.failing_lookups(&status.needs, deadline));
                }
                // A constraint's expressions are in its template, and a mutator has none.
                if !kinds::is_gatekeeper(document.group()) {
                    warnings.extend(lint::warnings(document, &documents[1..], loader, &lookups));
                }
                Verdict::Allow { warnings }
            }
            // Kyverno or Gatekeeper may be there to run the rules that celgate leaves out.
            Err(Problem { reason: Reason::NamespaceNotListed | Reason::Unsupported, message }) => {
                Verdict::Allow { warnings: vec![message] }
            }
            Err(Problem { message, .. }) => Verdict::Deny { cause: message },
        })
    }

    /// A warning for each of `needs` that celgate is known not to be able to look up.
    fn failing_lookups(&self, needs: &[Need], deadline: Instant) -> BTreeSet<String> {
        let lookups = self.lookups(deadline.min(Instant::now() + MAX_PERMISSION_WAIT));
        let checks = needs
            .iter()
            .take(MAX_CHECKED_NEEDS)
            .map(|need| check_one(self.cache.clone(), need.clone()));
        let problems = lookups.block_on(join_all(checks)).into_iter().flatten().flatten().flatten();
        problems
            .map(|problem| format!("its lookups will end in an error, since {}", problem.message))
            .collect()
    }
}

impl Verdict {
    fn into_answer(self, uid: &str, document: &Document) -> ReviewResponse {
        let allowed = matches!(self, Verdict::Allow { .. });
        let response = match self {
            Verdict::Allow { warnings } => {
                // The API server drops a warning that holds a control character.
                let warnings = warnings.iter().filter(|warning| !warning.is_empty());
                let warnings =
                    Vec::from_iter(warnings.map(|warning| warning.replace(char::is_control, " ")));
                json!({"uid": uid, "allowed": true, "warnings": warnings})
            }
            Verdict::Deny { cause } => {
                let message = format!("{} '{}': {cause}", document.kind_name(), document.name());
                let status = json!({"code": 422, "reason": "Invalid", "message": message});
                json!({"uid": uid, "allowed": false, "status": status})
            }
        };
        let review = json!({
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "response": response,
        });
        ReviewResponse { allowed, body: review.to_string() }
    }
}
