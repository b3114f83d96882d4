//! Manifests, blobs and tokens.

use celgate_oci::{Access, Client, Credentials, Error, IMAGE_MANIFEST_TYPES, Repository};
use celgate_types::{ImageGrammar, ImageRef};
use sha2::{Digest, Sha256, Sha512};

use crate::mock::{Mock, Reply, client_for, reply, reply_with};

/// The header for the user "a" with the password "b".
const BASIC: &str = "Basic YTpi";

fn sha256(content: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

fn anonymous<'a>(client: &'a Client, registry: &Mock) -> Repository<'a> {
    let image = format!("{}/team/app", registry.host);
    Repository::anonymous(client, &ImageRef::parse(&image, ImageGrammar::Kyverno).unwrap()).unwrap()
}

async fn logged_in<'a>(client: &'a Client, registry: &Mock, access: Access) -> Repository<'a> {
    let image = format!("{}/team/app", registry.host);
    let image = ImageRef::parse(&image, ImageGrammar::Plugin).unwrap();
    Repository::log_in(client, &image, Some(Credentials::new("a", "b")), access).await.unwrap()
}

async fn token_service() -> Mock {
    Mock::start(|_, _| reply(200, r#"{"access_token": "t"}"#)).await
}

/// A registry that gives `answer` to the token "t", and else names `tokens`.
async fn registry(tokens: &Mock, answer: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Mock {
    let challenge = format!(r#"Bearer realm="{}",service="a mock""#, tokens.url("/token"));
    Mock::start(move |path, authorization| match authorization {
        "Bearer t" => answer(path),
        _ => reply_with(401, "www-authenticate", &challenge),
    })
    .await
}

/// The digest of the manifest with the tag 1, or the error's message.
async fn pull(mut repository: Repository<'_>) -> String {
    let manifest = repository.manifest("1", &IMAGE_MANIFEST_TYPES).await;
    manifest.map_or_else(|error| error.to_string(), |manifest| manifest.digest)
}

#[tokio::test]
async fn the_allow_list_covers_the_registry_and_its_token_host() {
    let tokens = token_service().await;
    let registry = registry(&tokens, |_| reply(200, "{}")).await;
    assert_eq!(pull(anonymous(&client_for(&[&tokens]), &registry)).await, registry.not_allowed());
    assert!(registry.seen().is_empty());

    let client = client_for(&[&registry]);
    assert_eq!(pull(anonymous(&client, &registry)).await, tokens.not_allowed());
    assert_eq!(pull(logged_in(&client, &registry, Access::Pull).await).await, tokens.not_allowed());
    assert!(tokens.seen().is_empty());

    assert_eq!(pull(anonymous(&client_for(&[&registry, &tokens]), &registry)).await, sha256("{}"));
    assert_eq!(tokens.seen(), ["GET /token?service=a+mock&scope=repository%3Ateam%2Fapp%3Apull"]);
}

#[tokio::test]
async fn the_allow_list_covers_a_redirect_of_the_token_host() {
    let elsewhere = token_service().await;
    let url = elsewhere.url("/");
    let tokens = Mock::start(move |_, _| reply_with(302, "location", &url)).await;
    let registry = registry(&tokens, |_| reply(200, "{}")).await;
    let client = client_for(&[&registry, &tokens]);
    assert_eq!(pull(anonymous(&client, &registry)).await, elsewhere.not_allowed());
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_blobs_storage_must_be_listed_and_gets_no_token() {
    let tokens = token_service().await;
    let storage = Mock::start(|_, _| reply(200, "blob")).await;
    let url = storage.url("/blob");
    let registry = registry(&tokens, move |_| reply_with(307, "location", &url)).await;

    let client = client_for(&[&registry, &tokens]);
    let refused = anonymous(&client, &registry).blob(&sha256("blob"), &[]).await;
    assert_eq!(refused.unwrap_err().to_string(), storage.not_allowed());

    let client = client_for(&[&registry, &tokens, &storage]);
    let mut repository = logged_in(&client, &registry, Access::Pull).await;
    assert_eq!(repository.blob(&sha256("blob"), &[]).await.unwrap(), b"blob");
    assert_eq!(storage.seen(), ["GET /blob"]);
}

#[tokio::test]
async fn a_host_behind_a_redirect_cannot_ask_for_the_password() {
    let tokens = token_service().await;
    let other = registry(&tokens, |_| reply(200, "{}")).await;
    let url = other.url("/");
    let front = Mock::start(move |_, _| reply_with(307, "location", &url)).await;
    let client = client_for(&[&front, &other, &tokens]);
    let outcome = pull(logged_in(&client, &front, Access::Pull).await).await;
    assert_eq!(outcome, "the registry answers 401 Unauthorized");
    assert_eq!(tokens.seen().len(), 1);
    assert!(![tokens.seen(), other.seen()].concat().concat().contains(BASIC));
}

#[tokio::test]
async fn a_registry_without_tokens_gets_the_password_itself() {
    let registry = Mock::start(|path, authorization| match (path, authorization) {
        (_, BASIC) => reply(200, "{}"),
        ("/v2/", _) => reply_with(401, "www-authenticate", r#"Basic realm="mock""#),
        _ => reply(404, r#"{"errors": [{"code": "NAME_UNKNOWN", "message": "no such name"}]}"#),
    })
    .await;
    let client = client_for(&[&registry]);
    assert_eq!(pull(logged_in(&client, &registry, Access::Pull).await).await, sha256("{}"));
    let error = anonymous(&client, &registry).manifest("1", &[]).await.unwrap_err();
    assert!(matches!(&error, Error::Status { message, .. } if message == "no such name"));
    assert!(!error.is_unauthorized());
}

#[tokio::test]
async fn a_private_image_is_reported_as_unauthorized() {
    let tokens = Mock::start(|_, _| reply(403, "")).await;
    let with_tokens = registry(&tokens, |_| reply(200, "{}")).await;
    let without = Mock::start(|_, _| reply_with(401, "www-authenticate", "Basic")).await;
    let client = client_for(&[&tokens, &with_tokens, &without]);
    for (registry, reason) in [
        (&with_tokens, "the registry answers 403 Forbidden"),
        (&without, "the registry wants credentials, and there are none for it"),
    ] {
        let error = anonymous(&client, registry).manifest("1", &[]).await.unwrap_err();
        assert_eq!((error.to_string().as_str(), error.is_unauthorized()), (reason, true));
    }
}

#[tokio::test]
async fn content_must_have_the_digest_that_was_asked_for() {
    let registry = Mock::start(|_, _| reply(200, "sent")).await;
    let client = client_for(&[&registry]);
    let mut repository = anonymous(&client, &registry);
    let wanted = sha256("wanted");
    let reason = format!("the registry's answer does not have the digest {wanted}");
    assert_eq!(repository.manifest(&wanted, &[]).await.unwrap_err().to_string(), reason);
    assert_eq!(repository.blob(&wanted, &[]).await.unwrap_err().to_string(), reason);
    for digest in ["md5:00", "sha256:../a", "latest"] {
        assert!(matches!(repository.blob(digest, &[]).await, Err(Error::UnsupportedDigest)));
    }
    let sha512 = format!("sha512:{}", hex::encode(Sha512::digest("sent")));
    assert_eq!(repository.blob(&sha512, &[]).await.unwrap(), b"sent");
}

#[tokio::test]
async fn a_missing_blob_comes_from_a_listed_fallback_url() {
    let registry = Mock::start(|_, _| reply(404, "")).await;
    let mirror = Mock::start(|_, _| reply(200, "blob")).await;
    let fetch = async |client| {
        anonymous(&client, &registry).blob(&sha256("blob"), &[mirror.url("/")]).await
    };
    let refused = fetch(client_for(&[&registry])).await;
    assert_eq!(refused.unwrap_err().to_string(), mirror.not_allowed());
    assert_eq!(fetch(client_for(&[&registry, &mirror])).await.unwrap(), b"blob");
}

#[tokio::test]
async fn a_push_gives_the_password_to_the_token_host_and_the_token_to_the_registry() {
    let tokens = token_service().await;
    let storage = Mock::start(|_, _| reply(201, "")).await;
    let upload = storage.url("/upload?id=1");
    let registry = registry(&tokens, move |path| match path {
        "/v2/team/app/blobs/uploads/" => reply_with(202, "location", &upload),
        "/v2/team/app/manifests/1" => reply(201, ""),
        _ => reply(200, ""),
    })
    .await;
    let client = client_for(&[&registry, &tokens, &storage]);
    let mut repository = logged_in(&client, &registry, Access::Push).await;

    let blob = repository.push_blob("text/plain", "blob".into()).await.unwrap();
    assert_eq!((blob.digest.as_str(), blob.size), (sha256("blob").as_str(), 4));
    assert_eq!(repository.push_manifest("1", "a/b", "{}".into()).await.unwrap(), sha256("{}"));
    assert!(tokens.seen()[0].ends_with(&format!("pull%2Cpush {BASIC}")));
    let digest = blob.digest.replace(':', "%3A");
    assert_eq!(storage.seen(), [format!("PUT /upload?id=1&digest={digest} blob")]);
    assert_eq!(registry.seen()[2], "PUT /v2/team/app/manifests/1 Bearer t {}");

    let not_stored = repository.push_manifest("2", "a/b", "{}".into()).await;
    assert_eq!(not_stored.unwrap_err().to_string(), "the registry answers 200 OK");
}
