//! Calls the API server as a lock's ServiceAccount, so that RBAC limits what the lock can do.

use celgate::internal::lock::Repair;
use hyper::Request;
use hyper::header::HeaderValue;
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kube::client::Body;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::FIELD_MANAGER;
use crate::client::discovery::Discovery;
use crate::client::{self, ApiError, DynamicApi, authorization, resources};
use crate::conditions::{Problem, Reason};
use crate::locks::location::Location;

/// A client that impersonates one ServiceAccount.
pub(super) struct ImpersonatedClient {
    pub(super) user: String,
    pub(super) client: Client,
    pub(super) discovery: Discovery,
}

#[derive(Clone, Copy)]
enum PatchMode<'a> {
    DryRun,
    /// `apply_manager` is the field manager to use if the patch is a server-side apply.
    Write {
        apply_manager: &'a str,
    },
}

impl ImpersonatedClient {
    /// Makes a client that acts as `user`, on the connections and credentials of `base`. Fails if
    /// the controller may not impersonate `user`.
    pub(super) async fn new(base: &Client, user: String) -> Result<ImpersonatedClient, Problem> {
        let not_allowed = |message| Problem { reason: Reason::AccountNotAllowed, message };
        let header =
            HeaderValue::from_str(&user).map_err(|error| not_allowed(error.to_string()))?;
        let base = base.clone();
        let send = move |mut request: Request<Body>| {
            request.headers_mut().insert("impersonate-user", header.clone());
            let base = base.clone();
            async move { base.send(request).await }
        };
        let client = Client::new(tower::service_fn(send), "default");
        // Ask who the API server takes this client for, since an `as` in the controller's own
        // kubeconfig would override the header.
        let resource = resources::self_subject_reviews();
        let request = DynamicObject::new("", &resource);
        let reviews = DynamicApi::new(&client, resource, "").api;
        match client::call(reviews.create(&PostParams::default(), &request)).await {
            Ok(review) if review.data["status"]["userInfo"]["username"] == user => {
                Ok(ImpersonatedClient { user, discovery: Discovery::new(client.clone()), client })
            }
            Ok(_) => {
                Err(not_allowed("the controller's kubeconfig impersonates another user".into()))
            }
            Err(ApiError::Forbidden(_)) => Err(not_allowed(format!(
                "the controller may not impersonate {user}; list it in the chart's locks.serviceAccounts"
            ))),
            Err(error) => Err(Problem::unavailable(error)),
        }
    }

    pub(super) async fn is_allowed(
        &self,
        verb: &str,
        location: &Location,
    ) -> Result<bool, Problem> {
        let attributes = location.resource_attributes(verb);
        let review = authorization::self_subject_access_review(&self.client, attributes).await;
        Ok(review.map_err(Problem::unavailable)?.allowed)
    }

    /// Reads the object, including its `managedFields`.
    pub(super) async fn get(&self, location: &Location) -> Result<Option<Value>, Problem> {
        match client::call(self.api(location).get(&location.name)).await {
            Ok(object) => Ok(Some(json!(object))),
            Err(error) if error.is_missing_object(&location.name) => Ok(None),
            Err(ApiError::NotFound(_)) => {
                self.discovery.invalidate();
                Err(Problem::unavailable("the cluster no longer serves its kind"))
            }
            Err(error) => Err(self.problem(&error, "get", location)),
        }
    }

    pub(super) async fn create(
        &self,
        location: &Location,
        object: &Value,
    ) -> Result<Value, Problem> {
        let malformed =
            |_| Problem { reason: Reason::Rejected, message: "its metadata is malformed".into() };
        let mut object: DynamicObject =
            serde_json::from_value(object.clone()).map_err(malformed)?;
        object.metadata.namespace =
            Some(location.namespace.clone()).filter(|name| !name.is_empty());
        let params =
            PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
        let created = client::call(self.api(location).create(&params, &object)).await;
        created
            .map(|created| json!(created))
            .map_err(|error| self.problem(&error, "create", location))
    }

    /// Checks that the account may write the object, by sending an empty patch as a dry run. Unlike
    /// an access review, that goes through admission as well as RBAC.
    pub(super) async fn dry_run_patch(&self, location: &Location) -> Result<(), Problem> {
        self.patch(location, Patch::Merge(json!({})), PatchMode::DryRun).await.map(drop)
    }

    /// Sends `repair` with the resourceVersion of `observed` as a precondition.
    pub(super) async fn repair(
        &self,
        location: &Location,
        observed: &Value,
        mut repair: Repair,
        apply_manager: &str,
    ) -> Result<Value, Problem> {
        let (Repair::Merge(body) | Repair::Strategic(body) | Repair::Apply(body)) = &mut repair;
        body["metadata"]["resourceVersion"] = observed["metadata"]["resourceVersion"].clone();
        let patch = match repair {
            Repair::Merge(body) => Patch::Merge(body),
            Repair::Strategic(body) => Patch::Strategic(body),
            Repair::Apply(body) => Patch::Apply(body),
        };
        self.patch(location, patch, PatchMode::Write { apply_manager }).await
    }

    async fn patch(
        &self,
        location: &Location,
        patch: Patch<Value>,
        mode: PatchMode<'_>,
    ) -> Result<Value, Problem> {
        let params = match (mode, &patch) {
            (PatchMode::DryRun, _) => PatchParams::apply(FIELD_MANAGER).dry_run(),
            (PatchMode::Write { apply_manager }, Patch::Apply(_)) => {
                PatchParams::apply(apply_manager).force()
            }
            (PatchMode::Write { .. }, _) => PatchParams::apply(FIELD_MANAGER).validation_strict(),
        };
        let patched = client::call(self.api(location).patch(&location.name, &params, &patch)).await;
        patched.map(|object| json!(object)).map_err(|error| self.problem(&error, "patch", location))
    }

    fn api(&self, location: &Location) -> Api<DynamicObject> {
        DynamicApi::new(&self.client, location.resource.clone(), &location.namespace).api
    }

    /// Turns a failed call into a condition. Only a [`Reason::Rejected`] problem has a message from
    /// the API server that can quote the object, so the caller must redact that one for a Secret.
    fn problem(&self, error: &ApiError, verb: &str, location: &Location) -> Problem {
        let Some(status) = error.status() else { return Problem::unavailable(error) };
        // RBAC and admission both answer 403, and only the message tells them apart.
        let rbac_denial = format!("User \"{}\" cannot {verb} resource", self.user);
        let is_transient = matches!(status.code, 401 | 429 | 502..=504);
        match (error, verb) {
            (ApiError::Forbidden(_), _) if status.message.contains(&rbac_denial) => {
                location.missing_permissions(&self.user, verb)
            }
            (ApiError::Forbidden(_), "get") => Problem::new(Reason::MissingPermissions, error),
            // Another writer came between the read and the write.
            (ApiError::Conflict(_), _) | (ApiError::NotFound(_), "patch") => {
                Problem::new(Reason::Overtaken, "it changes too often to be written")
            }
            _ if is_transient || verb == "get" => Problem::unavailable(format!(
                "the API server answers {} {}",
                status.code, status.reason
            )),
            _ => Problem::new(Reason::Rejected, error),
        }
    }
}
