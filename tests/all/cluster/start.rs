//! Starts that cannot work. None of them gets as far as a cluster.

use std::fs;

use tempfile::NamedTempFile;

use crate::support::{celgate, run};

#[test]
fn a_wrong_option_exits_2_with_the_cause() {
    for (arguments, cause) in [
        ("--exception-namespace=shop", "--cluster"),
        ("--cluster --no-tls", "cannot be used with"),
        ("--cluster --state=objects.yaml", "cannot be used with"),
        ("--cluster --webhook-url=http://127.0.0.1:8443", "https://HOST:PORT"),
        ("--cluster --watch-namespace=a,b", "cannot be the name of a namespace"),
        ("--cluster", "cannot use the kubeconfig"),
    ] {
        let finished = run(celgate().arg("serve").args(arguments.split(' ')), "");
        assert_eq!(finished.failed_with(cause).code, Some(2), "{arguments}");
    }
}

#[test]
fn a_damaged_kubeconfig_is_not_quoted() {
    let kubeconfig = NamedTempFile::new().unwrap();
    fs::write(&kubeconfig, "users: [{user: {token: hunter2}\n").unwrap();
    let finished =
        run(celgate().args(["serve", "--cluster"]).env("KUBECONFIG", kubeconfig.path()), "");
    assert!(!finished.failed_with("not well-formed").stderr.contains("hunter2"));
}
