//! Lists one resource page by page. It fetches at most one page ahead of the reader, which bounds
//! an audit's memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::{ApiResource, ListParams};
use kube::core::Request;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::error::ListError;
use super::item::Item;
use crate::client::{self, ApiError, DynamicApi};

/// Limits the load that an audit puts on the API server.
pub(super) const MAX_CONCURRENT_CALLS: usize = 4;
/// Includes the retries that kube's client makes after a 429, which follow `Retry-After`.
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);
/// The delays between retries after a lost connection, or after kube's client has given up.
const RETRY_DELAYS: [Duration; 4] = [
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
    Duration::from_secs(8),
];
/// How often a list may expire without yielding a new object before the audit gives up on it.
const MAX_RESTARTS: usize = 3;
/// One object can be a megabyte, so the first page is short. Later pages are sized to come to about
/// [`PAGE_BYTES`].
const FIRST_PAGE_SIZE: u32 = 50;
const PAGE_BYTES: usize = 1 << 20;

/// Starts lists, which share one limit on concurrent calls.
#[derive(Clone)]
pub(super) struct Lister {
    client: Client,
    permits: Arc<Semaphore>,
    /// `[""]` for all namespaces. Otherwise sorted as the API server would list them.
    namespaces: Vec<String>,
    /// The parameters of every list. `limit` is the largest page to ask for.
    base_params: ListParams,
}

/// The objects of one resource, in the order of the list. Reading blocks, so do not do it from an
/// async task.
pub(super) struct Pager {
    pub(super) resource: ApiResource,
    /// The first error, if the list is incomplete. Final once the last item has been read.
    pub(super) error: Option<ListError>,
    /// How many objects the API server has said are still to come.
    remaining: usize,
    items: VecDeque<Item>,
    /// `None` once the list has ended.
    receiver: Option<mpsc::Receiver<Message>>,
    _task: AbortOnDropHandle<()>,
}

enum Message {
    Page { items: Vec<Item>, remaining: usize },
    Error(ListError),
    End,
}

#[derive(Deserialize)]
struct List<'a> {
    metadata: ListMetadata,
    #[serde(default)]
    kind: String,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMetadata {
    r#continue: Option<String>,
    remaining_item_count: Option<usize>,
}

impl Lister {
    /// An empty `namespaces` means all.
    pub(super) fn new(client: &Client, namespaces: &[String], base_params: ListParams) -> Self {
        let mut namespaces =
            if namespaces.is_empty() { vec![String::new()] } else { namespaces.to_vec() };
        namespaces.sort_by_cached_key(|namespace| format!("{namespace}/"));
        namespaces.dedup();
        let permits = Arc::new(Semaphore::new(MAX_CONCURRENT_CALLS));
        Lister { client: client.clone(), permits, namespaces, base_params }
    }

    pub(super) fn start(&self, runtime: &Handle, resource: &ApiResource) -> Pager {
        let (sender, receiver) = mpsc::channel(1);
        let task = runtime.spawn(self.clone().send_all(resource.clone(), sender));
        Pager {
            resource: resource.clone(),
            error: None,
            remaining: 0,
            items: VecDeque::new(),
            receiver: Some(receiver),
            _task: AbortOnDropHandle::new(task),
        }
    }

    async fn send_all(self, resource: ApiResource, sender: mpsc::Sender<Message>) {
        for namespace in &self.namespaces {
            if let Err(error) = self.send_pages(&resource, namespace, &sender).await {
                let _ = sender.send(Message::Error(error)).await;
            }
        }
        let _ = sender.send(Message::End).await;
    }

