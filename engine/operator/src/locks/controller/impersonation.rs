//! Calls to the API server as a lock's ServiceAccount.

use celgate::lock::Repair;
use hyper::Request;
use hyper::header::HeaderValue;
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kube::client::Body;
use kube::{Api, Client, Error};
use serde_json::{Value, json};

use super::lock_state::MANAGER;
use crate::client::authorization;
use crate::client::discovery::Discovery;
use crate::client::dynamic::{self as api, Objects};
use crate::locks::location::{MISSING_PERMISSIONS, Place, unavailable};
use crate::policies::compiler::Problem;

pub(super) const REJECTED: &str = "Rejected";
/// Another writer came between a read and a write.
pub(super) const OVERTAKEN: &str = "Overtaken";

pub(super) struct Account {
    pub(super) user: String,
    pub(super) client: Client,
    pub(super) discovery: Discovery,
}

/// How a patch is sent.
#[derive(Clone, Copy)]
enum Manner<'a> {
    DryRun,
    /// With the manager to name in a server-side apply.
    Real(&'a str),
}

impl Account {
    /// It shares the connections and the credentials of `own`.
    pub(super) async fn assume(own: &Client, user: String) -> Result<Account, Problem> {
        let refused = |message| Problem { reason: "AccountNotAllowed", message };
        let header = HeaderValue::from_str(&user).map_err(|error| refused(error.to_string()))?;
        let own = own.clone();
        let send = move |mut request: Request<Body>| {
            request.headers_mut().insert("impersonate-user", header.clone());
            let own = own.clone();
            async move { own.send(request).await }
        };
        let client = Client::new(tower::service_fn(send), "default");
        // A kubeconfig with an `as` of its own would win over the header.
        let reviews =
            api::resource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");
        let (question, reviews) =
            (DynamicObject::new("", &reviews), Objects::new(&client, reviews, ""));
        match answer(reviews.api.create(&PostParams::default(), &question)).await? {
            Ok(review) if review.data["status"]["userInfo"]["username"] == user => {
                Ok(Account { user, discovery: Discovery::new(client.clone()), client })
            }
            Ok(_) => Err(refused("the controller's kubeconfig impersonates another user".into())),
            Err(Error::Api(status)) if status.code == 403 => Err(refused(format!(
                "the controller may not impersonate {user}; list it in the chart's locks.serviceAccounts"
            ))),
            Err(error) => Err(unavailable(api::describe(&error))),
        }
    }

    pub(super) async fn may(&self, verb: &str, place: &Place) -> Result<bool, Problem> {
        let spec = json!({"resourceAttributes": place.attributes(verb)});
        let review = authorization::review(&self.client, "SelfSubjectAccessReview", spec).await;
        Ok(review.map_err(unavailable)?.allowed)
    }

    /// With its `managedFields`.
    pub(super) async fn get(&self, place: &Place) -> Result<Option<Value>, Problem> {
        match answer(self.api(place).get(&place.name)).await? {
            Ok(object) => Ok(Some(json!(object))),
            Err(Error::Api(status)) if status.code == 404 => {
                if status.details.as_ref().is_some_and(|about| about.name == place.name) {
                    return Ok(None);
                }
                self.discovery.forget();
                Err(unavailable("the cluster no longer serves its kind".to_owned()))
            }
            Err(error) => Err(self.problem(&error, "get", place)),
        }
    }

    pub(super) async fn create(&self, place: &Place, object: &Value) -> Result<Value, Problem> {
        let malformed =
            |_| Problem { reason: REJECTED, message: "its metadata is malformed".into() };
        let mut object: DynamicObject =
            serde_json::from_value(object.clone()).map_err(malformed)?;
        object.metadata.namespace = Some(place.namespace.clone()).filter(|it| !it.is_empty());
        let options = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
        let made = answer(self.api(place).create(&options, &object)).await?;
        made.map(|made| json!(made)).map_err(|error| self.problem(&error, "create", place))
    }

    /// A patch that changes nothing, as a dry run. RBAC and every admission check have their say.
    pub(super) async fn show_may_write(&self, place: &Place) -> Result<(), Problem> {
        self.patch(place, Patch::Merge(json!({})), Manner::DryRun).await.map(drop)
    }

    /// On the condition that the object is still `seen`.
    pub(super) async fn repair(
        &self,
        place: &Place,
        seen: &Value,
        mut repair: Repair,
        applier: &str,
    ) -> Result<Value, Problem> {
        let (Repair::Merge(body) | Repair::Strategic(body) | Repair::Apply(body)) = &mut repair;
        body["metadata"]["resourceVersion"] = seen["metadata"]["resourceVersion"].clone();
        let patch = match repair {
            Repair::Merge(body) => Patch::Merge(body),
            Repair::Strategic(body) => Patch::Strategic(body),
            Repair::Apply(body) => Patch::Apply(body),
        };
        self.patch(place, patch, Manner::Real(applier)).await
    }

    async fn patch(
        &self,
        place: &Place,
        patch: Patch<Value>,
        manner: Manner<'_>,
    ) -> Result<Value, Problem> {
        let options = match (manner, &patch) {
            (Manner::DryRun, _) => PatchParams::apply(MANAGER).dry_run(),
            (Manner::Real(applier), Patch::Apply(_)) => PatchParams::apply(applier).force(),
            (Manner::Real(_), _) => PatchParams::apply(MANAGER).validation_strict(),
        };
        let patched = answer(self.api(place).patch(&place.name, &options, &patch)).await?;
        patched.map(|it| json!(it)).map_err(|error| self.problem(&error, "patch", place))
    }

    fn api(&self, place: &Place) -> Api<DynamicObject> {
        Objects::new(&self.client, place.resource.clone(), &place.namespace).api
    }

    /// Only a [`REJECTED`] one has words of the API server's that can quote the object.
    fn problem(&self, error: &Error, verb: &str, place: &Place) -> Problem {
        let Error::Api(status) = error else { return unavailable(api::describe(error)) };
        let by_rbac = format!("User \"{}\" cannot {verb} resource", self.user);
        match (status.code, verb) {
            (403, _) if status.message.contains(&by_rbac) => place.lacking(&self.user, verb),
            (403, "get") => {
                Problem { reason: MISSING_PERMISSIONS, message: status.message.clone() }
            }
            (409, _) | (404, "patch") => {
                Problem { reason: OVERTAKEN, message: "it changes too often to be written".into() }
            }
            (401 | 429 | 502..=504, _) | (_, "get") => {
                unavailable(format!("the API server answers {} {}", status.code, status.reason))
            }
            _ => Problem { reason: REJECTED, message: status.message.clone() },
        }
    }
}

/// The outer error is for no answer at all.
async fn answer<T>(
    call: impl Future<Output = Result<T, Error>>,
) -> Result<Result<T, Error>, Problem> {
    api::call(async { Ok(call.await) }).await.map_err(unavailable)
}
