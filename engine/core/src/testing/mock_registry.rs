//! Answers questions about images from what a test declares. Nothing is signed for real, so a test
//! shows what a policy does with a signature, and not that one verifies.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::lookup::{LookupError, Signer, pem_blocks};
use crate::policy::image_name;

/// By image, as manifests write it.
#[derive(Default)]
pub(super) struct MockRegistry(pub(super) BTreeMap<String, MockImage>);

/// What a registry holds for one image. With no fields, it is unsigned.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MockImage {
    /// What its tag stands for, as sha256:…. By default a digest is made up.
    digest: Option<String>,
    /// Its signatures, and its attestations.
    signatures: Vec<MockSignature>,
    /// Makes the registry fail, with this error.
    error: Option<String>,
}

/// A signature that verifies. It has a `key`, or a `subject` and an `issuer`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct MockSignature {
    /// The name of the attestor whose key made it, or that key or its certificate as PEM.
    key: Option<String>,
    subject: Option<String>,
    issuer: Option<String>,
    /// The extensions of a keyless signature's certificate, such as githubWorkflowRepository.
    extensions: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    /// Makes it an attestation of this type.
    predicate_type: Option<String>,
    /// What the attestation says.
    predicate: Option<Value>,
}

impl MockImage {
    fn digest(&self, reference: &str) -> String {
        let written = reference.split_once('@').map(|(_, digest)| digest);
        written.or(self.digest.as_deref()).map(str::to_owned).unwrap_or_else(|| {
            let mut hasher = DefaultHasher::new();
            reference.hash(&mut hasher);
            format!("sha256:{:064x}", hasher.finish())
        })
    }

    fn available(&self) -> Result<&MockImage, LookupError> {
        self.error.clone().map_or(Ok(self), |error| Err(LookupError::Failed(error)))
    }
}

impl MockSignature {
    fn verifies_for(&self, signer: &Signer) -> bool {
        let Some(key) = &self.key else { return signer.trust.is_keyless() };
        let has = |label, wanted| pem_blocks(label, key).is_some_and(|all| all.contains(wanted));
        !signer.trust.is_keyless()
            && (*key == signer.name
                || has("PUBLIC KEY", &signer.trust.key)
                || has("CERTIFICATE", &signer.trust.certificate))
    }
}

impl MockRegistry {
    pub(super) fn digest(&self, reference: &str) -> Option<Result<Value, LookupError>> {
        Some(self.0.get(reference)?.available().map(|it| it.digest(reference).into()))
    }

    /// `reference` has a digest.
    pub(super) fn signatures(
        &self,
        reference: &str,
        signer: &Signer,
        predicate_type: Option<&str>,
    ) -> Option<Result<Value, LookupError>> {
        let (name, digest) = reference.split_once('@')?;
        let is_it = |(own, image): &(&String, &MockImage)| {
            image_name(own) == name && image.digest(own) == digest
        };
        let (_, image) = self.0.iter().find(is_it)?;
        let of_type =
            image.signatures.iter().filter(|it| it.predicate_type.as_deref() == predicate_type);
        let reason = match (of_type.clone().next(), predicate_type) {
            (Some(_), _) => "is signed by another signer".to_owned(),
            (None, None) => "is unsigned".to_owned(),
            (None, Some(wanted)) => format!("has no attestation of the type {wanted}"),
        };
        let signatures = of_type.filter(|it| it.verifies_for(signer)).map(|it| {
            let mut signature = json!({
                "subject": it.subject, "issuer": it.issuer,
                "extensions": it.extensions, "annotations": it.annotations,
            });
            if predicate_type.is_some() {
                signature["statement"] = json!({
                    "_type": "https://in-toto.io/Statement/v1",
                    "subject": [{"name": name, "digest": {"sha256": digest.trim_start_matches("sha256:")}}],
                    "predicateType": predicate_type,
                    "predicate": it.predicate.clone().unwrap_or(json!({})),
                });
            }
            signature
        });
        let answer = json!({"signatures": Value::from_iter(signatures), "reason": reason});
        Some(image.available().map(|_| answer))
    }
}
