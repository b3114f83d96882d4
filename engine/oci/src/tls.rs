//! Which servers' certificates are trusted.

use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::Error;

/// Trusts the system's roots. With none, as in a bare image, no server is trusted, but the client
/// can still be built for plain HTTP.
pub(crate) fn with_system_roots() -> Result<ClientConfig, Error> {
    let verified = match builder()?.with_platform_verifier() {
        Ok(verified) => verified,
        Err(_) => builder()?.with_root_certificates(RootCertStore::empty()),
    };
    Ok(verified.with_no_client_auth())
}

/// Trusts the certificates in `pem` alone.
pub(crate) fn with_ca_bundle(pem: &str) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    if roots.is_empty() {
        return Err(Error::EmptyCaBundle);
    }
    Ok(builder()?.with_root_certificates(roots).with_no_client_auth())
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
    let provider = rustls::crypto::ring::default_provider();
    ClientConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions()
}
