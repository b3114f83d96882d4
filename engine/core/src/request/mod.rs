//! Requests: those that an API server sends, and those made up for a manifest.

mod admission;
mod error;
mod unknown;

use std::fmt;
use std::str::FromStr;
use std::time::Instant;

pub use self::admission::{API_SERVER_USER, MAX_REVIEW_BYTES};
pub(crate) use self::admission::{AdmissionRequest, ResourceName, SkippedFields};
pub(crate) use self::error::RequestError;
pub use self::error::ReviewError;
use crate::document::{Manifest, Node};

/// The user of a request that names none.
const DEFAULT_USER: &str = "celgate";

/// What a request does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
#[allow(missing_docs, reason = "Kubernetes' own names")]
pub enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    Connect,
}

impl Operation {
    pub(crate) const ALL: [Operation; 4] =
        [Operation::Create, Operation::Update, Operation::Delete, Operation::Connect];

    /// As Kubernetes writes it, such as `CREATE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Operation::Create => "CREATE",
            Operation::Update => "UPDATE",
            Operation::Delete => "DELETE",
            Operation::Connect => "CONNECT",
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// Takes either case.
impl FromStr for Operation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known =
            Operation::ALL.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(text));
        known.ok_or("must be CREATE, UPDATE, DELETE or CONNECT")
    }
}

/// A request to judge a manifest by. By default the user `celgate` creates it.
///
/// ```
/// # use celgate::{Manifest, Request};
/// let old: Manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}".parse()?;
/// let new: Manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: v}}".parse()?;
/// let request = Request::new(&new).replacing(&old).user("jane").group("developers");
/// # Ok::<(), celgate::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) manifest: Manifest,
    pub(crate) old: Option<Manifest>,
    pub(crate) operation: Operation,
    pub(crate) subresource: String,
    /// The API version and plural that the subresource belongs to, if they are not the object's.
    pub(crate) parent: Option<(String, String)>,
    /// The whole of `userInfo`, in place of `user` and `groups`.
    pub(crate) user_info: Option<Node>,
    pub(crate) user: String,
    pub(crate) groups: Vec<String>,
    pub(crate) is_payload: bool,
    /// Whether it stands for what `kyverno test` evaluates, and not for what a cluster sends.
    pub(crate) is_kyverno_test: bool,
    /// Whether the object is in a cluster already, where no policy mutates it any more.
    pub(crate) is_stored: bool,
    pub(crate) explain: bool,
    pub(crate) unknown: Vec<String>,
    pub(crate) deadline: Option<Instant>,
}

impl Request {
    /// A request that creates `manifest`.
    pub fn new(manifest: &Manifest) -> Request {
        Request {
            manifest: manifest.clone(),
            old: None,
            operation: Operation::Create,
            subresource: String::new(),
            parent: None,
            user_info: None,
            user: DEFAULT_USER.to_owned(),
            groups: Vec::new(),
            is_payload: false,
            is_kyverno_test: false,
            is_stored: false,
            explain: false,
            unknown: Vec::new(),
            deadline: None,
        }
    }

    /// Any document as it is, for the policies whose `evaluation.mode` is `JSON`.
    pub fn payload(document: &Manifest) -> Request {
        Request { is_payload: true, ..Request::new(document) }
    }

    /// Sets the operation. With no other old object, an update changes nothing.
    pub fn operation(self, operation: Operation) -> Request {
        Request { operation, ..self }
    }

    /// Makes it an update of `old`.
    pub fn replacing(self, old: &Manifest) -> Request {
        Request { old: Some(old.clone()), operation: Operation::Update, ..self }
    }

    /// Aims it at a subresource that takes the whole object, such as `status`.
    pub fn subresource(self, subresource: impl Into<String>) -> Request {
        Request { subresource: subresource.into(), ..self }
    }

    /// Sets who asks. As with `kubectl --as`, a service account gets its usual groups.
    pub fn user(self, user: impl Into<String>) -> Request {
        Request { user: user.into(), ..self }
    }

    /// Adds a group of the user's.
    pub fn group(mut self, group: impl Into<String>) -> Request {
        self.groups.push(group.into());
        self
    }

    /// Marks a part of the request as not known, so that a rule that reads it is
    /// [undetermined](crate::RuleResult::is_undetermined).
    ///
    /// `path` is `userInfo`, which takes the user's `authorizer` with it, `object`, `oldObject`,
    /// `options`, `kind`, `requestKind`, or a string in one of those, as in `object.data['tls.key']`.
    /// An object's name and labels must stay known. Judging fails for any other path.
    pub fn unknown(mut self, path: impl Into<String>) -> Request {
        self.unknown.push(path.into());
        self
    }

    /// Validates the object as it stands, without mutating it first, as an audit of a stored object must.
    pub fn without_mutation(self) -> Request {
        Request { is_stored: true, ..self }
    }

    /// Stops the CEL, Rego and plugins that are still running at `deadline`, as
    /// [`Cluster::deadline`](crate::Cluster::deadline) does. Each is then an error under its
    /// policy's `failurePolicy`.
    pub fn deadline(self, deadline: Instant) -> Request {
        Request { deadline: Some(deadline), ..self }
    }

    /// Asks for [`Decision::explanations`](crate::Decision::explanations).
    pub fn explained(self) -> Request {
        Request { explain: true, ..self }
    }
}

/// The groups that every ServiceAccount of a namespace is in.
pub(crate) fn service_account_groups(namespace: &str) -> [String; 2] {
    ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]
}
