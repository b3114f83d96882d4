//! Stopping without losing a request.

use std::time::Duration;

use tokio::net::TcpStream;

use super::client::VERSIONS;
use super::fixture::{Fixture, config, eventually, with_timeout};
use super::slow_reviews::stall;
use crate::Config;

const NEVER: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn readiness_fails_first_and_reviews_go_on_through_the_delay() {
    let fixture = Fixture::start(Config { drain_delay: NEVER, ..config() });
    let meanwhile = async {
        fixture.ops("/readyz").await.assert_is(503, "draining");
        fixture.ops("/livez").await.assert_is(200, "ok");
        let reply = fixture.connect(VERSIONS[0]).await.create("default", "good").await;
        assert!(reply.allowed());
        assert_eq!(reply.headers["connection"], "close");
    };
    tokio::select! {
        biased;
        () = fixture.server.drain() => panic!("the delay was skipped"),
        () = meanwhile => {}
    }
}

#[tokio::test]
async fn requests_in_flight_finish_and_idle_connections_are_not_waited_for() {
    let fixture = Fixture::start(Config { drain_timeout: NEVER, ..config() });
    let (mut idle, mut in_flight) = (Vec::new(), Vec::new());
    let _silent = TcpStream::connect(fixture.address()).await.unwrap();
    for version in VERSIONS {
        let mut client = fixture.connect(version).await;
        client.create("default", "good").await;
        idle.push(client);
        in_flight.push(stall(fixture.connect(version).await));
    }
    fixture.stall.await_holding(in_flight.len()).await;

    tokio::select! {
        () = fixture.server.drain() => panic!("the drain did not wait"),
        () = eventually(async || TcpStream::connect(fixture.address()).await.is_err()) => {}
    }
    fixture.stall.release();
    with_timeout(fixture.server.drain()).await;
    drop(fixture);
    for reply in in_flight {
        assert!(!reply.await.unwrap().allowed());
    }
}

#[tokio::test]
async fn a_request_that_never_finishes_is_not_waited_for_for_ever() {
    let fixture = Fixture::start(Config { drain_timeout: Duration::from_millis(10), ..config() });
    let stuck = stall(fixture.connect(VERSIONS[0]).await);
    fixture.stall.await_holding(1).await;
    with_timeout(fixture.server.drain()).await;
    assert!(!stuck.is_finished());
    fixture.stall.release();
}
