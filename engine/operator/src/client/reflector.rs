//! The task that fills a [`WatchCache`](super::watch_cache::WatchCache): list, then watch.
//!
//! A quiet watch and a dead one look the same, and kube's watcher renews watches without a word. So
//! this loop runs them itself, with a short timeout. A watch that the API server ends on time is a sign
//! of life.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::Client;
use kube::api::{ApiResource, DynamicObject, WatchEvent, WatchParams};
use kube::runtime::watcher;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::memory::MemoryBudget;
use super::watch_cache::{Contents, ObjectMap, OnForbidden, STALE_AFTER, WatchState, WatchTarget};
use super::{ApiError, DynamicApi, call_within, promptly, resources};
use crate::logging::LastError;

const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
/// The longest delay between retries. Short, so that a watch resumes soon after an outage.
const MAX_BACKOFF: Duration = Duration::from_secs(1);
/// The longest delay when celgate may list but not watch, since each retry then costs a whole list.
const MAX_BACKOFF_IF_REFUSED: Duration = Duration::from_secs(30);
/// Well below [`STALE_AFTER`], so that a quiet watch stays current.
const WATCH_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout of a watch that follows a failure, which shows soon whether watches work again.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long past its timeout a silent watch is given up.
const WATCH_GRACE: Duration = Duration::from_secs(3);
/// How long a watch may take to start. That includes the client's retries after a 429.
const START_TIMEOUT: Duration = Duration::from_secs(5);
const CRD_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(super) type Convert<T> = Box<dyn Fn(DynamicObject) -> Result<T, ApiError> + Send + Sync>;

pub(super) struct Reflector<T> {
    pub(super) client: Client,
    pub(super) target: WatchTarget,
    pub(super) convert: Convert<T>,
    pub(super) budget: Option<MemoryBudget>,
    pub(super) contents: watch::Sender<Contents<T>>,
    pub(super) changed: Arc<Notify>,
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
    #[error("the watch is cut off before its timeout")]
    CutOff,
    #[error(transparent)]
    Watcher(watcher::Error),
}

impl<T> Reflector<T> {
    pub(super) async fn run(self) {
        tokio::select! {
            () = self.retry_until_too_large() => {}
            () = self.report_staleness() => {}
        }
        self.contents.send_replace(Contents {
            state: WatchState::TooLarge,
            objects: None,
            is_syncing: false,
            confirmed: None,
        });
        let (resource, namespace) = self.log_fields();
        tracing::warn!(
            resource,
            namespace,
            "a cache does not fit in --lookup-memory, so its lookups go to the API server"
        );
    }

    async fn retry_until_too_large(&self) {
        let mut backoff = INITIAL_BACKOFF;
        let mut last_error = LastError::default();
        loop {
            let started = Instant::now();
            let Err(error) = self.list_and_watch().await;
            if let WatchError::List(ApiError::OverBudget)
            | WatchError::Stream(ApiError::OverBudget) = error
            {
                return;
            }
            let was_synced = self.contents.borrow().state == WatchState::Synced;
            self.contents.send_modify(|contents| {
                contents.state = WatchState::Failed;
                contents.is_syncing = false;
                contents.objects.take_if(|_| self.budget.is_some());
            });
            if matches!(error, WatchError::List(ApiError::Forbidden(_)))
                && self.should_clear().await
            {
                self.contents.send_modify(|contents| contents.objects = Some(BTreeMap::new()));
                self.changed.notify_one();
            }
            // A watch that ran this long was healthy, so its failure starts a new series of retries.
            if was_synced && started.elapsed() > WATCH_TIMEOUT {
                backoff = INITIAL_BACKOFF;
                last_error.clear();
            }
            if let Some(cause) = last_error.if_new(&error) {
                let (resource, namespace) = self.log_fields();
                tracing::warn!(resource, namespace, cause, "a watch failed; trying again");
            }
            backoff = backoff.min(error.max_backoff());
            sleep(backoff).await;
            backoff *= 2;
        }
    }

    /// Runs for ever. Tells the log and the cache's owner when the objects go stale, and when that ends.
    async fn report_staleness(&self) {
        let (resource, namespace) = self.log_fields();
        let mut contents = self.contents.subscribe();
        let _ = contents.wait_for(|contents| contents.confirmed.is_some()).await;
        loop {
            let stale_at = || self.contents.borrow().confirmed.map(|it| it + STALE_AFTER);
            while let Some(stale_at) = stale_at().filter(|it| Instant::now() < *it) {
                sleep_until(stale_at).await;
            }
            let seconds = STALE_AFTER.as_secs();
            tracing::warn!(
                resource,
                namespace,
                seconds,
                "a cache is stale: its watch shows no sign of life"
            );
            self.changed.notify_one();
            let _ = contents.wait_for(|contents| !contents.is_stale()).await;
            tracing::info!(resource, namespace, "a cache is current again");
            self.changed.notify_one();
        }
    }

