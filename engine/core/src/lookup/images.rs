//! Questions about images, which a registry answers. Several are put at once, so that they can be
//! fetched in parallel.

use std::time::Instant;

use super::{Cluster, HttpRequest, LookupError, Object, Signer};

/// The questions of one policy.
#[derive(Clone, Copy)]
pub struct ImageRequest<'a> {
    /// Each gets one answer, in this order.
    pub lookups: &'a [ImageLookup<'a>],
    /// The names of Secrets with credentials for registries.
    pub secrets: &'a [String],
    /// Where those Secrets are, if the policy is namespaced.
    pub namespace: Option<&'a str>,
    /// When to stop waiting. An answer that is at hand is still given after it.
    pub deadline: Option<Instant>,
}

/// One question about one image.
#[derive(Clone, Copy)]
pub struct ImageLookup<'a> {
    /// For [`ImageQuestion::Signatures`] it has a digest and no tag.
    pub reference: &'a str,
    /// What is asked.
    pub question: ImageQuestion<'a>,
}

/// What an [`ImageLookup`] asks.
#[derive(Clone, Copy)]
pub enum ImageQuestion<'a> {
    /// The digest that a tag stands for, as a string. Null if there is no such tag.
    Digest,
    /// What `image.GetMetadata` gives.
    Metadata,
    /// The signatures that the signer's [`Trust`](super::Trust) vouches for, as a map:
    ///
    /// - `signatures`: each has `annotations`; if it is keyless, `subject`, `issuer` and `extensions`;
    ///   and if it is an attestation, `statement`.
    /// - `reason`: why there are no more, as a phrase that follows the image's name.
    Signatures {
        /// Who must have signed.
        signer: &'a Signer,
        /// That of an attestation. `None` asks for signatures of the image itself.
        predicate_type: Option<&'a str>,
    },
}

/// The answers to an [`ImageRequest`].
pub type ImageAnswers = Vec<Result<Object, LookupError>>;

/// Makes the calls that leave the cluster, for a [`State`](crate::State).
pub trait Remote: Send + Sync {
    /// For [`Cluster::http`].
    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError>;

    /// For [`Cluster::images`]. The request's Secrets are read from `cluster`.
    fn images(&self, request: &ImageRequest<'_>, cluster: &dyn Cluster) -> ImageAnswers;
}

impl<'a> ImageRequest<'a> {
    /// A request with no Secrets and no deadline.
    pub fn new(lookups: &'a [ImageLookup<'a>]) -> Self {
        ImageRequest { lookups, secrets: &[], namespace: None, deadline: None }
    }

    /// Answers each lookup in turn.
    pub fn answer_each(
        &self,
        answer: impl FnMut(&ImageLookup<'a>) -> Result<Object, LookupError>,
    ) -> ImageAnswers {
        self.lookups.iter().map(answer).collect()
    }
}

impl ImageLookup<'_> {
    /// The answer of a cluster that knows nothing of images but their metadata.
    pub(crate) fn ask_metadata(
        &self,
        cluster: &(impl Cluster + ?Sized),
    ) -> Result<Object, LookupError> {
        match self.question {
            ImageQuestion::Metadata => cluster.image_metadata(self.reference),
            _ => Err(LookupError::Unanswered),
        }
    }
}
