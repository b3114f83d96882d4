//! TLS for the webhook, with a certificate that is either reloaded from files or self-signed.

mod client_auth;
mod error;

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

pub(crate) use self::error::TlsError;
use super::reload::{FileReloader, Reloadable};
use super::{Config, ServeError, Tls};

/// Returns the source of the certificate that `config.tls` asks for, or `None` if TLS is off.
pub(super) fn resolver(
    config: &Config,
    reloader: &mut FileReloader,
) -> Result<Option<Arc<dyn ResolvesServerCert>>, ServeError> {
    let current = match config.tls.clone() {
        Tls::Off => return Ok(None),
        Tls::Throwaway => {
            let generated = self_signed(config.listen.ip()).map_err(io::Error::other)?;
            Arc::new(ArcSwap::from_pointee(generated))
        }
        Tls::Files { certificate, key } => reloader.load_and_watch(
            vec![certificate.clone(), key.clone()],
            Box::new(move |_| Ok(from_files(&certificate, &key)?)),
        )?,
    };
    Ok(Some(Arc::new(ReloadingCertificate(current))))
}

/// Builds the TLS acceptor. With `client_ca`, a client must present a certificate from that CA
/// which `client_crl` does not revoke. Both files are reloaded when they change.
pub(super) fn acceptor_for(
    resolver: Arc<dyn ResolvesServerCert>,
    client_ca: Option<&Path>,
    client_crl: Option<&Path>,
    reloader: &mut FileReloader,
) -> Result<TlsAcceptor, ServeError> {
    let builder = ServerConfig::builder_with_provider(Arc::new(crypto_provider()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?;
    let mut tls = match (client_ca, client_crl) {
        (None, None) => builder.with_no_client_auth().with_cert_resolver(resolver),
        (None, Some(_)) => return Err(TlsError::CrlWithoutCa.into()),
        (Some(ca), revocations) => {
            let verifier = client_auth::verifier(ca, revocations, reloader)?;
            let mut tls = builder.with_client_cert_verifier(verifier).with_cert_resolver(resolver);
            // A resumed session skips verification, so a client could keep connecting after its
            // certificate was revoked.
            tls.session_storage = Arc::new(NoServerSessionStorage {});
            tls
        }
    };
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(tls).into())
}

/// The cryptography for every TLS client and server in the process.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
struct ReloadingCertificate(Arc<ArcSwap<CertifiedKey>>);

impl ResolvesServerCert for ReloadingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

impl Reloadable for CertifiedKey {
    const SOURCE: &'static str = "certificate";

    fn on_loaded(&self) {
        tracing::info!("certificate loaded");
    }
}

fn from_files(certificate: &Path, key: &Path) -> Result<CertifiedKey, TlsError> {
    let chain = read_pem_items::<CertificateDer>(certificate, "certificate")?;
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| TlsError::from_pem(error, key, "unencrypted private key"))?;
    CertifiedKey::from_der(chain, private, &crypto_provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            TlsError::KeyMismatch { key: key.into(), certificate: certificate.into() }
        }
        rustls::Error::InvalidCertificate(cause) => {
            TlsError::InvalidCertificate { file: certificate.into(), cause }
        }
        cause => TlsError::InvalidKey { file: key.into(), cause },
    })
}

/// Reads every item of type `T` in a PEM file. Finding none is an error, which names `expected`.
fn read_pem_items<T: PemObject>(file: &Path, expected: &'static str) -> Result<Vec<T>, TlsError> {
    T::pem_file_iter(file)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| TlsError::from_pem(error, file, expected))
}

/// Generates a certificate for loopback and `listening_on`, and logs it for clients to trust.
fn self_signed(listening_on: IpAddr) -> Result<CertifiedKey, Box<dyn Error + Send + Sync>> {
    let mut names = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
    if !listening_on.is_unspecified() && !names.contains(&listening_on.to_string()) {
        names.push(listening_on.to_string());
    }
    let generated = rcgen::generate_simple_self_signed(names.clone())?;
    tracing::warn!(
        names = names.join(" "),
        ca_bundle = BASE64_STANDARD.encode(generated.cert.pem()),
        "no certificate given, so using a throwaway one until exit; to trust it, use ca_bundle as \
         the webhook's clientConfig.caBundle, or decode it from base64 for curl --cacert"
    );
    let key = PrivatePkcs8KeyDer::from(generated.signing_key.serialize_der());
    Ok(CertifiedKey::from_der(vec![generated.cert.into()], key.into(), &crypto_provider())?)
}
