//! Clients and reviews that stop halfway. `until_closed` fails the test if the server never closes.

use std::time::Duration;

use axum::http::{Request, Version};

use super::client::{head, until_closed};
use super::fixture::{Fixture, STALLS, config, review};
use crate::{Config, Tls};

const SHORT: Duration = Duration::from_millis(500);

#[tokio::test]
async fn an_unfinished_handshake_is_closed() {
    let fixture = Fixture::start(Config { tls: Tls::Throwaway, read_timeout: SHORT, ..config() });
    assert_eq!(until_closed(fixture.address(), b"\x16\x03\x01").await, "");
}

#[tokio::test]
async fn unfinished_headers_are_closed() {
    let fixture = Fixture::start(Config { read_timeout: SHORT, ..config() });
    let (webhook, ops) = (fixture.address(), fixture.server.ops_address().unwrap());
    let (silent, http_1, http_2, probe) = tokio::join!(
        until_closed(webhook, ""),
        until_closed(webhook, "POST /validate HTTP/1.1\r\nhost"),
        until_closed(webhook, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
        until_closed(ops, "GET /livez"),
    );
    assert_eq!([silent, http_1, probe], [""; 3]);
    assert_eq!(http_2.as_bytes()[3], 4, "the server opens with a SETTINGS frame");
}

#[tokio::test]
async fn an_unfinished_body_is_refused() {
    let fixture = Fixture::start(Config { read_timeout: SHORT, ..config() });
    let reply = until_closed(fixture.address(), head("content-length: 10") + "{").await;
    assert!(
        reply.starts_with("HTTP/1.1 408") && reply.contains("did not arrive within"),
        "{reply}"
    );
}

#[tokio::test]
async fn a_connection_that_falls_idle_is_closed() {
    let fixture = Fixture::start(Config { read_timeout: SHORT, idle_timeout: SHORT, ..config() });
    let body = review("default", "good");
    let request = head(&format!("content-length: {}", body.len())) + &body;
    assert!(until_closed(fixture.address(), request).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_review_that_stalls_is_given_up_within_the_api_servers_timeout() {
    let fixture = Fixture::start(config());
    let request = Request::post("http://localhost/validate?timeout=1s");
    let request = request.header("content-type", "application/json");
    let request = request.body(review(STALLS, "good").into()).unwrap();
    let reply = fixture.connect(Version::HTTP_2).await.send(request).await;
    reply.assert_is(504, "no verdict was reached within the timeout of 1s");
    fixture.stall.release();
}
