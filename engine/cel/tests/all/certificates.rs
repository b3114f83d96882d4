//! `x509.decode`, on files that OpenSSL made.

use serde_json::json;

use crate::support::{Outcome, everything, run_on};

const CERTIFICATE: &str = include_str!("cases/x509/certificate.pem");

fn decoded(pem: &str, test: &str) -> Outcome {
    run_on(
        &everything(),
        &format!("cel.bind(c, x509.decode(object), {test})"),
        &json!(pem).to_string(),
    )
}

#[test]
fn a_certificate_has_the_field_names_of_go() {
    for test in [
        "c.Issuer.CommonName == 'shop' && c.Issuer.Organization == ['Example']",
        "c.Issuer.Country == null && c.Issuer.Names[1].Type == [2, 5, 4, 3] && !has(c.Subject)",
        "c.SerialNumber == 42 && type(c.SerialNumber) == double",
        "timestamp(c.NotAfter) - timestamp(c.NotBefore) == duration('8760h')",
        "c.PublicKey.E == 65537 && c.PublicKey.N.startsWith('163074717424736101041961343492')",
        "c.IsCA && c.MaxPathLenZero && c.KeyUsage == 33 && c.ExtKeyUsage == [1, 2]",
        "c.DNSNames == ['shop.example.com'] && c.IPAddresses == ['192.0.2.1']",
        "c.EmailAddresses == ['ops@example.com'] && c.PolicyIdentifiers == [[1, 2, 3, 4]]",
        "c.PermittedDNSDomains == ['.example.com'] && c.PermittedDNSDomainsCritical",
        "c.ExcludedIPRanges == [{'IP': '10.0.0.0', 'Mask': '/wAAAA=='}]",
        "c.OCSPServer == ['http://ocsp.example.com'] && c.IssuingCertificateURL == null",
        "c.CRLDistributionPoints == ['http://crl.example.com'] && c.Extensions[0].Critical",
        r"object.replace('\n', '').contains(c.Raw)",
    ] {
        assert_eq!(decoded(CERTIFICATE, test).value(), "true", "{test}");
    }
}

#[test]
fn a_request_has_a_subject() {
    let test = "c.Subject.Organization == ['a', 'b'] && c.DNSNames == ['shop.example.com']";
    assert_eq!(decoded(include_str!("cases/x509/request.pem"), test).value(), "true");
}

#[test]
fn anything_else_is_an_error() {
    decoded(include_str!("cases/x509/elliptic.pem"), "c").assert_error("should use rsa");
    decoded("text", "c").assert_error("failed to decode PEM block");
    decoded(&CERTIFICATE.replace("CERTIFICATE", "PUBLIC KEY"), "c").assert_error("neither");
    decoded(&CERTIFICATE.replacen("MII", "AAA", 1), "c").assert_error("malformed certificate");
}
