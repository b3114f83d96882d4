//! Lists one resource a page at a time, never more than a page ahead of its reader.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{ApiResource, ListParams};
use kube::core::Request;
use kube::{Client, Error};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::item::Item;
use super::{Listed, Reach};
use crate::client::dynamic::{self as api, Objects};

/// How many calls an audit has under way at once, at most.
pub(super) const MOST_CALLS: usize = 4;
/// Includes the client's own tries after a 429, which heed `Retry-After`.
const LONGEST_PAGE: Duration = Duration::from_secs(120);
/// Between the tries after a lost connection, or after the client has given up.
const PAUSES: [Duration; 4] = [
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
    Duration::from_secs(8),
];
const MOST_RESTARTS: usize = 3;
/// An object may take a megabyte, so the first page is short, and the others aim at [`PAGE_BYTES`].
const FIRST_PAGE_SIZE: u32 = 50;
const PAGE_BYTES: usize = 1 << 20;

type Shortfall = (Reach, String);

/// What the lists of one audit share.
#[derive(Clone)]
pub(super) struct Lister {
    client: Client,
    turns: Arc<Semaphore>,
    /// "" for all, or else in the order in which the API server would list them.
    namespaces: Vec<String>,
    largest_page: ListParams,
}

/// The objects of one resource. Its methods block, so it must be used off the async workers.
pub(super) struct Pages {
    pub(super) resource: ApiResource,
    /// Final once the last item has been taken.
    pub(super) listed: Listed,
    /// How many objects the API server has said are still to come.
    remaining: usize,
    items: VecDeque<Item>,
    /// `None` after the end.
    receiver: Option<mpsc::Receiver<Message>>,
    _task: AbortOnDropHandle<()>,
}

enum Message {
    Page { items: Vec<Item>, remaining: usize },
    Shortfall(Shortfall),
    End,
}

#[derive(Deserialize)]
struct List<'a> {
    metadata: ListMetadata,
    /// May be null, but not absent: an answer that is no list must not pass for an empty one.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMetadata {
    r#continue: Option<String>,
    remaining_item_count: Option<usize>,
}

impl Lister {
    /// With no `namespaces`, it lists all.
    pub(super) fn new(client: &Client, namespaces: &[String], largest_page: ListParams) -> Self {
        let mut namespaces =
            if namespaces.is_empty() { vec![String::new()] } else { namespaces.to_vec() };
        namespaces.sort_by_cached_key(|namespace| format!("{namespace}/"));
        namespaces.dedup();
        let turns = Arc::new(Semaphore::new(MOST_CALLS));
        Lister { client: client.clone(), turns, namespaces, largest_page }
    }

    pub(super) fn start(&self, runtime: &Handle, resource: &ApiResource) -> Pages {
        let (sender, receiver) = mpsc::channel(1);
        let task = runtime.spawn(self.clone().send_all(resource.clone(), sender));
        Pages {
            resource: resource.clone(),
            listed: Listed::new(api::qualified_name(resource)),
            remaining: 0,
            items: VecDeque::new(),
            receiver: Some(receiver),
            _task: AbortOnDropHandle::new(task),
        }
    }

    async fn send_all(self, resource: ApiResource, sender: mpsc::Sender<Message>) {
        for namespace in &self.namespaces {
            if let Err(shortfall) = self.send_pages(&resource, namespace, &sender).await {
                let _ = sender.send(Message::Shortfall(shortfall)).await;
            }
        }
        let _ = sender.send(Message::End).await;
    }

