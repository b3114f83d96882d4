//! The serving certificate, which the replicas share through a Secret.
//!
//! ```text
//! every replica:  Secret -> secret (parse, verify) -> rollover -> ServingCertificate
//! the leader:     Secret -> renewal -> Secret, if celgate manages the Secret
//! ```

mod error;
mod renewal;
mod secret;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Secret;
use kube::api::{DynamicObject, PostParams};
use kube::{Api, Client};
use rustls::sign::CertifiedKey;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::error::{CertificateError, RenewalError};
use self::renewal::Step;
use self::secret::Bundle;
use crate::client::watch_cache::{WatchCache, WatchTarget};
use crate::client::{self, ApiError, resources};
use crate::logging::LastError;

const RETRY_DELAY: Duration = Duration::from_secs(1);
/// The Secret is checked again at least this often, since validity depends on the wall clock, which
/// can jump.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest pause between the stages of a rollover: ample for a new `caBundle` to reach every
/// API server.
const MAX_ROLLOVER_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct CertificateSettings {
    pub(crate) namespace: String,
    pub(crate) secret: String,
    /// Whether celgate writes the Secret.
    pub(crate) managed: bool,
    /// Host names or IP addresses. A managed certificate must cover all of them, and any other
    /// certificate at least one.
    pub(crate) dns_names: Vec<String>,
    pub(crate) lifetime: Duration,
}

/// The certificate to serve, and the CAs that the API server must trust.
#[derive(Clone, Debug)]
pub(crate) struct ServingCertificate {
    pub(crate) certified: Arc<CertifiedKey>,
    /// The CA certificates, in PEM.
    pub(crate) ca_bundle: Vec<u8>,
    pub(crate) not_after: SystemTime,
}

/// What the watch knows about the Secret.
#[derive(Clone)]
enum Observed {
    /// The API server has not answered yet.
    Unknown,
    Missing,
    Stale,
    Found(Box<Secret>),
}

/// Watches the Secret, and renews its certificate while this replica leads. The channel holds
/// `None` until the Secret first has a usable certificate, and from then on the last usable one.
///
/// `is_stale` is set while the Secret is missing, unusable or out of sight.
pub(crate) fn watch(
    client: Client,
    settings: CertificateSettings,
    leading: watch::Receiver<bool>,
    is_stale: watch::Sender<bool>,
    stop: CancellationToken,
) -> watch::Receiver<Option<Arc<ServingCertificate>>> {
    let (serving, receiver) = watch::channel(None);
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        let secrets = Api::namespaced(client.clone(), &settings.namespace);
        let (sender, observed) = watch::channel(Observed::Unknown);
        tokio::join!(
            watch_secret(&client, &settings, sender),
            load_certificates(&settings, observed.clone(), serving, is_stale),
            renew_while_leading(&secrets, &settings, observed, leading),
        )
    }));
    receiver
}

async fn watch_secret(
    client: &Client,
    settings: &CertificateSettings,
    observed: watch::Sender<Observed>,
) {
    let changed = Arc::new(Notify::new());
    let only_name = Some(settings.secret.clone());
    let target =
        WatchTarget { only_name, ..WatchTarget::new(resources::secrets(), &settings.namespace) };
    let parse = |secret: DynamicObject| secret.try_parse::<Secret>().ok();
    let cache = WatchCache::start(client, target, parse, changed.clone());
    loop {
        changed.notified().await;
        let contents = cache.contents.borrow();
        let secret = contents.objects.iter().flat_map(|it| it.values().flatten()).next();
        observed.send_replace(match secret {
            _ if contents.is_stale() => Observed::Stale,
            Some(secret) => Observed::Found(Box::new(secret.clone())),
            None => Observed::Missing,
        });
    }
}

/// Publishes each usable certificate that appears in the Secret.
async fn load_certificates(
    settings: &CertificateSettings,
    mut observed: watch::Receiver<Observed>,
    serving: watch::Sender<Option<Arc<ServingCertificate>>>,
    is_stale: watch::Sender<bool>,
) {
    let mut last_error = LastError::default();
    loop {
        let loaded = match &*observed.borrow_and_update() {
            Observed::Unknown => None,
            Observed::Missing => Some(Err(CertificateError::NoSecret)),
            Observed::Stale => Some(Err(CertificateError::StaleSecret)),
            Observed::Found(found) => Some(secret::load(found, settings, SystemTime::now())),
        };
        is_stale.send_replace(!matches!(loaded, Some(Ok(_))));
        if let Some(problem) = loaded.as_ref().and_then(|loaded| last_error.track(loaded)) {
            let secret = &settings.secret;
            if serving.borrow().is_some() {
                tracing::error!(secret, problem, "the last good certificate stays");
            } else {
                tracing::warn!(secret, problem, "waiting for a certificate");
            }
        }
        if let Some(Ok(new)) = loaded {
            roll_over(&serving, new, MAX_ROLLOVER_PAUSE.min(settings.lifetime / 6)).await;
        }
        if let Ok(Err(_)) = timeout(RECHECK_INTERVAL, observed.changed()).await {
            return;
        }
    }
}

