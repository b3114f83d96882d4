//! Accepts connections and speaks TLS, HTTP/1.1 and HTTP/2 on them, with a time limit at each step.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use futures_util::future::BoxFuture;
use hyper::Request;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::limiter::{ConnectionLimiter, ConnectionPermit, ConnectionState};
use super::runtime::BackgroundRuntime;
use super::{Config, ServeError};

const BACKLOG: u32 = 4096;
/// `accept` mostly fails for lack of file descriptors, which an immediate retry would not cure.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(250);
/// How long to wait for an evicted connection to release its file descriptor.
const EVICTION_DELAY: Duration = Duration::from_millis(1);
/// The size of an HTTP/1.1 connection's buffers, which is also the limit on a request's headers.
const BUFFER_BYTES: usize = 32 << 10;

/// Answers the requests to one address.
pub(super) type Handler =
    Box<dyn Fn(Request<Incoming>, &Arc<ConnectionState>) -> ResponseFuture + Send + Sync>;
type ResponseFuture = BoxFuture<'static, Result<Response, Infallible>>;

pub(super) fn handler_for(routes: Router) -> Handler {
    let routes = TowerToHyperService::new(routes);
    Box::new(move |request, state| {
        state.mark_active();
        Box::pin(routes.call(request))
    })
}

/// A bound address that is being served.
pub(super) struct Listener {
    pub(super) address: SocketAddr,
    shared: Arc<ListenerState>,
}

impl Listener {
    pub(super) fn start(
        runtime: &BackgroundRuntime,
        address: SocketAddr,
        handler: Handler,
        limiter: Arc<ConnectionLimiter>,
        tls: Option<TlsAcceptor>,
        config: &Config,
    ) -> Result<Self, ServeError> {
        let _entered = runtime.handle().enter();
        let socket = bind(address).map_err(|cause| ServeError::Listen { address, cause })?;
        let address = socket.local_addr()?;
        let shared = Arc::new(ListenerState {
            handler,
            limiter,
            tls,
            read_timeout: config.read_timeout,
            idle_timeout: config.idle_timeout,
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        shared.tasks.spawn(shared.clone().accept(socket));
        Ok(Listener { address, shared })
    }

    /// Stops accepting, and returns when every request in flight has been answered.
    pub(super) async fn close(&self) {
        self.shared.closing.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The state that all connections of one [`Listener`] share.
struct ListenerState {
    handler: Handler,
    limiter: Arc<ConnectionLimiter>,
    tls: Option<TlsAcceptor>,
    read_timeout: Duration,
    idle_timeout: Duration,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl ListenerState {
    async fn accept(self: Arc<Self>, socket: TcpListener) {
        while let Some(accepted) = self.closing.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, peer)) => match self.limiter.acquire() {
                    Some(permit) => drop(
                        self.tasks.spawn(self.clone().serve_until_evicted(stream, peer, permit)),
                    ),
                    None => tracing::debug!(%peer, "connection turned away"),
                },
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) if self.limiter.evict_longest_idle() => sleep(EVICTION_DELAY).await,
                Err(error) => {
                    tracing::error!(error = error.to_string(), "cannot accept a connection");
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }

    async fn serve_until_evicted(
        self: Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        permit: ConnectionPermit,
    ) {
        tokio::select! {
            biased;
            () = self.serve(stream, peer, &permit.state) => {}
            () = permit.state.evicted() => tracing::debug!(%peer, "connection closed to make room"),
        }
    }

    async fn serve(&self, stream: TcpStream, peer: SocketAddr, state: &Arc<ConnectionState>) {
        // Setting the option fails only if the peer has already gone, which the first read reports.
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.serve_http(stream, peer, state).await };
        let handshake = timeout(self.read_timeout, tls.accept(stream));
        match self.closing.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.serve_http(stream, peer, state).await,
            // This warning is the only sign of a client that does not trust the certificate.
            Some(Ok(Err(error))) if error.kind() == io::ErrorKind::InvalidData => {
                tracing::warn!(%peer, error = error.to_string(), "TLS handshake failed");
            }
            _ => tracing::debug!(%peer, "TLS handshake abandoned"),
        }
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: SocketAddr,
        state: &Arc<ConnectionState>,
    ) {
        let saw_request = AtomicBool::new(false);
        let service = service_fn(|request| {
            saw_request.store(true, Ordering::Relaxed);
            (self.handler)(request, state)
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(BUFFER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        // Use a child token, because each poll locks the token and connections would contend.
        let closing = self.closing.child_token();
        let ended = tokio::select! {
            biased;
            ended = connection.as_mut() => ended,
            () = closing.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
            () = self.idle_deadline(&saw_request) => Err("no request came in time".into()),
        };
        if let Err(error) = ended {
            tracing::debug!(%peer, error = error.to_string(), "connection closed");
        }
    }

    /// Returns when no request's headers have arrived for `read_timeout` on a new connection, or
    /// for a whole `idle_timeout` after that. hyper's own timeout covers neither HTTP/2 nor the
    /// wait for the first bytes, which select the HTTP version.
    async fn idle_deadline(&self, saw_request: &AtomicBool) {
        sleep(self.read_timeout).await;
        while saw_request.swap(false, Ordering::Relaxed) {
            sleep(self.idle_timeout).await;
        }
    }
}
