//! Why the server did not start.

use std::io;
use std::net::SocketAddr;

use celgate::Diagnostic;

/// Why the server did not start. Once it runs, faults are logged and it goes on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The policies, the state or the certificate could not be loaded.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Load(Vec<Diagnostic>),
    /// There is no cluster to talk to, or a setting for it is invalid.
    #[error("{0}")]
    Cluster(String),
    /// An address could not be bound.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address, as it was given.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The system refused something else, such as a thread.
    #[error("cannot start the server: {0}")]
    System(#[from] io::Error),
}
