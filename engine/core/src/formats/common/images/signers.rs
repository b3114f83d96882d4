//! An attestor's `cosign` as the signers that it stands for.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use celgate_cel::Program;
use celgate_types::{ImageGrammar, ImageRef};
use regex_automata::meta::Regex;
use serde_json::Value as Json;

use crate::formats::common::spec::images::{self as written, Cosign};
use crate::lookup::{Identity, Pattern, Signer, Trust, pem_blocks};
use crate::policy::{Signers, image_name};

/// The object identifiers of P-256, P-384, RSA and Ed25519, as DER has them.
const KEY_ALGORITHMS: [&[u8]; 4] = [
    b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07",
    b"\x06\x05\x2b\x81\x04\x00\x22",
    b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01",
    b"\x06\x03\x2b\x65\x70",
];

/// The extensions that cosign knows by name, with the last part of their object identifiers.
const EXTENSIONS: [(&str, u8); 6] = [
    ("oidcIssuer", 1),
    ("githubWorkflowTrigger", 2),
    ("githubWorkflowSha", 3),
    ("githubWorkflowName", 4),
    ("githubWorkflowRepository", 5),
    ("githubWorkflowRef", 6),
];

/// The signers of `cosign`, which is a [`Cosign`] as JSON. Each of `computed` gives the string at a
/// JSON pointer, and `finish` sees the whole afterwards.
///
/// No error quotes a value, since a computed one may come from a Secret.
pub(crate) fn signers(
    name: &str,
    cosign: Json,
    computed: Vec<(String, Program)>,
    finish: fn(&mut Json),
) -> Result<Signers, String> {
    check_shape(&decode(cosign.clone())?)?;
    let (pointers, programs): (Vec<_>, Vec<_>) = computed.into_iter().unzip();
    let name = name.to_owned();
    let make = move |values: &[&str]| {
        let mut cosign = cosign.clone();
        for (pointer, value) in pointers.iter().zip(values) {
            // An empty part would count as left out, and so demand less.
            if value.is_empty() {
                return Err("an expression gives an empty string".to_owned());
            }
            cosign.pointer_mut(pointer).into_iter().for_each(|part| *part = (*value).into());
        }
        finish(&mut cosign);
        of_cosign(&name, decode(cosign)?)
    };
    match programs.is_empty() {
        true => make(&[]).map(Signers::Fixed),
        false => Ok(Signers::Computed(programs, Box::new(make))),
    }
}

fn decode(cosign: Json) -> Result<Cosign, String> {
    serde_json::from_value(cosign).map_err(|_| "it is malformed".to_owned())
}

fn check_shape(cosign: &Cosign) -> Result<(), &'static str> {
    let is_partial = |it: &written::Identity| {
        it.subject.is_empty() && it.subject_reg_exp.is_empty()
            || it.issuer.is_empty() && it.issuer_reg_exp.is_empty()
    };
    match (&cosign.key, &cosign.certificate, &cosign.keyless) {
        (Some(_), None, None) | (None, Some(_), None) => Ok(()),
        (None, None, Some(keyless)) if keyless.identities.is_empty() => Err("it has no identity"),
        (None, None, Some(keyless)) if keyless.identities.iter().any(is_partial) => {
            Err("an identity must have both a subject and an issuer")
        }
        (None, None, Some(_)) => Ok(()),
        _ => Err("it must have one of `key`, `certificate` and `keyless`"),
    }
}

