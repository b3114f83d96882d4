//! Answers rules' lookups from kube's async client.

use std::time::Instant;

use celgate::{Cluster, Collection, LookupError, Object};
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use tokio::runtime::Handle;
use tokio::time::timeout_at;

/// The lookups of one evaluation. They block, so evaluate inside `spawn_blocking`, as the router does.
pub(crate) struct Lookups {
    client: Client,
    deadline: Instant,
}

impl Lookups {
    pub(crate) fn new(client: &Client, deadline: Instant) -> Lookups {
        Lookups { client: client.clone(), deadline }
    }

    fn api(&self, collection: &Collection<'_>) -> Api<DynamicObject> {
        let Collection { api_version, plural, namespace, .. } = *collection;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let kind = GroupVersionKind::gvk(group, version, "");
        let resource = ApiResource::from_gvk_with_plural(&kind, plural);
        match namespace {
            "" => Api::all_with(self.client.clone(), &resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, &resource),
        }
    }
}

impl Cluster for Lookups {
    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        // A name may come from the request, and kube puts it into the URL as it is.
        let is_segment = |text: &str| !text.contains(['/', '?', '#', '%']) && text != "..";
        if name.is_empty() || !is_segment(name) || !is_segment(collection.namespace) {
            return Ok(None);
        }
        let api = self.api(collection);
        let answer =
            Handle::current().block_on(timeout_at(self.deadline.into(), api.get_opt(name)));
        let found = answer.map_err(failed)?.map_err(failed)?;
        found.map(|object| Object::from_serialize(&object).map_err(failed)).transpose()
    }
}

fn failed(cause: impl ToString) -> LookupError {
    LookupError::Failed(cause.to_string())
}
