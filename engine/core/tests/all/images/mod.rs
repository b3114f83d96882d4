//! Policies about images' signatures, against a registry in which an image's name says what it has.

#![allow(clippy::unwrap_used)]

mod cluster_policy;
mod loading;
mod pinning;
mod validation;

use std::sync::{Arc, Mutex};

use celgate::internal::{ImageAnswers, ImageLookup, ImageQuestion, ImageRequest, Remote, convert};
use celgate::{
    Cluster, Decision, HttpRequest, LookupError, Manifest, Object, Request, Source, State,
};
use serde_json::{Value, json};

use crate::support::*;

/// The keys of `alice` and `bob`.
const KEYS: [&str; 2] = [
    "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEla1EGcHOD5wy13wcDjXBlIpFPc0fBQvCJSGWPEpwQLwrbNfwahqO1tvYPgZFCQZPfnn4m2NpxLfqUXGQFdIh2A==",
    "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEv/i8Qf4lhusTc4NCSq9zm15w9sW2GhbGJQbC0IfFRK4A9iVZJ5M9jKczLtKLd3fQd1vOpnYBWCl61TrOAJPheg==",
];
const DIGEST: &str = "sha256:1111111111111111111111111111111111111111111111111111111111111111";
const ALL_SIGNED: &str = "allImages.all(i, verifyImageSignatures(i, [attestors.alice]) > 0)";

/// An image is signed and attested by each of `alice`, `bob` and the keyless `ci` that its name has.
/// With `risky` its scan has findings, with `down` every lookup fails, and with `absent` it has no tag.
#[derive(Default)]
struct Registry {
    /// The references of each batch of lookups.
    batches: Mutex<Vec<Vec<String>>>,
}

fn answer(ImageLookup { reference, question }: &ImageLookup<'_>) -> Result<Object, LookupError> {
    let answer = match question {
        _ if reference.contains("down") => return Err(LookupError::Failed("it is down".into())),
        ImageQuestion::Digest => json!((!reference.contains("absent")).then_some(DIGEST)),
        ImageQuestion::Metadata => json!({"config": {"config": {"User": "app"}}}),
        ImageQuestion::Signatures { signer, .. } => {
            let name = KEYS
                .iter()
                .position(|key| *key == signer.trust.key)
                .map_or("ci", |it| ["alice", "bob"][it]);
            let scan = json!({"critical": u8::from(reference.contains("risky")), "on": "2030-01-01T00:00:00Z"});
            let signature = json!({
                "subject": "https://ci.example/acme/app@v1", "issuer": "https://tokens.example",
                "annotations": {"env": "prod"}, "statement": {"predicate": scan},
            });
            json!({"signatures": Vec::from_iter(reference.contains(name).then_some(signature)), "reason": "is unsigned"})
        }
    };
    Ok(Object::from_json(&answer.to_string()).unwrap())
}

impl Remote for Registry {
    fn http(&self, _: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        Err(LookupError::Unanswered)
    }

    fn images(&self, request: &ImageRequest<'_>, _: &dyn Cluster) -> ImageAnswers {
        let references = request.lookups.iter().map(|it| it.reference.to_owned());
        self.batches.lock().unwrap().push(references.collect());
        request.answer_each(answer)
    }
}

fn online(objects: &str) -> State {
    state(objects).with_remote(Arc::new(Registry::default()))
}

/// `text`, with PEM for `ALICE` and `BOB`.
fn with_keys(text: &str) -> String {
    let pem = |key| format!("-----BEGIN PUBLIC KEY----- {key} -----END PUBLIC KEY-----");
    text.replace("ALICE", &pem(KEYS[0])).replace("BOB", &pem(KEYS[1]))
}

/// The `spec` of a policy for Pods with the attestors `alice` and `bob`, and the attestation `scan`.
fn spec(more: &str, expressions: &[&str]) -> String {
    let attestors = "[{name: alice, cosign: {key: {data: 'ALICE'}}}, {name: bob, cosign: {key: {data: 'BOB'}}}]";
    let attestations = "[{name: scan, intoto: {type: scan}}]";
    with_keys(&format!(
        "{PODS}, attestors: {attestors}, attestations: {attestations}, {}, {more}",
        rules(expressions)
    ))
}

fn image_policy(spec: &str) -> String {
    document("policies.kyverno.io/v1", "ImageValidatingPolicy", "p", spec)
}

fn containers(images: &[&str]) -> String {
    let each = images
        .iter()
        .enumerate()
        .map(|(index, it)| json!({"name": format!("c{index}"), "image": it}));
    format!("containers: {}", Value::from_iter(each))
}

fn pod_of(images: &[&str]) -> Manifest {
    pod(&containers(images))
}

/// Each result but a pass, as `outcome: message (fields)`, with `DIGEST` for the digest.
fn faults(decision: &Decision<'_>) -> String {
    let results = decision.results().iter().filter(|it| it.outcome().to_string() != "pass");
    let lines = results.map(|it| {
        let fields = Vec::from_iter(it.fields().iter().map(|field| field.path.as_str())).join(", ");
        format!("{}: {} ({fields})", it.outcome(), it.message()).replace(DIGEST, "DIGEST")
    });
    Vec::from_iter(lines).join("\n")
}

/// Whether `request` is allowed, and [`faults`].
fn judge(policies: &str, request: &Request, state: &State) -> (bool, String) {
    let engine = engine(policies);
    let decision = engine.judge(request, state).unwrap();
    (decision.allowed(), faults(&decision))
}

#[track_caller]
fn assert_allowed(policies: &str, object: &Manifest) {
    let (allowed, said) = judge(policies, &Request::new(object), &online(""));
    assert!(allowed && !said.contains("fail") && !said.contains("error"), "{said}\n{policies}");
}

#[track_caller]
fn assert_denied(policies: &str, object: &Manifest, words: &str) {
    let (allowed, said) = judge(policies, &Request::new(object), &online(""));
    assert!(!allowed && said.contains(words), "no {words:?} in: {said}\n{policies}");
}

/// `policies`, and what `convert` makes of them.
#[track_caller]
fn and_converted(policies: &str) -> [String; 2] {
    let documents = Source::new("policy.yaml", policies).manifests().into_iter();
    let converted = convert(&Vec::from_iter(documents.map(Result::unwrap)));
    assert!(converted.diagnostics.is_empty(), "{:?}", converted.diagnostics);
    let texts = converted.policies.iter().flat_map(|it| [&*it.policies, &it.exceptions]);
    [policies.to_owned(), Vec::from_iter(texts).join("\n---\n")]
}
