//! A server on loopback that records its requests.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use celgate_oci::{AllowList, Client};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub(crate) type Reply = http::Response<Full<Bytes>>;

pub(crate) struct Mock {
    /// With its port.
    pub(crate) host: String,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// `answer` gets the path and the `Authorization` header.
    pub(crate) async fn start(
        answer: impl Fn(&str, &str) -> Reply + Send + Sync + 'static,
    ) -> Mock {
        Mock::serve(None, answer).await
    }

    /// Also returns the server's certificate as PEM.
    pub(crate) async fn start_tls(
        answer: impl Fn(&str, &str) -> Reply + Send + Sync + 'static,
    ) -> (Mock, String) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())
            .unwrap();
        (Mock::serve(Some(Arc::new(config).into()), answer).await, identity.cert.pem())
    }

    async fn serve(
        tls: Option<TlsAcceptor>,
        answer: impl Fn(&str, &str) -> Reply + Send + Sync + 'static,
    ) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Mock { host: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
        let shared = Arc::new((answer, mock.seen.clone()));
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let shared = shared.clone();
            async move {
                let (answer, seen) = &*shared;
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap().to_bytes();
                let authorization =
                    head.headers.get("authorization").map_or("", |value| value.to_str().unwrap());
                let words = [
                    head.method.as_str(),
                    &head.uri.to_string(),
                    authorization,
                    str::from_utf8(&body).unwrap(),
                ];
                let words = Vec::from_iter(words.into_iter().filter(|word| !word.is_empty()));
                seen.lock().unwrap().push(words.join(" "));
                Ok::<_, Infallible>(answer(head.uri.path(), authorization))
            }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let tls = tls.clone();
                let service = service.clone();
                tokio::spawn(async move {
                    let http = hyper::server::conn::http1::Builder::new();
                    let Some(tls) = tls else {
                        return http.serve_connection(TokioIo::new(stream), service).await.ok();
                    };
                    let stream = tls.accept(stream).await.ok()?;
                    http.serve_connection(TokioIo::new(stream), service).await.ok()
                });
            }
        });
        mock
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    /// Each request's method, path and query, `Authorization` header and body.
    pub(crate) fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }

    /// The error for when this server is not on the allow-list.
    pub(crate) fn not_allowed(&self) -> String {
        format!("{} is not among the hosts that --allow-host lists", self.host)
    }
}

pub(crate) fn client_for(allowed: &[&Mock]) -> Client {
    Client::for_lookups(AllowList::new(allowed.iter().map(|mock| &mock.host)))
}

pub(crate) fn reply(status: u16, body: impl Into<Bytes>) -> Reply {
    http::Response::builder().status(status).body(Full::new(body.into())).unwrap()
}

pub(crate) fn reply_with(status: u16, header: &str, value: &str) -> Reply {
    http::Response::builder().status(status).header(header, value).body(Full::default()).unwrap()
}
