//! The plurals of the custom kinds that policies name.
//!
//! A ClusterPolicy lists kinds, but a webhook's rules list plurals. The engine guesses those, and no
//! guess finds one like `network-attachment-definitions`, whose requests would then go unjudged.

use std::collections::BTreeSet;
use std::time::Duration;

use celgate::internal::ScopedInterest;
use kube::Client;
use tokio::time::Instant;

use super::rules::split;
use crate::client::{self, ApiError};
use crate::logging::LastError;

/// How soon a CRD is noticed that comes after the policy for it.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Plurals {
    client: Client,
    /// Pairs of a kind and a plural.
    served: BTreeSet<(String, String)>,
    /// `None` if the policies have changed since.
    fetched: Option<Instant>,
    last_error: LastError,
}

impl Plurals {
    pub(crate) fn new(client: &Client) -> Self {
        Plurals {
            client: client.clone(),
            served: BTreeSet::new(),
            fetched: None,
            last_error: LastError::default(),
        }
    }

    /// Makes the next [`Plurals::add_to`] ask the API server.
    pub(crate) fn expire(&mut self) {
        self.fetched = None;
    }

    /// Adds the true plurals to the interests that name a kind, and says whether any was missing.
    /// If discovery fails, its last answer stands.
    pub(crate) async fn add_to(&mut self, policies: &mut [ScopedInterest]) -> bool {
        let interests = policies.iter_mut().flat_map(|policy| &mut policy.interests);
        let interests = Vec::from_iter(interests.filter(|interest| interest.kind.is_some()));
        if !interests.is_empty() && self.fetched.is_none_or(|at| at.elapsed() >= REFRESH_INTERVAL) {
            self.fetched = Some(Instant::now());
            let fetched = self.fetch().await;
            if let Some(cause) = self.last_error.track(&fetched) {
                tracing::warn!(cause, "cannot discover the plurals of kinds; trying again");
            }
            self.served = fetched.unwrap_or_else(|_| std::mem::take(&mut self.served));
        }
        let mut has_changed = false;
        for interest in interests {
            let kind = interest.kind.clone().unwrap_or_default();
            let subresource = interest.resources.first().map_or("", |it| split(it).1).to_owned();
            let own =
                self.served.range((kind.clone(), String::new())..).take_while(|it| it.0 == kind);
            for (_, plural) in own {
                let resource = if subresource.is_empty() {
                    plural.clone()
                } else {
                    format!("{plural}/{subresource}")
                };
                if !interest.resources.contains(&resource) {
                    interest.resources.push(resource);
                    has_changed = true;
                }
            }
        }
        has_changed
    }

    /// The API server answers this from its own cache, so a broken APIService does not delay it.
    async fn fetch(&self) -> Result<BTreeSet<(String, String)>, ApiError> {
        let groups =
            client::promptly(client::call(self.client.list_api_groups_aggregated())).await?.items;
        let resources = groups
            .into_iter()
            .flat_map(|group| group.versions)
            .flat_map(|version| version.resources);
        Ok(resources.filter_map(|it| Some((it.response_kind?.kind?, it.resource?))).collect())
    }
}
