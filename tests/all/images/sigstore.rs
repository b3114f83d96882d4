//! A certificate authority, a transparency log and a certificate transparency log of the test's own.
//! The tests have cosign verify what they make.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData, SanType, SigningKey,
    date_time_ymd,
};
use sha2::{Digest, Sha256};

use super::*;

pub(super) const SIGNATURE: &str = "https://sigstore.dev/cosign/sign/v1";
const STATEMENT: &str = "application/vnd.in-toto+json";
/// Noon on 2024-06-01, the one day on which signers' certificates are valid.
pub(super) const SIGNED_AT: u64 = 1_717_243_200;

pub(super) struct Sigstore {
    pub(super) authority: CertifiedIssuer<'static, KeyPair>,
    pub(super) log: KeyPair,
    pub(super) ct_log: KeyPair,
    /// When the log says that it made an entry.
    pub(super) time: u64,
}

pub(super) struct Signer {
    pub(super) key: KeyPair,
    pub(super) certificate: Option<rcgen::Certificate>,
}

pub(super) fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn log_id(key: &KeyPair) -> Vec<u8> {
    Sha256::digest(key.subject_public_key_info()).to_vec()
}

/// `bytes`, after their length in `width` bytes, as TLS writes them.
fn sized(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes()[4 - width..], bytes].concat()
}

fn hash(bytes: impl AsRef<[u8]>) -> Value {
    json!({"algorithm": "sha256", "value": digest(bytes)[7..]})
}

impl Signer {
    fn pem(&self) -> String {
        self.certificate.as_ref().map_or(self.key.public_key_pem(), rcgen::Certificate::pem)
    }

    /// A signed statement, and the body of its log entry.
    fn envelope(&self, digest: &str, predicate_type: &str) -> (Value, Value) {
        let statement = json!({
            "_type": "https://in-toto.io/Statement/v1", "predicate": {}, "predicateType": predicate_type,
            "subject": [{"name": "app", "digest": {"sha256": digest[7..]}}],
        })
        .to_string();
        let signed =
            format!("DSSEv1 {} {STATEMENT} {} {statement}", STATEMENT.len(), statement.len());
        let signature = base64(self.key.sign(signed.as_bytes()).unwrap());
        let envelope = json!({"payload": base64(&statement), "payloadType": STATEMENT, "signatures": [{"sig": signature}]});
        let body = json!({"apiVersion": "0.0.1", "kind": "dsse", "spec": {
            "envelopeHash": hash(envelope.to_string()), "payloadHash": hash(statement),
            "signatures": [{"signature": signature, "verifier": base64(self.pem())}],
        }});
        (envelope, body)
    }
}

impl Sigstore {
    pub(super) fn new() -> Sigstore {
        let mut root = CertificateParams::default();
        root.distinguished_name.push(DnType::CommonName, "authority");
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        root.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let [own, log, ct_log] = [(); 3].map(|()| new_key());
        Sigstore {
            authority: CertifiedIssuer::self_signed(root, own).unwrap(),
            log,
            ct_log,
            time: SIGNED_AT,
        }
    }

