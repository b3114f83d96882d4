//! Answers the lookups that rules make while one request is evaluated: objects, authorization
//! checks, HTTP calls and images.

pub(crate) mod cache;
mod convert;
mod direct;
#[cfg(test)]
mod tests;
mod watches;

use std::fmt::Display;
use std::time::{Instant, SystemTime};

use celgate::internal::{Answer, Query, Remote, Resolver};
use celgate::{Collection, LookupError, Named, Resource};
use celgate_oci::Outbound;
use tokio::runtime::Handle;

use self::cache::ClusterCache;
use crate::client::authorization;

/// The live cluster as one request's rules see it. Lookups block, so do not make them from an async
/// task.
pub(crate) struct Lookups<'a> {
    pub(crate) runtime: &'a Handle,
    pub(crate) cache: &'a ClusterCache,
    pub(crate) outbound: &'a Outbound,
    pub(crate) deadline: Instant,
}

impl Lookups<'_> {
    /// Blocks on `future`, or returns `None` once the deadline has passed.
    ///
    /// A future that is ready at once still succeeds after the deadline. So one slow rule does not
    /// fail the cached lookups of the other rules.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        self.runtime
            .block_on(async { tokio::time::timeout_at(self.deadline.into(), future).await.ok() })
    }

    /// Like [`Lookups::block_on`], with any failure as the error that a rule sees.
    pub(crate) fn wait<T>(
        &self,
        lookup: impl Future<Output = Result<T, impl Display>>,
    ) -> Result<T, LookupError> {
        match self.block_on(lookup) {
            Some(result) => result.map_err(|error| LookupError::Failed(error.to_string())),
            None => Err(LookupError::Failed("the API server did not answer in time".to_owned())),
        }
    }
}

impl Resolver for Lookups<'_> {
    fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError> {
        let Lookups { cache, outbound, .. } = *self;
        match query {
            Query::Resource { api_version, kind } => {
                let kind = Named::Kind(kind.to_owned());
                let found = self.wait(cache.discovery.find(api_version, &kind))?;
                let resource =
                    found.map(|found| Resource::new(&found.resource.plural, found.namespaced));
                Ok(Answer::Resource(resource))
            }
            Query::Get { collection, name } => {
                self.wait(cache.get(collection, name)).map(Answer::Get)
            }
            Query::List(collection) => self.wait(cache.list(collection)).map(Answer::List),
            Query::Create { collection, body } => {
                self.wait(cache.create(collection, body)).map(Answer::Object)
            }
            Query::Authorize(access) => self
                .wait(authorization::authorize(&cache.client, access))
                .map(Answer::Authorization),
            Query::Http(request) => {
                outbound.http(request).map(|(status, body)| Answer::Http(status, body))
            }
            Query::Images(request) => {
                let get =
                    |secrets: &Collection<'_>, name: &str| self.wait(cache.read(secrets, name));
                Ok(Answer::Images(outbound.images_with(request, &get)))
            }
            // celgate does not read Kyverno's GlobalContextEntries from a cluster.
            Query::GlobalContext { .. } => Err(LookupError::Unanswered),
        }
    }

    fn request_deadline(&self) -> Option<Instant> {
        Some(self.deadline)
    }

    fn current_time(&self) -> SystemTime {
        SystemTime::now()
    }
}
