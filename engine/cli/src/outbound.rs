//! The options that let rules reach registries and other hosts.
//!
//! They have no key in `.celgate.yaml`, so that a repository cannot grant itself the network and the
//! user's registry credentials.

use std::path::PathBuf;
use std::sync::Arc;

use celgate::internal::Remote;
use celgate::{Diagnostic, State};
use clap::Args;

#[derive(Args, Clone)]
#[command(next_help_heading = "Registries and other hosts")]
pub(crate) struct OutboundArgs {
    /// Let rules reach this registry or server: HOST, HOST:PORT or *.DOMAIN [default: none]
    #[arg(long = "allow-host", value_name = "HOST")]
    pub(crate) allowed_hosts: Vec<String>,

    /// Sigstore's trusted_root.json, for verifying signatures [default: the public instance's, built in]
    #[arg(long, value_name = "FILE")]
    pub(crate) trusted_root: Option<PathBuf>,
}

/// For how long a command needs answers, which decides what it may remember.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lifetime {
    OneRun,
    Server,
}

impl OutboundArgs {
    /// `None` if no host is allowed, so that such lookups stay unanswered and are no errors.
    #[cfg(feature = "signatures")]
    pub(crate) fn remote(&self, lifetime: Lifetime) -> Result<Option<Arc<dyn Remote>>, Diagnostic> {
        use celgate_oci::Outbound;

        let outbound = Outbound::new(&self.allowed_hosts);
        let outbound = self.trusted_root.iter().try_fold(outbound, Outbound::with_trusted_root);
        let outbound = outbound.map_err(|error| Diagnostic::error(error.to_string()))?;
        let outbound = if lifetime == Lifetime::OneRun { outbound.for_one_run() } else { outbound };
        Ok((!self.allowed_hosts.is_empty()).then(|| Arc::new(outbound) as _))
    }

    #[cfg(not(feature = "signatures"))]
    pub(crate) fn remote(&self, _: Lifetime) -> Result<Option<Arc<dyn Remote>>, Diagnostic> {
        match (self.allowed_hosts.is_empty(), &self.trusted_root) {
            (true, None) => Ok(None),
            (true, _) => Err(crate::features::missing("signatures", "--trusted-root")),
            (false, _) => Err(crate::features::missing("signatures", "--allow-host")),
        }
    }

    /// An empty state that passes calls and questions about images on to the allowed hosts.
    pub(crate) fn state(&self, lifetime: Lifetime) -> Result<State, Diagnostic> {
        Ok(self.remote(lifetime)?.into_iter().fold(State::default(), State::with_remote))
    }
}
