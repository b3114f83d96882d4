//! Answers the API server: judges objects by the policies, and documents by compiling them.

pub(crate) mod lint;

use std::sync::Arc;
use std::time::Instant;

use celgate::{Plugin, PluginLoader, PluginSpec};
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Handle;

use crate::client::dynamic::Objects;
use crate::locks::prevention::{self, Guard};
use crate::lookups::Lookups;
use crate::lookups::cache::LiveState;
use crate::outbound::Outbound;
use crate::policies::compiler::{Compiled, Compiler, NAMESPACE_NOT_LISTED, Problem, describe};
use crate::policies::documents::{Document, PLUGINS, Role, Stored};
use celgate_webhook::components::RequestError;
use celgate_webhook::components::{ReviewResponse, Reviewer};

/// Its methods block, so it must be used off the async workers.
pub(crate) struct Admission {
    pub(crate) runtime: Handle,
    pub(crate) compiler: Arc<Compiler>,
    pub(crate) state: Arc<LiveState>,
    pub(crate) outbound: Outbound,
    pub(crate) judge: Reviewer,
    pub(crate) guard: Guard,
    /// Keeps no journal, since a replay has only policies to compare with.
    pub(crate) lock_judge: Reviewer,
}

#[derive(Deserialize)]
struct Review {
    request: Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    uid: String,
    object: DynamicObject,
    old_object: Option<DynamicObject>,
}

impl Admission {
    pub(crate) fn judge(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        self.judge.review(&self.in_force()?.engine, &self.lookups(deadline), body)
    }

    pub(crate) fn judge_by_locks(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        let lookups = self.lookups(deadline);
        let not_yet = |_| RequestError::Unavailable("the locks have not loaded yet".to_owned());
        let in_force = lookups.wait(self.guard.in_force()).map_err(not_yet)?;
        self.lock_judge.review(&in_force.engine, &lookups, body)
    }

    /// Refuses a policy, an exception, a plugin or a lock that would not load.
    pub(crate) fn vet(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        let Review { request } =
            serde_json::from_slice(body).map_err(|_| RequestError::NotAPolicyDocument)?;
        let document = Stored::new(request.object).document;
        let old = request.old_object.map(|old| Stored::new(old).document);
        // A broken one must still be able to lose a finalizer.
        let verdict = match old.is_some_and(|old| old.spec() == document.spec()) {
            true => Ok(Vec::new()),
            false if prevention::is_lock(&document) => {
                prevention::vet(body, &self.lookups(deadline))?
            }
            false => self.try_out(&document, deadline)?,
        };
        let response = match &verdict {
            Ok(warnings) => {
                let warnings = warnings.iter().filter(|warning| !warning.is_empty());
                let warnings = Vec::from_iter(warnings.map(|it| it.replace(char::is_control, " ")));
                json!({"uid": request.uid, "allowed": true, "warnings": warnings})
            }
            Err(cause) => {
                let message = format!("{} '{}': {cause}", document.kind_name(), document.name());
                let status = json!({"code": 422, "reason": "Invalid", "message": message});
                json!({"uid": request.uid, "allowed": false, "status": status})
            }
        };
        let (api_version, kind) = ("admission.k8s.io/v1", "AdmissionReview");
        let review = json!({"apiVersion": api_version, "kind": kind, "response": response});
        Ok(ReviewResponse { allowed: verdict.is_ok(), body: review.to_string() })
    }

    /// Compiles it beside what it can refer to. Gives its warnings, or why it is refused.
    fn try_out(
        &self,
        document: &Arc<Document>,
        deadline: Instant,
    ) -> Result<Result<Vec<String>, String>, RequestError> {
        self.in_force()?;
        let mut documents = vec![document.clone()];
        let mut loader = self.compiler.loader();
        if document.is(Role::Plugin) {
            // Its code may take longer to fetch than the API server waits. The status covers that.
            loader = loader.map(|_| Arc::new(NotLoading) as _);
        } else {
            // Asked for afresh, since one `kubectl apply` may hold a plugin and a policy that uses it.
            let plugins = Objects::new(&self.state.client, PLUGINS.resource(), "");
            let plugins = self.lookups(deadline).wait(plugins.list());
            let plugins = plugins.map_err(|error| RequestError::Unavailable(error.to_string()))?;
            documents.extend(plugins.into_iter().map(|plugin| Stored::new(plugin).document));
        }
        if document.is(Role::Exception) {
            let stored = self.compiler.documents.all().unwrap_or_default().into_iter();
            documents.extend(stored.map(|it| it.document).filter(|it| it.is(Role::Policy)));
        }
        let compiled = self.compiler.compile(documents.clone(), loader.clone());
        Ok(match compiled.outcome(document, &self.compiler.settings) {
            Ok(_) if document.is(Role::Plugin) => Ok(Vec::new()),
            Ok(status) => {
                let advice =
                    lint::warnings(document, &documents[1..], loader, &self.lookups(deadline));
                Ok([describe(&status.warnings, document)].into_iter().chain(advice).collect())
            }
            Err(Problem { reason: NAMESPACE_NOT_LISTED, message }) => Ok(vec![message]),
            Err(Problem { message, .. }) => Err(message),
        })
    }

    fn in_force(&self) -> Result<Arc<Compiled>, RequestError> {
        let not_yet = || RequestError::Unavailable("the policies have not loaded yet".to_owned());
        self.compiler.current().ok_or_else(not_yet)
    }

    fn lookups(&self, deadline: Instant) -> Lookups<'_> {
        Lookups { runtime: &self.runtime, state: &self.state, outbound: &self.outbound, deadline }
    }
}

struct NotLoading;

impl PluginLoader for NotLoading {
    fn load(&self, _: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        Err("it is only being checked".to_owned())
    }
}
