//! HTTP clients: a real one, and a bare socket for what a real one would not send.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, Request, Version};
use http_body_util::BodyExt;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::fixture::{review, with_timeout};
use crate::tls::crypto_provider;

pub(super) const VERSIONS: [Version; 2] = [Version::HTTP_11, Version::HTTP_2];

#[derive(Debug)]
pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) version: Version,
    pub(super) headers: HeaderMap,
    pub(super) text: String,
}

impl Reply {
    #[track_caller]
    pub(super) fn response(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str::<Value>(&self.text).unwrap()["response"].take()
    }

    #[track_caller]
    pub(super) fn allowed(&self) -> bool {
        self.response()["allowed"].as_bool().unwrap()
    }

    #[track_caller]
    pub(super) fn assert_is(&self, status: u16, words: &str) {
        assert!(self.status == status && self.text.contains(words), "{self:?}");
    }
}

/// One connection.
pub(super) enum Client {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Client {
    pub(super) async fn plain(address: SocketAddr, version: Version) -> Self {
        Client::over(TcpStream::connect(address).await.unwrap(), version).await
    }

    /// Trusts only the one certificate, and insists that ALPN agrees on the version.
    pub(super) async fn tls(address: SocketAddr, pem: &str, version: Version) -> io::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()).unwrap();
        let mut config = ClientConfig::builder_with_provider(Arc::new(crypto_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let protocol: &[u8] = if version == Version::HTTP_2 { b"h2" } else { b"http/1.1" };
        config.alpn_protocols = vec![protocol.to_vec()];
        let name = "localhost".try_into().unwrap();
        let socket = TcpStream::connect(address).await?;
        let stream = TlsConnector::from(Arc::new(config)).connect(name, socket).await?;
        assert_eq!(stream.get_ref().1.alpn_protocol(), Some(protocol));
        Ok(Client::over(stream, version).await)
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        version: Version,
    ) -> Self {
        let stream = TokioIo::new(stream);
        if version == Version::HTTP_2 {
            let (sender, connection) =
                http2::handshake(TokioExecutor::new(), stream).await.unwrap();
            tokio::spawn(connection);
            Client::Http2(sender)
        } else {
            let (sender, connection) = http1::handshake(stream).await.unwrap();
            tokio::spawn(connection);
            Client::Http1(sender)
        }
    }

    /// Another handle on the same HTTP/2 connection.
    pub(super) fn share(&self) -> Self {
        let Client::Http2(sender) = self else { panic!("HTTP/1.1 carries one request at a time") };
        Client::Http2(sender.clone())
    }

    pub(super) async fn send(&mut self, request: Request<Body>) -> Reply {
        let exchange = async {
            let response = match self {
                Client::Http1(sender) => {
                    sender.ready().await.unwrap();
                    sender.send_request(request).await
                }
                Client::Http2(sender) => sender.send_request(request).await,
            };
            let (head, body) = response.unwrap().into_parts();
            let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
            Reply {
                status: head.status.as_u16(),
                version: head.version,
                headers: head.headers,
                text,
            }
        };
        with_timeout(exchange).await
    }

    pub(super) async fn get(&mut self, path: &str) -> Reply {
        self.send(Request::get(format!("http://localhost{path}")).body(Body::empty()).unwrap())
            .await
    }

    pub(super) async fn post_as(&mut self, content_type: &str, body: impl Into<Body>) -> Reply {
        let request = Request::post("http://localhost/validate?timeout=10s");
        self.send(request.header("content-type", content_type).body(body.into()).unwrap()).await
    }

    pub(super) async fn post(&mut self, body: impl Into<Body>) -> Reply {
        self.post_as("application/json", body).await
    }

    /// Asks to create a Pod.
    pub(super) async fn create(&mut self, namespace: &str, name: &str) -> Reply {
        self.post(review(namespace, name)).await
    }
}

/// The start of a request to `/validate`, with one more header.
pub(super) fn head(header: &str) -> String {
    format!(
        "POST /validate HTTP/1.1\r\nhost: x\r\ncontent-type: application/json\r\n{header}\r\n\r\n"
    )
}

/// Sends all of the bytes before reading any, then reads until the server closes.
pub(super) async fn until_closed(address: SocketAddr, bytes: impl AsRef<[u8]>) -> String {
    let mut socket = TcpStream::connect(address).await.unwrap();
    let mut received = Vec::new();
    with_timeout(socket.write_all(bytes.as_ref())).await.unwrap();
    with_timeout(socket.read_to_end(&mut received)).await.unwrap();
    String::from_utf8_lossy(&received).into_owned()
}
