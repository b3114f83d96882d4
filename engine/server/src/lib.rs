//! Re-exports `celgate-webhook`, `celgate-operator` and `celgate-journal` under their paths of
//! release 0.1.0, so that programs written for that release keep compiling.
//!
//! New code should depend on those crates directly. To evaluate requests in a program of your own,
//! use the crate `celgate`.

/// The webhook inside a cluster, from `celgate-operator`.
pub mod cluster {
    pub use celgate_operator::{LocalPolicies, Settings, audit, locks, serve};
}

/// Recording and replay, from `celgate-journal`.
pub mod journal {
    pub use celgate_journal::{
        Cause, Coverage, Ending, Entry, Gap, Journal, ReadError, Registration, Settings, Source,
        Summary, Time, Violation, Window, covers, read_audit_log, read_journals,
    };
}

/// The HTTPS server, from `celgate-webhook`.
pub mod webhook {
    pub use celgate_webhook::{Config, ServeError, Tls, serve};
}
