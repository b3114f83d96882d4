//! Plain requests, as rules make them.

use std::process::Command;

use celgate_oci::{Client, Request};

use crate::mock::{Mock, client_for, reply, reply_with};

/// The body, or the error's message.
async fn outcome(client: &Client, request: Request) -> String {
    match client.send(request).await {
        Ok(response) => String::from_utf8(response.body).unwrap(),
        Err(error) => error.to_string(),
    }
}

async fn get(client: &Client, url: &str) -> String {
    outcome(client, Request::get(url).unwrap()).await
}

#[tokio::test]
async fn the_allow_list_covers_the_first_url() {
    let server = Mock::start(|_, _| reply(200, "ok")).await;
    assert_eq!(get(&client_for(&[]), &server.url("/")).await, server.not_allowed());
    assert!(server.seen().is_empty());
    assert_eq!(get(&client_for(&[&server]), &server.url("/")).await, "ok");
}

#[tokio::test]
async fn the_allow_list_covers_every_redirect() {
    let target = Mock::start(|_, _| reply(200, "ok")).await;
    let url = target.url("/");
    let front = Mock::start(move |path, _| match path {
        "/first" => reply_with(302, "location", "second"),
        _ => reply_with(307, "location", &url),
    })
    .await;
    let url = front.url("/first");
    assert_eq!(get(&client_for(&[&front]), &url).await, target.not_allowed());
    assert_eq!(front.seen(), ["GET /first", "GET /second"]);
    assert!(target.seen().is_empty());
    assert_eq!(get(&client_for(&[&front, &target]), &url).await, "ok");
    assert_eq!(get(&Client::for_plugins(None, 1 << 20), &url).await, "ok");
}

#[tokio::test]
async fn headers_follow_a_redirect_only_on_the_same_host() {
    let target = Mock::start(|path, _| match path {
        "/other" => reply_with(303, "location", "/last"),
        _ => reply(200, "ok"),
    })
    .await;
    let url = target.url("/other");
    let front = Mock::start(move |path, _| match path {
        "/" => reply_with(308, "location", "/same"),
        _ => reply_with(307, "location", &url),
    })
    .await;
    let request = Request::post_json(&front.url("/"), "{}").unwrap();
    let request = request.with_header("Authorization", "mine").unwrap();
    assert_eq!(outcome(&client_for(&[&front, &target]), request).await, "ok");
    assert_eq!(front.seen(), ["POST / mine {}", "POST /same mine {}"]);
    assert_eq!(target.seen(), ["POST /other {}", "GET /last"]);
}

#[tokio::test]
async fn a_password_in_the_url_is_not_sent() {
    let server = Mock::start(|_, _| reply(200, "ok")).await;
    let url = format!("http://user:password@{}/", server.host);
    assert_eq!(get(&client_for(&[&server]), &url).await, "ok");
    assert_eq!(server.seen(), ["GET /"]);
}

#[tokio::test]
async fn each_limit_is_named() {
    let server = Mock::start(|path, _| match path {
        "/loop" => reply_with(302, "location", "loop"),
        "/file" => reply_with(302, "location", "file:///a"),
        "/fits" => reply(200, " ".repeat(3 << 20)),
        _ => reply(200, " ".repeat((3 << 20) + 1)),
    })
    .await;
    let client = client_for(&[&server]);
    for (path, reason) in [
        ("/loop", "it was redirected more than the limit of 5 times"),
        ("/file", "it was redirected to a malformed URL"),
        ("/large", "the answer is larger than the limit of 3 MiB"),
    ] {
        assert_eq!(get(&client, &server.url(path)).await, reason);
    }
    assert_eq!(get(&client, &server.url("/fits")).await.len(), 3 << 20);
}

#[tokio::test]
async fn a_ca_bundle_decides_which_server_is_trusted() {
    let plain = Mock::start(|_, _| reply(200, "plain")).await;
    let url = plain.url("/");
    let (server, certificate) = Mock::start_tls(move |path, _| match path {
        "/down" => reply_with(302, "location", &url),
        _ => reply(200, "ok"),
    })
    .await;
    let client = client_for(&[&server, &plain]);
    for (path, ca_bundle, expected) in [
        ("/", certificate.as_str(), "ok"),
        ("/?private", "", "invalid peer certificate"),
        ("/", "text", "the CA bundle holds no PEM certificate"),
        ("/down", &certificate, "it was redirected from HTTPS to plain HTTP"),
    ] {
        let request = Request::get(&format!("https://{}{path}", server.host)).unwrap();
        let found = outcome(&client, request.with_ca_bundle(ca_bundle)).await;
        assert!(found.starts_with(expected) && !found.contains("private"), "{found}");
    }
    assert!(plain.seen().is_empty());
}

/// A test cannot safely set a variable in its own process, so this one runs itself as a child.
#[tokio::test(flavor = "multi_thread")]
async fn both_clients_use_the_environments_proxy() {
    const IS_CHILD: &str = "CELGATE_TEST_HAS_PROXY";
    if std::env::var_os(IS_CHILD).is_some() {
        let server = Mock::start(|_, _| reply(200, "direct")).await;
        assert_eq!(get(&client_for(&[&server]), &server.url("/")).await, "proxied");
        assert_eq!(get(&Client::for_plugins(None, 1 << 20), &server.url("/")).await, "proxied");
        return;
    }
    let proxy = Mock::start(|_, _| reply(200, "proxied")).await;
    let child = Command::new(std::env::current_exe().unwrap())
        .arg("both_clients_use_the_environments_proxy")
        .env_clear()
        .envs([(IS_CHILD, "1"), ("HTTP_PROXY", &proxy.url(""))])
        .output()
        .unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stdout));
    assert_eq!(proxy.seen().len(), 2);
}

#[tokio::test]
async fn a_path_is_sent_as_written_or_not_at_all() {
    let server = Mock::start(|_, _| reply(200, "ok")).await;
    for path in ["/users/../admin", "/users/%2E%2e/admin", "/users/.", r"/users/..\admin"] {
        let error = Request::get(&server.url(path)).err().unwrap();
        assert!(error.to_string().starts_with("the URL's path must have no"), "{path}: {error}");
    }
    assert_eq!(get(&client_for(&[&server]), &server.url("/a..b/.c//d%2Fe")).await, "ok");
    assert_eq!(server.seen(), ["GET /a..b/.c//d%2Fe"]);
}
