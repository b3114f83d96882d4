//! `celgate locks`: the controller that repairs the objects that ResourceLocks protect.

use std::net::SocketAddr;

use celgate::Diagnostic;
use celgate_operator::locks::{ControllerSettings, run};
use clap::Args;

use super::serve::parse_address;
use crate::exit::{Failure, Status};
use crate::logging::{self, LogFormat, LogLevel};

#[derive(Args)]
pub(crate) struct Locks {
    /// The webhook's namespace, for the Lease and the Secret [default: the Pod's or the context's]
    #[arg(long, value_name = "NS")]
    namespace: Option<String>,

    /// The webhook's name; the Lease and the Secret are NAME-locks
    #[arg(long, value_name = "NAME", default_value_t = ControllerSettings::default().name)]
    name: String,

    /// Reconcile only the locks in these namespaces [default: all]
    #[arg(long = "watch-namespace", value_name = "NS")]
    watch_namespaces: Vec<String>,

    /// Where to serve /livez, /readyz and /metrics, in plain HTTP [default: nowhere]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    ops_listen: Option<SocketAddr>,

    /// The format of the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// The log level: repairs are logged at `info`
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LogLevel,
}

impl Locks {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let _log = logging::init(self.log_format, self.log_level)?;
        let mut settings = ControllerSettings::default();
        settings.namespace = self.namespace;
        settings.name = self.name;
        settings.watch_namespaces = self.watch_namespaces;
        settings.ops_listen = self.ops_listen;
        run(&settings).map_err(|error| Diagnostic::error(error.to_string()))?;
        Ok(Status::Clean)
    }
}
