//! Proofs, which the controller passes to the webhook through a lock's status. A proof shows that
//! the lock's ServiceAccount may write the target. It also carries the computed patch, whose
//! sources the webhook may not read.
//!
//! A proof is encrypted and authenticated with a key that only the controller and the webhook can
//! read. So a user who can write the status cannot forge a proof, and a user who can read the
//! status learns nothing about the patch's sources.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use kube::Client;
use kube::api::DynamicObject;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use tokio::sync::Notify;

use crate::client::resources;
use crate::client::watch_cache::{WatchCache, WatchTarget};

/// The entry of the Secret's `data` that holds the key.
pub(super) const SECRET_ENTRY: &str = "key";

#[derive(Clone, PartialEq)]
pub(super) struct ProofKey([u8; 32]);

impl ProofKey {
    /// A new key, in base64 as a Secret holds it. `None` if the system has no randomness.
    pub(super) fn generate() -> Option<String> {
        Some(BASE64_STANDARD.encode(random::<32>()?))
    }

    pub(super) fn from_secret(secret: DynamicObject) -> Option<ProofKey> {
        let bytes = BASE64_STANDARD.decode(secret.data["data"][SECRET_ENTRY].as_str()?).ok()?;
        bytes.try_into().ok().map(ProofKey)
    }

    /// Watches the Secret `name`. The cached value is `None` until the controller has written a
    /// key.
    pub(super) fn watch(
        client: &Client,
        namespace: &str,
        name: &str,
        changed: Arc<Notify>,
    ) -> WatchCache<Option<ProofKey>> {
        let target = WatchTarget {
            only_name: Some(name.into()),
            ..WatchTarget::new(resources::secrets(), namespace)
        };
        WatchCache::start(client, target, ProofKey::from_secret, changed)
    }

    /// Encrypts `content` into a proof that opens only for the same `subject`.
    pub(super) fn seal(&self, subject: &str, content: &[u8]) -> Option<String> {
        let nonce = random::<NONCE_LEN>()?;
        let mut sealed = content.to_vec();
        let unique_nonce = Nonce::assume_unique_for_key(nonce);
        self.cipher()?
            .seal_in_place_append_tag(unique_nonce, Aad::from(subject), &mut sealed)
            .ok()?;
        Some(BASE64_STANDARD.encode([&nonce[..], &sealed].concat()))
    }

    /// Decrypts `proof`. `None` unless it was sealed with this key and for `subject`.
    pub(super) fn open(&self, subject: &str, proof: &str) -> Option<Vec<u8>> {
        let mut bytes = BASE64_STANDARD.decode(proof).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let unique_nonce = Nonce::assume_unique_for_key(*nonce);
        Some(self.cipher()?.open_in_place(unique_nonce, Aad::from(subject), sealed).ok()?.to_vec())
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.0).ok().map(LessSafeKey::new)
    }
}

fn random<const N: usize>() -> Option<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).ok().map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_opens_only_with_its_key_for_its_subject_and_hides_its_content() {
        let key = ProofKey([1; 32]);
        let proof = key.seal("one", b"hunter2").unwrap();
        assert_eq!(key.open("one", &proof).unwrap(), b"hunter2");
        assert_eq!(key.open("another", &proof), None);
        assert_eq!(ProofKey([2; 32]).open("one", &proof), None);

        let mut bytes = BASE64_STANDARD.decode(&proof).unwrap();
        assert!(!bytes.windows(7).any(|part| part == b"hunter2"));
        bytes[NONCE_LEN] ^= 1;
        for altered in [BASE64_STANDARD.encode(bytes).as_str(), "", "AAAA", "no base64"] {
            assert_eq!(key.open("one", altered), None);
        }
    }
}
