//! The built binary, a real control plane, and kubectl.

mod cargo;
mod command;
mod control_plane;
pub(crate) mod guest;
pub(crate) mod images;
mod mixed;
pub(crate) mod mutation;
mod proxy;
pub(crate) mod registry;
mod release;
mod service;
mod webhook;

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

pub(crate) use cargo::cargo;
pub(crate) use command::{Finished, KillOnDrop, celgate, run, signal, tool};
pub(crate) use control_plane::ControlPlane;
pub(crate) use mixed::{MixedRequest, MixedWorkload};
pub(crate) use proxy::{ApiProxy, NetworkFault};
pub(crate) use release::{Release, Replica, helm};
pub(crate) use webhook::{Webhook, exchange};

/// The repository's root.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) const MIB: usize = 1 << 20;

/// Waits for what happens in the background. The limit only keeps a broken test from hanging.
#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(50));
    }
}
