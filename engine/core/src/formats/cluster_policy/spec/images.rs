//! A rule's `verifyImages` and `imageExtractors`, as they are written.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Deny, FailureAction, Free};
use crate::formats::common::spec::images::Credentials;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ImageVerification {
    pub(crate) r#type: Option<VerificationType>,
    pub(crate) failure_action: Option<FailureAction>,
    pub(crate) image_references: Vec<String>,
    pub(crate) skip_image_references: Vec<String>,
    pub(crate) attestors: Vec<AttestorSet>,
    pub(crate) attestations: Vec<Attestation>,
    pub(crate) validate: Validate,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) repository: String,
    pub(crate) mutate_digest: Option<bool>,
    pub(crate) verify_digest: Option<bool>,
    pub(crate) required: Option<bool>,
    pub(crate) use_cache: Option<bool>,
    #[serde(rename = "cosignOCI11")]
    pub(crate) cosign_oci11: bool,
    pub(crate) image_registry_credentials: Credentials,
    // Kyverno's older way to write one image reference and one attestor.
    pub(crate) image: String,
    pub(crate) key: String,
    pub(crate) roots: String,
    pub(crate) subject: String,
    pub(crate) issuer: String,
    pub(crate) additional_extensions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum VerificationType {
    Cosign,
    SigstoreBundle,
    Notary,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Validate {
    pub(crate) message: String,
    pub(crate) deny: Option<Deny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AttestorSet {
    pub(crate) count: usize,
    pub(crate) entries: Vec<Attestor>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Attestor {
    pub(crate) keys: Option<Keys>,
    pub(crate) certificates: Option<Certificates>,
    pub(crate) keyless: Option<Keyless>,
    pub(crate) attestor: Option<AttestorSet>,
    pub(crate) annotations: Option<BTreeMap<String, String>>,
    pub(crate) repository: String,
    pub(crate) signature_algorithm: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Keys {
    pub(crate) public_keys: String,
    pub(crate) signature_algorithm: String,
    pub(crate) kms: String,
    pub(crate) secret: Option<SecretReference>,
    pub(crate) rekor: Rekor,
    pub(crate) ctlog: CtLog,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretReference {
    pub(crate) name: String,
    pub(crate) namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Certificates {
    pub(crate) cert: String,
    pub(crate) cert_chain: String,
    pub(crate) rekor: Rekor,
    pub(crate) ctlog: CtLog,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Keyless {
    pub(crate) subject: String,
    pub(crate) subject_reg_exp: String,
    pub(crate) issuer: String,
    pub(crate) issuer_reg_exp: String,
    pub(crate) roots: String,
    pub(crate) additional_extensions: BTreeMap<String, String>,
    pub(crate) rekor: Rekor,
    pub(crate) ctlog: CtLog,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Rekor {
    url: String,
    pub(crate) pubkey: String,
    pub(crate) ignore_tlog: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CtLog {
    #[serde(rename = "ignoreSCT")]
    pub(crate) ignore_sct: bool,
    pub(crate) pubkey: String,
    pub(crate) tsa_cert_chain: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Attestation {
    pub(crate) name: String,
    pub(crate) r#type: String,
    pub(crate) predicate_type: String,
    pub(crate) attestors: Vec<AttestorSet>,
    conditions: Option<Vec<Free>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ImageExtractor {
    pub(crate) path: String,
    pub(crate) value: String,
    pub(crate) jmes_path: String,
    name: String,
    key: String,
}
