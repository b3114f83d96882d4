//! The server refuses load beyond its limits, and then recovers. The end-to-end tests measure the
//! binary's memory under such load.

use axum::http::Version;
use celgate::MAX_REVIEW_BYTES;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::client::{VERSIONS, head, until_closed};
use super::fixture::{Fixture, STALLS, config, eventually, review, with_timeout};
use super::slow_reviews::stall;

fn padded(review: String, length: usize) -> String {
    " ".repeat(length - review.len()) + &review
}

/// Declares a body of `length` bytes and sends none of it. Returns `None` if the server refuses.
async fn declare_body(fixture: &Fixture, length: usize) -> Option<TcpStream> {
    let mut socket = TcpStream::connect(fixture.address()).await.unwrap();
    let head = head(&format!("expect: 100-continue\r\ncontent-length: {length}"));
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    with_timeout(socket.read_exact(&mut status)).await.unwrap();
    (&status == b"HTTP/1.1 100").then_some(socket)
}

#[tokio::test]
async fn large_bodies_are_refused_when_the_pool_is_full_and_small_ones_are_not() {
    let fixture = Fixture::start(config());
    let mut held = Vec::new();
    for length in [MAX_REVIEW_BYTES, 1 << 20] {
        while let Some(socket) = declare_body(&fixture, length).await {
            held.push(socket);
            assert!(held.len() < 100, "there is no bound");
        }
    }
    let large = padded(review("default", "good"), 2 << 20);
    for version in VERSIONS {
        let mut client = fixture.connect(version).await;
        let reply = client.post(large.clone()).await;
        reply.assert_is(503, "overloaded: too many large bodies");
        assert_eq!(reply.headers["retry-after"], "1");
        assert!(fixture.allows("good").await && !fixture.allows("bad").await);
    }
    let chunked = head("transfer-encoding: chunked\r\nconnection: close");
    let request = format!("{chunked}{:x}\r\n{large}\r\n0\r\n\r\n", large.len());
    assert!(until_closed(fixture.address(), &request).await.starts_with("HTTP/1.1 503"));

    drop(held);
    eventually(async || {
        until_closed(fixture.address(), &request).await.contains("\"allowed\":true")
    })
    .await;
}

#[tokio::test]
async fn a_review_that_gets_no_thread_is_refused() {
    let fixture = Fixture::start(config());
    let mut client = fixture.connect(Version::HTTP_2).await;
    for _ in 0..64 {
        stall(client.share());
    }
    fixture.stall.await_holding(64).await;
    client.create("default", "good").await.assert_is(503, "overloaded: too many slow reviews");
    fixture.stall.release();
    eventually(async || client.create("default", "good").await.status == 200).await;
}

#[tokio::test]
async fn large_bodies_are_reviewed_a_few_at_a_time_and_small_ones_do_not_wait() {
    let fixture = Fixture::start(config());
    let mut client = fixture.connect(Version::HTTP_11).await;
    tokio::spawn(async move { client.post(padded(review(STALLS, "bad"), MAX_REVIEW_BYTES)).await });
    fixture.stall.await_holding(1).await;
    for version in VERSIONS {
        let mut client = fixture.connect(version).await;
        let large = padded(review("default", "good"), 1 << 20);
        client.post(large).await.assert_is(503, "overloaded: too many slow reviews");
        assert!(client.create("default", "good").await.allowed());
    }
    fixture.stall.release();
}

#[tokio::test]
async fn idle_connections_do_not_keep_probes_out() {
    let fixture = Fixture::start(config());
    let mut idle = Vec::new();
    for _ in 0..100 {
        idle.push(TcpStream::connect(fixture.server.ops_address().unwrap()).await.unwrap());
    }
    fixture.ops("/readyz").await.assert_is(200, "ok");
    assert_eq!(with_timeout(idle[0].read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn headers_that_do_not_end_are_refused() {
    let fixture = Fixture::start(config());
    let mut request = "POST /validate HTTP/1.1\r\npadding: ".to_owned();
    request += &"a".repeat((32 << 10) - request.len());
    assert!(until_closed(fixture.address(), request).await.starts_with("HTTP/1.1 431"));
}
