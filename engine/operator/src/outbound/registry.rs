//! An image's metadata, by the OCI distribution protocol.

use hyper::body::Bytes;
use hyper::header::WWW_AUTHENTICATE;
use hyper::{Response, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Call, Outbound};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

struct Repository<'a> {
    outbound: &'a Outbound,
    /// Ends in `/v2/NAME`.
    url: String,
    name: &'a str,
    token: Option<String>,
}

/// With Kyverno's fields. Of an index, `manifest` and `config` are those for linux/amd64.
pub(super) async fn metadata(outbound: &Outbound, reference: &str) -> Result<Value, String> {
    let [registry, name, identifier] =
        celgate_cel::image_parts(reference).ok_or("the image reference is malformed")?;
    let is_local = matches!(registry.split(':').next(), Some("localhost" | "127.0.0.1"));
    let url = format!("{}://{registry}/v2/{name}", if is_local { "http" } else { "https" });
    let mut repository = Repository { outbound, url, name: &name, token: None };

    let (top, digest) = repository.read("manifests", &identifier).await?;
    let (index, manifest) = match top["manifests"].as_array() {
        Some(listed) => {
            let usual = listed.iter().find(|entry| {
                entry["platform"]["os"] == "linux" && entry["platform"]["architecture"] == "amd64"
            });
            let chosen = digest_in(usual.or(listed.first()).unwrap_or(&Value::Null))?;
            (top.clone(), repository.read("manifests", chosen).await?.0)
        }
        None => (Value::Null, top),
    };
    let (config, _) = repository.read("blobs", digest_in(&manifest["config"])?).await?;
    let tag = Some(&identifier).filter(|identifier| !identifier.contains(':'));
    Ok(json!({
        "image": reference,
        "resolvedImage": format!("{registry}/{name}{}@{digest}", tag.map_or(String::new(), |tag| format!(":{tag}"))),
        "registry": registry,
        "repository": name,
        "identifier": identifier,
        "tag": tag.map_or("", String::as_str),
        "digest": digest,
        "imageIndex": index,
        "manifest": manifest,
        "config": config,
    }))
}

fn digest_in(descriptor: &Value) -> Result<&str, String> {
    let is_digest = |text: &&str| {
        text.strip_prefix("sha256:")
            .is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    descriptor["digest"]
        .as_str()
        .filter(is_digest)
        .ok_or_else(|| "the registry's manifest has no sha256 digest where one belongs".to_owned())
}

impl Repository<'_> {
    /// A document and its digest. One that was asked for by digest must have it.
    async fn read(&mut self, section: &str, identifier: &str) -> Result<(Value, String), String> {
        let url = format!("{}/{section}/{identifier}", self.url);
        let mut response = self.get(&url).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.token.is_none() {
            self.token = Some(self.anonymous_token(&response).await?);
            response = self.get(&url).await?;
        }
        let digest = Sha256::digest(response.body())
            .iter()
            .fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"));
        let document = parsed(&response)?;
        if identifier.contains(':') && identifier != digest {
            return Err(format!("the registry's answer does not have the digest {identifier}"));
        }
        Ok((document, digest))
    }

    async fn get(&self, url: &str) -> Result<Response<Bytes>, String> {
        let mut call = Call::get(url)?.with_header("accept", MANIFEST_TYPES)?;
        if let Some(token) = &self.token {
            call = call.with_header("authorization", &format!("Bearer {token}"))?;
        }
        self.outbound.follow(call, "").await
    }

    async fn anonymous_token(&self, refusal: &Response<Bytes>) -> Result<String, String> {
        const PRIVATE: &str = "the registry wants credentials, and only public images can be read";
        let challenge = refusal
            .headers()
            .get(WWW_AUTHENTICATE)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
            .ok_or(PRIVATE)?;
        let parameter =
            |name: &str| challenge.split_once(&format!("{name}=\""))?.1.split('"').next();
        let (realm, service) = (
            parameter("realm").ok_or(PRIVATE)?,
            parameter("service").unwrap_or("").replace(' ', "%20"),
        );
        let url = format!("{realm}?service={service}&scope=repository:{}:pull", self.name);
        let answer = parsed(&self.outbound.follow(Call::get(&url)?, "").await?)?;
        Ok(answer["token"].as_str().or(answer["access_token"].as_str()).ok_or(PRIVATE)?.to_owned())
    }
}

fn parsed(response: &Response<Bytes>) -> Result<Value, String> {
    if !response.status().is_success() {
        return Err(format!("the registry answers {}", response.status()));
    }
    serde_json::from_slice(response.body())
        .map_err(|_| "the registry's answer is not JSON".to_owned())
}
