//! The parts of an AdmissionRequest that matching needs, borrowed from its parsed form.

use celgate_cel::{Arena, Value, json};

use super::{Operation, Unread};

/// The most bytes that an AdmissionReview may have: 16 MiB.
pub const MAX_REVIEW_BYTES: usize = 16 << 20;

/// Why some bytes are not an AdmissionReview. It names the cause, and quotes nothing of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid AdmissionReview: {0}")]
pub struct ReviewError(pub(crate) String);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ResourceName<'a> {
    pub(crate) group: &'a str,
    pub(crate) version: &'a str,
    pub(crate) plural: &'a str,
}

#[derive(Clone, Copy)]
pub(crate) struct Admission<'a> {
    /// The whole request.
    pub(crate) request: Value<'a>,
    pub(crate) operation: Operation,
    /// What the objects are an instance of.
    pub(crate) resource: ResourceName<'a>,
    /// What the client asked for, before the API server converted it for the webhook.
    pub(crate) requested: ResourceName<'a>,
    pub(crate) subresource: &'a str,
    pub(crate) name: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) object: Value<'a>,
    pub(crate) old_object: Value<'a>,
    /// Whether some part of it is unknown.
    pub(crate) is_partial: bool,
}

/// The string under `key`, or "".
pub(crate) fn text<'a>(map: Value<'a>, key: &str) -> &'a str {
    map.field(key).and_then(Value::as_str).unwrap_or("")
}

/// What stands at the end of `keys`, or null.
pub(crate) fn at<'a>(root: Value<'a>, keys: &[&str]) -> Value<'a> {
    keys.iter().try_fold(root, |value, key| value.field(key)).unwrap_or(Value::Null)
}

impl<'a> Admission<'a> {
    /// Parses a review, and gives its request and whether it is of version v1beta1.
    ///
    /// Whatever matching depends on must be there, or a malformed request would match no policy
    /// and be allowed.
    pub(crate) fn from_review(
        body: &'a [u8],
        unread: Unread,
        arena: &'a Arena,
    ) -> Result<(Self, bool), ReviewError> {
        let invalid = |cause: &str| ReviewError(cause.to_owned());
        if body.len() > MAX_REVIEW_BYTES {
            return Err(invalid("it is larger than the limit of 16 MiB"));
        }
        let body = simdutf8::compat::from_utf8(body)
            .map_err(|error| ReviewError(format!("not UTF-8 at byte {}", error.valid_up_to())))?;
        let review = json::parse_skipping(body, unread.0, arena)
            .map_err(|error| ReviewError(error.to_string()))?;
        let is_beta = match (text(review, "apiVersion"), text(review, "kind")) {
            ("admission.k8s.io/v1", "AdmissionReview") => false,
            ("admission.k8s.io/v1beta1", "AdmissionReview") => true,
            _ => {
                return Err(invalid(
                    "expected `apiVersion` admission.k8s.io/v1 and `kind` AdmissionReview",
                ));
            }
        };
        let request = review.field("request").filter(|request| request.as_map().is_some());
        let request = request.ok_or_else(|| invalid("`request` is missing"))?;
        if text(request, "uid").is_empty() {
            return Err(invalid("`request.uid` is missing"));
        }
        Ok((Admission::of(request).map_err(ReviewError)?, is_beta))
    }

    pub(crate) fn of(request: Value<'a>) -> Result<Self, String> {
        let operation = text(request, "operation")
            .parse()
            .map_err(|cause| format!("`request.operation` {cause}"))?;
        let string = |key| match at(request, &[key]) {
            Value::Null => Ok(""),
            value => value.as_str().ok_or_else(|| format!("`request.{key}` must be a string")),
        };
        let object = |key, required| match at(request, &[key]) {
            Value::Null if required => Err(format!("`request.{key}` is missing")),
            value @ (Value::Null | Value::Map(_)) => Ok(value),
            _ => Err(format!("`request.{key}` must be an object")),
        };
        let resource = ResourceName::of(at(request, &["resource"]));
        let resource = resource.ok_or("`request.resource` needs a `version` and a `resource`")?;
        Ok(Admission {
            request,
            operation,
            resource,
            requested: ResourceName::of(at(request, &["requestResource"])).unwrap_or(resource),
            subresource: string("subResource")?,
            name: string("name")?,
            namespace: string("namespace")?,
            object: object("object", matches!(operation, Operation::Create | Operation::Update))?,
            old_object: object("oldObject", false)?,
            is_partial: false,
        })
    }

    /// A Namespace is cluster-scoped, though its requests carry its name as their namespace.
    pub(crate) fn is_for_namespace(&self) -> bool {
        (self.resource.group, self.resource.plural) == ("", "namespaces")
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() && !self.is_for_namespace()
    }
}

impl<'a> ResourceName<'a> {
    fn of(value: Value<'a>) -> Option<Self> {
        let name = ResourceName {
            group: text(value, "group"),
            version: text(value, "version"),
            plural: text(value, "resource"),
        };
        (!name.version.is_empty() && !name.plural.is_empty()).then_some(name)
    }
}
