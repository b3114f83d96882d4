//! Decides when a replica is ready. It then stays so: an API server that is away sends no
//! requests, and must find every replica in service when it is back.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::certificates::Served;
use crate::lookups::cache::LiveState;
use crate::policies::compiler::Compiled;
use crate::registration::Registration;

const REGISTRATION_POLL: Duration = Duration::from_millis(250);

pub(crate) struct Startup {
    pub(crate) in_force: watch::Receiver<Option<Arc<Compiled>>>,
    pub(crate) state: Arc<LiveState>,
    pub(crate) certificate: watch::Receiver<Option<Arc<Served>>>,
    pub(crate) registration: Arc<Registration>,
    /// What `/readyz` says is missing.
    pub(crate) awaited: watch::Sender<Option<&'static str>>,
}

impl Startup {
    /// Then goes on for ever, starting the watches that each new engine needs.
    pub(crate) async fn run(mut self) {
        self.awaited.send_replace(Some("the policies"));
        if self.in_force.wait_for(Option::is_some).await.is_err() {
            return;
        }
        self.awaited.send_replace(Some("the watches"));
        self.start_watches().await;
        self.awaited.send_replace(Some("the certificate"));
        if self.certificate.wait_for(Option::is_some).await.is_err() {
            return;
        }
        self.awaited.send_replace(Some("the registration"));
        self.await_registration().await;
        self.awaited.send_replace(None);
        tracing::info!("ready");
        while self.in_force.changed().await.is_ok() {
            self.start_watches().await;
        }
    }

    async fn start_watches(&mut self) {
        let Some(compiled) = self.in_force.borrow_and_update().clone() else { return };
        let documents = compiled.engine.documents().iter();
        let needs = Vec::from_iter(documents.flat_map(|document| document.needs.iter().cloned()));
        self.state.prepare(&needs).await;
    }

    /// So that an installation is not called complete while it enforces nothing. Any registration
    /// will do, since in an upgrade it is an older replica that writes it.
    async fn await_registration(&self) {
        let mut logged = None;
        loop {
            match self.registration.is_pending().await {
                Ok(false) => return,
                Err(cause) if logged.as_ref() != Some(&cause) => {
                    tracing::error!(cause, "cannot read the registration; trying again");
                    logged = Some(cause);
                }
                Ok(true) | Err(_) => {}
            }
            sleep(REGISTRATION_POLL).await;
        }
    }
}
