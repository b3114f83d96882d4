//! What the controller tells the webhook through a lock's status: that the account has shown that
//! it may write a target, and what a patch came to.
//!
//! It is sealed with a key that only those two read. So whoever may write the status cannot forge
//! one, and whoever may read it learns nothing of the patch's sources.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use kube::Client;
use kube::api::{ApiResource, DynamicObject};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use tokio::sync::Notify;

use crate::client::dynamic as api;
use crate::client::watch_cache::{Mirror, Target};

/// The key's name in its Secret.
pub(super) const FIELD: &str = "key";

#[derive(Clone, PartialEq)]
pub(super) struct Key([u8; 32]);

impl Key {
    /// A new one, as a Secret holds it.
    pub(super) fn generate() -> Option<String> {
        Some(BASE64_STANDARD.encode(random::<32>()?))
    }

    pub(super) fn in_secret(secret: DynamicObject) -> Option<Key> {
        let bytes = BASE64_STANDARD.decode(secret.data["data"][FIELD].as_str()?).ok()?;
        bytes.try_into().ok().map(Key)
    }

    /// The Secret `name`, with its key once the controller has made one.
    pub(super) fn watch(
        client: &Client,
        namespace: &str,
        name: &str,
        changed: Arc<Notify>,
    ) -> Mirror<Option<Key>> {
        let target = Target { only_name: Some(name.into()), ..Target::new(secrets(), namespace) };
        Mirror::start(client, target, Key::in_secret, changed)
    }

    pub(super) fn seal(&self, subject: &str, content: &[u8]) -> Option<String> {
        let (nonce, mut sealed) = (random::<NONCE_LEN>()?, content.to_vec());
        let once = Nonce::assume_unique_for_key(nonce);
        self.cipher()?.seal_in_place_append_tag(once, Aad::from(subject), &mut sealed).ok()?;
        Some(BASE64_STANDARD.encode([&nonce[..], &sealed].concat()))
    }

    /// The content, if `proof` was sealed with this key and about `subject`.
    pub(super) fn open(&self, subject: &str, proof: &str) -> Option<Vec<u8>> {
        let mut bytes = BASE64_STANDARD.decode(proof).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let once = Nonce::assume_unique_for_key(*nonce);
        Some(self.cipher()?.open_in_place(once, Aad::from(subject), sealed).ok()?.to_vec())
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.0).ok().map(LessSafeKey::new)
    }
}

pub(super) fn secrets() -> ApiResource {
    api::resource("v1", "Secret", "secrets")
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
        let key = Key([1; 32]);
        let proof = key.seal("one", b"hunter2").unwrap();
        assert_eq!(key.open("one", &proof).unwrap(), b"hunter2");
        assert_eq!(key.open("another", &proof), None);
        assert_eq!(Key([2; 32]).open("one", &proof), None);

        let mut bytes = BASE64_STANDARD.decode(&proof).unwrap();
        assert!(!bytes.windows(7).any(|part| part == b"hunter2"));
        bytes[NONCE_LEN] ^= 1;
        for altered in [BASE64_STANDARD.encode(bytes).as_str(), "", "AAAA", "no base64"] {
            assert_eq!(key.open("one", altered), None);
        }
    }
}
