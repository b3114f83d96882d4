//! The router, mounted under a prefix as an operator would.

#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use celgate::{Cluster, Collection, Engine, LookupError, MAX_REVIEW_BYTES, Object, Source, State};
use celgate_axum::Webhook;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout_at};
use tower::ServiceExt;

fn engine(kind: &str, rules: &str) -> Engine {
    let pods = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}";
    let spec = format!("{{matchConstraints: {{resourceRules: [{pods}]}}, {rules}}}");
    let policy = format!(
        "{{apiVersion: celgate.dev/v1, kind: {kind}, metadata: {{name: p}}, spec: {spec}}}"
    );
    Engine::builder().source(Source::new("policy.yaml", policy)).build().unwrap()
}

fn requiring(expression: &str) -> Engine {
    engine("ValidatingPolicy", &format!("validations: [{{expression: {expression:?}}}]"))
}

async fn post(routes: &Router, path: &str, body: String) -> (StatusCode, String) {
    let request =
        Request::post(format!("/admission{path}")).header("content-type", "application/json");
    let app = Router::new().nest("/admission", routes.clone());
    let response = app.oneshot(request.body(Body::from(body)).unwrap()).await.unwrap();
    let status = response.status();
    let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (status, String::from_utf8(body.to_vec()).unwrap())
}

async fn review(routes: &Router, path: &str, name: &str) -> Value {
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "name": name, "namespace": "shop",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}},
    }});
    let (status, body) = post(routes, path, review.to_string()).await;
    assert_eq!(status, StatusCode::OK, "{body}");
    serde_json::from_str::<Value>(&body).unwrap()["response"].take()
}

#[tokio::test]
async fn it_validates_counts_and_takes_a_new_engine() {
    let webhook = Webhook::new(requiring("object.metadata.name != 'bad'"));
    let routes = webhook.router(State::default());
    assert_eq!(review(&routes, "/validate", "good").await["allowed"], true);
    assert_eq!(review(&routes, "/validate", "bad").await["allowed"], false);
    let denials = r#"celgate_decisions_total{policy="p",outcome="fail",action="deny"} 1"#;
    assert!(webhook.metrics().contains(denials), "{}", webhook.metrics());

    webhook.replace(requiring("object.metadata.name != 'good'"));
    assert_eq!(review(&routes, "/validate", "good").await["allowed"], false);
}

#[tokio::test]
async fn it_mutates() {
    let patch = "Object{metadata: Object.metadata{labels: {'a': 'b'}}}";
    let mutation =
        format!("{{patchType: ApplyConfiguration, applyConfiguration: {{expression: {patch:?}}}}}");
    let webhook = Webhook::new(engine("MutatingPolicy", &format!("mutations: [{mutation}]")));
    let response = review(&webhook.router(State::default()), "/mutate", "web").await;
    assert_eq!(response["patchType"], "JSONPatch", "{response}");
}

#[tokio::test]
async fn a_body_past_the_limit_or_no_review_is_refused_and_counted() {
    let webhook = Webhook::new(requiring("true"));
    let routes = webhook.router(State::default());
    let too_large = post(&routes, "/validate", " ".repeat(MAX_REVIEW_BYTES + 1)).await;
    assert_eq!(too_large.0, StatusCode::PAYLOAD_TOO_LARGE);
    let (status, reason) = post(&routes, "/validate", "{}".to_owned()).await;
    assert!(status == StatusCode::BAD_REQUEST && reason.contains("AdmissionReview"), "{reason}");
    assert!(webhook.metrics().contains(r#"celgate_requests_total{verdict="refused"} 2"#));
}

/// Finds the ConfigMap `quick` after a moment, and any other after an hour.
struct AsyncLookups(Instant);

impl Cluster for AsyncLookups {
    fn get(&self, _: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let fetch = async {
            sleep(Duration::from_millis(if name == "quick" { 1 } else { 3_600_000 })).await;
            Object::from_serialize(&json!({"data": {"open": "yes"}})).ok()
        };
        let answer = Handle::current().block_on(timeout_at(self.0.into(), fetch));
        answer.map_err(|_| LookupError::Failed("it took too long".to_owned()))
    }
}

/// The test's runtime has one thread, which a review must not block.
#[tokio::test]
async fn a_lookup_from_async_code_answers_or_ends_at_the_deadline() {
    let rule = "resource.Get('v1', 'configmaps', 'shop', object.metadata.name).data.open == 'yes'";
    let routes = Webhook::new(requiring(rule)).router_with(AsyncLookups);
    assert_eq!(review(&routes, "/validate", "quick").await["allowed"], true);
    let late = review(&routes, "/validate?timeout=5s", "slow").await;
    assert!(late["status"]["message"].as_str().unwrap().contains("it took too long"), "{late}");
}
