//! Single calls to the API server, on objects of any kind, with errors as text.

use std::env;
use std::error::Error as _;
use std::path::Path;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams, PostParams, TypeMeta};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Api, Client, Config, Error};
use serde_json::Value;

const PAGE_SIZE: u32 = 500;
const LONGEST_CALL: Duration = Duration::from_secs(30);

pub(crate) async fn connect() -> Result<Client, String> {
    Ok(connect_to(None, None).await?.0)
}

/// Also gives the API server's host and port. Unlike kube's own choice, this never takes a faulty
/// `KUBECONFIG` as a reason to use the Pod's cluster instead.
pub(crate) async fn connect_to(
    kubeconfig: Option<&Path>,
    context: Option<&str>,
) -> Result<(Client, String), String> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_chosen = kubeconfig.is_some() || context.is_some() || is_set("KUBECONFIG");
    let config = if is_set("KUBERNETES_SERVICE_HOST") && !is_chosen {
        Config::incluster().map_err(|error| format!("cannot use the Pod's account: {error}"))?
    } else {
        let options =
            KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let read = async {
            let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
            Config::from_custom_kubeconfig(file, &options).await
        };
        read.await.map_err(|error| match error {
            // The parser's own message can quote a token.
            KubeconfigError::Parse(_) => "cannot use the kubeconfig: it is not well-formed".into(),
            error => format!("cannot use the kubeconfig: {error}"),
        })?
    };
    let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
    let address = authority.rsplit('@').next().unwrap_or_default().to_owned();
    let client = Client::try_from(config)
        .map_err(|error| format!("cannot make a client for the cluster: {error}"))?;
    Ok((client, address))
}

pub(crate) fn resource(api_version: &str, kind: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    let [group, version, api_version, kind, plural] =
        [group, version, api_version, kind, plural].map(str::to_owned);
    ApiResource { group, version, api_version, kind, plural }
}

/// The objects of one resource, in one namespace or with "" in all.
#[derive(Clone)]
pub(crate) struct Objects {
    pub(crate) api: Api<DynamicObject>,
    resource: ApiResource,
}

impl Objects {
    /// `namespace` becomes part of a URL as it is, so it must be a valid name.
    pub(crate) fn new(client: &Client, resource: ApiResource, namespace: &str) -> Self {
        let api = match namespace {
            "" => Api::all_with(client.clone(), &resource),
            _ => Api::namespaced_with(client.clone(), namespace, &resource),
        };
        Objects { api, resource }
    }

    /// `None` only if the API server says that this very object is missing. It also answers 404
    /// for a resource that it does not serve, and so may a proxy.
    pub(crate) async fn find(&self, name: &str) -> Result<Option<DynamicObject>, String> {
        let found = async {
            match self.api.get(name).await {
                Ok(object) => Ok(Some(self.tidy(object))),
                Err(Error::Api(status))
                    if status.is_not_found()
                        && status.details.as_ref().is_some_and(|about| about.name == name) =>
                {
                    Ok(None)
                }
                Err(error) => Err(error),
            }
        };
        call(found).await
    }

    pub(crate) async fn list(&self) -> Result<Vec<DynamicObject>, String> {
        let (mut all, mut next) = (Vec::new(), ListParams::default().limit(PAGE_SIZE));
        loop {
            let page = call(self.api.list(&next)).await?;
            all.extend(page.items.into_iter().map(|object| self.tidy(object)));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => next = next.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    pub(crate) async fn create(&self, body: Value, dry_run: bool) -> Result<DynamicObject, String> {
        let body = serde_json::from_value(body).map_err(|_| "the body is not an object")?;
        let options = PostParams { dry_run, ..PostParams::default() };
        call(self.api.create(&options, &self.tidy(body))).await.map(|made| self.tidy(made))
    }

    /// Drops `managedFields`, and adds the type, which the items of a list can lack.
    pub(crate) fn tidy(&self, mut object: DynamicObject) -> DynamicObject {
        object.metadata.managed_fields = None;
        object.types.get_or_insert_with(|| TypeMeta {
            api_version: self.resource.api_version.clone(),
            kind: self.resource.kind.clone(),
        });
        object
    }
}

/// Awaits a call, which the client itself would let take for ever.
pub(crate) async fn call<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
    match tokio::time::timeout(LONGEST_CALL, call).await {
        Ok(answer) => answer.map_err(|error| describe(&error)),
        Err(_) => Err(format!("the API server did not answer within {LONGEST_CALL:?}")),
    }
}

pub(crate) fn describe(error: &Error) -> String {
    match error {
        Error::Api(status) => status.message.clone(),
        // The parser's own message can quote a Secret.
        Error::SerdeError(_) => "the API server's answer could not be read".to_owned(),
        _ => {
            let first_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
            format!("cannot reach the API server: {}", first_cause.unwrap_or(error))
        }
    }
}

/// As kubectl and RBAC's messages write it, such as `deployments.apps`.
pub(crate) fn qualified_name(resource: &ApiResource) -> String {
    match resource.group.as_str() {
        "" => resource.plural.clone(),
        group => format!("{}.{group}", resource.plural),
    }
}
