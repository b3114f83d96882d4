//! The [`Cluster`] trait, and the types of its arguments and answers.

use std::time::{Instant, SystemTime};

use celgate_cel::Error;

use super::{ImageAnswers, ImageRequest, Object};
use crate::schema::Kinds;

/// The world outside a request: other objects, authorization, remote data and the clock.
///
/// Implement the methods that you can answer. The others give [`LookupError::Unanswered`], and a
/// rule that needs one ends in an error that names it. Within one request, each distinct question
/// is asked once. [`State`](crate::State) answers from files.
#[allow(unused_variables, reason = "the names document the methods")]
pub trait Cluster: Send + Sync {
    /// The resource that serves a kind; `None` if there is none. By default, the built-in ones.
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        Ok(Kinds::default()
            .of_kind(api_version, kind)
            .map(|known| Resource::new(known.plural, known.namespaced)))
    }

    /// One object. `None` must mean that it does not exist, never that there was no telling.
    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        Err(LookupError::Unanswered)
    }

    /// All objects of a collection, each with its `apiVersion` and `kind`.
    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        Err(LookupError::Unanswered)
    }

    /// Creates an object, for `resource.Post`, and gives the API server's answer.
    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        Err(LookupError::Unanswered)
    }

    /// Answers `authorizer`.
    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        Err(LookupError::Unanswered)
    }

    /// Answers `http.Get` and `http.Post` with the status code and the body, parsed as JSON.
    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        Err(LookupError::Unanswered)
    }

    /// Answers `image.GetMetadata`.
    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        Err(LookupError::Unanswered)
    }

    /// Answers all questions about images. `celgate_oci::Outbound` gives a cluster that does.
    #[doc(hidden)]
    fn images(&self, request: &ImageRequest<'_>) -> ImageAnswers {
        request.answer_each(|lookup| lookup.ask_metadata(self))
    }

    /// Answers `globalContext.Get`. `projection` is empty if none was given.
    fn global_context(&self, name: &str, projection: &str) -> Result<Object, LookupError> {
        Err(LookupError::Unanswered)
    }

    /// When the request must be answered. CEL, Rego and plugins that still run then are stopped,
    /// each with an error under its policy's `failurePolicy`.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// The time, for `time.now()` and the expiry of exceptions.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}

/// Why a [`Cluster`] gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// It does not answer questions of this kind.
    #[error("nobody answers it here")]
    Unanswered,
    /// It tried, and this went wrong.
    #[error("{0}")]
    Failed(String),
    /// There is no telling the answer, for this reason. A rule that needs it is
    /// [undetermined](crate::RuleResult::is_undetermined).
    #[error("{0}")]
    Unknown(String),
}

impl LookupError {
    /// The error of a rule that needed the answer. An unknown answer leaves the rule undetermined.
    pub(crate) fn to_rule_error(&self, message: String) -> Error {
        match self {
            LookupError::Unknown(_) => Error::unknown(message),
            _ => Error::new(message),
        }
    }
}

/// How a kind is served.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// Such as `pods`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl Resource {
    /// A resource with this plural and scope.
    pub fn new(plural: impl Into<String>, namespaced: bool) -> Resource {
        Resource { plural: plural.into(), namespaced }
    }
}

/// The objects of one resource, in one namespace or in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collection<'a> {
    /// Such as `apps/v1`.
    pub api_version: &'a str,
    /// Such as `deployments`.
    pub plural: &'a str,
    /// Empty for all namespaces, and for a resource that has none.
    pub namespace: &'a str,
}

impl<'a> Collection<'a> {
    /// The collection with these parts.
    pub fn new(api_version: &'a str, plural: &'a str, namespace: &'a str) -> Self {
        Collection { api_version, plural, namespace }
    }
}

/// Whether someone may do something, in the terms of a SubjectAccessReview. Parts that the rule
/// did not give are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of a SubjectAccessReview")]
pub struct Access<'a> {
    pub user: &'a str,
    pub uid: &'a str,
    pub groups: Vec<&'a str>,
    pub extra: Vec<(&'a str, Vec<&'a str>)>,
    pub verb: &'a str,
    /// Set for a question about a URL rather than a resource.
    pub path: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub field_selector: &'a str,
    pub label_selector: &'a str,
}

/// The answer to an [`Access`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Authorization {
    /// What `.allowed()` gives.
    pub allowed: bool,
    /// What `.reason()` gives.
    pub reason: String,
    /// What `.error()` gives; empty if the authorizer had none.
    pub error: String,
}

impl Authorization {
    /// An answer with no error.
    pub fn new(allowed: bool, reason: impl Into<String>) -> Self {
        Authorization { allowed, reason: reason.into(), error: String::new() }
    }
}

/// A call of `http.Get` or `http.Post`.
#[derive(Clone)]
#[non_exhaustive]
pub struct HttpRequest<'a> {
    /// `GET` or `POST`.
    pub method: &'static str,
    /// The address.
    pub url: &'a str,
    /// Names and values.
    pub headers: Vec<(&'a str, &'a str)>,
    /// JSON to post.
    pub body: Option<&'a str>,
    /// PEM certificates to trust; empty for the usual ones.
    pub ca_bundle: &'a str,
    /// When the request under review must be answered.
    pub deadline: Option<Instant>,
}
