//! A large input is not held in memory, which must change no verdict and no line of the output.

use crate::check::pod;
use crate::support::Folder;

const FOR_PODS: &str = "resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]";

/// Runs `check` with a small first file, and then with one so large that `files` wait their turn.
#[track_caller]
fn assert_same_when_large(
    spec: &str,
    files: &[(&str, &str)],
    arguments: &str,
    code: i32,
    texts: &[&str],
) {
    let policy = format!(
        "{{apiVersion: celgate.dev/v1, kind: ValidatingPolicy, metadata: {{name: p}}, spec: {{{spec}}}}}"
    );
    let folder = Folder::with(files);
    folder.write("policy.yaml", policy);
    let outputs = [0, 8 << 20].map(|padding| {
        folder.write("in/0.yaml", format!("{}#{}\n", pod("first", false), "-".repeat(padding)));
        folder.run(&format!("check -p policy.yaml in {arguments}")).ends(code, texts).output()
    });
    assert_eq!(outputs[0], outputs[1]);
}

#[test]
fn findings_comments_errors_and_counts_are_the_same() {
    let spec = format!(
        "matchConstraints: {{{FOR_PODS}}}, validations: [{{expression: '!object.spec.?hostPID.orValue(false)'}}]"
    );
    let several = [pod("a", false), pod("b", true), "{apiVersion: v1, kind: Service}\n".to_owned()]
        .join("---\n");
    let ignored = format!("# celgate-ignore p: it is an agent\n{}", pod("c", true));
    let files = [
        ("in/a.yaml", &*several),
        ("in/b.yaml", &ignored),
        ("in/c.yaml", "a: ["),
        ("in/d.yaml", "a: 1"),
    ];
    let texts = [
        "Judged 5 objects",
        "1 object matched no policy",
        "1 finding is ignored",
        "1 other document",
        "in/c.yaml:",
    ];
    assert_same_when_large(&spec, &files, "-o short", 2, &texts);
    assert_same_when_large(&spec, &files, "-o json", 2, &["\"pass\""]);
}

#[test]
fn a_namespace_in_a_later_file_counts_however_its_kind_is_written() {
    let selector = "namespaceSelector: {matchLabels: {stage: production}}";
    let spec = format!(
        "matchConstraints: {{{FOR_PODS}, {selector}}}, validations: [{{expression: 'false'}}]"
    );
    for kind in ["Namespace", r#""Name\x73pace""#] {
        let namespace = format!(
            "apiVersion: v1\nkind: {kind}\nmetadata: {{name: default, labels: {{stage: production}}}}"
        );
        let files = [("in/a.yaml", &*pod("a", false)), ("in/z.yaml", &namespace)];
        assert_same_when_large(&spec, &files, "-o short", 1, &["2 denied"]);
    }
}

#[test]
fn a_lookup_finds_an_object_in_a_later_file() {
    let is_open = "resource.Get('v1', 'configmaps', 'default', 'freeze') == null";
    let spec =
        format!("matchConstraints: {{{FOR_PODS}}}, validations: [{{expression: \"{is_open}\"}}]");
    let files = [
        ("in/a.yaml", &*pod("a", false)),
        ("in/z.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: freeze}}"),
    ];
    assert_same_when_large(&spec, &files, "-o short", 1, &["2 denied"]);
}

#[test]
fn an_old_object_in_a_later_file_is_found() {
    let spec = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [pods]}]}, \
        validations: [{expression: 'false'}]";
    assert_same_when_large(spec, &[("in/a.yaml", &pod("a", false))], "--old in", 1, &["2 denied"]);
}
