//! The handlers of the webhook's paths: objects against the policies, objects against the
//! locks, and celgate's own resources against the compiler.

mod documents;
mod gatekeeper;
mod lint;
mod plugins;

use std::sync::Arc;
use std::time::Instant;

use celgate::internal::Conversion;
use celgate_oci::Outbound;
use celgate_webhook::components::{RequestError, ReviewResponse, Reviewer};
use tokio::runtime::Handle;

use crate::events::ViolationEvents;
use crate::locks::prevention::LockWatcher;
use crate::lookups::Lookups;
use crate::lookups::cache::ClusterCache;
use crate::policies::compiler::{CompiledPolicies, Compiler};

/// Answers AdmissionReviews. The handlers block, so do not call them from an async task.
pub(crate) struct Admission {
    pub(crate) runtime: Handle,
    pub(crate) compiler: Arc<Compiler>,
    pub(crate) cache: Arc<ClusterCache>,
    pub(crate) outbound: Outbound,
    pub(crate) locks: LockWatcher,
    pub(crate) events: Option<ViolationEvents>,
    pub(crate) policy_reviewer: Reviewer,
    /// Writes no journal, since a replay has only policies to compare with.
    pub(crate) lock_reviewer: Reviewer,
}

impl Admission {
    /// Evaluates a request against the policies.
    pub(crate) fn validate_object(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        self.review(body, deadline, Conversion::ByCelgate)
    }

    /// Evaluates a request against the policies that list the version in which it was sent.
    pub(crate) fn validate_object_version(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        self.review(body, deadline, Conversion::ByApiServer)
    }

    fn review(
        &self,
        body: &[u8],
        deadline: Instant,
        conversion: Conversion<'_>,
    ) -> Result<ReviewResponse, RequestError> {
        let policies = self.policies()?;
        let decision = self.policy_reviewer.decide(
            &policies.engine,
            &self.lookups(deadline),
            body,
            conversion,
        )?;
        self.events.iter().for_each(|events| events.record(&decision, body));
        Ok(ReviewResponse::from(&decision))
    }

    /// Runs the mutating policies on a request.
    pub(crate) fn mutate_object(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        let policies = self.policies()?;
        let decision =
            self.policy_reviewer.mutate(&policies.engine, &self.lookups(deadline), body)?;
        self.events.iter().for_each(|events| events.record(&decision, body));
        Ok(ReviewResponse::from(&decision))
    }

    /// Evaluates a request against the locks.
    pub(crate) fn validate_locked_object(
        &self,
        body: &[u8],
        deadline: Instant,
    ) -> Result<ReviewResponse, RequestError> {
        let lookups = self.lookups(deadline);
        let not_loaded = || RequestError::Unavailable("the locks have not loaded yet".to_owned());
        let locks = lookups.block_on(self.locks.loaded()).flatten().ok_or_else(not_loaded)?;
        self.lock_reviewer.review(&locks.engine, &lookups, body, Conversion::ByCelgate)
    }

    fn policies(&self) -> Result<Arc<CompiledPolicies>, RequestError> {
        let not_loaded =
            || RequestError::Unavailable("the policies have not loaded yet".to_owned());
        self.compiler.current().ok_or_else(not_loaded)
    }

    fn lookups(&self, deadline: Instant) -> Lookups<'_> {
        Lookups { runtime: &self.runtime, cache: &self.cache, outbound: &self.outbound, deadline }
    }
}
