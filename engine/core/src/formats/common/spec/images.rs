//! The fields of an ImageValidatingPolicy, which our ValidatingPolicy has too.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Anything;

/// Selects images, by one of its two fields.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ImageReference {
    /// A pattern with `*` and `?`, such as ghcr.io/acme/*.
    pub(crate) glob: String,
    /// CEL that is true for the image `ref`.
    pub(crate) expression: String,
}

/// Someone whose signature a rule can ask about.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attestor {
    /// Rules write `attestors.NAME`.
    pub(crate) name: String,
    pub(crate) cosign: Option<Cosign>,
    /// Unsupported.
    pub(crate) notary: Option<Anything>,
}

/// A signer who uses cosign. It has one of `key`, `certificate` and `keyless`.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Cosign {
    pub(crate) key: Option<Key>,
    pub(crate) certificate: Option<Certificate>,
    pub(crate) keyless: Option<Keyless>,
    /// Annotations that the signature must have.
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) source: SignatureSource,
    pub(crate) ctlog: TransparencyLog,
    /// Sigstore's trusted root as JSON, in the place of the one that celgate was given.
    pub(crate) trusted_root: StringOrExpression,
    /// Unsupported: give `trustedRoot`.
    pub(crate) tuf: Option<Anything>,
}

/// A public key.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Key {
    /// The key as PEM. Of several keys, one is enough.
    pub(crate) data: String,
    /// CEL that gives `data`.
    pub(crate) expression: String,
    /// Unsupported: give the public key itself.
    pub(crate) kms: String,
    /// It must be sha256, which is the default.
    pub(crate) hash_algorithm: String,
}

/// A certificate that holds the public key.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Certificate {
    /// The certificate as PEM.
    pub(crate) cert: StringOrExpression,
    /// Unsupported.
    pub(crate) cert_chain: StringOrExpression,
}

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StringOrExpression {
    pub(crate) value: String,
    /// CEL that gives `value`.
    pub(crate) expression: String,
}

/// A signer with a short-lived certificate from Fulcio.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Keyless {
    /// The certificate must be for one of them.
    pub(crate) identities: Vec<Identity>,
    /// PEM certificates to trust, in the place of the trusted root's authorities.
    pub(crate) roots: String,
    /// Extensions that the certificate must have, such as githubWorkflowRepository.
    pub(crate) additional_extensions: BTreeMap<String, String>,
}

/// A subject and an issuer. Both must be given, and both must match.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Identity {
    pub(crate) subject: String,
    /// It may match anywhere in the subject, so anchor it with `^` and `$`.
    pub(crate) subject_reg_exp: String,
    /// CEL that gives `subject`.
    pub(crate) subject_expression: String,
    pub(crate) issuer: String,
    pub(crate) issuer_reg_exp: String,
}

/// Where signatures are stored. By default they are beside the image.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SignatureSource {
    pub(crate) repository: String,
    pub(crate) tag_prefix: String,
    /// They are added to `credentials.secrets`.
    #[serde(rename = "PullSecrets")]
    pub(crate) pull_secrets: Vec<SecretName>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretName {
    pub(crate) name: String,
}

/// The transparency logs.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct TransparencyLog {
    /// It has no effect, since an entry is verified offline.
    pub(crate) url: String,
    /// A PEM key, in the place of those of the trusted root's transparency logs.
    pub(crate) rekor_pub_key: String,
    /// A PEM key, in the place of those of its certificate transparency logs.
    pub(crate) ct_log_pub_key: String,
    /// Unsupported: give `trustedRoot`.
    pub(crate) tsa_cert_chain: String,
    /// Accepts a signature that is in no transparency log.
    pub(crate) insecure_ignore_tlog: bool,
    /// Accepts a certificate that is in no certificate transparency log.
    #[serde(rename = "insecureIgnoreSCT")]
    pub(crate) insecure_ignore_sct: bool,
}

/// A kind of signed statement about an image.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attestation {
    /// Rules write `attestations.NAME`.
    pub(crate) name: String,
    pub(crate) intoto: Option<InToto>,
    /// Unsupported.
    pub(crate) referrer: Option<Anything>,
}

/// An in-toto statement.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct InToto {
    /// Its predicate type.
    pub(crate) r#type: String,
}

/// How to log in to registries, beside Docker's configuration.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Credentials {
    /// Secrets of the type kubernetes.io/dockerconfigjson, in celgate's namespace.
    pub(crate) secrets: Vec<String>,
    /// It may hold only `default`, which is Docker's configuration.
    pub(crate) providers: Vec<String>,
    /// It has no effect: only a registry on loopback is reached without TLS.
    pub(crate) allow_insecure_registry: bool,
}

/// What is demanded of the images beside the validations. Each is on by default.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ValidationConfigurations {
    /// Adds to each tag the digest that it stands for.
    pub(crate) mutate_digest: Option<bool>,
    /// Refuses an image that has no digest.
    pub(crate) verify_digest: Option<bool>,
    /// Refuses an image whose signature or attestation no policy has verified.
    pub(crate) required: Option<bool>,
}
