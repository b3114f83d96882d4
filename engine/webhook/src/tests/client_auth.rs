//! Client certificates: required, revoked and reloaded.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType,
    IsCa, KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::fixture::eventually;
use crate::Config;
use crate::metrics::Metrics;
use crate::reload::FileReloader;
use crate::tls::{acceptor_for, crypto_provider};

struct TestCa(CertifiedIssuer<'static, KeyPair>);

impl TestCa {
    fn new(name: &str) -> Self {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        TestCa(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    fn issue(&self, serial: u64) -> Arc<SingleCertAndKey> {
        let mut parameters = CertificateParams::new(["localhost".into()]).unwrap();
        parameters.serial_number = Some(serial.into());
        let key = KeyPair::generate().unwrap();
        let chain = vec![parameters.signed_by(&key, &self.0).unwrap().into()];
        let key = key.serialize_der().try_into().unwrap();
        Arc::new(CertifiedKey::from_der(chain, key, &crypto_provider()).unwrap().into())
    }

    fn revoking(&self, serial: u64) -> String {
        let revoked = RevokedCertParams {
            serial_number: serial.into(),
            revocation_time: date_time_ymd(2020, 1, 1),
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: date_time_ymd(2020, 1, 1),
            next_update: date_time_ymd(2120, 1, 1),
            crl_number: serial.into(),
            issuing_distribution_point: None,
            revoked_certs: vec![revoked],
            key_identifier_method: KeyIdMethod::Sha256,
        };
        list.signed_by(&self.0).unwrap().pem().unwrap()
    }

    /// Trusts this authority, and resumes sessions if the server lets it.
    fn client(&self, certificate: Option<Arc<SingleCertAndKey>>) -> TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(crypto_provider().into());
        let builder =
            builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        TlsConnector::from(Arc::new(match certificate {
            Some(certificate) => builder.with_client_cert_resolver(certificate),
            None => builder.with_no_client_auth(),
        }))
    }
}

fn start(authority: &TestCa, folder: &TempDir) -> Result<(TlsAcceptor, FileReloader), String> {
    let config = Config { poll_interval: Duration::from_millis(20), ..Config::default() };
    let mut reloader = FileReloader::new(&config, Arc::new(Metrics::new(&config, |_| {})));
    let [ca, list] = ["ca.crt", "ca.crl"].map(|name| folder.path().join(name));
    let acceptor = acceptor_for(authority.issue(100), Some(&ca), Some(&list), &mut reloader);
    Ok((acceptor.map_err(|error| error.to_string())?, reloader))
}

/// Returns "accepted", or the server's reason for refusing the handshake.
async fn handshake(server: &TlsAcceptor, client: &TlsConnector) -> String {
    let (near, far) = tokio::io::duplex(1 << 16);
    let connecting =
        async { client.connect("localhost".try_into().unwrap(), near).await?.read_u8().await };
    let accepting = async { server.accept(far).await?.write_all(b"!").await };
    tokio::join!(accepting, connecting)
        .0
        .map_or_else(|error| error.to_string(), |()| "accepted".into())
}

#[tokio::test]
async fn only_clients_that_the_files_now_trust_may_connect() {
    let (first, second) = (TestCa::new("first"), TestCa::new("second"));
    let folder = TempDir::new().unwrap();
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    write("ca.crt", first.0.pem());
    write("ca.crl", first.revoking(2));
    let (server, _reloader) = start(&first, &folder).unwrap();
    let [one, two, from_second_ca] =
        [first.issue(1), first.issue(2), second.issue(1)].map(|leaf| first.client(Some(leaf)));
    let handshake_says = async |client: &TlsConnector, words: &str| {
        handshake(&server, client).await.to_lowercase().contains(words)
    };

    assert!(handshake_says(&one, "accepted").await);
    assert!(handshake_says(&two, "revoked").await);
    assert!(handshake_says(&from_second_ca, "unknownissuer").await);
    assert!(handshake_says(&first.client(None), "no certificates").await);

    write("ca.crl", first.revoking(1));
    eventually(async || handshake_says(&one, "revoked").await).await;
    assert!(handshake_says(&two, "accepted").await);

    write("ca.crt", second.0.pem());
    write("ca.crl", second.revoking(2));
    eventually(async || handshake_says(&from_second_ca, "accepted").await).await;
    assert!(handshake_says(&two, "unknownissuer").await);
}

#[test]
fn unusable_files_stop_the_start() {
    let authority = TestCa::new("only");
    let folder = TempDir::new().unwrap();
    let ca = authority.0.pem();
    let list = authority.revoking(1);
    for (ca_file, list_file, cause) in [
        (&list, &list, "ca.crt holds no certificate"),
        (&ca, &ca, "ca.crl holds no revocation list"),
        (&ca, &ca.replace("CERTIFICATE", "X509 CRL"), "ca.crl to verify clients"),
        (&list.replace("X509 CRL", "CERTIFICATE"), &list, "ca.crt to verify clients"),
    ] {
        fs::write(folder.path().join("ca.crt"), ca_file).unwrap();
        fs::write(folder.path().join("ca.crl"), list_file).unwrap();
        let error = start(&authority, &folder).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
}
