//! The authorities and logs that a verification trusts.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate::internal::Trust;
use celgate::{Diagnostic, Source};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use sigstore_verify::Verifier;
use sigstore_verify::trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};

use super::provider;

/// The root is the attestor's own, or else that in `file`, or else the one of Sigstore's public instance
/// that is built in. The attestor may replace parts of it.
pub(crate) fn verifier(trust: &Trust, file: Option<&Path>) -> Result<Verifier, String> {
    provider::install();
    let parse = |text| serde_json::from_str(text).map_err(|error| error.to_string());
    let mut root: Map<String, Value> = match (trust.trusted_root.as_str(), file) {
        ("", None) => parse(SIGSTORE_PRODUCTION_TRUSTED_ROOT)?,
        ("", Some(file)) => read(file).map_err(|error| error.to_string())?,
        (own, _) => parse(own)?,
    };
    let authority = |certificate: &String| json!({"uri": "", "certChain": {"certificates": [{"rawBytes": certificate}]}});
    let replaced = [
        ("certificateAuthorities", Vec::from_iter(trust.roots.iter().map(authority))),
        ("tlogs", trust.log_keys.iter().map(|key| log(key)).collect()),
        ("ctlogs", trust.ct_log_keys.iter().map(|key| log(key)).collect()),
    ];
    for (field, items) in replaced.into_iter().filter(|(_, items)| !items.is_empty()) {
        root.insert(field.to_owned(), items.into());
    }
    let root = TrustedRoot::from_json(&Value::Object(root).to_string());
    Verifier::new(&root.map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}

fn read(file: &Path) -> Result<Map<String, Value>, Diagnostic> {
    match &Source::read(file)?.whole_documents().into_iter().collect::<Result<Vec<_>, _>>()?[..] {
        [only] => only.decode(),
        all => Err(Diagnostic::error(format!("it holds {} documents, and not one", all.len()))),
    }
}

/// A log's identifier is the hash of its key. `keyDetails` must be there, but the key itself decides.
fn log(key: &str) -> Value {
    let identifier = Sha256::digest(STANDARD.decode(key).unwrap_or_default());
    json!({
        "baseUrl": "",
        "hashAlgorithm": "SHA2_256",
        "publicKey": {"rawBytes": key, "keyDetails": "PKIX_ECDSA_P256_SHA_256"},
        "logId": {"keyId": STANDARD.encode(identifier)},
    })
}