    async fn send_pages(
        &self,
        resource: &ApiResource,
        namespace: &str,
        sender: &mpsc::Sender<Message>,
    ) -> Result<(), Shortfall> {
        let objects = Objects::new(&self.client, resource.clone(), namespace);
        let most = self.largest_page.limit.unwrap_or(FIRST_PAGE_SIZE);
        let mut next = self.largest_page.clone().limit(most.min(FIRST_PAGE_SIZE));
        let mut place = Place::default();
        while let Ok(room) = sender.reserve().await {
            let text = match self.fetch(objects.api.resource_url(), &next).await {
                // The API server offers a token that goes on from the same key, in a newer snapshot.
                Err(Some(Error::Api(status)))
                    if status.code == 410 && next.continue_token.is_some() =>
                {
                    let offered = status.metadata.and_then(|metadata| metadata.continue_);
                    next.continue_token = offered.filter(|token| !token.is_empty());
                    place.note_expiry(next.continue_token.is_none())?;
                    continue;
                }
                answer => answer.map_err(shortfall)?,
            };
            let unreadable = || (Reach::Failed, "the API server's answer could not be read".into());
            let list: List<'_> = serde_json::from_str(&text).map_err(|_| unreadable())?;
            let items = list.items.iter().flatten().map(|raw| Item::parse(raw.get(), resource));
            let mut items: Vec<Item> = items.collect::<Option<_>>().ok_or_else(unreadable)?;
            if !items.is_empty() {
                let fitting = u32::try_from(PAGE_BYTES * items.len() / text.len());
                next.limit = Some(fitting.unwrap_or(most).clamp(1, most));
            }
            place.pass(&mut items);
            let remaining = list.metadata.remaining_item_count.unwrap_or(0);
            room.send(Message::Page { items, remaining });
            match list.metadata.r#continue.filter(|token| !token.is_empty()) {
                None => break,
                token if token == next.continue_token => {
                    return Err((Reach::Failed, "the API server gave the same page twice".into()));
                }
                token => next.continue_token = token,
            }
        }
        Ok(())
    }

    /// An error of `None` means that no answer came in time.
    async fn fetch(&self, path: &str, page: &ListParams) -> Result<String, Option<Error>> {
        let _turn = self.turns.acquire().await;
        let mut pauses = PAUSES.into_iter();
        loop {
            let request = Request::new(path).list(page).map_err(Error::BuildRequest)?;
            let answer = timeout(LONGEST_PAGE, self.client.request_text(request)).await;
            match (answer.map_err(|_| None)?, pauses.next()) {
                (Err(error), Some(pause)) if may_pass(&error) => sleep(pause).await,
                (answer, _) => return answer.map_err(Some),
            }
        }
    }
}

fn may_pass(error: &Error) -> bool {
    match error {
        Error::Api(status) => matches!(status.code, 429 | 500 | 502),
        Error::HyperError(_) | Error::Service(_) => true,
        _ => false,
    }
}

fn shortfall(error: Option<Error>) -> Shortfall {
    match error {
        Some(Error::Api(status)) if status.code == 403 => (Reach::Forbidden, status.message),
        Some(error) => (Reach::Failed, api::describe(&error)),
        None => (Reach::Failed, format!("the API server gave no page within {LONGEST_PAGE:?}")),
    }
}

/// How far a list has come, so that one which starts again repeats nothing.
#[derive(Default)]
struct Place {
    last_key: String,
    is_unordered: bool,
    has_restarted: bool,
    /// Since the last new object.
    expiries: usize,
}

impl Place {
    fn note_expiry(&mut self, must_restart: bool) -> Result<(), Shortfall> {
        self.expiries += 1;
        self.has_restarted |= must_restart;
        if self.expiries > MOST_RESTARTS || must_restart && self.is_unordered {
            return Err((
                Reach::Failed,
                "the list expired, and could not be taken up again".into(),
            ));
        }
        Ok(())
    }

    /// Drops the items that came before a restart.
    fn pass(&mut self, items: &mut Vec<Item>) {
        items.retain(|item| {
            let key = item.key();
            if key <= self.last_key && self.has_restarted {
                return false;
            }
            self.is_unordered |= key <= self.last_key;
            (self.last_key, self.has_restarted, self.expiries) = (key, false, 0);
            true
        });
    }
}

impl Pages {
    pub(super) fn peek(&mut self) -> Option<&Item> {
        while self.items.is_empty() {
            match self.receiver.as_mut()?.blocking_recv() {
                Some(Message::Page { items, remaining }) => {
                    (self.items, self.remaining) = (items.into(), remaining);
                }
                Some(Message::Shortfall((reach, cause))) => self.listed.fall_short(reach, cause),
                Some(Message::End) => (self.receiver, self.remaining) = (None, 0),
                None => {
                    self.listed.fall_short(Reach::Failed, "the listing was cut off".to_owned());
                    self.receiver = None;
                }
            }
        }
        self.items.front()
    }

    pub(super) fn next_if(&mut self, is_wanted: impl FnOnce(&Item) -> bool) -> Option<Item> {
        self.peek().is_some_and(is_wanted).then(|| self.items.pop_front())?
    }

    /// How many objects are known to be left.
    pub(super) fn left(&self) -> usize {
        self.items.len() + self.remaining
    }
}
