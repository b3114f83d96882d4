//! The serving certificate, which the replicas share through a Secret.
//!
//! ```text
//! Secret -> every replica: contents (read, verify) -> handover -> Served
//!        -> the leader, if celgate manages it: renewal -> Secret
//! ```

mod renewal;
mod secret;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::runtime::watcher::watch_object;
use kube::{Api, Client};
use rustls::sign::CertifiedKey;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::renewal::Step;
use self::secret::Bundle;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Validity depends on the wall clock, which can jump, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Ample for a change of the registration to reach every API server.
const LONGEST_HANDOVER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct CertificateSettings {
    pub(crate) namespace: String,
    pub(crate) secret: String,
    /// Whether celgate writes the Secret.
    pub(crate) managed: bool,
    /// Host names or addresses. A managed certificate has them all, and any other at least one.
    pub(crate) dns_names: Vec<String>,
    pub(crate) lifetime: Duration,
}

/// What to serve, and what the API server must trust.
#[derive(Clone, Debug)]
pub(crate) struct Served {
    pub(crate) certified: Arc<CertifiedKey>,
    /// PEM.
    pub(crate) ca_bundle: Vec<u8>,
    pub(crate) not_after: SystemTime,
}

/// The Secret as last seen, or why there is none. `None` until the API server first answers.
type Seen = Option<Result<Secret, String>>;

/// Follows the Secret: `None` until it first holds a usable certificate, then the last good one.
pub(crate) fn follow(
    client: Client,
    settings: CertificateSettings,
    leading: watch::Receiver<bool>,
    stop: CancellationToken,
) -> watch::Receiver<Option<Arc<Served>>> {
    let (served, receiver) = watch::channel(None);
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        let secrets = Api::namespaced(client, &settings.namespace);
        let (seeing, seen) = watch::channel(None);
        tokio::join!(
            observe(&secrets, &settings.secret, seeing),
            serve(&settings, seen.clone(), served),
            manage(&secrets, &settings, seen, leading),
        )
    }));
    receiver
}

async fn observe(secrets: &Api<Secret>, name: &str, seen: watch::Sender<Seen>) {
    let mut versions = pin!(watch_object(secrets.clone(), name));
    let mut failing = false;
    while let Some(version) = versions.next().await {
        let failed_before = std::mem::replace(&mut failing, version.is_err());
        match version {
            Ok(secret) => {
                seen.send_replace(Some(secret.ok_or_else(|| "it does not exist".into())));
            }
            Err(error) => {
                if !failed_before {
                    let problem = error.to_string();
                    tracing::warn!(secret = name, problem, "cannot watch the certificate's Secret");
                }
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

async fn serve(
    settings: &CertificateSettings,
    mut seen: watch::Receiver<Seen>,
    served: watch::Sender<Option<Arc<Served>>>,
) {
    let mut last_problem = None;
    loop {
        let secret = seen.borrow_and_update().clone();
        let read = |secret: Secret| secret::served(&secret, settings, SystemTime::now());
        match secret.map(|secret| secret.and_then(read)) {
            Some(Ok(new)) => {
                last_problem = None;
                hand_over(&served, new, LONGEST_HANDOVER.min(settings.lifetime / 6)).await;
            }
            Some(Err(problem)) if last_problem.as_ref() != Some(&problem) => {
                let secret = &settings.secret;
                match served.borrow().is_some() {
                    true => tracing::error!(secret, problem, "the last good certificate stays"),
                    false => tracing::warn!(secret, problem, "waiting for a certificate"),
                }
                last_problem = Some(problem);
            }
            _ => {}
        }
        if let Ok(Err(_)) = timeout(LONGEST_WAIT, seen.changed()).await {
            return;
        }
    }
}

async fn hand_over(served: &watch::Sender<Option<Arc<Served>>>, new: Served, pause: Duration) {
    let old = served.borrow().clone();
    let mut leaf = old.as_ref().map(|old| old.certified.clone());
    for (index, stage) in stages(old.as_deref(), new, SystemTime::now()).into_iter().enumerate() {
        if index > 0 {
            sleep(pause).await;
        }
        if leaf.replace(stage.certified.clone()).is_none_or(|old| old.cert != stage.certified.cert)
        {
            tracing::info!("certificate loaded");
        }
        served.send_replace(Some(Arc::new(stage)));
    }
}

/// The way from one to the other. If the leaf and its CA changed at once, as after a repair, both
/// CAs are trusted for a while before and after the replicas change leaves.
fn stages(old: Option<&Served>, new: Served, now: SystemTime) -> Vec<Served> {
    let Some(old) = old else { return vec![new] };
    match (old.certified.cert == new.certified.cert, old.ca_bundle == new.ca_bundle) {
        (true, true) => Vec::new(),
        (false, false) if now < old.not_after => {
            let both = Bundle::read(&[&old.ca_bundle[..], &new.ca_bundle].concat()).to_pem();
            let trusting_both = |one: &Served| Served { ca_bundle: both.clone(), ..one.clone() };
            vec![trusting_both(old), trusting_both(&new), new]
        }
        _ => vec![new],
    }
}

async fn manage(
    secrets: &Api<Secret>,
    settings: &CertificateSettings,
    mut seen: watch::Receiver<Seen>,
    mut leading: watch::Receiver<bool>,
) {
    while settings.managed && leading.wait_for(|leads| *leads).await.is_ok() {
        let secret = seen.borrow_and_update().clone();
        let wait = match secret {
            Some(Ok(secret)) => advance(secrets, settings, secret).await,
            _ => Ok(LONGEST_WAIT),
        };
        let wait = wait.unwrap_or_else(|problem| {
            tracing::error!(secret = settings.secret, problem, "cannot renew the certificate");
            RETRY_PAUSE
        });
        if let Ok(Err(_)) = timeout(wait.min(LONGEST_WAIT), seen.changed()).await {
            return;
        }
    }
}

/// Writes what is due, and gives the time until more may be.
async fn advance(
    secrets: &Api<Secret>,
    settings: &CertificateSettings,
    mut secret: Secret,
) -> Result<Duration, String> {
    let now = SystemTime::now();
    let (data, change) = match renewal::next_step(&secret, settings, now)? {
        Step::WaitUntil(due) => return Ok(due.duration_since(now).unwrap_or_default()),
        Step::Write(data, change) => (data, change),
    };
    secret.data = Some(data);
    let options = PostParams::default();
    match timeout(LONGEST_WAIT, secrets.replace(&settings.secret, &options, &secret)).await {
        Ok(Ok(_)) => tracing::info!(secret = settings.secret, "{change}"),
        // The watch is about to bring the newer version.
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => {}
        Ok(Err(error)) => return Err(crate::client::dynamic::describe(&error)),
        Err(_) => return Err("the API server did not answer in time".into()),
    }
    // This keeps a quarrel with another writer slow.
    sleep(RETRY_PAUSE).await;
    Ok(RETRY_PAUSE)
}
