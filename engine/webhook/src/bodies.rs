//! Reads bodies, within a bound on the memory that they take together.
//!
//! Each connection has a small allowance, so nothing that other clients do can keep an ordinary
//! review out. A body that does not fit there borrows from a pool that all connections share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use celgate::MAX_REVIEW_BYTES;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio::time::timeout;

use super::validate::RequestError;

const ALLOWANCE_BYTES: usize = 64 << 10;
const POOL_BYTES: usize = 128 << 20;
/// For what a request holds beside its body, so that the number of tiny ones is bounded too.
const OVERHEAD_BYTES: usize = 4 << 10;

/// The bytes in use of one connection's allowance.
#[derive(Default)]
pub(super) struct Allowance(Arc<AtomicUsize>);

pub(super) struct Bodies {
    /// The bytes in use of the pool.
    pool: Arc<AtomicUsize>,
    timeout: Duration,
}

/// A whole body, which counts against the bound until it is dropped.
pub(super) struct Received {
    bytes: Vec<u8>,
    _claim: Claim,
}

struct Claim {
    used: Arc<AtomicUsize>,
    bytes: usize,
}

impl Bodies {
    pub(super) fn new(timeout: Duration) -> Self {
        Bodies { pool: Arc::default(), timeout }
    }

    pub(super) async fn read(
        &self,
        body: &mut Incoming,
        allowance: &Allowance,
    ) -> Result<Received, RequestError> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut received = self.room_for(declared, allowance)?;
        let reading = async {
            while let Some(frame) = body.frame().await {
                let Ok(piece) = frame.map_err(RequestError::Unreadable)?.into_data() else {
                    continue;
                };
                let length = received.bytes.len() + piece.len();
                if length > received.bytes.capacity() {
                    let doubled = length.next_power_of_two().min(MAX_REVIEW_BYTES);
                    let mut larger = self.room_for(length.max(doubled), allowance)?;
                    larger.bytes.extend_from_slice(&received.bytes);
                    received = larger;
                }
                received.bytes.extend_from_slice(&piece);
            }
            Ok(received)
        };
        timeout(self.timeout, reading).await.map_err(|_| RequestError::TooSlow(self.timeout))?
    }

    /// Closing on an HTTP/1.1 client that is still sending would reset the connection, and lose
    /// the refusal.
    pub(super) fn discard(&self, mut body: Incoming) {
        let discarding = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(timeout(self.timeout, discarding));
    }

    fn room_for(&self, length: usize, allowance: &Allowance) -> Result<Received, RequestError> {
        if length > MAX_REVIEW_BYTES {
            return Err(RequestError::TooLarge);
        }
        let bytes = length + OVERHEAD_BYTES;
        // A body leaves as much of the pool free as it takes, so large ones never keep out small.
        let claim = Claim::of(&allowance.0, bytes, ALLOWANCE_BYTES)
            .or_else(|| Claim::of(&self.pool, bytes, POOL_BYTES - bytes))
            .ok_or(RequestError::Overloaded("too many large bodies are in flight"))?;
        Ok(Received { bytes: Vec::with_capacity(length), _claim: claim })
    }
}

impl Received {
    /// A method, since a closure that named the field would capture it without the claim.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl Claim {
    fn of(used: &Arc<AtomicUsize>, bytes: usize, most: usize) -> Option<Claim> {
        let add = |used: usize| Some(used + bytes).filter(|total| *total <= most);
        used.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Claim { used: used.clone(), bytes })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pool_keeps_out_neither_an_ordinary_body_nor_any_for_long() {
        let (bodies, greedy) = (Bodies::new(Duration::ZERO), Allowance::default());
        let fill =
            |length| Vec::from_iter(std::iter::from_fn(|| bodies.room_for(length, &greedy).ok()));
        let held = [MAX_REVIEW_BYTES, 1 << 20, 0].map(fill);
        assert_eq!([held[0].len(), held[1].len()], [6, 30]);
        assert!(bodies.pool.load(Relaxed) <= POOL_BYTES);
        assert!(matches!(bodies.room_for(0, &greedy), Err(RequestError::Overloaded(_))));
        assert!(bodies.room_for(60 << 10, &Allowance::default()).is_ok());

        drop(held);
        assert_eq!([bodies.pool.load(Relaxed), greedy.0.load(Relaxed)], [0, 0]);
    }
}
