//! Which of the cluster's resources the policies match.

use std::sync::Arc;

use celgate::{Interest, Operation};
use futures_util::{StreamExt, stream};

use super::pager::MOST_CALLS;
use crate::client::discovery::{Discovered, Discovery};

const EVENTS_GROUP: &str = "events.k8s.io";

/// Each matched resource once, in the most preferred version that a policy lists, and an error for
/// each API that could not be asked what it serves.
pub(super) async fn matched(
    discovery: &Discovery,
    mut interests: Vec<Interest>,
) -> (Vec<Arc<Discovered>>, Vec<String>) {
    interests.retain(|interest| interest.operations.contains(&Operation::Create));
    let mut api_versions = match discovery.api_versions().await {
        Ok(api_versions) => api_versions,
        Err(cause) => {
            return (Vec::new(), vec![format!("cannot list the cluster's APIs: {cause}")]);
        }
    };
    api_versions.retain(|api_version| interests.iter().any(|it| is_within(api_version, it)));
    let ask = |api_version: String| async move {
        let served = discovery.ask(&api_version).await;
        served.map_err(|cause| format!("cannot tell what {api_version} serves: {cause}"))
    };
    let answers: Vec<_> = stream::iter(api_versions).map(ask).buffered(MOST_CALLS).collect().await;
    let (mut chosen, mut errors) = (Vec::<Arc<Discovered>>::new(), Vec::new());
    for found in
        answers.into_iter().filter_map(|it| it.map_err(|it| errors.push(it)).ok()).flatten()
    {
        if found.is_stored
            && interests.iter().any(|interest| covers(interest, &found))
            && !chosen.iter().any(|other| is_same(other, &found, &interests))
        {
            chosen.push(found);
        }
    }
    (chosen, errors)
}

fn lists(patterns: &[String], value: &str) -> bool {
    patterns.iter().any(|pattern| pattern == value || pattern == "*")
}

fn is_within(api_version: &str, interest: &Interest) -> bool {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    lists(&interest.groups, group) && lists(&interest.versions, version)
}

fn covers(interest: &Interest, found: &Discovered) -> bool {
    let is_it = |pattern: &String| {
        let plural = pattern.strip_suffix("/*").unwrap_or(pattern);
        plural == found.resource.plural || plural == "*"
    };
    is_within(&found.resource.api_version, interest)
        && interest.resources.iter().any(is_it)
        && interest.namespaced.is_none_or(|namespaced| namespaced == found.namespaced)
}

/// Two groups serve the same Events. They are listed in both only for a policy that names the second.
fn is_same(earlier: &Discovered, found: &Discovered, interests: &[Interest]) -> bool {
    let (earlier, found) = (&earlier.resource, &found.resource);
    let is_named = || interests.iter().any(|it| it.groups.iter().any(|it| it == EVENTS_GROUP));
    earlier.plural == found.plural
        && (earlier.group == found.group
            || earlier.group.is_empty() && found.group == EVENTS_GROUP && !is_named())
}
