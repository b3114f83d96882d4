//! The attestors of `verifyImages`, each in the form that an ImageValidatingPolicy gives it.

use std::collections::BTreeMap;

use celgate_cel::Path;
use celgate_types::Glob;
use serde_json::{Value as Json, json};

use super::limits::check_depth;
use super::{Query, RuleError};
use crate::codegen::{Expr, call, literal};
use crate::formats::cluster_policy::spec::images::{self as written, CtLog, Rekor};
use crate::formats::common::images::{NO_CHAIN, NO_KMS, ONLY_SHA256, USE_TRUSTED_ROOT};

const END_OF_KEY: &str = "-----END PUBLIC KEY-----";

pub(crate) struct Attestor {
    pub(crate) name: String,
    pub(crate) path: Path,
    pub(crate) cosign: Json,
    /// The parts of `cosign` that each request gives, by their JSON pointers.
    pub(crate) computed: Vec<(String, Computed)>,
    /// Whether, if a computed key turns out to be several, each must have signed.
    pub(crate) needs_all_keys: bool,
}

pub(crate) enum Computed {
    Text(Query),
    /// The `cosign.pub` of a Secret.
    Secret {
        namespace: Query,
        name: Query,
    },
}

impl Computed {
    /// The CEL for a [`Computed::Secret`], from the last arguments of `resource.Get`.
    pub(crate) fn key_in_secret(secret: Vec<Expr>) -> Expr {
        let secret =
            call("resource.Get", [vec![literal("v1"), literal("secrets")], secret].concat());
        let encoded = secret.field("data").select(literal("cosign.pub"), false);
        call("string", [call("base64.decode", [encoded])])
    }
}

/// `count` of its members must have signed.
#[derive(Clone)]
pub(crate) struct AttestorSet {
    pub(crate) count: usize,
    pub(crate) names: Vec<String>,
    pub(crate) nested: Vec<AttestorSet>,
}

impl AttestorSet {
    /// The names of all its attestors, if each of them must have signed.
    pub(super) fn needed(&self) -> Option<Vec<String>> {
        let nested = self.nested.iter().map(AttestorSet::needed).collect::<Option<Vec<_>>>()?;
        (self.count == self.names.len() + self.nested.len())
            .then(|| [self.names.clone(), nested.concat()].concat())
    }
}

/// Gathers the attestors of one item of `verifyImages`.
pub(super) struct AttestorReader<'w> {
    pub(super) item: &'w written::ImageVerification,
    pub(super) attestors: Vec<Attestor>,
    /// The first part that celgate cannot honour.
    pub(super) unsupported: Option<RuleError>,
}

