//! Chooses the cluster, and makes a client for it.

use std::env;
use std::path::Path;

use celgate_webhook::ServeError;
use kube::config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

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
) -> Result<Connection, ConnectError> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_chosen = kubeconfig.is_some() || context.is_some() || is_set("KUBECONFIG");
    let config = if is_set("KUBERNETES_SERVICE_HOST") && !is_chosen {
        Config::incluster()?
    } else {
        let options =
            KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
        Config::from_custom_kubeconfig(file, &options).await?
    };
    let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
    let address = authority.rsplit('@').next().unwrap_or_default().to_owned();
    Ok(Connection { client: Client::try_from(config)?, address })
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
