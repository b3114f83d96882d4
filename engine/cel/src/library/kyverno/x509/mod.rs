//! `x509.decode`: a certificate or request with an RSA key, under the field names of Go's
//! `crypto/x509` and as JSON would carry them: numbers are doubles, bytes base64, and an empty
//! list is null.

mod extensions;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bumpalo::Bump;
use x509_parser::num_bigint::BigUint;
use x509_parser::oid_registry::Oid;
use x509_parser::prelude::{
    ASN1Time, FromDer, SubjectPublicKeyInfo, X509Certificate, X509CertificationRequest, X509Name,
};
use x509_parser::public_key::PublicKey;

use super::encoding;
use crate::library::{Library, only_text, time};
use crate::run::{Frame, Outcome};
use crate::{Error, Map, Type, Value};

/// Writing a modulus in decimal takes quadratic time; real ones have up to 2,048 bytes.
const MAX_MODULUS_BYTES: usize = 8192;

type Fields<'a> = Vec<(&'static str, Value<'a>)>;

pub(super) fn declare(library: &mut Library) {
    library.function("x509.decode", [Type::String], Type::Dyn, decode);
}

fn decode_error(cause: &str) -> Error {
    Error::new(format!("x509.decode: {cause}"))
}

fn decode<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let text = only_text(arguments)?;
    frame.reserve(text.len().saturating_mul(128))?;
    frame.budget.work(1000 + 16 * text.len())?;
    let (label, body) =
        first_block(text).ok_or_else(|| decode_error("failed to decode PEM block"))?;
    let der = encoding::decode(frame, &body.replace([' ', '\t'], ""))?;
    let builder = FieldBuilder(frame.arena);
    let fields = match label {
        "CERTIFICATE" => builder.certificate(&der)?,
        "CERTIFICATE REQUEST" => builder.request(&der)?,
        _ => {
            return Err(decode_error(
                "the PEM block is neither a CERTIFICATE nor a CERTIFICATE REQUEST",
            ));
        }
    };
    Ok(builder.map(fields))
}

fn first_block(text: &str) -> Option<(&str, &str)> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    Some((label, rest.split_once(&format!("-----END {label}-----"))?.0))
}

/// Makes values in the arena.
#[derive(Clone, Copy)]
struct FieldBuilder<'a>(&'a Bump);

impl<'a> FieldBuilder<'a> {
    fn text(self, text: &str) -> Value<'a> {
        Value::String(self.0.alloc_str(text))
    }

    fn base64(self, bytes: &[u8]) -> Value<'a> {
        self.text(&STANDARD.encode(bytes))
    }

    fn list(self, items: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
        let items = Vec::from_iter(items);
        if items.is_empty() { Value::Null } else { Value::List(self.0.alloc_slice_copy(&items)) }
    }

    fn map(self, fields: impl IntoIterator<Item = (&'static str, Value<'a>)>) -> Value<'a> {
        let entries = fields.into_iter().map(|(name, value)| (Value::String(name), value));
        Value::Map(Map::new(self.0, &Vec::from_iter(entries)))
    }

    fn oid(self, oid: &Oid<'_>) -> Value<'a> {
        self.list(oid.iter().into_iter().flatten().map(|arc| Value::Double(arc as f64)))
    }

    fn time(self, at: ASN1Time) -> Result<Value<'a>, Error> {
        let at = time::checked(i128::from(at.timestamp()) * 1_000_000_000, 0)?;
        Ok(self.text(&time::timestamp_text(at)))
    }

    fn certificate(self, der: &[u8]) -> Result<Fields<'a>, Error> {
        let Ok(([], certificate)) = X509Certificate::from_der(der) else {
            return Err(decode_error("malformed certificate"));
        };
        // Kyverno keeps the low 64 bits.
        let serial = certificate.serial.iter_u64_digits().next().unwrap_or(0) as i64;
        let fields = vec![
            ("Raw", self.base64(der)),
            ("RawTBSCertificate", self.base64(certificate.tbs_certificate.as_ref())),
            ("RawSubject", self.base64(certificate.subject.as_raw())),
            ("RawIssuer", self.base64(certificate.issuer.as_raw())),
            ("Signature", self.base64(&certificate.signature_value.data)),
            ("SerialNumber", Value::Double(serial as f64)),
            ("Issuer", self.name(&certificate.issuer)),
            ("NotBefore", self.time(certificate.validity.not_before)?),
            ("NotAfter", self.time(certificate.validity.not_after)?),
        ];
        Ok([
            fields,
            self.key(&certificate.subject_pki)?,
            self.of_certificate(certificate.extensions())?,
        ]
        .concat())
    }

    fn request(self, der: &[u8]) -> Result<Fields<'a>, Error> {
        let Ok(([], request)) = X509CertificationRequest::from_der(der) else {
            return Err(decode_error("malformed certificate request"));
        };
        let info = &request.certification_request_info;
        let fields = vec![
            ("Raw", self.base64(der)),
            ("RawTBSCertificateRequest", self.base64(info.raw)),
            ("RawSubject", self.base64(info.subject.as_raw())),
            ("Version", Value::Double(info.version.0.into())),
            ("Signature", self.base64(&request.signature_value.data)),
            ("Subject", self.name(&info.subject)),
        ];
        Ok([fields, self.key(&info.subject_pki)?, self.of_request(info)?].concat())
    }

    fn key(self, info: &SubjectPublicKeyInfo<'_>) -> Result<Fields<'a>, Error> {
        let Ok(PublicKey::RSA(key)) = info.parsed() else {
            return Err(decode_error("certificate should use rsa algorithm"));
        };
        let exponent = key.try_exponent().ok().filter(|_| key.modulus.len() <= MAX_MODULUS_BYTES);
        let exponent = exponent.ok_or_else(|| decode_error("the RSA key is too large"))?;
        let modulus = self.text(&BigUint::from_bytes_be(key.modulus).to_string());
        Ok(vec![
            ("RawSubjectPublicKeyInfo", self.base64(info.raw)),
            ("PublicKeyAlgorithm", Value::Double(1.0)),
            ("PublicKey", self.map([("N", modulus), ("E", Value::Double(exponent as f64))])),
        ])
    }

    fn name(self, name: &X509Name<'_>) -> Value<'a> {
        let attributes = Vec::from_iter(name.iter_attributes().map(|attribute| {
            (attribute.attr_type(), self.text(&String::from_utf8_lossy(attribute.as_slice())))
        }));
        // The attribute types are 2.5.4.`arc`.
        let all = |arc: u8| {
            attributes
                .iter()
                .filter(move |(oid, _)| oid.as_bytes() == [0x55, 4, arc])
                .map(|(_, value)| *value)
        };
        let last = |arc: u8| all(arc).next_back().unwrap_or(Value::String(""));
        let names = attributes
            .iter()
            .map(|(oid, value)| self.map([("Type", self.oid(oid)), ("Value", *value)]));
        self.map([
            ("CommonName", last(3)),
            ("SerialNumber", last(5)),
            ("Country", self.list(all(6))),
            ("Locality", self.list(all(7))),
            ("Province", self.list(all(8))),
            ("StreetAddress", self.list(all(9))),
            ("Organization", self.list(all(10))),
            ("OrganizationalUnit", self.list(all(11))),
            ("PostalCode", self.list(all(17))),
            ("Names", self.list(names)),
            ("ExtraNames", Value::Null),
        ])
    }
}
