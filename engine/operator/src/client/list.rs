//! Lists objects in pages of a bounded size in bytes.
//!
//! The API server limits a page by its number of objects, and 500 objects can take 750 MB. So the
//! number follows the size of the pages so far, and a page that turns out too large is asked for again
//! with fewer objects.

use std::pin::pin;
use std::time::Duration;

use futures_util::AsyncBufReadExt;
use kube::api::{DynamicObject, ListMeta, ListParams};
use kube::core::Request;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::memory::{MemoryBudget, Reservation};
use super::{ApiError, DynamicApi, call_within};

const FIRST_PAGE_OBJECTS: u32 = 50;
const MAX_PAGE_OBJECTS: u32 = 500;
const MAX_PAGE_BYTES: usize = 8 << 20;
/// How long a response may keep silent, at its start or later.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    kind: String,
    #[serde(default)]
    metadata: ListMeta,
    /// Parsed one at a time, since a parsed object is several times larger than its text.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// The `items` of a response of this `kind`. Kubernetes 1.30 leaves them out of some empty lists, but a
/// response that is not a list must not pass for an empty one.
pub(crate) fn list_items<T>(kind: &str, items: Option<Vec<T>>) -> Result<Vec<T>, ApiError> {
    items.or_else(|| kind.ends_with("List").then(Vec::new)).ok_or(ApiError::InvalidResponse)
}

impl DynamicApi {
    pub(crate) async fn list(&self) -> Result<Vec<DynamicObject>, ApiError> {
        let mut objects = Vec::new();
        let push = |object| {
            objects.push(object);
            Ok(())
        };
        self.list_each(None, &MemoryBudget::unlimited(), push).await?;
        Ok(objects)
    }

    /// Calls `each` for every object, and returns the list's `resourceVersion`. The page that is being
    /// read counts against `budget`.
    pub(crate) async fn list_each(
        &self,
        field_selector: Option<String>,
        budget: &MemoryBudget,
        mut each: impl FnMut(DynamicObject) -> Result<(), ApiError>,
    ) -> Result<String, ApiError> {
        let mut params = ListParams { field_selector, ..ListParams::default() };
        let mut limit = FIRST_PAGE_OBJECTS;
        loop {
            params.limit = Some(limit);
            // An aggregated API may ignore the limit, and then only the budget bounds its one page.
            let max_bytes = if limit == 1 { usize::MAX } else { MAX_PAGE_BYTES };
            let Some((text, _reservation)) = self.read_page(&params, max_bytes, budget).await?
            else {
                limit = limit.div_ceil(10);
                continue;
            };
            let page: Page<'_> =
                serde_json::from_slice(&text).map_err(|_| ApiError::InvalidResponse)?;
            for item in list_items(&page.kind, page.items)? {
                let object =
                    serde_json::from_str(item.get()).map_err(|_| ApiError::InvalidResponse)?;
                each(self.normalize(object))?;
                // Converting a page takes a while, and the Lease shares these threads.
                tokio::task::consume_budget().await;
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
            let half_full = limit as usize * (MAX_PAGE_BYTES / 2) / text.len();
            limit = half_full.clamp(1, MAX_PAGE_OBJECTS as usize) as u32;
        }
    }

    /// `None` if the page is longer than `max_bytes`.
    async fn read_page(
        &self,
        params: &ListParams,
        max_bytes: usize,
        budget: &MemoryBudget,
    ) -> Result<Option<(Vec<u8>, Reservation)>, ApiError> {
        let request = Request::new(self.api.resource_url()).list(params);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let mut body = pin!(call_within(IDLE_TIMEOUT, self.client.request_stream(request)).await?);
        let mut text = Vec::new();
        let mut reservation = budget.reserve(0)?;
        while text.len() <= max_bytes {
            let read =
                async { body.fill_buf().await.map_err(|it| kube::Error::Service(it.into())) };
            let chunk = call_within(IDLE_TIMEOUT, read).await?;
            let length = chunk.len();
            if length == 0 {
                return Ok(Some((text, reservation)));
            }
            reservation.grow(length)?;
            text.extend_from_slice(chunk);
            body.consume_unpin(length);
        }
        Ok(None)
    }
}
