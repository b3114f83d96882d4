//! More than the server can take gets a refusal, and it recovers. The binary's memory under such
//! loads is measured by the end-to-end tests.

use axum::http::Version;
use celgate::MAX_REVIEW_BYTES;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::busy::stall;
use super::client::{VERSIONS, head, until_closed};
use super::fixture::{Fixture, STALLS, config, eventually, in_time, review};

fn padded(review: String, length: usize) -> String {
    " ".repeat(length - review.len()) + &review
}

/// Declares a body of that length and sends none of it. `None` if it is refused.
async fn promise(fixture: &Fixture, length: usize) -> Option<TcpStream> {
    let mut socket = TcpStream::connect(fixture.address()).await.unwrap();
    let head = head(&format!("expect: 100-continue\r\ncontent-length: {length}"));
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    in_time(socket.read_exact(&mut status)).await.unwrap();
    (&status == b"HTTP/1.1 100").then_some(socket)
}

#[tokio::test]
async fn bodies_that_find_no_room_are_refused_and_ordinary_ones_are_not() {
    let fixture = Fixture::start(config());
    let mut held = Vec::new();
    for length in [MAX_REVIEW_BYTES, 1 << 20] {
        while let Some(socket) = promise(&fixture, length).await {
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
async fn large_bodies_are_judged_a_few_at_a_time_and_small_ones_pass_them() {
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
    assert_eq!(in_time(idle[0].read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn headers_that_do_not_end_are_refused() {
    let fixture = Fixture::start(config());
    let mut request = "POST /validate HTTP/1.1\r\npadding: ".to_owned();
    request += &"a".repeat((32 << 10) - request.len());
    assert!(until_closed(fixture.address(), request).await.starts_with("HTTP/1.1 431"));
}
