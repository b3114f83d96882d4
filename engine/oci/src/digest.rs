//! Content digests, such as `sha256:…`.

use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::Error;

type Algorithm = fn(&[u8]) -> String;

pub(crate) fn sha256(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

/// The function that computes digests like `digest`. A digest that has one is safe to put in a URL.
pub(crate) fn algorithm_of(digest: &str) -> Result<Algorithm, Error> {
    let parts =
        digest.split_once(':').filter(|(_, hex)| hex.bytes().all(|b| b.is_ascii_hexdigit()));
    match parts {
        Some(("sha256", _)) => Ok(sha256),
        Some(("sha384", _)) => {
            Ok(|content| format!("sha384:{}", hex::encode(Sha384::digest(content))))
        }
        Some(("sha512", _)) => {
            Ok(|content| format!("sha512:{}", hex::encode(Sha512::digest(content))))
        }
        _ => Err(Error::UnsupportedDigest),
    }
}

pub(crate) fn verify(expected: &str, actual: &str) -> Result<(), Error> {
    if expected == actual {
        return Ok(());
    }
    Err(Error::DigestMismatch { expected: expected.to_owned(), actual: actual.to_owned() })
}
