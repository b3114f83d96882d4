//! Lookups against mock servers on loopback.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use celgate_oci::Request;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Outbound;

struct Mock {
    /// With its port.
    host: String,
    /// Each request's method, path and `authorization`.
    seen: Arc<Mutex<Vec<String>>>,
}

/// `answer` gets the path and the `authorization`.
async fn mock(answer: impl Fn(&str, &str) -> Response + Clone + Send + Sync + 'static) -> Mock {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mock = Mock { host: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
    let seen = mock.seen.clone();
    let router = axum::Router::new().fallback(async move |request: axum::extract::Request| {
        let credentials =
            request.headers().get("authorization").map_or("", |value| value.to_str().unwrap());
        seen.lock().unwrap().push(
            format!("{} {} {credentials}", request.method(), request.uri().path())
                .trim()
                .to_owned(),
        );
        answer(request.uri().path(), credentials)
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = hyper_util::service::TowerToHyperService::new(router.clone());
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(hyper_util::rt::TokioIo::new(stream), service),
            );
        }
    });
    mock
}

impl Mock {
    fn get(&self, path: &str) -> Request {
        Request::get(&format!("http://{}{path}", self.host)).unwrap()
    }

    fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }
}

fn distant_deadline() -> Instant {
    Instant::now() + Duration::from_secs(60)
}

async fn fetch(allowed: &[&Mock], request: Request) -> String {
    let outbound = Outbound::new(allowed.iter().map(|mock| mock.host.clone()).collect());
    let outcome = outbound.fetch(request, distant_deadline()).await;
    outcome.map_or_else(
        |error| error.to_string(),
        |(status, body)| format!("{status} {}", body.to_json()),
    )
}

#[tokio::test]
async fn only_a_listed_host_is_reached_even_through_a_redirect() {
    let target = mock(|_, _| r#"{"ok": true}"#.into_response()).await;
    let url = format!("http://{}/there", target.host);
    let front = mock(move |_, _| Redirect::temporary(&url).into_response()).await;
    let refused = format!("{} is not among the hosts that --allow-host lists", target.host);
    assert_eq!(fetch(&[], target.get("/")).await, refused);
    assert_eq!(fetch(&[&front], front.get("/")).await, refused);
    assert!(target.seen().is_empty());

    let request = Request::post_json(&format!("http://{}/", front.host), "{}")
        .unwrap()
        .with_header("authorization", "mine")
        .unwrap();
    assert_eq!(fetch(&[&front, &target], request).await, r#"200 {"ok":true}"#);
    assert_eq!(
        (front.seen()[1].as_str(), target.seen()[0].as_str()),
        ("POST / mine", "POST /there")
    );
}

#[tokio::test]
async fn each_limit_is_named() {
    let server = mock(|path, _| match path {
        "/loop" => Redirect::to("loop").into_response(),
        "/large" => " ".repeat((3 << 20) + 1).into_response(),
        "/text" => "hello".into_response(),
        _ => (StatusCode::NOT_FOUND, "gone").into_response(),
    })
    .await;
    for (path, outcome) in [
        ("/loop", "more than the limit of 5"),
        ("/large", "limit of 3 MiB"),
        ("/text", "is not JSON"),
        ("/other", "404 null"),
    ] {
        assert!(fetch(&[&server], server.get(path)).await.contains(outcome), "{path}");
    }

    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = silent.local_addr().unwrap().to_string();
    let request = Request::get(&format!("http://{host}/")).unwrap();
    let error = Outbound::new(vec![host])
        .fetch(request, Instant::now() + Duration::from_millis(50))
        .await
        .unwrap_err();
    assert_eq!(error.to_string(), "no answer came in time");
}

fn digest(document: &Value) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(document.to_string())))
}

#[tokio::test]
async fn an_image_is_read_through_its_index_with_an_anonymous_token() {
    let config = json!({"config": {"User": "app"}});
    let manifest = json!({"config": {"digest": digest(&config)}});
    let index = json!({"manifests": [{"digest": "sha256:00"}, {"digest": digest(&manifest), "platform": {"os": "linux", "architecture": "amd64"}}]});
    let tokens = mock(|_, _| r#"{"token": "t"}"#.into_response()).await;
    let challenge = format!(r#"Bearer realm="http://{}/token",service="mock""#, tokens.host);
    let documents = [index.clone(), manifest, config];
    let registry = mock(move |path, credentials| match credentials {
        "Bearer t" => documents
            .iter()
            .find(|document| path.ends_with(&digest(document)))
            .unwrap_or(&documents[0])
            .to_string()
            .into_response(),
        _ => (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge.clone())]).into_response(),
    })
    .await;
    let image = format!("{}/team/app", registry.host);
    let read = async |hosts: &[&Mock], reference: String| {
        Outbound::new(hosts.iter().map(|mock| mock.host.clone()).collect())
            .image_metadata(&reference, distant_deadline())
            .await
    };

    let metadata: Value = serde_json::from_str(
        &read(&[&registry, &tokens], format!("{image}:1")).await.unwrap().to_json(),
    )
    .unwrap();
    assert_eq!(
        (&metadata["config"]["config"]["User"], &metadata["resolvedImage"]),
        (&json!("app"), &json!(format!("{image}:1@{}", digest(&index))))
    );

    let forged = read(&[&registry, &tokens], format!("{image}@sha256:{}", "0".repeat(64)))
        .await
        .unwrap_err();
    assert!(forged.to_string().contains("does not have the digest"), "{forged}");
    let unlisted = read(&[&registry], format!("{image}:1")).await.unwrap_err();
    assert!(
        unlisted.to_string().starts_with(&format!("{} is not among", tokens.host)),
        "{unlisted}"
    );
}
