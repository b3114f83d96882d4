//! Reads request bodies, within a limit on their total memory.
//!
//! Each connection has a small budget of its own, so other clients cannot keep an ordinary review
//! out. A body that exceeds the budget uses a pool that all connections share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::BoxError;
use celgate::MAX_REVIEW_BYTES;
use http_body_util::BodyExt;
use hyper::body::{Body, Bytes};
use tokio::time::timeout;

use super::error::RequestError;

const CONNECTION_BUDGET_BYTES: usize = 64 << 10;
const POOL_BYTES: usize = 128 << 20;
/// Charged to each request on top of its body, so that the number of tiny requests is limited too.
const OVERHEAD_BYTES: usize = 4 << 10;

/// hyper's body in celgate's own server, and axum's in another's.
pub(super) trait RequestBody:
    Body<Data = Bytes, Error: Into<BoxError> + Send> + Send + Unpin + 'static
{
}

impl<B: Body<Data = Bytes, Error: Into<BoxError> + Send> + Send + Unpin + 'static> RequestBody
    for B
{
}

/// How many bytes of one connection's budget are in use.
#[derive(Default)]
pub(super) struct ConnectionBudget(Arc<AtomicUsize>);

pub(super) struct BodyReader {
    /// How many bytes of the shared pool are in use.
    pool: Arc<AtomicUsize>,
    timeout: Duration,
}

/// A complete body, which counts against the memory limit until it is dropped.
pub(super) struct BufferedBody {
    bytes: Vec<u8>,
    _reservation: Reservation,
}

/// Bytes taken from a budget or from the pool, and given back on drop.
struct Reservation {
    used: Arc<AtomicUsize>,
    bytes: usize,
}

impl BodyReader {
    pub(super) fn new(timeout: Duration) -> Self {
        BodyReader { pool: Arc::default(), timeout }
    }

    pub(super) async fn read(
        &self,
        body: &mut impl RequestBody,
        budget: &ConnectionBudget,
    ) -> Result<BufferedBody, RequestError> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut received = self.reserve(declared, budget)?;
        let reading = async {
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| RequestError::Unreadable(error.into()))?;
                let Ok(chunk) = frame.into_data() else {
                    continue;
                };
                let length = received.bytes.len() + chunk.len();
                if length > received.bytes.capacity() {
                    let doubled = length.next_power_of_two().min(MAX_REVIEW_BYTES);
                    let mut larger = self.reserve(length.max(doubled), budget)?;
                    larger.bytes.extend_from_slice(&received.bytes);
                    received = larger;
                }
                received.bytes.extend_from_slice(&chunk);
            }
            Ok(received)
        };
        timeout(self.timeout, reading).await.map_err(|_| RequestError::TooSlow(self.timeout))?
    }

    /// Reads and drops the rest of a refused body. Closing the socket while an HTTP/1.1 client is
    /// still sending would reset the connection, and the client would not get the error response.
    pub(super) fn discard(&self, mut body: impl RequestBody) {
        let discarding = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(timeout(self.timeout, discarding));
    }

    fn reserve(
        &self,
        length: usize,
        budget: &ConnectionBudget,
    ) -> Result<BufferedBody, RequestError> {
        if length > MAX_REVIEW_BYTES {
            return Err(RequestError::TooLarge);
        }
        let bytes = length + OVERHEAD_BYTES;
        // A body must leave as many bytes of the pool free as it takes, so that large bodies never
        // keep smaller ones out.
        let reservation = Reservation::new(&budget.0, bytes, CONNECTION_BUDGET_BYTES)
            .or_else(|| Reservation::new(&self.pool, bytes, POOL_BYTES - bytes))
            .ok_or(RequestError::TooManyLargeBodies)?;
        Ok(BufferedBody { bytes: Vec::with_capacity(length), _reservation: reservation })
    }
}

impl BufferedBody {
    /// This is a method because a closure that named the field would capture only the bytes, and
    /// the reservation would be dropped early.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl Reservation {
    fn new(used: &Arc<AtomicUsize>, bytes: usize, limit: usize) -> Option<Reservation> {
        let add = |used: usize| Some(used + bytes).filter(|total| *total <= limit);
        used.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Reservation { used: used.clone(), bytes })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pool_still_admits_small_bodies_and_is_freed_on_drop() {
        let body_reader = BodyReader::new(Duration::ZERO);
        let greedy = ConnectionBudget::default();
        let fill = |length| {
            Vec::from_iter(std::iter::from_fn(|| body_reader.reserve(length, &greedy).ok()))
        };
        let held = [MAX_REVIEW_BYTES, 1 << 20, 0].map(fill);
        assert_eq!([held[0].len(), held[1].len()], [6, 30]);
        assert!(body_reader.pool.load(Relaxed) <= POOL_BYTES);
        assert!(matches!(body_reader.reserve(0, &greedy), Err(RequestError::TooManyLargeBodies)));
        assert!(body_reader.reserve(60 << 10, &ConnectionBudget::default()).is_ok());

        drop(held);
        assert_eq!([body_reader.pool.load(Relaxed), greedy.0.load(Relaxed)], [0, 0]);
    }
}