fn of_cosign(name: &str, cosign: Cosign) -> Result<Vec<Signer>, String> {
    let Cosign { key, certificate, keyless, annotations, source, ctlog, trusted_root, .. } = cosign;
    let keyless = keyless.unwrap_or_default();
    let optional = |what, label, pem: &str| match pem {
        "" => Ok(Vec::new()),
        pem => blocks(what, label, pem),
    };
    let is_repository = |text: &str| {
        ImageRef::parse(text, ImageGrammar::Kyverno).is_ok() && image_name(text) == text
    };
    if !source.repository.is_empty() && !is_repository(&source.repository) {
        return Err("its repository must be an image's name, with no tag or digest".to_owned());
    } else if source
        .tag_prefix
        .contains(|it: char| !it.is_ascii_alphanumeric() && !"_.-".contains(it))
    {
        return Err("its `tagPrefix` cannot start a tag".to_owned());
    } else if !trusted_root.value.is_empty() && trusted_root.value.parse::<Json>().is_err() {
        return Err("its `trustedRoot` is not JSON".to_owned());
    }
    let trust = Trust {
        trusted_root: trusted_root.value,
        roots: optional("its `roots`", "CERTIFICATE", &keyless.roots)?,
        log_keys: optional("the key of its transparency log", "PUBLIC KEY", &ctlog.rekor_pub_key)?,
        ct_log_keys: optional("the key of its CT log", "PUBLIC KEY", &ctlog.ct_log_pub_key)?,
        ignores_log: ctlog.insecure_ignore_tlog,
        ignores_sct: ctlog.insecure_ignore_sct,
        repository: source.repository,
        tag_prefix: source.tag_prefix,
        ..Trust::default()
    };
    let trusts = match (key, certificate) {
        (Some(key), _) => {
            let keys = signing_keys("its key", "PUBLIC KEY", &key.data)?.into_iter();
            keys.map(|key| Trust { key, ..trust.clone() }).collect()
        }
        (_, Some(written)) => {
            let certificates = signing_keys("its certificate", "CERTIFICATE", &written.cert.value)?;
            // The others would be its authorities, which have not signed the image.
            let leaf = certificates.into_iter().take(1);
            leaf.map(|certificate| Trust { certificate, ..trust.clone() }).collect()
        }
        (None, None) => vec![trust],
    };
    let identities = keyless.identities.iter().map(identity).collect::<Result<Vec<_>, _>>()?;
    let extensions = keyless.additional_extensions.into_iter().map(extension);
    let extensions = extensions.collect::<Result<Vec<_>, _>>()?;
    let signer = |trust| Signer {
        name: name.to_owned(),
        trust: Arc::new(trust),
        identities: identities.clone(),
        extensions: extensions.clone(),
        annotations: annotations.clone().into_iter().collect(),
    };
    Ok(trusts.into_iter().map(signer).collect())
}

fn blocks(what: &str, label: &str, pem: &str) -> Result<Vec<String>, String> {
    pem_blocks(label, pem)
        .ok_or_else(|| format!("{what} must be PEM, from `-----BEGIN {label}-----`"))
}

fn signing_keys(what: &str, label: &str, pem: &str) -> Result<Vec<String>, String> {
    let all = blocks(what, label, pem)?;
    let is_supported = |block: &String| {
        let der = STANDARD.decode(block).unwrap_or_default();
        KEY_ALGORITHMS.iter().any(|it| memchr::memmem::find(&der, it).is_some())
    };
    match all.iter().all(is_supported) {
        true => Ok(all),
        false => Err(format!("{what} must be for ECDSA on P-256 or P-384, RSA or Ed25519")),
    }
}

fn identity(written: &written::Identity) -> Result<Identity, String> {
    let patterns = |field: &str, exact: &str, expression: &str| {
        let invalid = |_| format!("its `{field}RegExp` is no regular expression");
        let regex = (!expression.is_empty()).then(|| Regex::new(expression).map_err(invalid));
        let regex = regex.transpose()?;
        let exact = (!exact.is_empty()).then(|| Pattern::Exact(exact.to_owned()));
        Ok::<_, String>(exact.into_iter().chain(regex.map(Pattern::RegExp)).collect())
    };
    Ok(Identity {
        subject: patterns("subject", &written.subject, &written.subject_reg_exp)?,
        issuer: patterns("issuer", &written.issuer, &written.issuer_reg_exp)?,
    })
}

/// An extension is written by its name or by its object identifier.
fn extension((key, value): (String, String)) -> Result<(String, String), String> {
    let is_it =
        |(name, arc): &(&str, u8)| key == *name || key == format!("1.3.6.1.4.1.57264.1.{arc}");
    match EXTENSIONS.into_iter().find(is_it) {
        Some((name, _)) => Ok((name.to_owned(), value)),
        None => Err(format!(
            "its extension {key} is none of {}",
            EXTENSIONS.map(|(name, _)| name).join(", ")
        )),
    }
}
