//! Sends a request and follows its redirects, within the allow-list and the limits.

use std::sync::OnceLock;
use std::time::Duration;

use celgate_types::ImageRef;
use http::header::LOCATION;
use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::Url;
use rustls::ClientConfig;

use crate::repository::api_url;
use crate::request::is_downgrade;
use crate::{AllowList, Error, Request, tls};

/// How celgate names itself in every request.
pub const USER_AGENT: &str = concat!("celgate/", env!("CARGO_PKG_VERSION"));

/// An HTTP client, which heeds `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`. It does no work
/// until the first request.
pub struct Client {
    options: Options,
    /// Trusts the system's roots. It is built on first use, since reading the roots is slow.
    shared: OnceLock<reqwest::Client>,
}

/// Everything in which rules' lookups and plugin transfers differ.
struct Options {
    /// `None` allows every host.
    allow_list: Option<AllowList>,
    max_redirects: usize,
    max_body_bytes: usize,
    follows_redirects_to_http: bool,
    connect_timeout: Option<Duration>,
}

/// A response with its whole body.
pub struct Response {
    /// The HTTP status. It may be an error status.
    pub status: StatusCode,
    /// The body.
    pub body: Vec<u8>,
    pub(crate) headers: HeaderMap,
    /// The URL that answered, after any redirects.
    pub(crate) url: Url,
}

impl Client {
    /// The client for rules' `http` and `image.GetMetadata` calls. It reaches only the listed
    /// hosts, and takes at most 5 redirects and 3 MiB.
    pub fn for_lookups(allow_list: AllowList) -> Client {
        Client::new(Options {
            allow_list: Some(allow_list),
            max_redirects: 5,
            max_body_bytes: 3 << 20,
            follows_redirects_to_http: false,
            connect_timeout: None,
        })
    }

    /// The same client, for answers of up to `max_body_bytes`.
    #[cfg(feature = "signatures")]
    pub(crate) fn with_max_body_bytes(mut self, max_body_bytes: usize) -> Client {
        self.options.max_body_bytes = max_body_bytes;
        self
    }

    /// The client for pulling and pushing plugins. Without a list it reaches any host, since an
    /// administrator names the plugin and a digest pins its content.
    pub fn for_plugins(allow_list: Option<AllowList>, max_body_bytes: usize) -> Client {
        Client::new(Options {
            allow_list: allow_list.map(|list| list.set_by("--plugin-host")),
            max_redirects: 10,
            max_body_bytes,
            follows_redirects_to_http: true,
            connect_timeout: Some(Duration::from_secs(10)),
        })
    }

    fn new(options: Options) -> Client {
        Client { options, shared: OnceLock::new() }
    }

    /// Fails if the image's registry is not on the allow-list.
    pub(crate) fn check_registry(&self, image: &ImageRef<'_>) -> Result<(), Error> {
        let url = api_url(image)?;
        self.options.allow_list.iter().try_for_each(|list| list.check(&url))
    }

    /// Sends `request` and follows redirects. Each URL is checked before it is contacted.
    pub async fn send(&self, mut request: Request) -> Result<Response, Error> {
        for _ in 0..=self.options.max_redirects {
            if let Some(allow_list) = &self.options.allow_list {
                allow_list.check(&request.url)?;
            }
            let response = self.reqwest(&request.ca_bundle)?.execute(request.to_reqwest()).await?;
            let status = response.status();
            let Some(location) =
                response.headers().get(LOCATION).filter(|_| status.is_redirection())
            else {
                return self.read(response, request.url).await;
            };
            let url = resolve(&request.url, location)?;
            if is_downgrade(&request.url, &url) && !self.options.follows_redirects_to_http {
                return Err(Error::InsecureRedirect);
            }
            request = request.redirected(status, url);
        }
        Err(Error::TooManyRedirects(self.options.max_redirects))
    }

    async fn read(&self, mut response: reqwest::Response, url: Url) -> Result<Response, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > self.options.max_body_bytes {
                return Err(Error::BodyTooLarge(self.options.max_body_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Response { status: response.status(), body, headers, url })
    }

    fn reqwest(&self, ca_bundle: &str) -> Result<reqwest::Client, Error> {
        if !ca_bundle.is_empty() {
            return self.build(tls::with_ca_bundle(ca_bundle)?);
        }
        if let Some(client) = self.shared.get() {
            return Ok(client.clone());
        }
        let client = self.build(tls::with_system_roots()?)?;
        Ok(self.shared.get_or_init(|| client).clone())
    }

    fn build(&self, tls: ClientConfig) -> Result<reqwest::Client, Error> {
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(USER_AGENT)
            .redirect(reqwest::redirect::Policy::none());
        if let Some(timeout) = self.options.connect_timeout {
            builder = builder.connect_timeout(timeout);
        }
        Ok(builder.build()?)
    }
}

/// The URL that a `Location` header names, which may be relative to `base`.
pub(crate) fn resolve(base: &Url, location: &HeaderValue) -> Result<Url, Error> {
    let url = location.to_str().ok().and_then(|location| base.join(location).ok());
    url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(Error::MalformedRedirect)
}
