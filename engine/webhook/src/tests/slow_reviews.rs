//! A review that is slow or panics does not affect other requests.

use axum::http::Version;
use tokio::task::JoinHandle;

use super::client::{Client, Reply, VERSIONS};
use super::fixture::{Fixture, PANICS, STALLS, config};

/// More reviews than the server has async workers on any machine.
const MANY: usize = 24;

pub(super) fn stall(mut client: Client) -> JoinHandle<Reply> {
    tokio::spawn(async move { client.create(STALLS, "bad").await })
}

#[tokio::test]
async fn slow_reviews_hold_up_neither_probes_nor_quick_ones() {
    let fixture = Fixture::start(config());
    let mut slow = Vec::new();
    for count in 1..=MANY {
        slow.push(stall(fixture.connect(Version::HTTP_11).await));
        fixture.stall.await_holding(count).await;
        assert!(fixture.allows("good").await);
        fixture.ops("/readyz").await.assert_is(200, "ok");
    }
    let mut client = fixture.connect(Version::HTTP_11).await;
    client.create(PANICS, "good").await.assert_is(500, "failed while judging");
    fixture.stall.release();
    for reply in slow {
        assert!(!reply.await.unwrap().allowed());
    }
}

#[tokio::test]
async fn a_slow_review_does_not_hold_up_its_http_2_connection() {
    let fixture = Fixture::start(config());
    let mut client = fixture.connect(Version::HTTP_2).await;
    for count in 1..=MANY {
        stall(client.share());
        fixture.stall.await_holding(count).await;
        assert!(client.create("default", "good").await.allowed());
    }
    fixture.stall.release();
}

#[tokio::test]
async fn a_panic_is_the_error_of_its_request_alone() {
    let fixture = Fixture::start(config());
    for version in VERSIONS {
        let mut client = fixture.connect(version).await;
        for _ in 0..MANY {
            client.create(PANICS, "good").await.assert_is(500, "failed while judging");
        }
        assert!(client.create("default", "good").await.allowed());
    }
    fixture.await_metric("celgate_requests_total{verdict=\"error\"} 48").await;
}
