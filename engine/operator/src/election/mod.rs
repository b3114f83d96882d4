//! Leader election. The webhook and the lock controller each elect one replica to write to the
//! cluster.

pub(crate) mod lease;

use std::time::Duration;

/// How long a stopping replica waits for its Lease to be released. After that the Lease is left to
/// expire.
pub(crate) const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
