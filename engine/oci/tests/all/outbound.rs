//! Rules' HTTP calls, and `image.GetMetadata`.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use celgate::internal::{Answer, Query, Resolver};
use celgate::{Cluster, Engine, LookupError, Source, State};
use celgate_oci::Outbound;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::mock::{Mock, reply, reply_with};

fn outbound(allowed: &[&Mock]) -> Outbound {
    Outbound::new(allowed.iter().map(|mock| &mock.host))
}

/// The expression's value as JSON, or its error.
fn evaluate(allowed: &[&Mock], expression: &str) -> String {
    let state = State::default().with_remote(Arc::new(outbound(allowed)));
    let engine = Engine::builder().build_leniently();
    let value = engine.evaluate(expression, None, &state).unwrap().value;
    value.map_or_else(|error| error.to_string(), |value| value.to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_gives_json_from_a_listed_host_or_says_why_not() {
    let server = Mock::start(|path, _| match path {
        "/json" => reply(200, r#"{"ok": true}"#),
        "/large" => reply(200, " ".repeat((3 << 20) + 1)),
        "/text" => reply(200, "hello"),
        _ => reply(404, "gone"),
    })
    .await;
    let get = |allowed, path| evaluate(allowed, &format!("http.Get('{}')", server.url(path)));
    assert!(get(&[], "/json").contains(&server.not_allowed()));
    assert_eq!(server.seen(), [""; 0]);
    let allowed = [&server];
    for (path, outcome) in [
        ("/json", r#""ok":true"#),
        ("/large", "limit of 3 MiB"),
        ("/text", "is not JSON"),
        ("/other", "404"),
    ] {
        assert!(get(&allowed, path).contains(outcome), "{}", get(&allowed, path));
    }
    evaluate(
        &allowed,
        &format!("http.Post('{}', {{'a': 1}}, {{'authorization': 'mine'}})", server.url("/json")),
    );
    assert_eq!(server.seen().last().unwrap(), r#"POST /json mine {"a":1}"#);
}

struct Until(Instant);

impl Resolver for Until {
    fn resolve(&self, _: Query<'_>) -> Result<Answer, LookupError> {
        Err(LookupError::Unanswered)
    }

    fn request_deadline(&self) -> Option<Instant> {
        Some(self.0)
    }

    fn current_time(&self) -> SystemTime {
        SystemTime::now()
    }
}

#[test]
fn a_call_ends_at_its_deadline() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = silent.local_addr().unwrap().to_string();
    let cluster = Outbound::new([&host]).over(Until(Instant::now() + Duration::from_millis(300)));
    let policy = format!(
        "{{apiVersion: celgate.dev/v1, kind: ValidatingPolicy, metadata: {{name: p}}, spec: {{
          matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}}]}},
          validations: [{{expression: \"http.Get('http://{host}/').ok\"}}]}}}}"
    );
    let engine = Engine::builder().source(Source::new("policy.yaml", policy)).build().unwrap();
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "7", "operation": "CREATE", "object": {}, "kind": {"version": "v1", "kind": "Pod"},
        "resource": {"version": "v1", "resource": "pods"},
    }});
    let said =
        engine.review(review.to_string().as_bytes(), &cluster).unwrap().to_admission_review();
    assert!(said.contains("no answer came in time"), "{said}");
}

fn digest(document: &Value) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(document.to_string())))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_image_is_read_through_its_index_with_an_anonymous_token() {
    let config = json!({"config": {"User": "app"}});
    let manifest = json!({"config": {"digest": digest(&config)}});
    let platform = json!({"os": "linux", "architecture": "amd64"});
    let index = json!({"manifests": [{"digest": "sha256:00"}, {"digest": digest(&manifest), "platform": platform}]});
    let tokens = Mock::start(|_, _| reply(200, r#"{"token": "t"}"#)).await;
    let challenge = format!(r#"Bearer realm="{}",service="mock""#, tokens.url("/token"));
    let documents = [index.clone(), manifest, config];
    let registry = Mock::start(move |path, authorization| {
        let document =
            documents.iter().find(|it| path.ends_with(&digest(it))).unwrap_or(&documents[0]);
        match authorization {
            "Bearer t" => reply(200, document.to_string()),
            _ => reply_with(401, "www-authenticate", &challenge),
        }
    })
    .await;
    let image = format!("{}/team/app", registry.host);
    let read = |hosts: &[&Mock], reference: String| {
        outbound(hosts).over(State::default()).image_metadata(&reference)
    };

    let metadata: Value =
        read(&[&registry, &tokens], format!("{image}:1")).unwrap().to_json().parse().unwrap();
    assert_eq!(metadata["config"]["config"]["User"], "app");
    assert_eq!(metadata["resolvedImage"], format!("{image}:1@{}", digest(&index)));
    let forged =
        read(&[&registry, &tokens], format!("{image}@sha256:{}", "0".repeat(64))).unwrap_err();
    assert!(forged.to_string().contains("does not have the digest"), "{forged}");
    assert_eq!(
        read(&[&registry], format!("{image}:1")).unwrap_err().to_string(),
        tokens.not_allowed()
    );
}
