//! Chooses the cluster, and makes a client for it.

use std::env;
use std::path::Path;
use std::time::Duration;

use celgate_webhook::ServeError;
use hyper::header::{HeaderValue, USER_AGENT};
use hyper::{Request, Response, StatusCode};
use kube::client::Body;
use kube::client::retry::RetryPolicy;
use kube::config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::BoxError;
use tower::retry::{Policy, Retry};

const MIN_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRIES: u32 = 5;

/// How long the client repeats a call that the API server turns away.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Retries {
    /// As kube does: after a 429, 503 or 504, for minutes.
    Patient,
    /// After a 429, for about three seconds. A server's own loops retry, and must see what fails.
    Brief,
}

pub(crate) struct Connection {
    pub(crate) client: Client,
    /// The API server's host and port, without any credentials from its URL.
    pub(crate) address: String,
}

/// Why no client could be made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ConnectError {
    #[error("cannot use the Pod's account: {0}")]
    InCluster(#[from] InClusterError),
    /// The parser's message is dropped, since it can quote a token.
    #[error("cannot use the kubeconfig: it is not well-formed")]
    MalformedKubeconfig,
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(KubeconfigError),
    #[error("cannot make a client for the cluster: {0}")]
    Client(#[from] kube::Error),
}

/// Uses the kubeconfig if one was chosen, by an argument or by `KUBECONFIG`. Otherwise uses the
/// Pod's ServiceAccount, or outside a Pod `~/.kube/config`.
///
/// `Config::infer` is avoided, because it falls back to the Pod's cluster when the chosen
/// kubeconfig is broken.
pub(crate) async fn connect(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
    retries: Retries,
) -> Result<Connection, ConnectError> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_chosen = kubeconfig.is_some() || context.is_some() || is_set("KUBECONFIG");
    let mut config = if is_set("KUBERNETES_SERVICE_HOST") && !is_chosen {
        Config::incluster()?
    } else {
        let options =
            KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
        Config::from_custom_kubeconfig(file, &options).await?
    };
    let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
    let address = authority.rsplit('@').next().unwrap_or_default().to_owned();
    config.headers.push((USER_AGENT, HeaderValue::from_static(celgate_oci::USER_AGENT)));
    config.default_retry = retries == Retries::Patient;
    let client = Client::try_from(config)?;
    let client = if retries == Retries::Brief { with_brief_retries(client) } else { client };
    Ok(Connection { client, address })
}

pub(super) fn with_brief_retries(base: Client) -> Client {
    let namespace = base.default_namespace().to_owned();
    let send = move |request| {
        let base = base.clone();
        async move { base.send(request).await.map_err(BoxError::from) }
    };
    // The delays are constants, and valid.
    let policy = RetryPolicy::new(MIN_RETRY_DELAY, MAX_RETRY_DELAY, MAX_RETRIES, false);
    let policy = WhenThrottled(policy.unwrap_or_default());
    Client::new(Retry::new(policy, tower::service_fn(send)), namespace)
}

/// Narrows kube's policy to the status 429. A 503 comes from a broken APIService, and lasts.
#[derive(Clone)]
struct WhenThrottled(RetryPolicy);

impl Policy<Request<Body>, Response<Body>, BoxError> for WhenThrottled {
    type Future = tokio::time::Sleep;

    fn retry(
        &mut self,
        request: &mut Request<Body>,
        result: &mut Result<Response<Body>, BoxError>,
    ) -> Option<Self::Future> {
        let is_throttled = result.as_ref().ok()?.status() == StatusCode::TOO_MANY_REQUESTS;
        is_throttled.then(|| self.0.retry(request, result))?
    }

    fn clone_request(&mut self, request: &Request<Body>) -> Option<Request<Body>> {
        Policy::<_, Response<Body>, BoxError>::clone_request(&mut self.0, request)
    }
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        match error {
            KubeconfigError::Parse(_) => ConnectError::MalformedKubeconfig,
            error => ConnectError::Kubeconfig(error),
        }
    }
}

impl From<ConnectError> for ServeError {
    fn from(error: ConnectError) -> Self {
        ServeError::Cluster(error.to_string())
    }
}
