//! Mutual TLS: verifies clients against a CA file and a revocation list, and reloads both.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};

use super::{TlsError, crypto_provider, read_pem_items};
use crate::ServeError;
use crate::reload::{FileReloader, Reloadable};

pub(super) fn verifier(
    ca: &Path,
    revocations: Option<&Path>,
    reloader: &mut FileReloader,
) -> Result<Arc<dyn ClientCertVerifier>, ServeError> {
    let ca = ca.to_owned();
    let revocations = revocations.map(PathBuf::from);
    let files = [ca.clone()].into_iter().chain(revocations.clone()).collect();
    let load = Box::new(move |_: Option<&ClientVerifier>| {
        Ok(ClientVerifier::load(&ca, revocations.as_deref())?)
    });
    Ok(Arc::new(ReloadingClientVerifier(reloader.load_and_watch(files, load)?)))
}

#[derive(Debug)]
struct ClientVerifier(Arc<dyn ClientCertVerifier>);

impl ClientVerifier {
    fn load(ca: &Path, revocations: Option<&Path>) -> Result<Self, TlsError> {
        let mut roots = RootCertStore::empty();
        for certificate in read_pem_items(ca, "certificate")? {
            roots
                .add(certificate)
                .map_err(|cause| TlsError::InvalidClientCa { file: ca.into(), cause })?;
        }
        let lists = revocations.map(|file| read_pem_items(file, "revocation list")).transpose()?;
        WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider().into())
            .with_crls(lists.unwrap_or_default())
            .build()
            .map(ClientVerifier)
            .map_err(|cause| TlsError::ClientVerifier {
                file: revocations.unwrap_or(ca).into(),
                cause,
            })
    }
}

impl Reloadable for ClientVerifier {
    const SOURCE: &'static str = "client-ca";

    fn on_loaded(&self) {
        tracing::info!("client CA loaded");
    }
}

#[derive(Debug)]
struct ReloadingClientVerifier(Arc<ArcSwap<ClientVerifier>>);

impl ClientCertVerifier for ReloadingClientVerifier {
    /// The hints would have to be borrowed from a verifier that a reload may replace, so none are
    /// given. A client that gets no hints sends whichever certificate it has.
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
