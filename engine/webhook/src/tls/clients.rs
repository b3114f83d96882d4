//! Mutual TLS: which clients may connect, by a CA file and a revocation list, kept up to date.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use celgate::Diagnostic;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};

use super::{crypto_provider, read_all};
use crate::ServeError;
use crate::reload::{FileReloader, Reloadable, fault};

pub(super) fn verifier(
    ca: &Path,
    revocations: Option<&Path>,
    reloader: &mut FileReloader,
) -> Result<Arc<dyn ClientCertVerifier>, ServeError> {
    let (ca, revocations) = (ca.to_owned(), revocations.map(PathBuf::from));
    let files = [ca.clone()].into_iter().chain(revocations.clone()).collect();
    let load = Box::new(move |_: Option<&Trust>| Trust::load(&ca, revocations.as_deref()));
    Ok(Arc::new(LatestTrust(reloader.load_and_watch(files, load)?)))
}

#[derive(Debug)]
struct Trust(Arc<dyn ClientCertVerifier>);

impl Trust {
    fn load(ca: &Path, revocations: Option<&Path>) -> Result<Self, Vec<Diagnostic>> {
        let unusable = |file: &Path, cause: String| {
            fault(format!("cannot use {} to verify clients: {cause}", file.display()))
        };
        let mut roots = RootCertStore::empty();
        for certificate in read_all(ca, "certificate")? {
            roots.add(certificate).map_err(|error| unusable(ca, error.to_string()))?;
        }
        let lists = revocations.map(|file| read_all(file, "revocation list")).transpose()?;
        WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider().into())
            .with_crls(lists.unwrap_or_default())
            .build()
            .map(Trust)
            .map_err(|error| unusable(revocations.unwrap_or(ca), error.to_string()))
    }
}

impl Reloadable for Trust {
    const SOURCE: &'static str = "client-ca";

    fn on_loaded(&self) {
        tracing::info!("client CA loaded");
    }
}

#[derive(Debug)]
struct LatestTrust(Arc<ArcSwap<Trust>>);

impl ClientCertVerifier for LatestTrust {
    /// Hints cannot be borrowed from what may be swapped. With none, a client sends what it has.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.0.load().0.verify_client_cert(leaf, intermediates, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.load().0.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.load().0.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.load().0.supported_verify_schemes()
    }
}
