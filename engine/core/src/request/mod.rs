//! Requests: those that an API server sends, and those made up for a manifest.

mod admission;

use std::fmt;
use std::str::FromStr;

use celgate_cel::{Arena, Map, OwnedValue, Path, Value};

pub(crate) use self::admission::{Admission, ResourceName, at, text};
pub use self::admission::{MAX_REVIEW_BYTES, ReviewError};
use crate::document::Node;
use crate::manifest::split_api_version;
use crate::{Diagnostic, Manifest, State};

/// Who asks, where nobody was named.
const DEFAULT_USER: &str = "celgate";
const AUTHENTICATED: &str = "system:authenticated";

/// What a request does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    pub(crate) explain: bool,
}

/// A [`Request`] as an API server would pass it on.
pub(crate) struct Sent {
    pub(crate) request: OwnedValue,
    /// The object that the request holds, for placing its fields in the file.
    pub(crate) manifest: Manifest,
    /// Whether the plural and scope are a guess.
    pub(crate) is_guess: bool,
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
            explain: false,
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

    /// Asks for [`Decision::explanations`](crate::Decision::explanations).
    pub fn explained(self) -> Request {
        Request { explain: true, ..self }
    }

    pub(crate) fn send(&self, state: &State) -> Result<Sent, Diagnostic> {
        if !self.manifest.is_object() {
            let no_object = || {
                self.manifest
                    .error("this is not a Kubernetes object: it needs an `apiVersion` and a `kind`")
            };
            return Err(self.manifest.incomplete().unwrap_or_else(no_object));
        }
        let new = state.prepare(&self.manifest, self.operation == Operation::Create)?;
        // No CRD can add to a group without a dot, so this is a slip, and no policy would match it.
        let (group, version) = split_api_version(self.manifest.api_version());
        if new.is_guess
            && !group.contains('.')
            && version == "v1"
            && self.subresource.is_empty()
            && !state.is_as_written()
        {
            let message = format!(
                "Kubernetes has no kind {} in {}",
                self.manifest.kind(),
                self.manifest.api_version()
            );
            return Err(
                Diagnostic::error(message).at(self.manifest.locate_field(&Path::of_keys("kind")))
            );
        }
        let old = self.old.as_ref().map(|old| state.prepare(old, false)).transpose()?;
        let request = OwnedValue::new(|arena| {
            let string = |text: &str| Value::String(arena.alloc_str(text));
            let object = new.manifest.node().to_value(arena);
            let (object, old_object) = match self.operation {
                Operation::Update => {
                    (object, old.as_ref().unwrap_or(&new).manifest.node().to_value(arena))
                }
                Operation::Delete => (Value::Null, object),
                Operation::Create | Operation::Connect => (object, Value::Null),
            };
            let typed = |api_version, key, name| {
                let (group, version) = split_api_version(api_version);
                Value::Map(Map::of_fields(
                    arena,
                    [("group", string(group)), ("version", string(version)), (key, string(name))],
                ))
            };
            let kind = typed(new.manifest.api_version(), "kind", new.manifest.kind());
            let resource = match &self.parent {
                Some((api_version, plural)) => typed(api_version, "resource", plural),
                None => typed(new.manifest.api_version(), "resource", &new.resource.plural),
            };
            let is_namespace = (new.manifest.group(), new.manifest.kind()) == ("", "Namespace");
            let fields = [
                ("kind", kind),
                ("resource", resource),
                ("subResource", string(&self.subresource)),
                ("requestKind", kind),
                ("requestResource", resource),
                ("requestSubResource", string(&self.subresource)),
                ("name", string(new.manifest.name())),
                (
                    "namespace",
                    string(if is_namespace {
                        new.manifest.name()
                    } else {
                        new.manifest.namespace()
                    }),
                ),
                ("operation", Value::String(self.operation.as_str())),
                ("userInfo", self.user_info(arena)),
                ("object", object),
                ("oldObject", old_object),
                ("dryRun", Value::Bool(false)),
                ("options", self.options(arena)),
            ];
            Value::Map(Map::of_fields(arena, fields))
        });
        Ok(Sent {
            request,
            manifest: new.manifest,
            is_guess: new.is_guess && self.parent.is_none(),
        })
    }

    fn user_info<'a>(&self, arena: &'a Arena) -> Value<'a> {
        if let Some(user_info) = &self.user_info {
            return user_info.to_value(arena);
        }
        let mut groups = match self
            .user
            .strip_prefix("system:serviceaccount:")
            .and_then(|rest| rest.split_once(':'))
        {
            Some((namespace, _)) if self.groups.is_empty() => {
                service_account_groups(namespace).to_vec()
            }
            _ => self.groups.clone(),
        };
        let standing =
            if self.user == "system:anonymous" { "system:unauthenticated" } else { AUTHENTICATED };
        if !groups.iter().any(|group| group == standing) {
            groups.push(standing.to_owned());
        }
        let groups = arena.alloc_slice_fill_iter(
            groups.iter().map(|group| Value::String(arena.alloc_str(group))),
        );
        let user = Value::String(arena.alloc_str(&self.user));
        Value::Map(Map::of_fields(arena, [("username", user), ("groups", Value::List(groups))]))
    }

    fn options<'a>(&self, arena: &'a Arena) -> Value<'a> {
        let kind = match self.operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            Operation::Connect => return Value::Null,
        };
        Value::Map(Map::of_fields(
            arena,
            [("kind", Value::String(kind)), ("apiVersion", Value::String("meta.k8s.io/v1"))],
        ))
    }
}

pub(crate) fn service_account_groups(namespace: &str) -> [String; 2] {
    ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]
}
