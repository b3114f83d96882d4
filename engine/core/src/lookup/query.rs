//! A [`Cluster`]'s questions as one enum.
//!
//! Each method of `Cluster` has a default, so a wrapper that forgot one would still compile, and
//! would leave that question unanswered. A [`Resolver`] has no defaults, and gets every question
//! through one method.

use std::time::{Instant, SystemTime};

use super::{
    Access, Authorization, Cluster, Collection, HttpRequest, ImageAnswers, ImageLookup,
    ImageQuestion, ImageRequest, LookupError, Object, Resource,
};

/// A call of one of [`Cluster`]'s methods, with its arguments.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant is the method of the same name")]
pub enum Query<'a> {
    Resource { api_version: &'a str, kind: &'a str },
    Get { collection: &'a Collection<'a>, name: &'a str },
    List(&'a Collection<'a>),
    Create { collection: &'a Collection<'a>, body: &'a Object },
    Authorize(&'a Access<'a>),
    Http(&'a HttpRequest<'a>),
    Images(&'a ImageRequest<'a>),
    GlobalContext { name: &'a str, projection: &'a str },
}

/// What a [`Query`] returns.
#[derive(Clone, Debug)]
pub enum Answer {
    /// For [`Query::Resource`].
    Resource(Option<Resource>),
    /// For [`Query::Get`].
    Get(Option<Object>),
    /// For [`Query::List`].
    List(Vec<Object>),
    /// For [`Query::Create`] and [`Query::GlobalContext`].
    Object(Object),
    /// For [`Query::Authorize`].
    Authorization(Authorization),
    /// For [`Query::Http`]: the status code and the body.
    Http(u16, Object),
    /// For [`Query::Images`].
    Images(ImageAnswers),
}

impl Query<'_> {
    /// Puts the query to `cluster`.
    pub fn ask(self, cluster: &dyn Cluster) -> Result<Answer, LookupError> {
        match self {
            Query::Resource { api_version, kind } => {
                cluster.resource(api_version, kind).map(Answer::Resource)
            }
            Query::Get { collection, name } => cluster.get(collection, name).map(Answer::Get),
            Query::List(collection) => cluster.list(collection).map(Answer::List),
            Query::Create { collection, body } => {
                cluster.create(collection, body).map(Answer::Object)
            }
            Query::Authorize(access) => cluster.authorize(access).map(Answer::Authorization),
            Query::Http(request) => {
                cluster.http(request).map(|(status, body)| Answer::Http(status, body))
            }
            Query::Images(request) => Ok(Answer::Images(cluster.images(request))),
            Query::GlobalContext { name, projection } => {
                cluster.global_context(name, projection).map(Answer::Object)
            }
        }
    }
}

/// Answers every [`Query`] in one method. Each resolver is a [`Cluster`].
pub trait Resolver: Send + Sync {
    /// Answers `query`, perhaps by passing it on with [`Query::ask`].
    fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError>;

    /// For [`Cluster::deadline`].
    fn request_deadline(&self) -> Option<Instant>;

    /// For [`Cluster::now`].
    fn current_time(&self) -> SystemTime;
}

/// Resolves a query, and takes the expected variant of [`Answer`] apart.
macro_rules! resolve {
    ($resolver:expr, $query:expr, $answer:pat => $value:expr) => {
        match $resolver.resolve($query)? {
            $answer => Ok($value),
            _ => Err(LookupError::Failed("the answer is for another kind of query".to_owned())),
        }
    };
}

#[deny(clippy::missing_trait_methods, reason = "a new method of Cluster needs a new Query")]
impl<R: Resolver> Cluster for R {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        resolve!(self, Query::Resource { api_version, kind }, Answer::Resource(found) => found)
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        resolve!(self, Query::Get { collection, name }, Answer::Get(found) => found)
    }

    fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, LookupError> {
        resolve!(self, Query::List(collection), Answer::List(objects) => objects)
    }

    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        resolve!(self, Query::Create { collection, body }, Answer::Object(created) => created)
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        resolve!(self, Query::Authorize(access), Answer::Authorization(answer) => answer)
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        resolve!(self, Query::Http(request), Answer::Http(status, body) => (status, body))
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        let lookups = [ImageLookup { reference, question: ImageQuestion::Metadata }];
        let request = ImageRequest { deadline: self.deadline(), ..ImageRequest::new(&lookups) };
        self.images(&request).pop().unwrap_or(Err(LookupError::Unanswered))
    }

    fn images(&self, request: &ImageRequest<'_>) -> ImageAnswers {
        let answers = || resolve!(self, Query::Images(request), Answer::Images(all) => all);
        answers().unwrap_or_else(|error| request.answer_each(|_| Err(error.clone())))
    }

    fn global_context(&self, name: &str, projection: &str) -> Result<Object, LookupError> {
        resolve!(self, Query::GlobalContext { name, projection }, Answer::Object(entry) => entry)
    }

    fn deadline(&self) -> Option<Instant> {
        self.request_deadline()
    }

    fn now(&self) -> SystemTime {
        self.current_time()
    }
}
