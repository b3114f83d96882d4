//! The serving certificate: the user's, kept up to date, or a throwaway one.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate::Diagnostic;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::reload::{Reloadable, Reloaders, fault};
use super::{Config, ServeError, Tls};

/// `None` if TLS is off.
pub(super) fn acceptor(
    config: &Config,
    reloaders: &mut Reloaders,
) -> Result<Option<TlsAcceptor>, ServeError> {
    let in_force = match config.tls.clone() {
        Tls::Off => return Ok(None),
        Tls::Throwaway => {
            let made = throwaway(config.listen.ip()).map_err(io::Error::other)?;
            Arc::new(ArcSwap::from_pointee(made))
        }
        Tls::Files { certificate, key } => reloaders.keep_loaded(
            vec![certificate.clone(), key.clone()],
            Box::new(move |_| from_files(&certificate, &key)),
        )?,
    };
    let mut tls = ServerConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Latest(in_force)));
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Some(Arc::new(tls).into()))
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
pub(super) fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
struct Latest(Arc<ArcSwap<CertifiedKey>>);

impl ResolvesServerCert for Latest {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

impl Reloadable for CertifiedKey {
    const SOURCE: &'static str = "certificate";

    fn announce(&self) {
        tracing::info!("certificate loaded");
    }
}

fn from_files(certificate: &Path, key: &Path) -> Result<CertifiedKey, Vec<Diagnostic>> {
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|error| pem_fault(certificate, "certificate", &error))?;
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| pem_fault(key, "unencrypted private key", &error))?;
    CertifiedKey::from_der(chain, private, &cryptography()).map_err(|error| {
        let (certificate, key) = (certificate.display(), key.display());
        fault(match error {
            rustls::Error::InconsistentKeys(_) => format!("{key} is not the key of {certificate}"),
            rustls::Error::InvalidCertificate(cause) => {
                format!("{certificate} is not a usable X.509 v3 certificate: {cause}")
            }
            error => format!("cannot use the key in {key}: {error}"),
        })
    })
}

fn pem_fault(file: &Path, wanted: &str, error: &pem::Error) -> Vec<Diagnostic> {
    let file = file.display();
    fault(match error {
        pem::Error::Io(error) => format!("cannot read {file}: {error}"),
        pem::Error::NoItemsFound => format!("{file} holds no {wanted} in PEM form"),
        // The parser's own message can quote a line of the key.
        _ => format!("{file} is not well-formed PEM"),
    })
}

fn throwaway(listening_on: IpAddr) -> Result<CertifiedKey, Box<dyn Error + Send + Sync>> {
    let mut names = ["localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
    if !listening_on.is_unspecified() && !names.contains(&listening_on.to_string()) {
        names.push(listening_on.to_string());
    }
    let made = rcgen::generate_simple_self_signed(names.clone())?;
    tracing::warn!(
        names = names.join(" "),
        ca_bundle = BASE64_STANDARD.encode(made.cert.pem()),
        "no certificate given, so using a throwaway one until exit; to trust it, use ca_bundle as \
         the webhook's clientConfig.caBundle, or decode it from base64 for curl --cacert"
    );
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    Ok(CertifiedKey::from_der(vec![made.cert.into()], key.into(), &cryptography())?)
}
