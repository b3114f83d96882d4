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

use super::seats::{Occupant, Seat, Seats};
use super::workers::BackgroundRuntime;
use super::{Config, ServeError};

const BACKLOG: u32 = 4096;
/// Accepting mostly fails for want of file descriptors, which an instant retry would not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// Long enough for an evicted connection to give back its file descriptor.
const EVICTION_PAUSE: Duration = Duration::from_millis(1);
/// What an HTTP/1.1 connection may buffer each way, and so the limit on its headers.
const BUFFER_BYTES: usize = 32 << 10;

/// Answers the requests to one address.
pub(super) type Handler = Box<dyn Fn(Request<Incoming>, &Arc<Occupant>) -> Answering + Send + Sync>;
type Answering = BoxFuture<'static, Result<Response, Infallible>>;

pub(super) fn handler_for(routes: Router) -> Handler {
    let routes = TowerToHyperService::new(routes);
    Box::new(move |request, occupant| {
        occupant.mark_active();
        Box::pin(routes.call(request))
    })
}

/// A bound address that is being served.
pub(super) struct Listener {
    pub(super) address: SocketAddr,
    shared: Arc<Connections>,
}

impl Listener {
    pub(super) fn start(
        threads: &BackgroundRuntime,
        address: SocketAddr,
        handler: Handler,
        seats: Arc<Seats>,
        tls: Option<TlsAcceptor>,
        config: &Config,
    ) -> Result<Self, ServeError> {
        let _on_those_threads = threads.handle().enter();
        let socket = bind(address).map_err(|cause| ServeError::Listen { address, cause })?;
        let address = socket.local_addr()?;
        let shared = Arc::new(Connections {
            handler,
            seats,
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

/// What the connections to one address have in common.
struct Connections {
    handler: Handler,
    seats: Arc<Seats>,
    tls: Option<TlsAcceptor>,
    read_timeout: Duration,
    idle_timeout: Duration,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Connections {
    async fn accept(self: Arc<Self>, socket: TcpListener) {
        while let Some(accepted) = self.closing.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, peer)) => match self.seats.take() {
                    Some(seat) => drop(self.tasks.spawn(self.clone().host(stream, peer, seat))),
                    None => tracing::debug!(%peer, "connection turned away"),
                },
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) if self.seats.evict_quietest() => sleep(EVICTION_PAUSE).await,
                Err(error) => {
                    tracing::error!(error = error.to_string(), "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn host(self: Arc<Self>, stream: TcpStream, peer: SocketAddr, seat: Seat) {
        tokio::select! {
            biased;
            () = self.serve(stream, peer, &seat.occupant) => {}
            () = seat.occupant.evicted() => tracing::debug!(%peer, "connection closed to make room"),
        }
    }

    async fn serve(&self, stream: TcpStream, peer: SocketAddr, occupant: &Arc<Occupant>) {
        // This fails only if the peer has already gone, which the first read then shows.
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.speak_http(stream, peer, occupant).await };
        let handshake = timeout(self.read_timeout, tls.accept(stream));
        match self.closing.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.speak_http(stream, peer, occupant).await,
            // A client that does not trust the certificate shows up here, and nowhere else.
            Some(Ok(Err(error))) if error.kind() == io::ErrorKind::InvalidData => {
                tracing::warn!(%peer, error = error.to_string(), "TLS handshake failed");
            }
            _ => tracing::debug!(%peer, "TLS handshake abandoned"),
        }
    }

    async fn speak_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: SocketAddr,
        occupant: &Arc<Occupant>,
    ) {
        let saw_request = AtomicBool::new(false);
        let service = service_fn(|request| {
            saw_request.store(true, Ordering::Relaxed);
            (self.handler)(request, occupant)
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(BUFFER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        // A token of its own, since each poll takes the token's lock.
        let closing = self.closing.child_token();
        let ended = tokio::select! {
            biased;
            ended = connection.as_mut() => ended,
            () = closing.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
            () = self.fall_silent(&saw_request) => Err("no request came in time".into()),
        };
        if let Err(error) = ended {
            tracing::debug!(%peer, error = error.to_string(), "connection closed");
        }
    }

    /// Returns once a whole period has passed with no request's headers completed. hyper's own
    /// limit covers neither HTTP/2 nor the wait for the bytes that tell the versions apart.
    async fn fall_silent(&self, saw_request: &AtomicBool) {
        sleep(self.read_timeout).await;
        while saw_request.swap(false, Ordering::Relaxed) {
            sleep(self.idle_timeout).await;
        }
    }
}
