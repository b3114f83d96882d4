//! Reads and writes objects of any kind, with a timeout on every call.

use kube::api::{ApiResource, DynamicObject, PostParams, TypeMeta};
use kube::{Api, Client};
use serde_json::Value;

use super::{ApiError, call};

/// The objects of one resource, in one namespace or in all.
#[derive(Clone)]
pub(crate) struct DynamicApi {
    /// For the verbs that have no method here. Wrap each use in [`call`].
    pub(crate) api: Api<DynamicObject>,
    pub(super) client: Client,
    resource: ApiResource,
}

impl DynamicApi {
    /// An empty `namespace` means all namespaces, or a cluster-scoped resource. Any other must be a
    /// valid name, since it goes into the URL unescaped.
    pub(crate) fn new(client: &Client, resource: ApiResource, namespace: &str) -> Self {
        let api = match namespace {
            "" => Api::all_with(client.clone(), &resource),
            _ => Api::namespaced_with(client.clone(), namespace, &resource),
        };
        DynamicApi { api, client: client.clone(), resource }
    }

    /// Returns `None` only if the API server says that this object is missing. Any other 404 is an
    /// error, so that a rule never takes an unserved resource for an absent object.
    pub(crate) async fn get_opt(&self, name: &str) -> Result<Option<DynamicObject>, ApiError> {
        match call(self.api.get(name)).await {
            Ok(object) => Ok(Some(self.normalize(object))),
            Err(error) if error.is_missing_object(name) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn create(&self, body: Value) -> Result<DynamicObject, ApiError> {
        self.post(body, PostParams::default()).await
    }

    pub(crate) async fn create_dry_run(&self, body: Value) -> Result<DynamicObject, ApiError> {
        self.post(body, PostParams { dry_run: true, ..PostParams::default() }).await
    }

    /// Fails with [`ApiError::Conflict`] if the object has changed since `object` was read.
    pub(crate) async fn replace(
        &self,
        name: &str,
        object: &DynamicObject,
    ) -> Result<DynamicObject, ApiError> {
        call(self.api.replace(name, &PostParams::default(), object)).await
    }

    /// Drops `managedFields`, and adds `apiVersion` and `kind`, which the items of a list can lack.
    pub(crate) fn normalize(&self, mut object: DynamicObject) -> DynamicObject {
        object.metadata.managed_fields = None;
        object.types.get_or_insert_with(|| TypeMeta {
            api_version: self.resource.api_version.clone(),
            kind: self.resource.kind.clone(),
        });
        object
    }

    async fn post(&self, body: Value, params: PostParams) -> Result<DynamicObject, ApiError> {
        let object = serde_json::from_value(body).map_err(|_| ApiError::InvalidBody)?;
        let created = call(self.api.create(&params, &self.normalize(object))).await?;
        Ok(self.normalize(created))
    }
}
