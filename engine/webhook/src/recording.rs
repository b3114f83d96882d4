//! Tasks that keep the journal informed of the server's readiness and registration.

use celgate::Engine;
use celgate_journal::Journal;
use tokio::sync::watch;

/// Starts the period that `journal` covers when the server becomes ready.
pub(super) async fn start_when_ready(
    journal: Journal,
    mut waiting_for: watch::Receiver<Option<&'static str>>,
) {
    if waiting_for.wait_for(Option::is_none).await.is_ok() {
        journal.mark_ready();
    }
}

/// Records what the webhook is registered for, now and whenever `policies` changes.
///
/// `policies` holds `None` until the first load. This returns when its sender is dropped.
pub async fn record_registrations<T>(
    journal: Journal,
    mut policies: watch::Receiver<Option<T>>,
    engine_of: fn(&T) -> &Engine,
) {
    policies.mark_changed();
    while policies.changed().await.is_ok() {
        if let Some(loaded) = &*policies.borrow_and_update() {
            journal.record_registration(engine_of(loaded));
        }
    }
}
