//! A deployment service that judges each manifest before it would apply it.
//!
//! ```sh
//! cargo run -p celgate-example-axum --example axum-service
//! curl --data-binary @examples/manifests/shop.yaml http://127.0.0.1:3000/deploy
//! ```

use std::error::Error;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use celgate::{Diagnostic, Engine, Source};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let engine = Engine::builder().pack("pod-security/baseline").build()?;
    let app = axum::Router::new().route("/deploy", post(deploy)).with_state(Arc::new(engine));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("POST manifests to http://{}/deploy", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

async fn deploy(State(engine): State<Arc<Engine>>, body: String) -> (StatusCode, String) {
    match denials(&engine, body) {
        Ok(denials) if denials.is_empty() => (StatusCode::OK, "accepted\n".to_owned()),
        Ok(denials) => (StatusCode::FORBIDDEN, denials),
        Err(fault) => (StatusCode::BAD_REQUEST, format!("{fault}\n")),
    }
}

/// A line for each denial.
fn denials(engine: &Engine, body: String) -> Result<String, Diagnostic> {
    let mut lines = String::new();
    for manifest in Source::new("body", body).manifests() {
        let decision = engine.check(&manifest?, &celgate::State::default())?;
        for result in decision.results().iter().filter(|result| result.denies()) {
            let paths = Vec::from_iter(result.fields().iter().map(|field| field.path.as_str()));
            lines += &format!("{}: {} ({})\n", result.policy(), result.message(), paths.join(", "));
        }
    }
    Ok(lines)
}

#[tokio::test]
async fn a_privileged_container_is_forbidden_and_a_plain_object_accepted() {
    let engine = Arc::new(Engine::builder().pack("pod-security/baseline").build().unwrap());
    let post = |body: &str| deploy(State(Arc::clone(&engine)), body.to_owned());
    let (status, text) = post(include_str!("../manifests/shop.yaml")).await;
    assert_eq!(status, StatusCode::FORBIDDEN);
    assert!(text.contains("containers[1].securityContext.privileged"), "{text}");
    assert_eq!(post("{apiVersion: v1, kind: ConfigMap}").await.0, StatusCode::OK);
    assert_eq!(post("{").await.0, StatusCode::BAD_REQUEST);
}
