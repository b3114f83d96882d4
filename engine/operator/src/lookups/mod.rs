//! Answers the lookups that rules make while one request is evaluated: objects, authorization
//! checks, HTTP calls and image metadata.

pub(crate) mod cache;
pub(crate) mod outbound;

use std::fmt::Display;
use std::time::Instant;

use celgate::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Named, Object, Resource,
};
use tokio::runtime::Handle;

use self::cache::ClusterCache;
use self::outbound::Outbound;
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

impl Cluster for Lookups<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        let kind = Named::Kind(kind.to_owned());
        let found = self.wait(self.cache.discovery.find(api_version, &kind))?;
        Ok(found.map(|found| Resource::new(&found.resource.plural, found.namespaced)))
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        self.wait(self.cache.get(collection, name))
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        self.wait(self.cache.list(collection))
    }

    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        self.wait(self.cache.create(collection, body))
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        self.wait(authorization::authorize(&self.cache.client, access))
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        self.runtime.block_on(self.outbound.http(request, self.deadline))
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        self.runtime.block_on(self.outbound.image_metadata(reference, self.deadline))
    }

    fn deadline(&self) -> Option<Instant> {
        Some(self.deadline)
    }
}
