//! How single calls fail.

use std::future::{pending, ready};
use std::io;
use std::time::Duration;

use hyper::{Request, Response};
use kube::Client;
use kube::client::Body;
use serde_json::{Value, json};

use crate::client::{ApiError, DynamicApi, call_within, resources};

fn secrets(client: &Client) -> DynamicApi {
    DynamicApi::new(client, resources::secrets(), "shop")
}

fn answering(code: u16, body: Value) -> DynamicApi {
    let respond = move |_: Request<Body>| {
        ready(Response::builder().status(code).body(Body::from(body.to_string().into_bytes())))
    };
    secrets(&Client::new(tower::service_fn(respond), "default"))
}

fn failure(code: u16) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": "no"})
}

#[tokio::test]
async fn an_error_keeps_the_http_status_and_the_api_server_s_message() {
    for code in [403, 404, 409, 410, 500] {
        let error = answering(code, failure(code)).create(json!({})).await.unwrap_err();
        assert!(
            matches!(
                (code, &error),
                (403, ApiError::Forbidden(_))
                    | (404, ApiError::NotFound(_))
                    | (409, ApiError::Conflict(_))
                    | (410, ApiError::Gone(_))
                    | (500, ApiError::OtherStatus(_))
            ),
            "{code}: {error:?}"
        );
        assert_eq!(error.status().unwrap().code, code);
        assert_eq!(error.to_string(), "no");
    }
}

#[tokio::test]
async fn a_timeout_differs_from_a_lost_connection() {
    let hang = |_: Request<Body>| pending::<io::Result<Response<Body>>>();
    let silent = secrets(&Client::new(tower::service_fn(hang), "default"));
    let timeout = Duration::from_millis(10);
    let error = call_within(timeout, silent.api.get("token")).await.unwrap_err();
    assert_eq!(error, ApiError::Timeout(timeout));
    assert_eq!(error.to_string(), "the API server did not answer within 10ms");

    let reset = |_: Request<Body>| ready(Err::<Response<Body>, _>(io::Error::other("reset")));
    let broken = secrets(&Client::new(tower::service_fn(reset), "default"));
    let error = broken.get_opt("token").await.unwrap_err();
    assert_eq!(error, ApiError::Connection("reset".to_owned()));
    assert_eq!(error.to_string(), "cannot reach the API server: reset");
}

#[tokio::test]
async fn only_a_404_that_names_the_object_means_that_it_is_missing() {
    let mut named = failure(404);
    named["details"] = json!({"name": "token"});
    assert_eq!(answering(404, named.clone()).get_opt("token").await, Ok(None));
    for body in [named, failure(404)] {
        let error = answering(404, body).get_opt("other").await.unwrap_err();
        assert!(matches!(error, ApiError::NotFound(_)), "{error:?}");
    }
}

#[tokio::test]
async fn a_response_that_does_not_parse_is_not_quoted() {
    let error = answering(200, json!({"metadata": "hunter2"})).get_opt("token").await.unwrap_err();
    assert_eq!(error, ApiError::InvalidResponse);
}

#[tokio::test]
async fn only_a_list_may_lack_items() {
    let listed =
        async |kind: &str| answering(200, json!({"kind": kind, "metadata": {}})).list().await;
    assert_eq!(listed("SecretList").await, Ok(Vec::new()));
    assert_eq!(listed("Status").await, Err(ApiError::InvalidResponse));
}
