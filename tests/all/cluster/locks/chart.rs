//! The controller's part of the chart.

use tempfile::TempDir;

use super::{Shop, VALUES};
use crate::support::{Release, celgate, helm, run};

fn render(values: &str) -> String {
    let arguments = ["template", "celgate", "deploy/chart", "--values=-"];
    helm(TempDir::new().unwrap().path(), &arguments, values).succeeded().stdout
}

#[test]
#[ignore = "needs helm"]
fn it_comes_only_on_request_and_passes_the_packs() {
    let plain = render("");
    assert!(!plain.contains("impersonate") && plain.matches("\nkind: Deployment\n").count() == 1);
    for values in [VALUES.to_owned(), format!("{VALUES}\nwatchNamespaces: [shop]")] {
        let rendered = render(&values);
        assert_eq!(rendered.matches("\nkind: Deployment\n").count(), 2);
        let packs = ["--pack=least-privilege", "--pack=pod-security/restricted"];
        let checked = run(celgate().args(["check", "-", "--output=json"]).args(packs), &rendered);
        let report = checked.succeeded().json();
        assert!(report["summary"]["pass"].as_u64() > Some(40), "{report}");
        assert!(report["summary"]["fail"] == 0 && report["summary"]["error"] == 0, "{report}");
    }
}

#[test]
#[ignore = "needs a control plane"]
fn only_the_controller_may_impersonate_and_only_the_listed_accounts() {
    let shop = Shop::start();
    let _release = Release::install(&shop.plane, VALUES);
    for (account, question, answer) in [
        ("celgate-locks", "impersonate serviceaccounts/locker", "yes"),
        ("celgate-locks", "impersonate serviceaccounts/default", "no"),
        ("celgate-locks", "impersonate serviceaccounts/locker --namespace=default", "no"),
        ("celgate-locks", "patch resourcelocks", "no"),
        ("celgate-locks", "get configmaps", "no"),
        ("celgate-locks", "get secrets/celgate-tls --namespace=celgate", "no"),
        ("celgate", "impersonate serviceaccounts/locker", "no"),
        ("celgate", "patch resourcelocks", "no"),
        ("celgate", "update secrets/celgate-locks --namespace=celgate", "no"),
    ] {
        let asked = shop.attempt(&format!(
            "auth can-i --as=system:serviceaccount:celgate:{account} {question}"
        ));
        assert_eq!(asked.stdout.trim(), answer, "{account} {question}");
    }
}