    fn log_fields(&self) -> (String, Option<&str>) {
        let WatchTarget { resource, namespace, .. } = &self.target;
        (resources::qualified_name(resource), Some(&**namespace).filter(|name| !name.is_empty()))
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
                match promptly(namespaces.get_opt(namespace)).await {
                    Ok(Some(found)) => found.metadata.deletion_timestamp.is_some(),
                    Ok(None) => true,
                    Err(_) => false,
                }
            }
        }
    }

    /// Lists and then watches, until an error ends the watch.
    async fn list_and_watch(&self) -> Result<Infallible, WatchError> {
        let api =
            DynamicApi::new(&self.client, self.await_resource().await?, &self.target.namespace);
        let mut version = self.list(&api).await.map_err(WatchError::List)?;
        let has_failed = self.contents.borrow().state == WatchState::Failed;
        let mut timeout = if has_failed { PROBE_TIMEOUT } else { WATCH_TIMEOUT };
        loop {
            let started = Instant::now();
            self.watch(&api, &mut version, timeout).await?;
            timeout = if started.elapsed() >= timeout * 9 / 10 {
                self.confirm(|_| ());
                WATCH_TIMEOUT
            } else if timeout == PROBE_TIMEOUT {
                return Err(WatchError::CutOff);
            } else {
                PROBE_TIMEOUT
            };
        }
    }

    /// Replaces the objects, and returns the version from which to watch.
    async fn list(&self, api: &DynamicApi) -> Result<String, ApiError> {
        self.contents.send_modify(|contents| contents.is_syncing = true);
        let mut objects = BTreeMap::new();
        let insert = |object| {
            objects.insert(key(&object), (self.convert)(object)?);
            Ok(())
        };
        let budget = self.budget.clone().unwrap_or_else(MemoryBudget::unlimited);
        let version = api.list_each(self.field_selector(), &budget, insert).await?;
        self.contents.send_modify(|contents| {
            contents.objects = Some(objects);
            contents.confirmed = Some(Instant::now());
        });
        self.changed.notify_one();
        Ok(version)
    }

    /// Applies one watch's events until it ends, and keeps `version` at the last of them.
    async fn watch(
        &self,
        api: &DynamicApi,
        version: &mut String,
        timeout: Duration,
    ) -> Result<(), WatchError> {
        let params = WatchParams {
            field_selector: self.field_selector(),
            timeout: Some(timeout.as_secs() as u32),
            ..WatchParams::default()
        };
        let from = version.clone();
        let events = call_within(START_TIMEOUT, api.api.watch(&params, &from)).await;
        let mut events = pin!(events.map_err(WatchError::Start)?);
        if self.contents.borrow().state == WatchState::Starting {
            self.confirm(|_| ());
        }
        let mut deadline = Instant::now() + timeout + WATCH_GRACE;
        while let Some(event) =
            timeout_at(deadline, events.next()).await.map_err(|_| WatchError::Stalled)?
        {
            // A backlog of events may outlast the timeout.
            deadline = deadline.max(Instant::now() + WATCH_GRACE);
            let latest = match event.map_err(|error| WatchError::Stream(error.into()))? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    let latest = object.metadata.resource_version.clone();
                    let key = key(&object);
                    let value =
                        (self.convert)(api.normalize(object)).map_err(WatchError::Stream)?;
                    self.confirm(|objects| drop(objects.insert(key, value)));
                    self.changed.notify_one();
                    latest
                }
                WatchEvent::Deleted(object) => {
                    self.confirm(|objects| drop(objects.remove(&key(&object))));
                    self.changed.notify_one();
                    object.metadata.resource_version
                }
                WatchEvent::Bookmark(bookmark) => {
                    self.confirm(|_| ());
                    Some(bookmark.metadata.resource_version)
                }
                WatchEvent::Error(status) => return Err(WatchError::Stream(status.into())),
            };
            *version = latest.ok_or(WatchError::Stream(ApiError::InvalidResponse))?;
        }
        Ok(())
    }

    fn field_selector(&self) -> Option<String> {
        self.target.only_name.as_ref().map(|name| format!("metadata.name={name}"))
    }

    /// Records a sign of life from the watch, with the change that it brought.
    fn confirm(&self, edit: impl FnOnce(&mut ObjectMap<T>)) {
        self.contents.send_modify(|contents| {
            edit(contents.objects.get_or_insert_default());
            contents.state = WatchState::Synced;
            contents.is_syncing = false;
            contents.confirmed = Some(Instant::now());
        });
    }

    /// Returns the resource in a version that the cluster serves. While the CRD of an optional
    /// resource is not installed, this waits, and the cache counts as synced and empty.
    async fn await_resource(&self) -> Result<ApiResource, WatchError> {
        let WatchTarget { resource, optional_versions, .. } = &self.target;
        if optional_versions.is_empty() {
            return Ok(resource.clone());
        }
        let crds = DynamicApi::new(&self.client, resources::custom_resource_definitions(), "");
        let name = resources::qualified_name(resource);
        let crd = loop {
            match promptly(crds.get_opt(&name)).await.map_err(WatchError::Crd)? {
                Some(crd) if is_established(&crd) => break crd,
                _ => self.confirm(BTreeMap::clear),
            }
            self.changed.notify_one();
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
}

/// A CRD whose names another one has taken is never established, and so has no objects.
pub(crate) fn is_established(crd: &DynamicObject) -> bool {
    let mut conditions = crd.data["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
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
