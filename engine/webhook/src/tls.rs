//! The serving certificate: the user's, kept up to date, or a throwaway one.

mod clients;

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
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::reload::{FileReloader, Reloadable, fault};
use super::{Config, ServeError, Tls};

/// The certificate that `config.tls` asks for; `None` if TLS is off.
pub(super) fn resolver(
    config: &Config,
    reloader: &mut FileReloader,
) -> Result<Option<Arc<dyn ResolvesServerCert>>, ServeError> {
    let in_force = match config.tls.clone() {
        Tls::Off => return Ok(None),
        Tls::Throwaway => {
            let made = throwaway(config.listen.ip()).map_err(io::Error::other)?;
            Arc::new(ArcSwap::from_pointee(made))
        }
        Tls::Files { certificate, key } => reloader.load_and_watch(
            vec![certificate.clone(), key.clone()],
            Box::new(move |_| from_files(&certificate, &key)),
        )?,
    };
    Ok(Some(Arc::new(Latest(in_force))))
}

/// With `client_ca`, a client must show a certificate from it that `client_crl` does not revoke.
/// Both files are reloaded when they change.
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
        (None, Some(_)) => {
            return Err(ServeError::Load(fault("a revocation list needs a client CA".into())));
        }
        (Some(ca), revocations) => {
            let verifier = clients::verifier(ca, revocations, reloader)?;
            let mut tls = builder.with_client_cert_verifier(verifier).with_cert_resolver(resolver);
            // A resumed session skips verification, and so would outlive a revocation.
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
struct Latest(Arc<ArcSwap<CertifiedKey>>);

impl ResolvesServerCert for Latest {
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

fn from_files(certificate: &Path, key: &Path) -> Result<CertifiedKey, Vec<Diagnostic>> {
    let chain = read_all::<CertificateDer>(certificate, "certificate")?;
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| pem_fault(key, "unencrypted private key", &error))?;
    CertifiedKey::from_der(chain, private, &crypto_provider()).map_err(|error| {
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

/// At least one.
fn read_all<T: PemObject>(file: &Path, wanted: &str) -> Result<Vec<T>, Vec<Diagnostic>> {
    T::pem_file_iter(file)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| pem_fault(file, wanted, &error))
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
    Ok(CertifiedKey::from_der(vec![made.cert.into()], key.into(), &crypto_provider())?)
}
