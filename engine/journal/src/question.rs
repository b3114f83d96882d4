//! The keys under which lookups are recorded and found again.
//!
//! The keys are part of the format. If one changes, even only in what goes into its digest, replay
//! cannot find that lookup in existing journals.

use celgate::internal::{ImageLookup, ImageQuestion, Query};
use celgate::{Access, HttpRequest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The stored form of a [`Query`]: a verb and its arguments. Arguments that may hold a credential
/// are stored only as a digest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Question(Vec<String>);

impl From<&ImageLookup<'_>> for Question {
    fn from(lookup: &ImageLookup<'_>) -> Question {
        match lookup.question {
            ImageQuestion::Metadata => Question::new(&["image", lookup.reference]),
            ImageQuestion::Digest => Question::new(&["digest", lookup.reference]),
            ImageQuestion::Signatures { signer, predicate_type } => {
                let rest = digest(&json!([*signer.trust, predicate_type]));
                Question::new(&["signatures", lookup.reference, &rest])
            }
        }
    }
}

impl Question {
    /// `None` for the questions about images, of which each has a key of its own.
    pub(super) fn of(query: Query<'_>) -> Option<Question> {
        Some(match query {
            Query::Resource { api_version, kind } => {
                Question::new(&["resource", api_version, kind])
            }
            Query::Get { collection: of, name } => {
                Question::new(&["get", of.api_version, of.plural, of.namespace, name])
            }
            Query::List(of) => Question::new(&["list", of.api_version, of.plural, of.namespace]),
            Query::Create { collection: of, body } => {
                // The format hashes the body's JSON text as a JSON string, not the body itself.
                let body = digest(&json!(body.to_json()));
                Question::new(&["create", of.api_version, of.plural, of.namespace, &body])
            }
            Query::Authorize(access) => Question::authorize(access),
            Query::Http(request) => Question::http(request),
            Query::Images(_) => return None,
            Query::GlobalContext { name, projection } => {
                Question::new(&["context", name, projection])
            }
        })
    }

    fn new(words: &[&str]) -> Question {
        Question(words.iter().map(|word| (*word).to_owned()).collect())
    }

    /// Returns the verb, followed by the arguments.
    pub(super) fn words(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    fn authorize(access: &Access<'_>) -> Question {
        let Access { user, verb, path, group, resource, subresource, namespace, name, .. } =
            *access;
        let mut extra = access.extra.clone();
        extra.sort();
        let selectors = [access.field_selector, access.label_selector];
        let rest = digest(&json!([access.uid, access.groups, extra, selectors]));
        let attributes = [user, verb, path, group, resource, subresource, namespace, name];
        Question::new(&[&["authorize"], &attributes[..], &[&rest]].concat())
    }

    fn http(request: &HttpRequest<'_>) -> Question {
        let mut headers = request.headers.clone();
        headers.sort_unstable();
        let rest = digest(&json!([request.url, headers, request.body]));
        Question::new(&["http", request.method, &rest])
    }
}

fn digest(value: &Value) -> String {
    hex::encode(Sha256::digest(value.to_string()))
}
