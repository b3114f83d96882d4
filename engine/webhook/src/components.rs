//! The parts from which `celgate-operator` and `celgate-axum` build their webhooks.
//!
//! They are public only for those crates, and may change in any release.
//!
//! To build a server, create [`Metrics`] and a [`FileReloader`], wrap a [`Reviewer`] in an
//! [`Endpoint`] for each path, and pass them to [`Server::start`] as [`ServerComponents`]. A
//! process that needs probes and metrics but answers no reviews calls [`run_controller`].

pub use crate::controller::run_controller;
pub use crate::endpoint::Endpoint;
pub use crate::error::RequestError;
pub use crate::metrics::{Metrics, ReloadResult};
pub use crate::policies::WithDeadline;
pub use crate::recording::record_registrations;
pub use crate::reload::{FileReloader, Reloadable};
pub use crate::reviewer::{ReviewResponse, Reviewer};
pub use crate::router::router;
pub use crate::runtime::BackgroundRuntime;
pub use crate::server::{Server, ServerComponents};
pub use crate::tls::crypto_provider;