    async fn send_pages(
        &self,
        resource: &ApiResource,
        namespace: &str,
        sender: &mpsc::Sender<Message>,
    ) -> Result<(), ListError> {
        let objects = DynamicApi::new(&self.client, resource.clone(), namespace);
        let max_limit = self.base_params.limit.unwrap_or(FIRST_PAGE_SIZE);
        let mut params = self.base_params.clone().limit(max_limit.min(FIRST_PAGE_SIZE));
        let mut cursor = Cursor::default();
        while let Ok(slot) = sender.reserve().await {
            let text = match self.fetch(objects.api.resource_url(), &params).await {
                // The snapshot has expired. The API server may offer a token that continues from
                // the same key in a newer snapshot. Without one, the list restarts.
                Err(ApiError::Gone(status)) if params.continue_token.is_some() => {
                    let offered = status.metadata.and_then(|metadata| metadata.continue_);
                    params.continue_token = offered.filter(|token| !token.is_empty());
                    cursor.note_expiry()?;
                    if params.continue_token.is_none() {
                        cursor.note_restart()?;
                    }
                    continue;
                }
                response => response?,
            };
            let list: List<'_> =
                serde_json::from_str(&text).map_err(|_| ApiError::InvalidResponse)?;
            let items = crate::client::list_items(&list.kind, list.items)?
                .into_iter()
                .map(|raw| Item::parse(raw.get(), resource));
            let mut items: Vec<Item> =
                items.collect::<Option<_>>().ok_or(ApiError::InvalidResponse)?;
            if !items.is_empty() {
                let fitting = u32::try_from(PAGE_BYTES * items.len() / text.len());
                params.limit = Some(fitting.unwrap_or(max_limit).clamp(1, max_limit));
            }
            cursor.advance(&mut items);
            let remaining = list.metadata.remaining_item_count.unwrap_or(0);
            slot.send(Message::Page { items, remaining });
            match list.metadata.r#continue.filter(|token| !token.is_empty()) {
                None => break,
                token if token == params.continue_token => {
                    return Err(ListError::RepeatedPage);
                }
                token => params.continue_token = token,
            }
        }
        Ok(())
    }

    /// Fetches one page as text, retrying transient errors.
    async fn fetch(&self, path: &str, params: &ListParams) -> Result<String, ApiError> {
        let _permit = self.permits.acquire().await;
        let mut delays = RETRY_DELAYS.into_iter();
        loop {
            let request = Request::new(path).list(params).map_err(kube::Error::BuildRequest)?;
            let response =
                client::call_within(PAGE_TIMEOUT, self.client.request_text(request)).await;
            match (response, delays.next()) {
                (Err(error), Some(delay)) if is_transient(&error) => sleep(delay).await,
                (response, _) => return response,
            }
        }
    }
}

fn is_transient(error: &ApiError) -> bool {
    match error {
        ApiError::OtherStatus(status) => matches!(status.code, 429 | 500 | 502..=504),
        ApiError::Connection(_) => true,
        _ => false,
    }
}

/// How far a list has come, so that a restarted list repeats no object.
#[derive(Default)]
struct Cursor {
    last_key: String,
    /// Whether the keys came out of order, as they can from an aggregated API. `last_key` then does
    /// not show which objects were seen, so the list cannot restart.
    is_unordered: bool,
    has_restarted: bool,
    /// How often the list has expired since the last new object.
    expiries: usize,
}

impl Cursor {
    fn note_expiry(&mut self) -> Result<(), ListError> {
        self.expiries += 1;
        if self.expiries > MAX_RESTARTS { Err(ListError::Expired) } else { Ok(()) }
    }

    fn note_restart(&mut self) -> Result<(), ListError> {
        self.has_restarted = true;
        if self.is_unordered { Err(ListError::Expired) } else { Ok(()) }
    }

    /// Moves past `items`, dropping those that were already seen before a restart.
    fn advance(&mut self, items: &mut Vec<Item>) {
        items.retain(|item| {
            let key = item.key();
            if key <= self.last_key && self.has_restarted {
                return false;
            }
            self.is_unordered |= key <= self.last_key;
            self.last_key = key;
            self.has_restarted = false;
            self.expiries = 0;
            true
        });
    }
}

impl Pager {
    pub(super) fn peek(&mut self) -> Option<&Item> {
        while self.items.is_empty() {
            match self.receiver.as_mut()?.blocking_recv() {
                Some(Message::Page { items, remaining }) => {
                    self.items = items.into();
                    self.remaining = remaining;
                }
                Some(Message::Error(error)) => self.record_error(error),
                Some(Message::End) => {
                    self.receiver = None;
                    self.remaining = 0;
                }
                None => {
                    self.record_error(ListError::Aborted);
                    self.receiver = None;
                }
            }
        }
        self.items.front()
    }

    pub(super) fn next_if(&mut self, is_wanted: impl FnOnce(&Item) -> bool) -> Option<Item> {
        self.peek().is_some_and(is_wanted).then(|| self.items.pop_front())?
    }

    /// Marks the list as incomplete. Only the first error is kept.
    pub(super) fn record_error(&mut self, error: ListError) {
        self.error.get_or_insert(error);
    }

    /// How many objects are known to be left.
    pub(super) fn known_remaining(&self) -> usize {
        self.items.len() + self.remaining
    }
}
