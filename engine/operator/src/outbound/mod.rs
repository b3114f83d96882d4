//! `http` and `image.GetMetadata` for rules: only listed hosts, within limits of time and size.
//!
//! A rule may build its URL from the object that it judges, so whoever writes that object chooses
//! where the request goes. Every hop is therefore held to the list: redirects, and the token
//! service that a registry names.

mod registry;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use celgate::{HttpRequest, LookupError, Object};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

const MOST_TIME: Duration = Duration::from_secs(5);
const MOST_BODY_BYTES: usize = 3 << 20;
const MOST_REDIRECTS: usize = 5;

type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

pub(crate) struct Outbound {
    /// Each is `host`, `host:port` or `*.domain`, in lower case.
    allowed_hosts: Vec<String>,
    /// Trusts the system's roots. Made on first use, since reading them takes a while.
    client: OnceLock<Client>,
}

/// One request, as it stands before or after a redirect.
struct Call {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

impl Outbound {
    pub(crate) fn new(allowed_hosts: Vec<String>) -> Outbound {
        let allowed_hosts = allowed_hosts.iter().map(|host| host.to_ascii_lowercase()).collect();
        Outbound { allowed_hosts, client: OnceLock::new() }
    }

    /// A body that is not JSON is an error, unless the status already says that something failed.
    pub(crate) async fn http(
        &self,
        request: &HttpRequest<'_>,
        deadline: Instant,
    ) -> Result<(u16, Object), LookupError> {
        self.fetch(Call::of(request).map_err(LookupError::Failed)?, request.ca_bundle, deadline)
            .await
    }

    /// Reads an image's manifest and configuration from its registry, anonymously.
    pub(crate) async fn image_metadata(
        &self,
        reference: &str,
        deadline: Instant,
    ) -> Result<Object, LookupError> {
        within(deadline, async {
            object(registry::metadata(self, reference).await?.to_string().as_bytes())
        })
        .await
    }

    async fn fetch(
        &self,
        call: Call,
        ca_bundle: &str,
        deadline: Instant,
    ) -> Result<(u16, Object), LookupError> {
        within(deadline, async {
            let response = self.follow(call, ca_bundle).await?;
            let has_no_answer = response.body().is_empty() || !response.status().is_success();
            let body = object(response.body())
                .or_else(|error| if has_no_answer { object(b"null") } else { Err(error) })?;
            Ok((response.status().as_u16(), body))
        })
        .await
    }

    async fn follow(&self, mut call: Call, ca_bundle: &str) -> Result<Response<Bytes>, String> {
        for _ in 0..=MOST_REDIRECTS {
            self.check_allowed(&call.uri)?;
            let response = call.send(&self.client(ca_bundle)?).await?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(location) => call = call.redirected(response.status(), location)?,
                None => return Ok(response),
            }
        }
        Err(format!("it was redirected more than the limit of {MOST_REDIRECTS} times"))
    }

    fn check_allowed(&self, uri: &Uri) -> Result<(), String> {
        let (host, default_port) = match (uri.host(), uri.scheme_str()) {
            (Some(host), Some("https")) => (host.to_ascii_lowercase(), 443),
            (Some(host), Some("http")) => (host.to_ascii_lowercase(), 80),
            _ => return Err("the URL must start with https:// or http://".to_owned()),
        };
        let with_port = format!("{host}:{}", uri.port_u16().unwrap_or(default_port));
        let covers = |listed: &String, name: &String| match listed.strip_prefix('*') {
            Some(domain) => domain.starts_with('.') && name.ends_with(domain),
            None => listed == name,
        };
        match self
            .allowed_hosts
            .iter()
            .any(|listed| covers(listed, &host) || covers(listed, &with_port))
        {
            true => Ok(()),
            false => Err(format!("{with_port} is not among the hosts that --allow-host lists")),
        }
    }

