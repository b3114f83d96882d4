//! A mock [`Cluster`] that answers lookups from what a test declares.

use std::collections::BTreeMap;
use std::time::{Instant, SystemTime};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::mock_registry::MockRegistry;
use crate::apiserver::State;
use crate::lookup::{
    Access, Answer, Authorization, Cluster, Collection, HttpRequest, ImageLookup, ImageQuestion,
    LookupError, Object, Query, Resolver,
};

/// A [`State`], and mock responses for the lookups that manifests cannot answer.
#[derive(Default)]
pub(super) struct MockCluster {
    pub(super) state: State,
    /// Whether `state` is the whole cluster even when it is empty. A lookup then finds nothing,
    /// where it would otherwise be unanswered.
    pub(super) is_complete: bool,
    /// Whether an object of an unknown kind, and an unknown global context, are null as in Kyverno.
    pub(super) unknown_is_null: bool,
    pub(super) authorizer: Option<Vec<AccessRule>>,
    pub(super) http: Vec<HttpAnswer>,
    pub(super) images: BTreeMap<String, Value>,
    pub(super) registry: MockRegistry,
    pub(super) global_context: BTreeMap<String, Value>,
}

/// An answer for `authorizer`. A part that is left out matches anything.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AccessRule {
    user: Option<String>,
    verb: Option<String>,
    /// The resource's API group.
    group: Option<String>,
    resource: Option<String>,
    subresource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    /// A URL that is no resource, such as /healthz.
    path: Option<String>,
    allowed: bool,
    #[serde(default)]
    reason: String,
}

/// An answer for `http.Get` and `http.Post`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct HttpAnswer {
    pub(super) url: String,
    /// By default, either.
    pub(super) method: Option<Method>,
    /// The default is 200.
    pub(super) status: Option<u16>,
    #[serde(default)]
    pub(super) body: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Method {
    Get,
    Post,
}

impl AccessRule {
    fn matches(&self, access: &Access<'_>) -> bool {
        let parts = [
            (&self.user, access.user),
            (&self.verb, access.verb),
            (&self.group, access.group),
            (&self.resource, access.resource),
            (&self.subresource, access.subresource),
            (&self.namespace, access.namespace),
            (&self.name, access.name),
            (&self.path, access.path),
        ];
        parts.iter().all(|(wanted, asked)| wanted.as_ref().is_none_or(|wanted| wanted == asked))
    }
}

/// Errors do not quote the query, because a rule may have built it from a Secret's data.
impl Resolver for MockCluster {
    fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError> {
        match query {
            Query::Resource { .. } | Query::Create { .. } => query.ask(&self.state),
            Query::Get { collection, name } => self.object(collection, name).map(Answer::Get),
            Query::List(collection) => {
                self.empty_if_unanswered(self.state.list(collection)).map(Answer::List)
            }
            Query::Authorize(access) => self.authorization(access).map(Answer::Authorization),
            Query::Http(request) => self.response(request),
            Query::Images(request) => Ok(Answer::Images(request.answer_each(|it| self.image(it)))),
            Query::GlobalContext { name, projection } => {
                self.context_entry(name, projection).map(Answer::Object)
            }
        }
    }

    fn request_deadline(&self) -> Option<Instant> {
        None
    }

    fn current_time(&self) -> SystemTime {
        self.state.now()
    }
}

impl MockCluster {
    fn empty_if_unanswered<T: Default>(
        &self,
        found: Result<T, LookupError>,
    ) -> Result<T, LookupError> {
        match found {
            Err(LookupError::Unanswered) if self.is_complete => Ok(T::default()),
            found => found,
        }
    }

    fn object(
        &self,
        collection: &Collection<'_>,
        name: &str,
    ) -> Result<Option<Object>, LookupError> {
        let found = self.empty_if_unanswered(self.state.get(collection, name));
        found.or_else(|error| if self.unknown_is_null { Ok(None) } else { Err(error) })
    }

    fn authorization(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        let rules = self.authorizer.as_ref().ok_or(LookupError::Unanswered)?;
        let rule = rules.iter().find(|rule| rule.matches(access));
        Ok(rule.map(|rule| Authorization::new(rule.allowed, &rule.reason)).unwrap_or_default())
    }

    fn response(&self, request: &HttpRequest<'_>) -> Result<Answer, LookupError> {
        let method = if request.body.is_some() { Method::Post } else { Method::Get };
        let answer = [Some(method), None].into_iter().find_map(|method| {
            self.http.iter().find(|answer| answer.url == request.url && answer.method == method)
        });
        let answer = answer.ok_or_else(|| not_mocked("this URL and method"))?;
        Ok(Answer::Http(answer.status.unwrap_or(200), object(&answer.body)?))
    }

    fn image(&self, lookup: &ImageLookup<'_>) -> Result<Object, LookupError> {
        let answer = match lookup.question {
            ImageQuestion::Metadata => return self.metadata(lookup.reference),
            ImageQuestion::Digest => self.registry.digest(lookup.reference),
            ImageQuestion::Signatures { signer, predicate_type } => {
                self.registry.signatures(lookup.reference, signer, predicate_type)
            }
        };
        object(&answer.ok_or_else(|| not_mocked("this image under `registry`"))??)
    }

    fn metadata(&self, reference: &str) -> Result<Object, LookupError> {
        match self.images.get(reference) {
            Some(metadata) => object(metadata),
            None => self.state.image_metadata(reference).map_err(|error| match error {
                LookupError::Unanswered => not_mocked("this image"),
                error => error,
            }),
        }
    }

    fn context_entry(&self, name: &str, projection: &str) -> Result<Object, LookupError> {
        match (self.global_context.get(name), projection) {
            (None, _) if self.unknown_is_null => object(&Value::Null),
            (None, _) => Err(not_mocked("this entry")),
            (Some(entry), "") => object(entry),
            (Some(entry), _) => {
                object(entry.get(projection).ok_or_else(|| not_mocked("this projection"))?)
            }
        }
    }
}

fn not_mocked(what: &str) -> LookupError {
    LookupError::Failed(format!("the test gives no answer for {what}"))
}

fn object(value: &Value) -> Result<Object, LookupError> {
    Object::deserialize(value).map_err(|error| LookupError::Failed(error.to_string()))
}
