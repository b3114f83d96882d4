//! Answers rules' calls that leave the cluster: `http`, and all questions about images.
//!
//! The calls run on a runtime of their own, so any thread can wait for one, and a fetch that has
//! outlasted its request still fills the cache.

mod cache;
mod http;
mod images;
mod login;
pub(crate) mod metadata;
mod tasks;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use celgate::internal::{Answer, ImageAnswers, ImageRequest, Query, Remote, Resolver};
use celgate::{Cluster, Collection, HttpRequest, LookupError, Object};

use self::images::Images;
use crate::{AllowList, Client};

/// Makes rules' HTTP calls, reads images' metadata and verifies their signatures. Keep one for as long
/// as the program runs, since it remembers what it has verified.
///
/// ```
/// use celgate::State;
/// use celgate_oci::Outbound;
///
/// let cluster = Outbound::new(["ghcr.io", "*.githubusercontent.com"]).over(State::default());
/// // Pass `&cluster` to `Engine::review`, `Engine::review_mutating` or `Engine::judge_with`.
/// ```
#[derive(Clone)]
pub struct Outbound {
    /// For `http`, and for manifests.
    client: Arc<Client>,
    images: Arc<Images>,
    /// Where the Secrets of cluster-scoped policies are.
    namespace: String,
    #[cfg_attr(not(feature = "signatures"), expect(dead_code))]
    trusted_root: Option<Arc<Path>>,
    is_for_one_run: bool,
}

/// Why a file is no trusted root.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as the trusted root: {cause}", path.display())]
pub struct TrustedRootError {
    path: PathBuf,
    cause: String,
}

/// Why a lookup has no answer. The message becomes the rule's error.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OutboundError {
    #[error(transparent)]
    Client(#[from] crate::Error),
    #[error("no answer came in time")]
    Timeout,
    #[error("the answer is not JSON")]
    NotUtf8,
    #[error("the answer is not JSON: {reason}")]
    NotJson { reason: String },
    #[error("the image reference is malformed")]
    InvalidImage,
    #[error("the registry's manifest has no sha256 digest where one belongs")]
    MissingDigest,
    #[error("{0}")]
    Other(String),
}

impl From<OutboundError> for LookupError {
    fn from(error: OutboundError) -> LookupError {
        LookupError::Failed(error.to_string())
    }
}

impl Outbound {
    /// Reaches only these hosts, each written as `host`, `host:port` or `*.domain`.
    pub fn new(allowed_hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Outbound {
        let allow_list = AllowList::new(allowed_hosts);
        Outbound {
            images: Arc::new(Images::new(&allow_list)),
            client: Arc::new(Client::for_lookups(allow_list)),
            namespace: "celgate".to_owned(),
            trusted_root: None,
            is_for_one_run: false,
        }
    }

    /// Verifies against the Sigstore trusted root in this file, and not the built-in one of the public
    /// instance. The file is read again for each verification, so it can be replaced.
    pub fn with_trusted_root(self, path: impl AsRef<Path>) -> Result<Outbound, TrustedRootError> {
        let path = path.as_ref();
        #[cfg(feature = "signatures")]
        let checked = crate::signatures::verifier(&Default::default(), Some(path)).map(drop);
        #[cfg(not(feature = "signatures"))]
        let checked = Err(images::NOT_BUILT.to_owned());
        checked.map_err(|cause| TrustedRootError { path: path.to_owned(), cause })?;
        Ok(Outbound { trusted_root: Some(path.into()), ..self })
    }

    /// Reads the Secrets that cluster-scoped policies name from this namespace, and not from `celgate`.
    pub fn with_namespace(self, namespace: impl Into<String>) -> Outbound {
        Outbound { namespace: namespace.into(), ..self }
    }

    /// For one pass over many objects. It starts afresh and remembers every answer, also tags and
    /// errors, so that all objects see the same, and an outage costs one wait for each image.
    pub fn for_one_run(&self) -> Outbound {
        Outbound { images: Arc::new(self.images.afresh()), is_for_one_run: true, ..self.clone() }
    }

    /// `cluster`, with this answering for what is outside it. Its lookups block.
    pub fn over(self, cluster: impl Cluster) -> impl Cluster {
        Over { outbound: self, cluster }
    }
}

impl Remote for Outbound {
    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        Ok(http::call(&self.client, request)?)
    }

    fn images(&self, request: &ImageRequest<'_>, cluster: &dyn Cluster) -> ImageAnswers {
        self.images_with(request, &|collection, name| cluster.get(collection, name))
    }
}

/// Reads a Secret.
type GetSecret<'a> = &'a dyn Fn(&Collection<'_>, &str) -> Result<Option<Object>, LookupError>;

struct Over<C> {
    outbound: Outbound,
    cluster: C,
}

impl<C: Cluster> Resolver for Over<C> {
    fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError> {
        match query {
            Query::Http(request) => {
                self.outbound.http(request).map(|(status, body)| Answer::Http(status, body))
            }
            Query::Images(request) => {
                Ok(Answer::Images(self.outbound.images(request, &self.cluster)))
            }
            _ => query.ask(&self.cluster),
        }
    }

    fn request_deadline(&self) -> Option<Instant> {
        self.cluster.deadline()
    }

    fn current_time(&self) -> SystemTime {
        self.cluster.now()
    }
}
