//! The names under which lookups are recorded and found again. They are part of the format.

use celgate::{Access, Collection, HttpRequest, Object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// A verb and its arguments. What may hold a credential is only there as a digest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Question(Vec<String>);

impl Question {
    fn of(words: &[&str]) -> Question {
        Question(words.iter().map(|word| (*word).to_owned()).collect())
    }

    pub(super) fn words(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    pub(super) fn resource(api_version: &str, kind: &str) -> Question {
        Question::of(&["resource", api_version, kind])
    }

    pub(super) fn get(of: &Collection<'_>, name: &str) -> Question {
        Question::of(&["get", of.api_version, of.plural, of.namespace, name])
    }

    pub(super) fn list(of: &Collection<'_>) -> Question {
        Question::of(&["list", of.api_version, of.plural, of.namespace])
    }

    pub(super) fn create(of: &Collection<'_>, body: &Object) -> Question {
        let body = digest(&json!(body.to_json()));
        Question::of(&["create", of.api_version, of.plural, of.namespace, &body])
    }

    pub(super) fn authorize(access: &Access<'_>) -> Question {
        let Access { user, verb, path, group, resource, subresource, namespace, name, .. } =
            *access;
        let mut extra = access.extra.clone();
        extra.sort();
        let selectors = [access.field_selector, access.label_selector];
        let rest = digest(&json!([access.uid, access.groups, extra, selectors]));
        let what = [user, verb, path, group, resource, subresource, namespace, name];
        Question::of(&[&["authorize"], &what[..], &[&rest]].concat())
    }

    pub(super) fn http(request: &HttpRequest<'_>) -> Question {
        let mut headers = request.headers.clone();
        headers.sort_unstable();
        let whole = digest(&json!([request.url, headers, request.body]));
        Question::of(&["http", request.method, &whole])
    }

    pub(super) fn image(reference: &str) -> Question {
        Question::of(&["image", reference])
    }

    pub(super) fn context(name: &str, projection: &str) -> Question {
        Question::of(&["context", name, projection])
    }
}

fn digest(value: &Value) -> String {
    hex::encode(Sha256::digest(value.to_string()))
}