    fn client(&self, ca_bundle: &str) -> Result<Client, String> {
        if let Some(client) = self.client.get().filter(|_| ca_bundle.is_empty()) {
            return Ok(client.clone());
        }
        let builder = || {
            ClientConfig::builder_with_provider(Arc::new(
                celgate_webhook::components::crypto_provider(),
            ))
            .with_safe_default_protocol_versions()
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(ca_bundle.as_bytes()).flatten(),
        );
        if roots.is_empty() && !ca_bundle.is_empty() {
            return Err("the CA bundle holds no PEM certificate".to_owned());
        }
        // With no system roots, as in a bare image, plain HTTP still works and no TLS peer is trusted.
        let system =
            ca_bundle.is_empty().then(|| builder()?.with_platform_verifier()).and_then(Result::ok);
        let tls = system
            .map_or_else(|| builder().map(|builder| builder.with_root_certificates(roots)), Ok);
        let tls = tls.map_err(|error| error.to_string())?.with_no_client_auth();
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .build();
        let client =
            hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector);
        Ok(if ca_bundle.is_empty() { self.client.get_or_init(|| client).clone() } else { client })
    }
}

impl Call {
    fn get(url: &str) -> Result<Call, String> {
        let uri = url.parse().map_err(|_| "the URL is malformed")?;
        Ok(Call { method: Method::GET, uri, headers: HeaderMap::new(), body: Bytes::new() })
    }

    fn of(request: &HttpRequest<'_>) -> Result<Call, String> {
        let mut call = Call::get(request.url)?;
        if let Some(body) = request.body {
            call = call.posting(body);
        }
        request.headers.iter().try_fold(call, |call, (name, value)| call.with_header(name, value))
    }

    fn posting(mut self, json: &str) -> Call {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Call { method: Method::POST, body: Bytes::copy_from_slice(json.as_bytes()), ..self }
    }

    fn with_header(mut self, name: &str, value: &str) -> Result<Call, String> {
        let name = HeaderName::try_from(name).map_err(|_| "a header's name is malformed")?;
        let value = HeaderValue::try_from(value)
            .map_err(|_| format!("the header {name} has a malformed value"))?;
        self.headers.insert(name, value);
        Ok(self)
    }

    async fn send(&self, client: &Client) -> Result<Response<Bytes>, String> {
        let mut request = Request::new(Full::new(self.body.clone()));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) =
            (self.method.clone(), self.uri.clone(), self.headers.clone());
        let (head, body) =
            client.request(request).await.map_err(|error| root_cause(&error))?.into_parts();
        match Limited::new(body, MOST_BODY_BYTES).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<http_body_util::LengthLimitError>() => {
                Err("the answer is larger than the limit of 3 MiB".to_owned())
            }
            Err(error) => Err(root_cause(&*error)),
        }
    }

    /// Headers may hold credentials, so they do not follow to another host.
    fn redirected(self, status: StatusCode, location: &HeaderValue) -> Result<Call, String> {
        let location = location.to_str().map_err(|_| "it was redirected to a malformed URL")?;
        let (scheme, authority) = (
            self.uri.scheme_str().unwrap_or(""),
            self.uri.authority().map_or("", |authority| authority.as_str()),
        );
        let folder = self.uri.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        let next = Call::get(&match location {
            _ if location.starts_with("https://") || location.starts_with("http://") => {
                location.to_owned()
            }
            _ if location.starts_with("//") => format!("{scheme}:{location}"),
            _ if location.starts_with('/') => format!("{scheme}://{authority}{location}"),
            _ => format!("{scheme}://{authority}{folder}/{location}"),
        })?;
        if scheme == "https" && next.uri.scheme_str() != Some("https") {
            return Err("it was redirected from HTTPS to plain HTTP".to_owned());
        }
        let headers = if next.uri.authority() == self.uri.authority() {
            self.headers
        } else {
            HeaderMap::new()
        };
        Ok(match status {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {
                Call { uri: next.uri, headers, ..self }
            }
            _ => Call { headers, ..next },
        })
    }
}

async fn within<T>(
    deadline: Instant,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, LookupError> {
    let outcome =
        tokio::time::timeout_at(deadline.min(Instant::now() + MOST_TIME).into(), work).await;
    outcome
        .unwrap_or_else(|_| Err("no answer came in time".to_owned()))
        .map_err(LookupError::Failed)
}

fn object(body: &[u8]) -> Result<Object, String> {
    let text = str::from_utf8(body).map_err(|_| "the answer is not JSON")?;
    Object::from_json(text).map_err(|error| format!("the answer is not JSON: {error}"))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