impl AttestorReader<'_> {
    pub(super) fn sets(
        &mut self,
        written: &[written::AttestorSet],
        path: &Path,
    ) -> Result<Vec<AttestorSet>, RuleError> {
        written.iter().enumerate().map(|(index, set)| self.set(set, &path.index(index))).collect()
    }

    pub(super) fn set(
        &mut self,
        written: &written::AttestorSet,
        path: &Path,
    ) -> Result<AttestorSet, RuleError> {
        check_depth(path)?;
        let (mut names, mut nested) = (Vec::new(), Vec::new());
        for (index, entry) in written.entries.iter().enumerate() {
            let path = path.key("entries").index(index);
            let start = self.attestors.len();
            match (&entry.keys, &entry.certificates, &entry.keyless, &entry.attestor) {
                (Some(keys), None, None, None) => self.keys(entry, keys, &path)?,
                (None, Some(certificates), None, None) => {
                    let path = path.key("certificates");
                    self.refuse(!certificates.cert_chain.is_empty(), &path, "certChain", NO_CHAIN);
                    let cosign = json!({"certificate": {"cert": {"value": certificates.cert}}});
                    self.add(entry, cosign, (&certificates.rekor, &certificates.ctlog), path)?;
                }
                (None, None, Some(keyless), None) => {
                    let cosign = json!({"keyless": {
                        "identities": [{
                            "subject": keyless.subject, "subjectRegExp": keyless.subject_reg_exp,
                            "issuer": keyless.issuer, "issuerRegExp": keyless.issuer_reg_exp,
                        }],
                        "roots": or(&keyless.roots, &self.item.roots),
                        "additionalExtensions": keyless.additional_extensions,
                    }});
                    self.add(entry, cosign, (&keyless.rekor, &keyless.ctlog), path.key("keyless"))?;
                }
                (None, None, None, Some(set)) => {
                    nested.push(self.set(set, &path.key("attestor"))?);
                    continue;
                }
                _ => {
                    let problem =
                        "must have one of `keys`, `certificates`, `keyless` and `attestor`";
                    return Err(RuleError::invalid(&path, problem));
                }
            }
            for attestor in &mut self.attestors[start..] {
                attestor.needs_all_keys = written.count != 1;
                names.push(attestor.name.clone());
            }
        }
        match (written.count, names.len() + nested.len()) {
            (_, 0) => Err(RuleError::invalid(&path.key("entries"), "must have at least one item")),
            (count, all) if count > all => {
                Err(RuleError::invalid(&path.key("count"), "is more than there are entries"))
            }
            (count, all) => {
                Ok(AttestorSet { count: if count == 0 { all } else { count }, names, nested })
            }
        }
    }

    fn refuse(&mut self, is_set: bool, path: &Path, field: &str, problem: &str) {
        if is_set && self.unsupported.is_none() {
            self.unsupported = Some(RuleError::unsupported(&path.key(field), problem));
        }
    }

    /// Each of several keys counts as an entry of its own.
    fn keys(
        &mut self,
        entry: &written::Attestor,
        keys: &written::Keys,
        path: &Path,
    ) -> Result<(), RuleError> {
        let is_other = |algorithm: &str| !matches!(algorithm, "" | "sha256");
        self.refuse(is_other(&entry.signature_algorithm), path, "signatureAlgorithm", ONLY_SHA256);
        let path = path.key("keys");
        self.refuse(is_other(&keys.signature_algorithm), &path, "signatureAlgorithm", ONLY_SHA256);
        let (field, text) = match keys.public_keys.trim() {
            "" => ("kms", keys.kms.trim()),
            text => ("publicKeys", text),
        };
        let by_uri = text.strip_prefix("k8s://").and_then(|it| it.split_once('/'));
        let by_name = keys.secret.as_ref().filter(|_| keys.public_keys.is_empty());
        let secret = by_name.map(|it| (&*it.namespace, &*it.name)).or(by_uri);
        self.refuse(secret.is_none() && text.contains("://"), &path, field, NO_KMS);
        let each = match secret {
            None if text.matches(END_OF_KEY).count() > 1 && !text.contains("{{") => {
                text.split_inclusive(END_OF_KEY).map(str::trim).collect()
            }
            None => vec![text],
            Some(_) => vec!["from a Secret"],
        };
        for key in each {
            self.add(
                entry,
                json!({"key": {"data": key}}),
                (&keys.rekor, &keys.ctlog),
                path.clone(),
            )?;
        }
        if let Some(((namespace, name), attestor)) = secret.zip(self.attestors.last_mut()) {
            let (namespace, name) =
                (Query::of_text(namespace, &path)?, Query::of_text(name, &path)?);
            attestor.computed.push(("/key/data".to_owned(), Computed::Secret { namespace, name }));
        }
        Ok(())
    }

    fn add(
        &mut self,
        entry: &written::Attestor,
        mut cosign: Json,
        (rekor, ctlog): (&Rekor, &CtLog),
        path: Path,
    ) -> Result<(), RuleError> {
        let has_chain = !ctlog.tsa_cert_chain.is_empty();
        self.refuse(has_chain, &path.key("ctlog"), "tsaCertChain", USE_TRUSTED_ROOT);
        let annotations: &BTreeMap<_, _> =
            entry.annotations.as_ref().unwrap_or(&self.item.annotations);
        cosign["annotations"] = json!(annotations);
        cosign["source"] = json!({"repository": or(&entry.repository, &self.item.repository)});
        cosign["ctlog"] = json!({
            "rekorPubKey": rekor.pubkey,
            "ctLogPubKey": ctlog.pubkey,
            "insecureIgnoreTlog": rekor.ignore_tlog,
            "insecureIgnoreSCT": ctlog.ignore_sct,
        });
        let mut computed = Vec::new();
        find_variables(&cosign, String::new(), &path, &mut computed)?;
        let name = format!("signer{}", self.attestors.len() + 1);
        self.attestors.push(Attestor { name, path, cosign, computed, needs_all_keys: false });
        Ok(())
    }
}

fn or<'t>(own: &'t str, inherited: &'t str) -> &'t str {
    if own.is_empty() { inherited } else { own }
}

fn find_variables(
    part: &Json,
    pointer: String,
    path: &Path,
    found: &mut Vec<(String, Computed)>,
) -> Result<(), RuleError> {
    let mut within = |key: &str, member| {
        let pointer = format!("{pointer}/{}", json_patch::jsonptr::Token::new(key).encoded());
        find_variables(member, pointer, path, found)
    };
    match part {
        Json::Object(fields) => fields.iter().try_for_each(|(key, member)| within(key, member)),
        Json::Array(items) => {
            items.iter().enumerate().try_for_each(|(index, item)| within(&index.to_string(), item))
        }
        Json::String(text) if text.contains("{{") => {
            Query::of_text(text, path).map(|query| found.push((pointer, Computed::Text(query))))
        }
        _ => Ok(()),
    }
}

/// A ClusterPolicy's `subject` and `issuer` may have wildcards, and an ImageValidatingPolicy's may not.
/// So one that has any becomes a regular expression, unless there is one already.
pub(crate) fn globs_to_regexps(cosign: &mut Json) {
    let Some(identity) = cosign.pointer_mut("/keyless/identities/0") else { return };
    for (exact, regexp) in [("subject", "subjectRegExp"), ("issuer", "issuerRegExp")] {
        let glob = identity[exact].as_str().unwrap_or_default();
        if !Glob::new(glob).is_exact() && identity[regexp] == "" {
            let parts = glob.chars().map(|character| match character {
                '*' => ".*".to_owned(),
                '?' => ".".to_owned(),
                other if r"\.+()|[]{}^$".contains(other) => format!(r"\{other}"),
                other => other.to_string(),
            });
            identity[regexp] = format!("^{}$", String::from_iter(parts)).into();
            identity[exact] = "".into();
        }
    }
}
