//! Manifests and blobs in one repository, by the OCI distribution protocol.

use bytes::Bytes;
use celgate_types::ImageRef;
use http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LINK, LOCATION, WWW_AUTHENTICATE,
};
use http::{HeaderValue, Method, StatusCode};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::resolve;
use crate::hosts::is_loopback;
use crate::request::{header_value, may_share_credentials, parse_url};
use crate::{Access, Client, Credentials, Error, Request, Response, auth, digest};

/// The media types of a single image's manifest: OCI's, then Docker's.
pub const IMAGE_MANIFEST_TYPES: [&str; 2] = [
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];
/// The media types of a list of manifests for several platforms: OCI's, then Docker's.
pub const IMAGE_INDEX_TYPES: [&str; 2] = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];

const MAX_REFERRER_PAGES: usize = 8;

/// A manifest as the registry sent it.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// The JSON text.
    pub bytes: Vec<u8>,
    /// The `sha256:…` of those bytes. It is computed here, not taken from the registry.
    pub digest: String,
}

/// A manifest's reference to a blob.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Descriptor {
    /// What the blob holds.
    pub media_type: String,
    /// The blob's digest.
    pub digest: String,
    /// The blob's size in bytes.
    pub size: u64,
    /// Where else the blob can be downloaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub urls: Option<Vec<String>>,
}

/// One repository in a registry, with the token that the registry has granted.
#[derive(Clone)]
pub struct Repository<'a> {
    client: &'a Client,
    /// The registry's `/v2/`.
    api: Url,
    name: String,
    access: Access,
    credentials: Option<Credentials>,
    authorization: Option<HeaderValue>,
}

impl<'a> Repository<'a> {
    /// The image's repository, for reading with no credentials. A registry on loopback is reached
    /// over HTTP, and any other over HTTPS.
    pub fn anonymous(client: &'a Client, image: &ImageRef<'_>) -> Result<Self, Error> {
        Ok(Repository {
            client,
            api: api_url(image)?,
            name: image.repository().into_owned(),
            access: Access::Pull,
            credentials: None,
            authorization: None,
        })
    }

    /// The image's repository, after authenticating as Docker does, at `/v2/`. Waiting for a 401
    /// would not do: some registries answer 404 for a private repository.
    pub async fn log_in(
        client: &'a Client,
        image: &ImageRef<'_>,
        credentials: Option<Credentials>,
        access: Access,
    ) -> Result<Self, Error> {
        let mut repository =
            Repository { access, credentials, ..Repository::anonymous(client, image)? };
        let response = client.send(Request::new(Method::GET, repository.api.clone())).await?;
        if response.headers.contains_key(WWW_AUTHENTICATE) {
            // A public repository may work without a token. If not, `send` meets this error again.
            repository.authorization = repository.answer_challenge(&response).await.ok();
        }
        Ok(repository)
    }

    /// Fetches a manifest by tag or by `sha256` digest, in one of `media_types`.
    pub async fn manifest(
        &mut self,
        identifier: &str,
        media_types: &[&str],
    ) -> Result<Manifest, Error> {
        let request = Request::new(Method::GET, self.url("manifests", identifier)?)
            .with_media_header(ACCEPT, &media_types.join(", "))?;
        let bytes = self.send(request).await?.body;
        let digest = digest::sha256(&bytes);
        if identifier.contains(':') {
            digest::verify(identifier, &digest)?;
        }
        Ok(Manifest { bytes, digest })
    }

    /// The descriptors of the manifests that refer to `digest`. A registry without the referrers API
    /// keeps them in an index under a tag.
    pub async fn referrers(&mut self, digest: &str) -> Result<Vec<Value>, Error> {
        digest::algorithm_of(digest)?;
        let descriptors = |index: &[u8]| match serde_json::from_slice::<Value>(index) {
            Ok(index) => Ok(index["manifests"].as_array().cloned().unwrap_or_default()),
            Err(_) => Err(Error::NotJson),
        };
        let (mut url, mut all) = (self.url("referrers", digest)?, Vec::new());
        for page in 0..MAX_REFERRER_PAGES {
            let request =
                Request::new(Method::GET, url).with_media_header(ACCEPT, IMAGE_INDEX_TYPES[0])?;
            let response = match self.send(request).await {
                Err(Error::Status { status, .. })
                    if page == 0 && matches!(status.as_u16(), 400 | 404..=406) =>
                {
                    return match self.manifest(&digest.replace(':', "-"), &IMAGE_INDEX_TYPES).await
                    {
                        Err(error) if error.is_not_found() => Ok(all),
                        index => descriptors(&index?.bytes),
                    };
                }
                response => response?,
            };
            all.extend(descriptors(&response.body)?);
            let link = response.headers.get(LINK).and_then(|it| it.to_str().ok());
            let Some((next, _)) = link.and_then(|it| it.split_once('<')?.1.split_once('>')) else {
                return Ok(all);
            };
            url = resolve(&response.url, &header_value(&LINK, next)?)?;
        }
        Err(Error::TooManyPages(MAX_REFERRER_PAGES))
    }

