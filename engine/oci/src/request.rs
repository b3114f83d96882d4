//! A request, and what becomes of it at a redirect.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use reqwest::Url;

use crate::Error;

/// A request for [`Client::send`](crate::Client::send).
#[derive(Clone)]
pub struct Request {
    method: Method,
    pub(crate) url: Url,
    /// These may hold credentials, so a redirect to another host drops them.
    pub(crate) headers: HeaderMap,
    /// These name media types, and follow every redirect.
    pub(crate) media_headers: HeaderMap,
    body: Option<Bytes>,
    /// PEM certificates to trust in place of the system's, or empty.
    pub(crate) ca_bundle: String,
}

impl Request {
    /// A GET. A user and password in the URL are not sent.
    pub fn get(url: &str) -> Result<Request, Error> {
        Ok(Request::new(Method::GET, parse_url(url)?))
    }

    /// A POST of JSON text.
    pub fn post_json(url: &str, json: &str) -> Result<Request, Error> {
        let mut request = Request::new(Method::POST, parse_url(url)?);
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Ok(request.with_body(Bytes::copy_from_slice(json.as_bytes())))
    }

    /// Sets a header. A redirect to another host or port drops it.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Request, Error> {
        let name = HeaderName::try_from(name).map_err(|_| Error::MalformedHeaderName)?;
        self.headers.insert(&name, header_value(&name, value)?);
        Ok(self)
    }

    /// Trusts these PEM certificates alone. An empty bundle leaves the system's roots in use.
    pub fn with_ca_bundle(self, pem: &str) -> Request {
        Request { ca_bundle: pem.to_owned(), ..self }
    }

    pub(crate) fn new(method: Method, url: Url) -> Request {
        Request {
            method,
            url,
            headers: HeaderMap::new(),
            media_headers: HeaderMap::new(),
            body: None,
            ca_bundle: String::new(),
        }
    }

    pub(crate) fn with_body(self, body: Bytes) -> Request {
        Request { body: Some(body), ..self }
    }

    pub(crate) fn with_media_header(
        mut self,
        name: HeaderName,
        value: &str,
    ) -> Result<Self, Error> {
        self.media_headers.insert(&name, header_value(&name, value)?);
        Ok(self)
    }

    /// The request to send after a redirect. Only 307 and 308 keep the method and the body.
    pub(crate) fn redirected(mut self, status: StatusCode, url: Url) -> Request {
        if !may_share_credentials(&self.url, &url) {
            self.headers.clear();
        }
        match status {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {
                Request { url, ..self }
            }
            _ => Request { url, method: Method::GET, body: None, ..self },
        }
    }

    /// reqwest's `RequestBuilder` is avoided: it would turn a URL's user and password into an
    /// `Authorization` header.
    pub(crate) fn to_reqwest(&self) -> reqwest::Request {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().extend(self.media_headers.clone());
        *request.body_mut() = self.body.clone().map(Into::into);
        request
    }
}

/// Whether credentials that are meant for `from` may be sent to `to`: the host and port are the
/// same, and TLS is not given up. A scheme's default port counts as no port.
pub(crate) fn may_share_credentials(from: &Url, to: &Url) -> bool {
    from.host() == to.host() && from.port() == to.port() && !is_downgrade(from, to)
}

pub(crate) fn is_downgrade(from: &Url, to: &Url) -> bool {
    from.scheme() == "https" && to.scheme() != "https"
}

/// `Url` repairs its input as a browser does: it drops tabs, reads `\` as `/`, and reads `0x7f.1`
/// as an address. So the text must also pass the stricter `Uri`, and both must find the same host.
pub(crate) fn parse_url(text: &str) -> Result<Url, Error> {
    let strict: Uri = text.parse().map_err(|_| Error::MalformedUrl)?;
    let (Some("http" | "https"), Some(host)) = (strict.scheme_str(), strict.host()) else {
        return Err(Error::UnsupportedScheme);
    };
    // `Url` would resolve these, so text from a reviewed object could lead to another endpoint.
    let is_dots = |segment: &str| {
        matches!(segment.to_ascii_lowercase().replace("%2e", ".").as_str(), "." | "..")
    };
    if strict.path().contains('\\') || strict.path().split('/').any(is_dots) {
        return Err(Error::AmbiguousPath);
    }
    Url::parse(text)
        .ok()
        .filter(|url| url.host_str().is_some_and(|found| found.eq_ignore_ascii_case(host)))
        .ok_or(Error::MalformedUrl)
}

pub(crate) fn header_value(name: &HeaderName, value: &str) -> Result<HeaderValue, Error> {
    HeaderValue::try_from(value).map_err(|_| Error::MalformedHeaderValue(name.clone()))
}
