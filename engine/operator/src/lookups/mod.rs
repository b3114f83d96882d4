//! Answers one request's questions to the cluster, before its deadline.

pub(crate) mod cache;

use std::time::Instant;

use celgate::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Named, Object, Resource,
};
use tokio::runtime::Handle;

use crate::client::authorization;
use crate::lookups::cache::LiveState;
use crate::outbound::Outbound;

/// Its methods block, so it must be used off the async workers.
pub(crate) struct Lookups<'a> {
    pub(crate) runtime: &'a Handle,
    pub(crate) state: &'a LiveState,
    pub(crate) outbound: &'a Outbound,
    pub(crate) deadline: Instant,
}

impl Lookups<'_> {
    /// What is cached is given even after the deadline, so one slow rule does not fail the others.
    pub(crate) fn wait<T>(
        &self,
        answer: impl Future<Output = Result<T, String>>,
    ) -> Result<T, LookupError> {
        let in_time = async { tokio::time::timeout_at(self.deadline.into(), answer).await };
        let late = |_| Err("the API server did not answer in time".to_owned());
        self.runtime.block_on(in_time).unwrap_or_else(late).map_err(LookupError::Failed)
    }
}

impl Cluster for Lookups<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        let kind = Named::Kind(kind.to_owned());
        let found = self.wait(self.state.discovery.find(api_version, &kind))?;
        Ok(found.map(|found| Resource::new(&found.resource.plural, found.namespaced)))
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        self.wait(self.state.get(collection, name))
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        self.wait(self.state.list(collection))
    }

    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        self.wait(self.state.create(collection, body))
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        self.wait(authorization::may_user(&self.state.client, access))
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
