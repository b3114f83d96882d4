//! The parts of an AdmissionRequest that matching needs, borrowed from its parsed form.

use celgate_cel::internal::parse_skipping;
use celgate_cel::{Arena, Map, Value};

use super::{Operation, RequestError};
use crate::document::{at, text};

/// The most bytes that an AdmissionReview may have: 16 MiB.
pub const MAX_REVIEW_BYTES: usize = 16 << 20;

/// The user as which the API server makes its own requests. It exits if one is refused at its start.
pub const API_SERVER_USER: &str = "system:apiserver";

/// Fields of a review that are only checked to be JSON, and are unknown to rules. Each step lists
/// the keys that lead on from the review's root. By default there are none.
#[derive(Clone, Copy, Default)]
pub(crate) struct SkippedFields(pub(crate) &'static [&'static [&'static str]]);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ResourceName<'a> {
    pub(crate) group: &'a str,
    pub(crate) version: &'a str,
    pub(crate) plural: &'a str,
}

#[derive(Clone, Copy)]
pub(crate) struct AdmissionRequest<'a> {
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
    pub(crate) is_from_api_server: bool,
    /// Whether some part of it is unknown.
    pub(crate) is_partial: bool,
    /// Whether its object is one that the real request's object will lead to.
    pub(crate) is_generated: bool,
}

impl<'a> AdmissionRequest<'a> {
    /// Parses a review, and gives its request and whether it is of version v1beta1.
    ///
    /// Whatever matching depends on must be there, or a malformed request would match no policy
    /// and be allowed.
    pub(crate) fn from_review(
        body: &'a [u8],
        skipped: SkippedFields,
        arena: &'a Arena,
    ) -> Result<(Self, bool), RequestError> {
        if body.len() > MAX_REVIEW_BYTES {
            return Err(RequestError::TooLarge);
        }
        let body = simdutf8::compat::from_utf8(body)
            .map_err(|error| RequestError::NotUtf8 { offset: error.valid_up_to() })?;
        let review = parse_skipping(body, skipped.0, arena)?;
        let is_beta = match (text(review, "apiVersion"), text(review, "kind")) {
            ("admission.k8s.io/v1", "AdmissionReview") => false,
            ("admission.k8s.io/v1beta1", "AdmissionReview") => true,
            _ => return Err(RequestError::NotAReview),
        };
        let request = review.field("request").filter(|request| request.as_map().is_some());
        let request = request.ok_or(RequestError::NoRequest)?;
        if text(request, "uid").is_empty() {
            return Err(RequestError::MissingField("uid"));
        }
        Ok((AdmissionRequest::of(request)?, is_beta))
    }

    pub(crate) fn of(request: Value<'a>) -> Result<Self, RequestError> {
        let invalid = |field, problem| RequestError::InvalidField { field, problem };
        let operation =
            text(request, "operation").parse().map_err(|problem| invalid("operation", problem))?;
        let string = |key| match at(request, &[key]) {
            Value::Null => Ok(""),
            value => value.as_str().ok_or_else(|| invalid(key, "must be a string")),
        };
        let object = |key, required| match at(request, &[key]) {
            Value::Null if required => Err(RequestError::MissingField(key)),
            value @ (Value::Null | Value::Map(_)) => Ok(value),
            _ => Err(invalid(key, "must be an object")),
        };
        let resource = ResourceName::of(at(request, &["resource"]))
            .ok_or_else(|| invalid("resource", "needs a `version` and a `resource`"))?;
        Ok(AdmissionRequest {
            request,
            operation,
            resource,
            requested: ResourceName::of(at(request, &["requestResource"])).unwrap_or(resource),
            subresource: string("subResource")?,
            name: string("name")?,
            namespace: string("namespace")?,
            object: object("object", matches!(operation, Operation::Create | Operation::Update))?,
            old_object: object("oldObject", false)?,
            is_from_api_server: text(at(request, &["userInfo"]), "username") == API_SERVER_USER,
            is_partial: false,
            is_generated: false,
        })
    }

    /// The same request as Gatekeeper shows an object that nobody has sent: with no operation and no user.
    pub(crate) fn bare(self, arena: &'a Arena) -> Self {
        let fields = [
            ("kind", at(self.request, &["kind"])),
            ("name", Value::String(self.name)),
            ("namespace", Value::String(self.namespace)),
            ("operation", Value::String("")),
            ("userInfo", Value::Map(Map::default())),
            ("object", self.object),
            ("oldObject", Value::Null),
        ];
        AdmissionRequest { request: Value::Map(Map::of_fields(arena, fields)), ..self }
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