    pub(super) fn trusted_root(&self) -> Value {
        let since = json!({"start": "2020-01-01T00:00:00Z"});
        let log = |key: &KeyPair| {
            json!({
                "baseUrl": "https://log.example", "hashAlgorithm": "SHA2_256", "logId": {"keyId": base64(log_id(key))},
                "publicKey": {
                    "rawBytes": base64(key.subject_public_key_info()),
                    "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": since,
                },
            })
        };
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{
                "uri": "https://authority.example", "validFor": since,
                "certChain": {"certificates": [{"rawBytes": base64(self.authority.der())}]},
            }],
            "tlogs": [log(&self.log)],
            "ctlogs": [log(&self.ct_log)],
        })
    }

    /// A certificate as Fulcio issues it.
    pub(super) fn signer(&self, subject: &str, issuer: &str, has_sct: bool) -> Signer {
        self.signer_until(2024, subject, issuer, has_sct)
    }

    pub(super) fn signer_until(
        &self,
        year: i32,
        subject: &str,
        issuer: &str,
        has_sct: bool,
    ) -> Signer {
        let key = new_key();
        let mut leaf = CertificateParams::default();
        (leaf.not_before, leaf.not_after) = (date_time_ymd(2024, 6, 1), date_time_ymd(year, 6, 2));
        leaf.subject_alt_names = vec![match subject.starts_with("https:") {
            true => SanType::URI(subject.try_into().unwrap()),
            false => SanType::Rfc822Name(subject.try_into().unwrap()),
        }];
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
        let fulcio = |last, value: &str| {
            CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 57264, 1, last], value.into())
        };
        leaf.custom_extensions = vec![fulcio(1, issuer), fulcio(5, "acme/app")];
        if has_sct {
            let precertificate = leaf.signed_by(&key, &self.authority).unwrap();
            leaf.custom_extensions.push(self.sct(precertificate.der()));
        }
        Signer { certificate: Some(leaf.signed_by(&key, &self.authority).unwrap()), key }
    }

    /// The signed certificate timestamp of RFC 6962.
    fn sct(&self, certificate: &[u8]) -> CustomExtension {
        let length = usize::from(u16::from_be_bytes([certificate[6], certificate[7]]));
        let (to_be_signed, time) = (&certificate[4..8 + length], (SIGNED_AT * 1000).to_be_bytes());
        let signed = [
            &[0, 0][..],
            &time,
            &[0, 1],
            &log_id(self.authority.key()),
            &sized(3, to_be_signed),
            &[0, 0],
        ];
        let signature = sized(2, &self.ct_log.sign(&signed.concat()).unwrap());
        let one = [&[0][..], &log_id(&self.ct_log), &time, &[0, 0, 4, 3], &signature].concat();
        let octet_string = [&[4][..], &sized(1, &sized(2, &sized(2, &one)))].concat();
        CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 11129, 2, 4, 2], octet_string)
    }

    /// The log's signed promise, as the tag format stores it.
    fn promise(&self, body: &Value) -> Value {
        let (body, id) = (base64(body.to_string()), hex::encode(log_id(&self.log)));
        let entry = json!({"body": body, "integratedTime": self.time, "logID": id, "logIndex": 0});
        json!({"SignedEntryTimestamp": base64(self.log.sign(entry.to_string().as_bytes()).unwrap()), "Payload": entry})
    }

    /// A bundle, with the one entry of a log.
    pub(super) fn bundle(&self, signer: &Signer, digest: &str, predicate_type: &str) -> Value {
        let (envelope, body) = signer.envelope(digest, predicate_type);
        let root = base64(Sha256::digest(format!("\0{body}")));
        let note = format!("log.example - 1\n1\n{root}\n");
        let signature =
            base64([&log_id(&self.log)[..4], &self.log.sign(note.as_bytes()).unwrap()].concat());
        let mut material = match &signer.certificate {
            Some(certificate) => json!({"certificate": {"rawBytes": base64(certificate.der())}}),
            None => json!({"publicKey": {"hint": base64(log_id(&signer.key))}}),
        };
        material["tlogEntries"] = json!([{
            "logIndex": "0", "logId": {"keyId": base64(log_id(&self.log))},
            "kindVersion": {"kind": "dsse", "version": "0.0.1"}, "integratedTime": self.time.to_string(),
            "inclusionPromise": {"signedEntryTimestamp": self.promise(&body)["SignedEntryTimestamp"]},
            "inclusionProof": {
                "logIndex": "0", "treeSize": "1", "rootHash": root, "hashes": [],
                "checkpoint": {"envelope": format!("{note}\n\u{2014} log.example {signature}\n")},
            },
            "canonicalizedBody": base64(body.to_string()),
        }]);
        let media_type = "application/vnd.dev.sigstore.bundle.v0.3+json";
        json!({"mediaType": media_type, "verificationMaterial": material, "dsseEnvelope": envelope})
    }

    /// The layer for the tag format.
    pub(super) fn layer(
        &self,
        images: &Images,
        signer: &Signer,
        digest: &str,
        predicate_type: &str,
    ) -> Value {
        let (mut layer, signature, body);
        if predicate_type == SIGNATURE {
            let payload = json!({"optional": null, "critical": {
                "identity": {"docker-reference": "app"}, "image": {"docker-manifest-digest": digest},
                "type": "cosign container image signature",
            }})
            .to_string();
            layer = images.put_blob("application/vnd.dev.cosign.simplesigning.v1+json", &payload);
            signature = base64(signer.key.sign(payload.as_bytes()).unwrap());
            body = json!({"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": {
                "data": {"hash": hash(payload)},
                "signature": {"content": signature, "publicKey": {"content": base64(signer.pem())}},
            }});
        } else {
            let envelope;
            ((envelope, body), signature) =
                (signer.envelope(digest, predicate_type), String::new());
            layer = images.put_blob("application/vnd.dsse.envelope.v1+json", &envelope.to_string());
        }
        layer["annotations"] = json!({
            "dev.cosignproject.cosign/signature": signature,
            "dev.sigstore.cosign/bundle": self.promise(&body).to_string(),
        });
        if signer.certificate.is_some() {
            layer["annotations"]["dev.sigstore.cosign/certificate"] = signer.pem().into();
            layer["annotations"]["dev.sigstore.cosign/chain"] = self.authority.pem().into();
        }
        layer
    }
}
