//! A copy of some of the cluster's objects, kept up to date by a watch.
//!
//! After any error the objects are listed afresh, and the copy is replaced only by a whole list.
//! So it is never partial, and [`Health`] says whether it may be behind.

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

use crate::client::dynamic::{self as api, Objects};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// How soon a watch goes on once the API server is back.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Where a list is allowed but a watch is not, each try costs a whole list.
const LONGEST_PAUSE_IF_REFUSED: Duration = Duration::from_secs(30);
/// Each watch is renewed this often, which bounds how long a dead connection goes unnoticed.
const WATCH_SECONDS: u32 = 30;
const LONGEST_LIST_PAGE: Duration = Duration::from_secs(60);
const DEFINITION_POLL: Duration = Duration::from_secs(2);

/// What to copy.
pub(crate) struct Target {
    pub(crate) resource: ApiResource,
    /// Empty for all.
    pub(crate) namespace: String,
    pub(crate) only_name: Option<String>,
    /// For a CRD that need not be installed: the versions to choose from, the best first.
    pub(crate) optional_versions: &'static [&'static str],
    pub(crate) if_forbidden: IfForbidden,
}

/// What a copy of one namespace holds while it may not be listed. The RoleBinding that allows the
/// list goes with its namespace, and that must not hold up the other namespaces.
#[derive(Clone, Copy)]
pub(crate) enum IfForbidden {
    /// What was last seen, if anything was.
    Unchanged,
    /// Nothing, once the namespace is deleted or being deleted.
    EmptyWithNamespace,
    /// Nothing. For objects whose absence allows no more.
    Empty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Health {
    Starting,
    Current,
    Broken,
}

pub(crate) struct Contents<T> {
    pub(crate) health: Health,
    /// By namespace and name. `None` until the first whole list.
    pub(crate) objects: Option<BTreeMap<(String, String), T>>,
}

/// Stops watching when dropped.
pub(crate) struct Mirror<T> {
    pub(crate) contents: watch::Receiver<Contents<T>>,
    _task: AbortOnDropHandle<()>,
}

impl Target {
    pub(crate) fn new(resource: ApiResource, namespace: &str) -> Self {
        let namespace = namespace.to_owned();
        let if_forbidden = IfForbidden::Unchanged;
        Target { resource, namespace, only_name: None, optional_versions: &[], if_forbidden }
    }
}

impl<T: Send + Sync + 'static> Mirror<T> {
    /// `changed` is told whenever the objects have changed.
    pub(crate) fn start(
        client: &Client,
        target: Target,
        convert: fn(DynamicObject) -> T,
        changed: Arc<Notify>,
    ) -> Self {
        let (sender, contents) =
            watch::channel(Contents { health: Health::Starting, objects: None });
        let copier = Copier { client: client.clone(), target, convert, contents: sender, changed };
        Mirror { contents, _task: AbortOnDropHandle::new(tokio::spawn(copier.run())) }
    }

    /// Returns once the first list has come, or has failed.
    pub(crate) async fn started(&self) {
        let mut contents = self.contents.clone();
        let _ = contents.wait_for(|contents| contents.health != Health::Starting).await;
    }

    pub(crate) fn len(&self) -> usize {
        self.contents.borrow().objects.as_ref().map_or(0, BTreeMap::len)
    }
}

struct Copier<T> {
    client: Client,
    target: Target,
    convert: fn(DynamicObject) -> T,
    contents: watch::Sender<Contents<T>>,
    changed: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct Fault {
    pub(crate) cause: String,
    is_refusal: bool,
    is_list_forbidden: bool,
}

impl<T> Copier<T> {
    async fn run(self) {
        let (mut pause, mut logged) = (FIRST_PAUSE, String::new());
        loop {
            let started = Instant::now();
            let Fault { cause, is_refusal, is_list_forbidden } = self.copy().await;
            self.contents.send_modify(|contents| contents.health = Health::Broken);
            if is_list_forbidden && self.is_to_be_emptied().await {
                self.edit(BTreeMap::clear);
            }
            if started.elapsed() > LONGEST_PAUSE_IF_REFUSED {
                (pause, logged) = (FIRST_PAUSE, String::new());
            }
            if cause != logged {
                let resource = api::qualified_name(&self.target.resource);
                let namespace = Some(self.target.namespace.as_str()).filter(|it| !it.is_empty());
                tracing::warn!(resource, namespace, cause, "a watch failed; trying again");
                logged = cause;
            }
            pause = pause.min(if is_refusal { LONGEST_PAUSE_IF_REFUSED } else { LONGEST_PAUSE });
            sleep(pause).await;
            pause *= 2;
        }
    }

