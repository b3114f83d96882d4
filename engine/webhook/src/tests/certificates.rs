//! The user's certificate: served, reloaded and checked.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::client::{Client, VERSIONS};
use super::fixture::{Fixture, config};
use super::protocols::assert_allows_and_denies;
use crate::{Config, Tls};

/// A certificate and its key, in PEM.
fn new_pair() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

fn write_pair(folder: &Path, certificate: &str, key: &str) {
    fs::write(folder.join("tls.crt"), certificate).unwrap();
    fs::write(folder.join("tls.key"), key).unwrap();
}

fn with_files_in(folder: &Path) -> Config {
    let tls = Tls::Files { certificate: folder.join("tls.crt"), key: folder.join("tls.key") };
    Config { tls, ..config() }
}

async fn serves(fixture: &Fixture, certificate: &str) -> bool {
    Client::tls(fixture.address(), certificate, VERSIONS[0]).await.is_ok()
}

#[tokio::test]
async fn reviews_over_tls_with_either_version() {
    let folder = TempDir::new().unwrap();
    let (certificate, key) = new_pair();
    write_pair(folder.path(), &certificate, &key);
    let fixture = Fixture::start(with_files_in(folder.path()));
    for version in VERSIONS {
        let mut client = Client::tls(fixture.address(), &certificate, version).await.unwrap();
        assert_allows_and_denies(&mut client, version).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_renewal_in_a_mounted_secret_is_served_and_open_connections_live() {
    use super::fixture::mount;

    let folder = TempDir::new().unwrap();
    let (old, new) = (new_pair(), new_pair());
    mount(folder.path(), "1", &[("tls.crt", &old.0), ("tls.key", &old.1)]);
    let fixture = Fixture::start(with_files_in(folder.path()));
    let mut open = Client::tls(fixture.address(), &old.0, VERSIONS[0]).await.unwrap();

    mount(folder.path(), "2", &[("tls.crt", &new.0), ("tls.key", &new.1)]);
    fixture
        .await_metric("celgate_reloads_total{source=\"certificate\",result=\"success\"} 1")
        .await;
    assert!(serves(&fixture, &new.0).await && !serves(&fixture, &old.0).await);
    assert!(open.create("default", "good").await.allowed());
}

#[tokio::test]
async fn the_old_certificate_stays_until_the_new_one_has_its_key() {
    let folder = TempDir::new().unwrap();
    let (old, new) = (new_pair(), new_pair());
    write_pair(folder.path(), &old.0, &old.1);
    let fixture = Fixture::start(with_files_in(folder.path()));

    fs::write(folder.path().join("tls.crt"), &new.0).unwrap();
    fixture.await_metric("celgate_stale{source=\"certificate\"} 1").await;
    assert!(serves(&fixture, &old.0).await);

    fs::write(folder.path().join("tls.key"), &new.1).unwrap();
    fixture.await_metric("celgate_stale{source=\"certificate\"} 0").await;
    assert!(serves(&fixture, &new.0).await);
}

#[test]
fn unusable_files_stop_the_start_and_no_error_shows_the_key() {
    let folder = TempDir::new().unwrap();
    let (certificate, key) = new_pair();
    let other = new_pair();
    let error = || Fixture::try_start(with_files_in(folder.path())).err().unwrap().to_string();
    assert!(error().contains("cannot read") && error().contains("tls.crt"));

    let key_on_one_line = key.replace('\n', " ") + "x\n";
    let key_as_certificate = key.replace("PRIVATE KEY", "CERTIFICATE");
    for (certificate, key_file, cause) in [
        (&key, &certificate, "tls.crt holds no certificate"),
        (&certificate, &certificate, "tls.key holds no unencrypted private key"),
        (&certificate, &other.1, "tls.key is not the key of"),
        (&certificate, &key_on_one_line, "tls.key is not well-formed PEM"),
        (&key_as_certificate, &key, "tls.crt is not a usable X.509 v3 certificate"),
    ] {
        write_pair(folder.path(), certificate, key_file);
        let error = error();
        assert!(error.contains(cause) && !error.contains(key.lines().nth(1).unwrap()), "{error}");
    }
}
