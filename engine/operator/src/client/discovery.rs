//! Finds out which resources the cluster serves, and caches the answers.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use celgate::Named;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use kube::api::ApiResource;

use super::names::is_api_version;
use super::{ApiError, call, resources};

/// A resource that the cluster serves.
pub(crate) struct DiscoveredResource {
    pub(crate) resource: ApiResource,
    pub(crate) namespaced: bool,
    pub(crate) is_watchable: bool,
    /// Whether the resource supports both `create` and `list`. Access reviews and metrics do not.
    pub(crate) is_stored: bool,
}

pub(crate) struct Discovery {
    client: Client,
    by_api_version: ArcSwap<HashMap<String, Vec<Arc<DiscoveredResource>>>>,
}

impl Discovery {
    pub(crate) fn new(client: Client) -> Self {
        Discovery { client, by_api_version: ArcSwap::default() }
    }

    /// Finds a resource by its kind or its plural. Misses are not cached, so a CRD that was
    /// installed a moment ago is found.
    pub(crate) async fn find(
        &self,
        api_version: &str,
        named: &Named,
    ) -> Result<Option<Arc<DiscoveredResource>>, ApiError> {
        let pick = |served: &Vec<Arc<DiscoveredResource>>| {
            let matches = |found: &&Arc<DiscoveredResource>| match named {
                Named::Plural(plural) => found.resource.plural == *plural,
                Named::Kind(kind) => found.resource.kind == *kind,
            };
            served.iter().find(matches).cloned()
        };
        if let Some(found) = self.by_api_version.load().get(api_version).and_then(pick) {
            return Ok(Some(found));
        }
        let served = self.fetch_resources(api_version).await?;
        if !served.is_empty() {
            self.by_api_version.rcu(|cached| {
                let mut cached = HashMap::clone(cached);
                cached.insert(api_version.to_owned(), served.clone());
                cached
            });
        }
        Ok(pick(&served))
    }

    /// Empties the cache. Entries go stale when a CRD is deleted, or recreated with another scope.
    pub(crate) fn invalidate(&self) {
        self.by_api_version.store(Arc::default());
    }

    /// Every API version that the cluster serves. Within a group, the preferred version is first.
    pub(crate) async fn api_versions(&self) -> Result<Vec<String>, ApiError> {
        let groups = call(self.client.list_api_groups()).await?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions);
        let grouped = versions.map(|version| version.group_version);
        Ok(["v1".to_owned()].into_iter().chain(grouped).collect())
    }

    /// Asks the API server for the resources of one API version, bypassing the cache. Subresources
    /// are left out, so that no lookup can reach `pods/proxy` or the like.
    pub(crate) async fn fetch_resources(
        &self,
        api_version: &str,
    ) -> Result<Vec<Arc<DiscoveredResource>>, ApiError> {
        if !is_api_version(api_version) {
            return Ok(Vec::new());
        }
        let response = if api_version.contains('/') {
            call(self.client.list_api_group_resources(api_version)).await
        } else {
            call(self.client.list_core_api_resources(api_version)).await
        };
        let listed = match response {
            Err(ApiError::NotFound(_)) => return Ok(Vec::new()),
            response => response?.resources,
        };
        let top_level = listed.iter().filter(|resource| !resource.name.contains('/'));
        Ok(top_level
            .map(|resource| Arc::new(DiscoveredResource::new(api_version, resource)))
            .collect())
    }
}

impl DiscoveredResource {
    fn new(api_version: &str, listed: &APIResource) -> Self {
        let supports = |wanted: &str| listed.verbs.iter().any(|verb| verb == wanted);
        DiscoveredResource {
            resource: resources::new(api_version, &listed.kind, &listed.name),
            namespaced: listed.namespaced,
            is_watchable: supports("watch"),
            is_stored: supports("create") && supports("list"),
        }
    }
}
