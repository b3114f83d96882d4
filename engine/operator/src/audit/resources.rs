//! Finds the resources to audit: those that the cluster stores and a policy matches on `CREATE`.

use std::sync::Arc;

use celgate::{Interest, Operation};
use futures_util::{StreamExt, stream};
use kube::api::ApiResource;

use super::error::ReadError;
use super::pager::MAX_CONCURRENT_CALLS;
use crate::client::discovery::{DiscoveredResource, Discovery};

const EVENTS_GROUP: &str = "events.k8s.io";

/// Returns each matched resource once, in the most preferred version that a policy lists. Also
/// returns an error for each API whose discovery failed.
pub(super) async fn matched(
    discovery: &Discovery,
    mut interests: Vec<Interest>,
) -> (Vec<Arc<DiscoveredResource>>, Vec<ReadError>) {
    interests.retain(|interest| interest.operations.contains(&Operation::Create));
    let mut api_versions = match discovery.api_versions().await {
        Ok(api_versions) => api_versions,
        Err(error) => return (Vec::new(), vec![ReadError::ApiGroups(error)]),
    };
    api_versions.retain(|api_version| {
        interests.iter().any(|interest| matches_api_version(api_version, interest))
    });
    let discover = |api_version: String| async move {
        let served = discovery.fetch_resources(&api_version).await;
        served.map_err(|source| ReadError::Discovery { api_version, source })
    };
    let responses: Vec<_> =
        stream::iter(api_versions).map(discover).buffered(MAX_CONCURRENT_CALLS).collect().await;
    let mut chosen: Vec<Arc<DiscoveredResource>> = Vec::new();
    let mut errors = Vec::new();
    for response in responses {
        for found in response.map_err(|error| errors.push(error)).unwrap_or_default() {
            if found.is_stored
                && interests.iter().any(|interest| matches_resource(interest, &found))
                && !chosen
                    .iter()
                    .any(|other| is_duplicate(&other.resource, &found.resource, &interests))
            {
                chosen.push(found);
            }
        }
    }
    (chosen, errors)
}

fn matches_any(patterns: &[String], value: &str) -> bool {
    patterns.iter().any(|pattern| pattern == value || pattern == "*")
}

fn matches_api_version(api_version: &str, interest: &Interest) -> bool {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    matches_any(&interest.groups, group) && matches_any(&interest.versions, version)
}

fn matches_resource(interest: &Interest, found: &DiscoveredResource) -> bool {
    let matches_plural = |pattern: &String| {
        let plural = pattern.strip_suffix("/*").unwrap_or(pattern);
        match &interest.kind {
            Some(kind) => *kind == found.resource.kind && !plural.contains('/'),
            None => plural == found.resource.plural || plural == "*",
        }
    };
    matches_api_version(&found.resource.api_version, interest)
        && interest.resources.iter().any(matches_plural)
        && interest.namespaced.is_none_or(|namespaced| namespaced == found.namespaced)
}

/// Whether `found` holds the same objects as `earlier`. The core group and `events.k8s.io` serve
/// the same Events, so both are listed only if a policy names `events.k8s.io`.
fn is_duplicate(earlier: &ApiResource, found: &ApiResource, interests: &[Interest]) -> bool {
    let is_named = || {
        interests.iter().flat_map(|interest| &interest.groups).any(|group| group == EVENTS_GROUP)
    };
    earlier.plural == found.plural
        && (earlier.group == found.group
            || earlier.group.is_empty() && found.group == EVENTS_GROUP && !is_named())
}