    /// Fetches a blob and verifies its digest. If the registry does not have the blob, each of
    /// `fallback_urls` is tried.
    pub async fn blob(&mut self, digest: &str, fallback_urls: &[String]) -> Result<Vec<u8>, Error> {
        let algorithm = digest::algorithm_of(digest)?;
        let mut result = self.send(Request::new(Method::GET, self.url("blobs", digest)?)).await;
        for request in fallback_urls.iter().filter_map(|url| Request::get(url).ok()) {
            if matches!(result, Err(Error::Status { .. })) {
                result = self.client.send(request).await.and_then(require_success);
            }
        }
        let bytes = result?.body;
        digest::verify(digest, &algorithm(&bytes))?;
        Ok(bytes)
    }

    /// Uploads a blob in one piece.
    pub async fn push_blob(
        &mut self,
        media_type: &str,
        blob: Vec<u8>,
    ) -> Result<Descriptor, Error> {
        let descriptor = Descriptor {
            media_type: media_type.to_owned(),
            digest: digest::sha256(&blob),
            size: blob.len() as u64,
            urls: None,
        };
        let mut start = Request::new(Method::POST, self.url("blobs", "uploads/")?);
        // Some registries refuse a POST that does not state its length, even with no body.
        start.headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        let started = self.send(start).await?;
        let location = started.headers.get(LOCATION).ok_or(Error::NoUploadLocation)?;
        let mut url = resolve(&started.url, location)?;
        url.query_pairs_mut().append_pair("digest", &descriptor.digest);
        self.put(url, "application/octet-stream", blob.into()).await?;
        Ok(descriptor)
    }

    /// Uploads a manifest under `tag`. Returns the digest of the bytes that were sent.
    pub async fn push_manifest(
        &mut self,
        tag: &str,
        media_type: &str,
        manifest: Vec<u8>,
    ) -> Result<String, Error> {
        let digest = digest::sha256(&manifest);
        self.put(self.url("manifests", tag)?, media_type, manifest.into()).await?;
        Ok(digest)
    }

    async fn put(&mut self, url: Url, media_type: &str, body: Bytes) -> Result<(), Error> {
        let request = Request::new(Method::PUT, url).with_media_header(CONTENT_TYPE, media_type)?;
        match self.send(request.with_body(body)).await? {
            Response { status: StatusCode::CREATED, .. } => Ok(()),
            // Such as the 200 of a login page, after a redirect has turned the PUT into a GET.
            response => Err(status_error(&response)),
        }
    }

    fn url(&self, section: &str, identifier: &str) -> Result<Url, Error> {
        parse_url(&format!("{}{}/{section}/{identifier}", self.api, self.name))
    }

    /// Sends `request`, and once more with a token if the registry asks for one.
    async fn send(&mut self, request: Request) -> Result<Response, Error> {
        let mut response = self.client.send(self.authorized(request.clone())).await?;
        if response.status == StatusCode::UNAUTHORIZED && self.authorization.is_none() {
            self.authorization = Some(self.answer_challenge(&response).await?);
            response = self.client.send(self.authorized(request)).await?;
        }
        require_success(response)
    }

    /// An upload's location may be on another host, which gets no token.
    fn authorized(&self, mut request: Request) -> Request {
        if let Some(authorization) = &self.authorization
            && may_share_credentials(&self.api, &request.url)
        {
            request.headers.insert(AUTHORIZATION, authorization.clone());
        }
        request
    }

    /// Only the registry itself may name the token service that gets the password. A host that the
    /// registry redirected to may not.
    async fn answer_challenge(&self, response: &Response) -> Result<HeaderValue, Error> {
        let credentials =
            self.credentials.as_ref().filter(|_| may_share_credentials(&self.api, &response.url));
        let scope = self.access.scope(&self.name);
        auth::answer_challenge(self.client, response, &scope, credentials).await
    }
}

pub(crate) fn api_url(image: &ImageRef<'_>) -> Result<Url, Error> {
    let registry = image.registry();
    let scheme = if is_loopback(registry) { "http" } else { "https" };
    parse_url(&format!("{scheme}://{registry}/v2/"))
}

fn require_success(response: Response) -> Result<Response, Error> {
    if response.status.is_success() { Ok(response) } else { Err(status_error(&response)) }
}

fn status_error(response: &Response) -> Error {
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let field = |name: &str| body["errors"][0][name].as_str().unwrap_or_default().to_owned();
    Error::Status { status: response.status, code: field("code"), message: field("message") }
}
