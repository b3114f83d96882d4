//! Requests that get no verdict.

use celgate::MAX_REVIEW_BYTES;

use super::client::{VERSIONS, head, until_closed};
use super::fixture::{Fixture, config, review};

fn padded_review(length: usize) -> String {
    let review = review("default", "bad");
    " ".repeat(length - review.len()) + &review
}

#[tokio::test]
async fn a_malformed_body_is_refused_with_its_cause_and_the_connection_lives() {
    let fixture = Fixture::start(config());
    let good = review("default", "good");
    let too_deep = format!("\"spec\":{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        (Vec::new(), "JSON"),
        (good.as_bytes()[..good.len() / 2].into(), "JSON"),
        (b"{\"request\": \"\xff\"}".into(), "UTF-8"),
        (br#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}"#.into(), "request"),
        (good.replace("\"spec\":{}", &too_deep).into(), "512"),
    ];
    for version in VERSIONS {
        let mut client = fixture.connect(version).await;
        for (body, cause) in cases.clone() {
            client.post(body).await.assert_is(400, cause);
        }
        assert!(client.post(good.clone()).await.allowed());
    }
}

#[tokio::test]
async fn a_body_at_the_limit_is_reviewed_and_one_byte_more_is_refused() {
    let fixture = Fixture::start(config());
    for version in VERSIONS {
        let mut client = fixture.connect(version).await;
        assert!(!client.post(padded_review(MAX_REVIEW_BYTES)).await.allowed());
        client.post(padded_review(MAX_REVIEW_BYTES + 1)).await.assert_is(413, "limit of 16 MiB");
    }
}

#[tokio::test]
async fn the_limit_holds_for_a_body_of_undeclared_length() {
    let fixture = Fixture::start(config());
    let head = head("transfer-encoding: chunked\r\nconnection: close");
    let body = padded_review(MAX_REVIEW_BYTES * 2);
    let request = format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    let reply = until_closed(fixture.address(), request).await;
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("limit of 16 MiB"), "{reply}");
}

#[tokio::test]
async fn broken_framing_is_refused() {
    let fixture = Fixture::start(config());
    let reply =
        until_closed(fixture.address(), head("transfer-encoding: chunked") + "zz\r\n").await;
    assert!(reply.starts_with("HTTP/1.1 400") && reply.contains("could not be read"), "{reply}");
}

#[tokio::test]
async fn a_wrong_method_path_or_content_type_is_told_what_is_right() {
    let fixture = Fixture::start(config());
    let mut client = fixture.connect(VERSIONS[1]).await;
    let wrong_method = client.get("/validate").await;
    wrong_method.assert_is(405, "POST an AdmissionReview to /validate or /mutate");
    assert_eq!(wrong_method.headers["allow"], "POST");
    client.get("/judge").await.assert_is(404, "POST an AdmissionReview to /validate or /mutate");

    let good = review("default", "good");
    for wrong in ["text/plain", "application/json-seq", ""] {
        client.post_as(wrong, good.clone()).await.assert_is(415, "must be application/json");
    }
    assert!(client.post_as("Application/JSON; charset=utf-8", good).await.allowed());
}
