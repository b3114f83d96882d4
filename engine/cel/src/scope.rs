//! What a running expression gets from its caller.

use crate::{Error, Map, Value};

/// The values behind an [`Env`](crate::Env)'s names, and the way to the outside world.
pub trait Scope {
    /// The value of the global declared with `index`.
    fn global(&self, index: usize) -> Result<Value<'_>, Error>;

    /// The value of a member of `variables`, by the order of declaration.
    fn variable(&self, index: usize) -> Result<Value<'_>, Error> {
        Err(Error::new(format!("variable number {index} has no value")))
    }

    /// Answers a function that reaches outside.
    fn ask(&self, question: &Question<'_>) -> Result<Value<'_>, Error> {
        Err(question.unanswered())
    }

    /// Called whenever an expression is about to hold over 4 MiB of values. It may block.
    #[doc(hidden)]
    fn make_room(&self) {}

    /// The memory that evaluation still holds. An explanation shares the limit with it.
    #[doc(hidden)]
    fn held_bytes(&self) -> usize {
        0
    }
}

/// Globals by position, for an expression that needs nothing else.
impl<const N: usize> Scope for [Value<'_>; N] {
    fn global(&self, index: usize) -> Result<Value<'_>, Error> {
        self.get(index).copied().ok_or_else(|| Error::new(format!("global {index} has no value")))
    }
}

/// Something that a function needs from outside the request.
#[derive(Clone, Copy, Debug)]
pub enum Question<'a> {
    /// `authorizer….check(verb)`. The answer is a map of `allowed`, `reason` and `error`.
    Access(&'a AccessCheck<'a>),
    /// `resource.Get`. The answer is the object, or null.
    Get {
        /// What to look among.
        collection: Collection<'a>,
        /// The object's name.
        name: &'a str,
    },
    /// `resource.List`. The answer is a list of objects.
    List {
        /// What to list.
        collection: Collection<'a>,
        /// Labels that the objects must have.
        labels: Map<'a>,
    },
    /// `resource.Post`. The answer is the created object.
    Post {
        /// Where to create it.
        collection: Collection<'a>,
        /// What to create.
        body: Value<'a>,
    },
    /// `resource.ToGVR`. The answer is the kind's plural.
    Plural {
        /// The group and version.
        api_version: &'a str,
        /// The kind.
        kind: &'a str,
    },
    /// `http.Get` and `http.Post`. The answer is a map of `statusCode` and the parsed `body`.
    Http {
        /// The address.
        url: &'a str,
        /// What to post; `None` for a GET.
        body: Option<Value<'a>>,
        /// Header names and values, all strings.
        headers: Map<'a>,
        /// PEM certificates to trust, or empty for the usual ones.
        ca_bundle: &'a str,
    },
    /// `image.GetMetadata`, with the reference as written.
    ImageMetadata(&'a str),
    /// A function about the images and attestors of the policy, with the reference as written.
    Image(&'a str, ImageCall<'a>),
    /// `globalContext.Get`.
    GlobalContext {
        /// The entry.
        name: &'a str,
        /// Its projection, or empty.
        projection: &'a str,
    },
    /// `rbac.roles` and `rbac.clusterRoles`. The answer is a list of names.
    Roles {
        /// Has `username` and `groups`.
        user_info: Value<'a>,
        /// `Role` or `ClusterRole`.
        kind: &'a str,
    },
    /// `time.now`. The answer is a timestamp.
    Now,
    /// A call of a [`Foreign`](crate::Foreign) function. The answer is parsed JSON.
    Foreign {
        /// The name as the expression has it.
        name: &'a str,
        /// A JSON array.
        arguments: &'a str,
    },
}

/// What [`Question::Image`] asks. Attestors and attestations are given by their names.
#[derive(Clone, Copy, Debug)]
pub enum ImageCall<'a> {
    /// `verifyImageSignatures`, or with an attestation `verifyAttestationSignatures`. The answer is
    /// the number of attestors that have signed.
    Verify {
        /// What they must have signed in the place of the image itself.
        attestation: Option<&'a str>,
        /// Who is asked about.
        attestors: &'a [Value<'a>],
    },
    /// `extractPayload`, with its attestation. The answer is a statement that has been verified.
    Payload(&'a str),
    /// `extractPayloads`. The answer is a list of the statements that the attestors have signed.
    Payloads {
        /// The kind of statement.
        attestation: &'a str,
        /// Who is asked about.
        attestors: &'a [Value<'a>],
    },
    /// Whether the image belongs in this list of `images`.
    IsListed(&'a str),
}

/// The objects of one resource.
#[derive(Clone, Copy, Debug)]
pub struct Collection<'a> {
    /// The group and version.
    pub api_version: &'a str,
    /// The plural.
    pub resource: &'a str,
    /// Empty for all namespaces or none; `None` for the namespace of a namespaced policy.
    pub namespace: Option<&'a str>,
}

/// A question for the cluster's authorizer. Parts that were not given are empty.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the fields are those of a SubjectAccessReview")]
pub struct AccessCheck<'a> {
    /// The namespace and name of the account to ask about, if not the request's own user.
    pub service_account: Option<(&'a str, &'a str)>,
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

impl Question<'_> {
    /// The function that asks.
    pub fn function(&self) -> &str {
        match self {
            Question::Access(_) => "authorizer",
            Question::Get { .. } => "resource.Get",
            Question::List { .. } => "resource.List",
            Question::Post { .. } => "resource.Post",
            Question::Plural { .. } => "resource.ToGVR",
            Question::Http { body: None, .. } => "http.Get",
            Question::Http { .. } => "http.Post",
            Question::ImageMetadata(_) => "image.GetMetadata",
            Question::Image(_, call) => match call {
                ImageCall::Verify { attestation: None, .. } => "verifyImageSignatures",
                ImageCall::Verify { .. } => "verifyAttestationSignatures",
                ImageCall::Payload(_) => "extractPayload",
                ImageCall::Payloads { .. } => "extractPayloads",
                ImageCall::IsListed(_) => "images",
            },
            Question::GlobalContext { .. } => "globalContext.Get",
            Question::Roles { kind: "Role", .. } => "rbac.roles",
            Question::Roles { .. } => "rbac.clusterRoles",
            Question::Now => "time.now",
            Question::Foreign { name, .. } => name,
        }
    }

    /// The error for when nobody is there to answer.
    pub(crate) fn unanswered(&self) -> Error {
        Error::new(format!("{}: nobody answers this here", self.function()))
    }
}