/// Switches to `new`, with a `pause` between the stages so that each `caBundle` can take effect.
async fn roll_over(
    serving: &watch::Sender<Option<Arc<ServingCertificate>>>,
    new: ServingCertificate,
    pause: Duration,
) {
    let old = serving.borrow().clone();
    let mut leaf = old.as_ref().map(|old| old.certified.clone());
    for (index, stage) in
        rollover_stages(old.as_deref(), new, SystemTime::now()).into_iter().enumerate()
    {
        if index > 0 {
            sleep(pause).await;
        }
        if leaf.replace(stage.certified.clone()).is_none_or(|old| old.cert != stage.certified.cert)
        {
            tracing::info!("certificate loaded");
        }
        serving.send_replace(Some(Arc::new(stage)));
    }
}

/// The stages of the change from `old` to `new`. If the certificate and its CA changed at once, as
/// after a repair, both CAs are trusted for a while before and after the replicas switch
/// certificates.
fn rollover_stages(
    old: Option<&ServingCertificate>,
    new: ServingCertificate,
    now: SystemTime,
) -> Vec<ServingCertificate> {
    let Some(old) = old else { return vec![new] };
    match (old.certified.cert == new.certified.cert, old.ca_bundle == new.ca_bundle) {
        (true, true) => Vec::new(),
        (false, false) if now < old.not_after => {
            let both = Bundle::parse(&[&old.ca_bundle[..], &new.ca_bundle].concat()).to_pem();
            let trusting_both = |certificate: &ServingCertificate| ServingCertificate {
                ca_bundle: both.clone(),
                ..certificate.clone()
            };
            vec![trusting_both(old), trusting_both(&new), new]
        }
        _ => vec![new],
    }
}

/// Issues and renews the certificate while this replica leads, if celgate manages the Secret.
async fn renew_while_leading(
    secrets: &Api<Secret>,
    settings: &CertificateSettings,
    mut observed: watch::Receiver<Observed>,
    mut leading: watch::Receiver<bool>,
) {
    while settings.managed && leading.wait_for(|is_leader| *is_leader).await.is_ok() {
        let secret = observed.borrow_and_update().clone();
        let wait = match secret {
            Observed::Found(secret) => renew_if_due(secrets, settings, *secret).await,
            Observed::Unknown | Observed::Missing | Observed::Stale => Ok(RECHECK_INTERVAL),
        };
        let wait = wait.unwrap_or_else(|error| {
            let problem = error.to_string();
            tracing::error!(secret = settings.secret, problem, "cannot renew the certificate");
            RETRY_DELAY
        });
        if let Ok(Err(_)) = timeout(wait.min(RECHECK_INTERVAL), observed.changed()).await {
            return;
        }
    }
}

/// Writes the next step of the renewal if it is due. Returns how long to wait before checking
/// again.
async fn renew_if_due(
    secrets: &Api<Secret>,
    settings: &CertificateSettings,
    mut secret: Secret,
) -> Result<Duration, RenewalError> {
    let now = SystemTime::now();
    let (data, change) = match renewal::next_step(&secret, settings, now)? {
        Step::WaitUntil(due) => return Ok(due.duration_since(now).unwrap_or_default()),
        Step::Write(data, change) => (data, change),
    };
    secret.data = Some(data);
    let params = PostParams::default();
    match client::call_within(WRITE_TIMEOUT, secrets.replace(&settings.secret, &params, &secret))
        .await
    {
        Ok(_) => tracing::info!(secret = settings.secret, "{change}"),
        // The watch is about to deliver the newer version of the Secret.
        Err(ApiError::Conflict(_)) => {}
        Err(ApiError::Timeout(_)) => return Err(RenewalError::Timeout),
        Err(error) => return Err(RenewalError::Write(error)),
    }
    // Limits the rate of writes, in case another writer keeps undoing them.
    sleep(RETRY_DELAY).await;
    Ok(RETRY_DELAY)
}
