//! `.celgate.yaml`, and the options that decide what is read and what fails.

#![allow(clippy::unwrap_used)]

use crate::check::{POLICY, whole_pod};
use crate::support::{Folder, celgate_in, project};

#[test]
fn the_nearest_file_gives_defaults_and_the_command_line_wins() {
    let folder = Folder::with(&[
        (
            ".celgate.yaml",
            "policy: [rules]\nexclude: [/apps/old]\noutput: short\nnamespace: shop\n",
        ),
        ("rules/policy.yaml", POLICY),
        ("apps/bad.yaml", &whole_pod("bad", true)),
        ("apps/old/broken.yaml", "a: ["),
    ]);
    let below = |arguments: &str| {
        celgate_in(&folder.path().join("apps"), &Vec::from_iter(arguments.split(' ')), b"")
    };
    below("check .").ends(1, &["./bad.yaml:6:12: deny[no-host-pid]: leave hostPID off (Pod shop/bad: spec.hostPID is true)\n"]);
    assert_eq!(
        below("check . -o json -n lab").json()["results"][0]["resource"]["namespace"],
        "lab"
    );
    below("lint").ends(0, &["Linted 1 document"]);
    below("check . --no-config").ends(2, &["broken.yaml", "deny[host-namespaces]"]);
}

#[test]
fn a_mistake_in_the_file_is_an_error_at_its_line() {
    let folder = Folder::with(&[("bad.yaml", &whole_pod("bad", true))]);
    for (text, says) in [
        ("strict: true\npolicies: [a]\n", "unknown field `policies`"),
        ("strict: true\nfail-on: error\n", "`deny`"),
        ("strict: true\nset: [a]\n", "POLICY.KEY=VALUE"),
    ] {
        folder.write(".celgate.yaml", text);
        folder.run("check bad.yaml").ends(2, &[".celgate.yaml:2:", says]);
    }
    let schema = std::fs::read_to_string(project().join("schemas/Config.json")).unwrap();
    assert!(
        folder.run("schema Config").stdout == schema,
        "run: celgate schema Config > schemas/Config.json"
    );
}

#[test]
fn gitignore_counts_only_when_asked_and_exclude_always() {
    let folder = Folder::with(&[
        (".git/HEAD", ""),
        (".gitignore", "out/\n*.tmp.yaml\n"),
        ("apps/.gitignore", "!kept.tmp.yaml\n"),
        ("apps/kept.tmp.yaml", &whole_pod("good", false)),
        ("apps/other.tmp.yaml", &whole_pod("good", false)),
        ("out/bad.yaml", &whole_pod("bad", true)),
    ]);
    folder.run("check .").ends(1, &["Judged 3 objects"]);
    folder.run("check . --gitignore").ends(0, &["Judged 1 object "]);
    folder.run("check out --gitignore").ends(1, &["Judged 1 object "]);
    for pattern in ["out", "out/**", "./out/bad.yaml", "b*.yaml"] {
        folder.run(&format!("check . --exclude {pattern}")).ends(0, &["Judged 2 objects"]);
        folder
            .run(&format!("check apps out/bad.yaml --exclude {pattern}"))
            .ends(0, &["Judged 2 objects"]);
    }
    folder.run("check . --exclude {a").ends(2, &["cannot exclude files"]);
}

#[test]
fn fail_on_names_the_weakest_action_that_fails() {
    let folder = Folder::with(&[("bad.yaml", &whole_pod("bad", true))]);
    for (action, codes) in [("deny", [1, 1, 1]), ("warn", [0, 1, 1]), ("audit", [0, 0, 1])] {
        let code = |level| {
            folder
                .run(&format!("check . --pack pod-security/baseline:{action} --fail-on {level}"))
                .code
        };
        assert_eq!(["deny", "warn", "audit"].map(code), codes, "{action}");
    }
}
