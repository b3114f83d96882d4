//! An API server with one resource, ConfigMaps, which never change.

use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use futures_util::stream;
use hyper::{Request, Response};
use kube::Client;
use kube::api::ApiResource;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::client::connect::with_brief_retries;
use crate::client::resources;

/// How long a page takes.
pub(crate) const LIST_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Throttled,
    /// Requests get no answer.
    Silent,
    /// Lists fail, and watches end at once.
    CutOff,
}

#[derive(Default)]
pub(crate) struct MockServer {
    objects: Vec<Value>,
    pub(crate) fault: Mutex<Option<Fault>>,
    /// The `limit` of each page that was asked for.
    pub(crate) pages: Mutex<Vec<usize>>,
}

pub(crate) fn config_maps() -> ApiResource {
    resources::new("v1", "ConfigMap", "configmaps")
}

impl MockServer {
    /// With `count` ConfigMaps in `shop`, each holding so many `bytes`.
    pub(crate) fn start(count: usize, bytes: usize) -> (Arc<MockServer>, Client) {
        let object = |index| json!({"metadata": {"namespace": "shop", "name": format!("c{index}")}, "data": {"a": "a".repeat(bytes)}});
        let server = Arc::new(MockServer {
            objects: (0..count).map(object).collect(),
            ..MockServer::default()
        });
        let shared = server.clone();
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let server = shared.clone();
            async move { server.respond(request.uri().clone()).await }
        });
        (server, with_brief_retries(Client::new(service, "default")))
    }

    async fn respond(&self, uri: hyper::Uri) -> hyper::http::Result<Response<Body>> {
        let number = |name: &str| {
            let mut pairs = uri.query()?.split('&').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name)?.1.parse::<usize>().ok()
        };
        let answer = |code: u16, body: Value| {
            Response::builder().status(code).body(Body::from(body.to_string()))
        };
        let failure =
            |code| answer(code, json!({"kind": "Status", "status": "Failure", "code": code}));
        let fault = *self.fault.lock().unwrap();
        match (fault, number("timeoutSeconds"), number("limit")) {
            (Some(Fault::Throttled), ..) => failure(429),
            (Some(Fault::Silent), ..) => pending().await,
            (Some(Fault::CutOff), Some(_), _) => Ok(Response::new(Body::empty())),
            (Some(Fault::CutOff), ..) => failure(502),
            (None, Some(seconds), _) => {
                let ends = async move {
                    sleep(Duration::from_secs(seconds as u64)).await;
                    Ok::<_, Infallible>("")
                };
                Ok(Response::new(Body::from_stream(stream::once(ends))))
            }
            (None, None, Some(limit)) => {
                self.pages.lock().unwrap().push(limit);
                sleep(LIST_TIME).await;
                let start = number("continue").unwrap_or(0);
                let end = self.objects.len().min(start + limit);
                let next = (end < self.objects.len()).then(|| end.to_string());
                let metadata = json!({"resourceVersion": "1", "continue": next});
                answer(200, json!({"metadata": metadata, "items": self.objects[start..end]}))
            }
            (None, None, None) => {
                let resource = json!({
                    "name": "configmaps", "singularName": "", "kind": "ConfigMap", "namespaced": true,
                    "verbs": ["get", "list", "watch"],
                });
                answer(200, json!({"groupVersion": "v1", "resources": [resource]}))
            }
        }
    }
}
