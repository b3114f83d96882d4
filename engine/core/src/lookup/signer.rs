//! Who must have signed an image. Whoever answers the lookup does the cryptography, by a [`Trust`].
//! Identities and annotations are compared here, so tests and replays compare them too.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use celgate_cel::Value;
use regex_automata::meta::Regex;
use serde::Serialize;

use super::Object;
use crate::document::{at, text};

/// One key, or the identities of a keyless attestor.
#[derive(Clone)]
pub struct Signer {
    /// The attestor's name, by which a test may refer to its key.
    pub(crate) name: String,
    /// What a signature is verified against.
    pub trust: Arc<Trust>,
    /// A keyless signature must have one of them.
    pub(crate) identities: Vec<Identity>,
    pub(crate) extensions: Vec<(String, String)>,
    pub(crate) annotations: Vec<(String, String)>,
}

/// What a signature is verified against, and where it is stored. Keys and certificates are DER in
/// base64. A part that is empty has its default.
///
/// The journal hashes this as JSON, so a new field must be left out while it has its default.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Trust {
    /// A public key.
    pub key: String,
    /// A certificate that holds the public key. With neither, signatures must be keyless.
    pub certificate: String,
    /// Sigstore's trusted root, as JSON.
    pub trusted_root: String,
    /// In the place of the trusted root's certificate authorities.
    pub roots: Vec<String>,
    /// In the place of the keys of its transparency logs.
    pub log_keys: Vec<String>,
    /// In the place of the keys of its certificate transparency logs.
    pub ct_log_keys: Vec<String>,
    /// Whether a signature needs no entry in a transparency log.
    pub ignores_log: bool,
    /// Whether a certificate needs no timestamp of a certificate transparency log.
    pub ignores_sct: bool,
    /// The repository that holds the signatures, if that is not the image's own.
    pub repository: String,
    /// What the tags of signatures start with.
    pub tag_prefix: String,
}

/// Each pattern must match. Neither list is empty.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) subject: Vec<Pattern>,
    pub(crate) issuer: Vec<Pattern>,
}

#[derive(Clone)]
pub(crate) enum Pattern {
    Exact(String),
    /// It may match anywhere, as in cosign.
    RegExp(Regex),
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        match self {
            Pattern::Exact(wanted) => wanted == text,
            Pattern::RegExp(regex) => regex.is_match(text),
        }
    }
}

impl Trust {
    /// Whether signatures are made with a short-lived certificate rather than a key.
    pub fn is_keyless(&self) -> bool {
        self.key.is_empty() && self.certificate.is_empty()
    }
}

impl Signer {
    /// Whether an answer to [`ImageQuestion::Signatures`](super::ImageQuestion::Signatures) has a
    /// signature of this signer.
    pub fn has_signed(&self, answer: &Object) -> bool {
        self.own(answer.value()).next().is_some()
    }

    /// This signer's signatures in `answer`.
    pub(crate) fn own<'a>(&self, answer: Value<'a>) -> impl Iterator<Item = Value<'a>> {
        signatures(answer).filter(|it| self.is_by_identity(*it) && self.lacks(*it).is_none())
    }

    /// Why `answer` has none of this signer's signatures, as a phrase that follows the image's name.
    pub(crate) fn reason(&self, answer: Value<'_>) -> String {
        let mut by_identity = signatures(answer).filter(|it| self.is_by_identity(*it));
        match (by_identity.find_map(|it| self.lacks(it)), signatures(answer).last()) {
            (Some(lacking), _) => format!("has a signature without the required {lacking}"),
            (None, Some(other)) => format!(
                "is signed by another signer: {} from {}",
                text(other, "subject"),
                text(other, "issuer")
            ),
            (None, None) => text(answer, "reason").to_owned(),
        }
    }

    fn is_by_identity(&self, signature: Value<'_>) -> bool {
        let has = |patterns: &[Pattern], key| {
            let found = signature.field(key).and_then(Value::as_str);
            found.is_some_and(|found| patterns.iter().all(|it| it.matches(found)))
        };
        let matches = |it: &Identity| has(&it.subject, "subject") && has(&it.issuer, "issuer");
        !self.trust.is_keyless() || self.identities.iter().any(matches)
    }

    /// The first annotation or certificate extension that `signature` does not have.
    fn lacks(&self, signature: Value<'_>) -> Option<String> {
        let lists = [
            ("annotation", "annotations", &self.annotations),
            ("extension", "extensions", &self.extensions),
        ];
        lists.into_iter().find_map(|(what, field, wanted)| {
            let is_absent = |(key, value): &&(String, String)| {
                at(signature, &[field, key]).as_str() != Some(value)
            };
            wanted.iter().find(is_absent).map(|(key, _)| format!("{what} {key}"))
        })
    }
}

fn signatures(answer: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    at(answer, &["signatures"]).as_list().unwrap_or_default().iter().copied()
}

/// The base64 of each block with this label. `None` if there is none, or one is malformed.
///
/// A PEM parser would refuse the line breaks that YAML has folded into spaces.
pub fn pem_blocks(label: &str, pem: &str) -> Option<Vec<String>> {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} {label}-----"));
    let blocks = pem.split(&begin).skip(1).map(|rest| {
        let block = String::from_iter(rest.split_once(&end)?.0.split_whitespace());
        STANDARD.decode(&block).is_ok_and(|der| !der.is_empty()).then_some(block)
    });
    blocks.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}
