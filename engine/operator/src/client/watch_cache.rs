//! An in-memory copy of one resource's objects, kept up to date by a watch.
//!
//! After any error the objects are listed again, and only a complete list replaces the copy. So the
//! copy is never partial, and [`WatchState`] says whether it may be stale.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::Client;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event, watcher};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{ApiError, DynamicApi, resources};
use crate::logging::LastError;

const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
/// The longest delay between retries. Short, so that a watch resumes soon after an outage.
const MAX_BACKOFF: Duration = Duration::from_secs(1);
/// The longest delay when celgate may list but not watch, since each retry then costs a whole list.
const MAX_BACKOFF_IF_REFUSED: Duration = Duration::from_secs(30);
/// Each watch is renewed this often, which bounds how long a dead connection goes unnoticed.
const WATCH_TIMEOUT_SECONDS: u32 = 30;
const LIST_PAGE_TIMEOUT: Duration = Duration::from_secs(60);
const CRD_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Which objects to cache.
pub(crate) struct WatchTarget {
    pub(crate) resource: ApiResource,
    /// Empty for all namespaces.
    pub(crate) namespace: String,
    /// Narrows the cache to the object of this name.
    pub(crate) only_name: Option<String>,
    /// Set for a CRD that need not be installed: the versions that celgate can read, in order of
    /// preference.
    pub(crate) optional_versions: &'static [&'static str],
    pub(crate) on_forbidden: OnForbidden,
}

/// What happens to the cache of one namespace when listing it is forbidden. Deleting a namespace
/// deletes the RoleBinding that allowed the list, and a cache that never syncs must not block the
/// other namespaces.
#[derive(Clone, Copy)]
pub(crate) enum OnForbidden {
    /// Keep the objects that were last seen, if any.
    Keep,
    /// Empty the cache if the namespace is deleted or terminating.
    ClearIfNamespaceDeleted,
    /// Empty the cache. Only for objects whose absence cannot admit a request, such as exceptions.
    Clear,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WatchState {
    /// The first list has neither finished nor failed.
    Starting,
    Synced,
    /// The list or the watch failed, so the objects may be stale.
    Failed,
}

/// Objects by namespace and name.
pub(crate) type ObjectMap<T> = BTreeMap<(String, String), T>;

pub(crate) struct Contents<T> {
    pub(crate) state: WatchState,
    /// `None` until the first complete list.
    pub(crate) objects: Option<ObjectMap<T>>,
}

/// A cache of objects, each converted to a `T`. Dropping the cache stops its watch.
pub(crate) struct WatchCache<T> {
    pub(crate) contents: watch::Receiver<Contents<T>>,
    _task: AbortOnDropHandle<()>,
}

impl WatchTarget {
    pub(crate) fn new(resource: ApiResource, namespace: &str) -> Self {
        let namespace = namespace.to_owned();
        let on_forbidden = OnForbidden::Keep;
        WatchTarget { resource, namespace, only_name: None, optional_versions: &[], on_forbidden }
    }
}

impl<T: Send + Sync + 'static> WatchCache<T> {
    /// Starts the watch. `changed` is notified whenever the objects change.
    pub(crate) fn start(
        client: &Client,
        target: WatchTarget,
        convert: fn(DynamicObject) -> T,
        changed: Arc<Notify>,
    ) -> Self {
        let (sender, contents) =
            watch::channel(Contents { state: WatchState::Starting, objects: None });
        let reflector =
            Reflector { client: client.clone(), target, convert, contents: sender, changed };
        WatchCache { contents, _task: AbortOnDropHandle::new(tokio::spawn(reflector.run())) }
    }

    /// Waits until the first list has finished or failed.
    pub(crate) async fn wait_for_first_list(&self) {
        let mut contents = self.contents.clone();
        let _ = contents.wait_for(|contents| contents.state != WatchState::Starting).await;
    }

    pub(crate) fn len(&self) -> usize {
        self.contents.borrow().objects.as_ref().map_or(0, BTreeMap::len)
    }
}

/// The task that fills a [`WatchCache`].
struct Reflector<T> {
    client: Client,
    target: WatchTarget,
    convert: fn(DynamicObject) -> T,
    contents: watch::Sender<Contents<T>>,
    changed: Arc<Notify>,
}

/// Why a list or a watch ended.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WatchError {
    #[error(transparent)]
    List(ApiError),
    #[error(transparent)]
    Start(ApiError),
    #[error(transparent)]
    Stream(ApiError),
    /// The CRD of an optional resource could not be read.
    #[error(transparent)]
    Crd(ApiError),
    #[error("its CRD serves no version that celgate can read")]
    NoSupportedVersion,
    #[error("the API server stopped answering")]
    Stalled,
    #[error(transparent)]
    Watcher(watcher::Error),
}

impl<T> Reflector<T> {
    async fn run(self) {
        let mut backoff = INITIAL_BACKOFF;
        let mut last_error = LastError::default();
        loop {
            let started = Instant::now();
            let error = self.list_and_watch().await;
            self.contents.send_modify(|contents| contents.state = WatchState::Failed);
            if matches!(error, WatchError::List(ApiError::Forbidden(_)))
                && self.should_clear().await
            {
                self.edit(BTreeMap::clear);
            }
            // A watch that ran this long was healthy, so its failure starts a new series of
            // retries.
            if started.elapsed() > MAX_BACKOFF_IF_REFUSED {
                backoff = INITIAL_BACKOFF;
                last_error.clear();
            }
            if let Some(cause) = last_error.if_new(&error) {
                let resource = resources::qualified_name(&self.target.resource);
                let namespace =
                    Some(self.target.namespace.as_str()).filter(|name| !name.is_empty());
                tracing::warn!(resource, namespace, cause, "a watch failed; trying again");
            }
            backoff = backoff.min(error.max_backoff());
            sleep(backoff).await;
            backoff *= 2;
        }
    }