    async fn is_to_be_emptied(&self) -> bool {
        let Target { namespace, if_forbidden, .. } = &self.target;
        let is_empty = self.contents.borrow().objects.as_ref().is_some_and(BTreeMap::is_empty);
        match if_forbidden {
            _ if is_empty || namespace.is_empty() => false,
            IfForbidden::Unchanged => false,
            IfForbidden::Empty => true,
            IfForbidden::EmptyWithNamespace => {
                let namespaces = api::resource("v1", "Namespace", "namespaces");
                let found = Objects::new(&self.client, namespaces, "").find(namespace).await;
                found.is_ok_and(|it| it.is_none_or(|it| it.metadata.deletion_timestamp.is_some()))
            }
        }
    }

    /// Lists and then watches, until something goes wrong.
    async fn copy(&self) -> Fault {
        let objects = match self.await_resource().await {
            Ok(resource) => Objects::new(&self.client, resource, &self.target.namespace),
            Err(cause) => return Fault { cause, ..Fault::default() },
        };
        let mut config = watcher::Config::default().timeout(WATCH_SECONDS);
        config.field_selector =
            self.target.only_name.as_ref().map(|name| format!("metadata.name={name}"));
        let mut events = pin!(watcher(objects.api.clone(), config));
        let entry = |object| (key(&object), (self.convert)(objects.tidy(object)));
        let mut listed = Some(BTreeMap::new());
        loop {
            // The watcher limits the time of a watch, but not that of a list.
            let limit = if listed.is_some() { LONGEST_LIST_PAGE } else { Duration::MAX };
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
                Ok(Some(Err(error))) => return Fault::from(error),
                Ok(None) | Err(_) => {
                    let cause = "the API server stopped answering".to_owned();
                    return Fault { cause, ..Fault::default() };
                }
            }
        }
    }

    /// The resource in a version that is served. While an optional one is not, it has no objects.
    async fn await_resource(&self) -> Result<ApiResource, String> {
        let Target { resource, optional_versions, .. } = &self.target;
        if optional_versions.is_empty() {
            return Ok(resource.clone());
        }
        let (kind, plural) = ("CustomResourceDefinition", "customresourcedefinitions");
        let definitions =
            Objects::new(&self.client, api::resource("apiextensions.k8s.io/v1", kind, plural), "");
        let definition = loop {
            match definitions.find(&api::qualified_name(resource)).await? {
                Some(definition) => break definition,
                None => self.replace(BTreeMap::new()),
            }
            sleep(DEFINITION_POLL).await;
        };
        let versions = definition.data["spec"]["versions"].as_array();
        let is_served = |name: &&&str| {
            let mut versions = versions.into_iter().flatten();
            versions.any(|version| version["name"] == **name && version["served"] == true)
        };
        let version = optional_versions.iter().find(is_served);
        let version = version.ok_or("its CRD serves no version that celgate can read")?;
        let api_version = format!("{}/{version}", resource.group);
        Ok(api::resource(&api_version, &resource.kind, &resource.plural))
    }

    fn replace(&self, objects: BTreeMap<(String, String), T>) {
        self.contents.send_replace(Contents { health: Health::Current, objects: Some(objects) });
        self.changed.notify_one();
    }

    fn edit(&self, edit: impl FnOnce(&mut BTreeMap<(String, String), T>)) {
        self.contents.send_modify(|contents| edit(contents.objects.get_or_insert_default()));
        self.changed.notify_one();
    }
}

fn key(object: &DynamicObject) -> (String, String) {
    let metadata = &object.metadata;
    (metadata.namespace.clone().unwrap_or_default(), metadata.name.clone().unwrap_or_default())
}

impl From<watcher::Error> for Fault {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        let is_refusal = matches!(
            &error,
            WatchStartFailed(kube::Error::Api(status)) if matches!(status.code, 403 | 405)
        );
        let is_list_forbidden =
            matches!(&error, InitialListFailed(kube::Error::Api(status)) if status.code == 403);
        let cause = match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                api::describe(&error)
            }
            WatchError(status) => status.message,
            other => other.to_string(),
        };
        Fault { cause, is_refusal, is_list_forbidden }
    }
}
