//! Verdicts over each protocol, and the ops address.

use super::client::{Client, VERSIONS};
use super::fixture::{Fixture, config, review};
use crate::Config;

pub(super) async fn assert_allows_and_denies(client: &mut Client, version: axum::http::Version) {
    let good = client.create("default", "good").await;
    assert_eq!(good.version, version);
    assert_eq!(good.headers["content-type"], "application/json");
    assert_eq!(good.response()["uid"], "uid-good");
    assert!(good.allowed());

    let bad = client.create("default", "bad").await;
    assert!(!bad.allowed());
    assert!(bad.response()["status"]["message"].as_str().unwrap().contains("bad is taken"));
}

#[tokio::test]
async fn reviews_over_plain_http_1_and_2() {
    let fixture = Fixture::start(config());
    for version in VERSIONS {
        assert_allows_and_denies(&mut fixture.connect(version).await, version).await;
    }
}

#[tokio::test]
async fn probes_and_reviews_keep_to_their_own_addresses() {
    let fixture = Fixture::start(config());
    fixture.ops("/livez").await.assert_is(200, "ok");
    fixture.ops("/readyz").await.assert_is(200, "ok");

    let mut ops = Client::plain(fixture.server.ops_address().unwrap(), VERSIONS[0]).await;
    ops.create("default", "good").await.assert_is(404, "/livez, /readyz or /metrics");
    fixture.connect(VERSIONS[0]).await.get("/metrics").await.assert_is(404, "/validate");
}

#[tokio::test]
async fn metrics_count_requests_by_verdict_and_take_nothing_from_them() {
    let fixture = Fixture::start(config());
    let mut client = fixture.connect(VERSIONS[0]).await;
    for body in [review("shop", "web"), review("shop", "db"), review("shop", "bad"), "{".into()] {
        client.post(body).await;
    }
    let metrics = fixture.ops("/metrics").await;
    for line in [
        "celgate_requests_total{verdict=\"allowed\"} 2\n",
        "celgate_requests_total{verdict=\"denied\"} 1\n",
        "celgate_requests_total{verdict=\"refused\"} 1\n",
        "celgate_requests_total{verdict=\"error\"} 0\n",
        "celgate_request_duration_seconds_count 4\n",
        "celgate_reloads_total{source=\"policies\",result=\"success\"} 0\n",
    ] {
        metrics.assert_is(200, line);
    }
    assert!(!metrics.text.contains("shop"));
}

#[test]
fn listens_on_loopback_unless_told() {
    assert!(Config::default().listen.ip().is_loopback());
    assert_eq!(Config::default().ops_listen, None);
}

#[test]
fn an_address_in_use_is_named() {
    let first = Fixture::start(config());
    let second = Fixture::try_start(Config { listen: first.address(), ..config() });
    let error = second.err().unwrap().to_string();
    assert!(error.starts_with(&format!("cannot listen on {}: ", first.address())), "{error}");
}
