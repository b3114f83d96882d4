//! Which resources the cluster serves.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use celgate::Named;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::api::ApiResource;
use kube::{Client, Error};

use crate::client::dynamic as api;
use crate::settings::is_label;

/// A resource that the cluster serves.
pub(crate) struct Discovered {
    pub(crate) resource: ApiResource,
    pub(crate) namespaced: bool,
    pub(crate) can_be_watched: bool,
    /// Whether its objects are created and can then be listed, unlike reviews and metrics.
    pub(crate) is_stored: bool,
}

pub(crate) struct Discovery {
    client: Client,
    by_api_version: ArcSwap<HashMap<String, Vec<Arc<Discovered>>>>,
}

impl Discovery {
    pub(crate) fn new(client: Client) -> Self {
        Discovery { client, by_api_version: ArcSwap::default() }
    }

    /// Only what exists is remembered, so a CRD that was made a moment ago is found.
    pub(crate) async fn find(
        &self,
        api_version: &str,
        named: &Named,
    ) -> Result<Option<Arc<Discovered>>, String> {
        let pick = |served: &Vec<Arc<Discovered>>| {
            let is_meant = |found: &&Arc<Discovered>| match named {
                Named::Plural(plural) => found.resource.plural == *plural,
                Named::Kind(kind) => found.resource.kind == *kind,
            };
            served.iter().find(is_meant).cloned()
        };
        if let Some(found) = self.by_api_version.load().get(api_version).and_then(pick) {
            return Ok(Some(found));
        }
        let served = self.ask(api_version).await?;
        if !served.is_empty() {
            self.by_api_version.rcu(|known| {
                let mut known = HashMap::clone(known);
                known.insert(api_version.to_owned(), served.clone());
                known
            });
        }
        Ok(pick(&served))
    }

    /// A CRD can be deleted, or made again with another scope.
    pub(crate) fn forget(&self) {
        self.by_api_version.store(Arc::default());
    }

    /// All that are served. Within a group, the preferred version comes first.
    pub(crate) async fn api_versions(&self) -> Result<Vec<String>, String> {
        let groups = api::call(self.client.list_api_groups()).await?.groups;
        let others = groups.into_iter().flat_map(|group| group.versions);
        Ok(["v1".to_owned()].into_iter().chain(others.map(|it| it.group_version)).collect())
    }

    /// What an API version serves at this moment. Subresources are left out, so that no lookup can
    /// reach `pods/proxy` or the like.
    pub(crate) async fn ask(&self, api_version: &str) -> Result<Vec<Arc<Discovered>>, String> {
        if !is_api_version(api_version) {
            return Ok(Vec::new());
        }
        let listed = async {
            let listed = match api_version.contains('/') {
                true => self.client.list_api_group_resources(api_version).await,
                false => self.client.list_core_api_resources(api_version).await,
            };
            match listed {
                Err(Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
                listed => listed.map(|list| list.resources),
            }
        };
        let discovered = |listed: APIResource| Discovered {
            resource: api::resource(api_version, &listed.kind, &listed.name),
            namespaced: listed.namespaced,
            can_be_watched: listed.verbs.iter().any(|verb| verb == "watch"),
            is_stored: ["create", "list"]
                .iter()
                .all(|it| listed.verbs.iter().any(|verb| verb == it)),
        };
        let listed = api::call(listed).await?.into_iter();
        Ok(listed.filter(|each| !each.name.contains('/')).map(discovered).map(Arc::new).collect())
    }
}

/// A rule can build one from a request, and it becomes part of a URL.
fn is_api_version(text: &str) -> bool {
    match text.split_once('/') {
        Some((group, version)) => group.split('.').all(is_label) && is_label(version),
        None => is_label(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_version_cannot_lead_to_another_path() {
        for text in ["v1", "apps/v1", "policies.kyverno.io/v1beta1"] {
            assert!(is_api_version(text), "{text}");
        }
        for text in ["", "/v1", "../v1", "apps/v1/deployments", "v1?watch=1", "apps/", "v1%2F"] {
            assert!(!is_api_version(text), "{text}");
        }
    }
}