    /// Whether a forbidden list should empty the cache. See [`OnForbidden`].
    async fn should_clear(&self) -> bool {
        let WatchTarget { namespace, on_forbidden, .. } = &self.target;
        let is_empty = self.contents.borrow().objects.as_ref().is_some_and(BTreeMap::is_empty);
        match on_forbidden {
            _ if is_empty || namespace.is_empty() => false,
            OnForbidden::Keep => false,
            OnForbidden::Clear => true,
            OnForbidden::ClearIfNamespaceDeleted => {
                let namespaces = DynamicApi::new(&self.client, resources::namespaces(), "");
                match namespaces.get_opt(namespace).await {
                    Ok(Some(found)) => found.metadata.deletion_timestamp.is_some(),
                    Ok(None) => true,
                    Err(_) => false,
                }
            }
        }
    }

    /// Lists and then watches, until an error ends the watch.
    async fn list_and_watch(&self) -> WatchError {
        let objects = match self.await_resource().await {
            Ok(resource) => DynamicApi::new(&self.client, resource, &self.target.namespace),
            Err(error) => return error,
        };
        let mut config = watcher::Config::default().timeout(WATCH_TIMEOUT_SECONDS);
        config.field_selector =
            self.target.only_name.as_ref().map(|name| format!("metadata.name={name}"));
        let mut events = pin!(watcher(objects.api.clone(), config));
        let entry = |object| (key(&object), (self.convert)(objects.normalize(object)));
        let mut listed = Some(BTreeMap::new());
        loop {
            // kube's watcher has a timeout for a watch, but none for a list.
            let limit = if listed.is_some() { LIST_PAGE_TIMEOUT } else { Duration::MAX };
            match tokio::time::timeout(limit, events.next()).await {
                Ok(Some(Ok(Event::Init))) => listed = Some(BTreeMap::new()),
                Ok(Some(Ok(Event::InitApply(object)))) => {
                    listed.get_or_insert_default().extend([entry(object)]);
                }
                Ok(Some(Ok(Event::InitDone))) => self.replace(listed.take().unwrap_or_default()),
                Ok(Some(Ok(Event::Apply(object)))) => {
                    let entry = entry(object);
                    self.edit(|objects| objects.extend([entry]));
                }
                Ok(Some(Ok(Event::Delete(object)))) => {
                    self.edit(|objects| drop(objects.remove(&key(&object))));
                }
                Ok(Some(Err(error))) => return error.into(),
                Ok(None) | Err(_) => return WatchError::Stalled,
            }
        }
    }

    /// Returns the resource in a version that the cluster serves. While the CRD of an optional
    /// resource is not installed, this waits, and the cache counts as synced and empty.
    async fn await_resource(&self) -> Result<ApiResource, WatchError> {
        let WatchTarget { resource, optional_versions, .. } = &self.target;
        if optional_versions.is_empty() {
            return Ok(resource.clone());
        }
        let crds = DynamicApi::new(&self.client, resources::custom_resource_definitions(), "");
        let crd = loop {
            match crds
                .get_opt(&resources::qualified_name(resource))
                .await
                .map_err(WatchError::Crd)?
            {
                Some(crd) => break crd,
                None => self.replace(BTreeMap::new()),
            }
            sleep(CRD_POLL_INTERVAL).await;
        };
        let versions = crd.data["spec"]["versions"].as_array();
        let is_served = |name: &&&str| {
            let mut versions = versions.into_iter().flatten();
            versions.any(|version| version["name"] == **name && version["served"] == true)
        };
        let version =
            optional_versions.iter().find(is_served).ok_or(WatchError::NoSupportedVersion)?;
        let api_version = format!("{}/{version}", resource.group);
        Ok(resources::new(&api_version, &resource.kind, &resource.plural))
    }

    fn replace(&self, objects: ObjectMap<T>) {
        self.contents.send_replace(Contents { state: WatchState::Synced, objects: Some(objects) });
        self.changed.notify_one();
    }

    fn edit(&self, edit: impl FnOnce(&mut ObjectMap<T>)) {
        self.contents.send_modify(|contents| edit(contents.objects.get_or_insert_default()));
        self.changed.notify_one();
    }
}

fn key(object: &DynamicObject) -> (String, String) {
    let metadata = &object.metadata;
    (metadata.namespace.clone().unwrap_or_default(), metadata.name.clone().unwrap_or_default())
}

impl WatchError {
    fn max_backoff(&self) -> Duration {
        match self {
            WatchError::Start(ApiError::Forbidden(_)) => MAX_BACKOFF_IF_REFUSED,
            // 405: the resource does not support watches.
            WatchError::Start(ApiError::OtherStatus(status)) if status.code == 405 => {
                MAX_BACKOFF_IF_REFUSED
            }
            _ => MAX_BACKOFF,
        }
    }
}

impl From<watcher::Error> for WatchError {
    fn from(error: watcher::Error) -> Self {
        match error {
            watcher::Error::InitialListFailed(error) => WatchError::List(error.into()),
            watcher::Error::WatchStartFailed(error) => WatchError::Start(error.into()),
            watcher::Error::WatchFailed(error) => WatchError::Stream(error.into()),
            watcher::Error::WatchError(status) => WatchError::Stream(status.into()),
            other => WatchError::Watcher(other),
        }
    }
}
