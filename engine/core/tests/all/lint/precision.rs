//! Sound rules get no finding, and a slip gets one, with a way out.

use celgate::State;

use super::policy;
use crate::support::{PODS, builder, document, ours, rules};

/// Each finding as `check: message; help`, apart from those about what a rule does not cover.
fn findings(documents: &str) -> Vec<String> {
    let report = builder(documents).build_leniently().lint(&State::default());
    let findings = report
        .findings
        .iter()
        .filter(|it| !["blind-spot", "subresource-bypass"].contains(&it.check));
    findings
        .map(|it| {
            format!(
                "{}: {}; {}",
                it.check,
                it.diagnostic.message,
                it.diagnostic.help.as_deref().unwrap_or("")
            )
        })
        .collect()
}

#[test]
fn sound_rules_get_no_finding() {
    for (resources, expression) in [
        ("replicationcontrollers", "size(object.spec.template.spec.containers) > 0"),
        ("pods", "object.spec.serviceAccountName != 'admin'"),
        ("batch:jobs", "object.spec.backoffLimit < 9"),
        (
            "rbac.authorization.k8s.io:roles",
            "object.rules == null || object.rules.all(r, !('*' in r.resources))",
        ),
        ("persistentvolumeclaims", "object.spec.resources.requests.storage != '9Gi'"),
        ("secrets", "has(object.data) && object.data.exists(k, 'a' == k) && object.data.a != ''"),
        ("secrets", "!has(object.data) || object.data.all(k, k != 'a') || object.data['a'] != ''"),
        ("pods", "!(has(object.spec.os) && !has(object.spec.os.name))"),
        ("pods", "has(object.spec.os.name) || !has(object.spec.os)"),
        (
            "pods",
            "object.spec.descendants('image').filter(i, type(i) == string).all(i, i.endsWith(':1'))",
        ),
        (
            "pods",
            "object.spec.containers.all(c, image(c.image).registry() in ['docker.io', 'index.docker.io'])",
        ),
    ] {
        assert_eq!(findings(&policy(resources, expression).to_string()), [""; 0], "{expression}");
    }
}

#[test]
fn a_slip_gets_one_finding_with_a_way_out() {
    for (expression, says) in [
        (
            "object.spec.os.name == 'linux' || object.spec.os.name == 'windows'",
            "unguarded-read: `spec.os`",
        ),
        (
            "has(object.metadata.labels) && object.metadata.labels.exists(k, k == 'a') && object.metadata.labels.b != ''",
            "may lack the key 'b'",
        ),
        (
            "object.spec.descendants('image').all(i, !i.endsWith(':latest'))",
            "wrong-type: `spec.volumes[].image`",
        ),
        (
            "object.spec.containers.all(c, image(c.image).registry() != 'docker.io')",
            "`index.docker.io`",
        ),
        (
            "object.spec.containers.all(c, image(c.image).registry() in ['docker.io', 'quay.io'])",
            "`index.docker.io`",
        ),
        ("object.metadata.?finalizers.orValue([]).contains('a')", "`ITEM in LIST`"),
        ("request.userInfo.groups.contains('a')", "`ITEM in LIST`"),
        ("len(object.spec.containers) > 1", "`size(x)`"),
        ("object.spec.containers.any(c, c.name == 'a')", "`list.exists(item, CONDITION)`"),
        ("'a' in object.metadata.labels.keys()", "`key in m`"),
        ("object.metadata.labels.cost-center == 'a'", "write `['cost-center']`"),
        ("has(object.metadata.labels.cost-center)", "write `['cost-center']`"),
        (
            "object.metadata.labels.app.kubernetes.io/name.startsWith('a')",
            "write `['app.kubernetes.io/name']`",
        ),
    ] {
        let found = findings(&policy("pods", expression).to_string());
        assert!(matches!(&found[..], [only] if only.contains(says)), "{expression}: {found:?}");
    }
}

#[test]
fn a_selector_cannot_select_a_request_without_labels() {
    let labelled = serde_json::json!({"matchLabels": {"a": "b"}});
    let unlabelled =
        serde_json::json!({"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]});
    for (resources, selector, count) in [
        ("pods/exec=CONNECT", &labelled, 1),
        ("pods/exec=CONNECT", &unlabelled, 1),
        ("apps:deployments/scale=UPDATE", &labelled, 1),
        ("apps:deployments/scale=UPDATE", &unlabelled, 0),
        ("pods/status=UPDATE", &labelled, 0),
    ] {
        let mut policy = policy(resources, "true");
        policy["spec"]["matchConstraints"]["objectSelector"] = selector.clone();
        let found = findings(&policy.to_string());
        assert_eq!(found.len(), count, "{resources} {selector}: {found:?}");
        assert!(found.iter().all(|it| it.starts_with("unmatchable-selector")), "{found:?}");
    }
}

fn misses_pods(documents: &str) -> bool {
    let found = findings(documents);
    assert!(
        found.iter().all(|it| it.starts_with("exception-misses-pods") && it.contains("'web'")),
        "{found:?}"
    );
    !found.is_empty()
}

#[test]
fn an_exception_for_a_controller_s_name_misses_its_pods() {
    for (condition, misses) in [
        ("object.metadata.name == 'web'", true),
        ("request.kind.kind == 'Deployment' && request.name in ['web']", true),
        ("object.metadata.name == 'web' || object.metadata.name.startsWith('web-')", false),
        ("object.kind == 'Pod' && object.metadata.name == 'web'", false),
        ("object.metadata.name != 'web'", false),
    ] {
        let spec = format!(
            r#"reason: r, policyRefs: [{{kind: ValidatingPolicy, name: p}}], matchConditions: [{{name: c, expression: "{condition}"}}]"#
        );
        let policy = ours(&format!("{}, {}", PODS.replace("'*'", "CREATE"), rules(&["false"])));
        assert_eq!(
            misses_pods(&(policy + &document("celgate.dev/v1", "PolicyException", "e", &spec))),
            misses,
            "{condition}"
        );
    }
    let rule =
        "rules: [{name: r, match: {any: [{resources: {kinds: [Pod]}}]}, validate: {deny: {}}}]";
    for (name, misses) in [("web", true), ("web*", false)] {
        let spec = format!(
            "exceptions: [{{policyName: p, ruleNames: [r, autogen-r]}}], match: {{any: [{{resources: {{kinds: [Pod, Deployment], names: [{name}]}}}}]}}"
        );
        let documents = document("kyverno.io/v1", "ClusterPolicy", "p", rule)
            + &document("kyverno.io/v2", "PolicyException", "e", &spec);
        assert_eq!(misses_pods(&documents), misses, "{name}");
    }
}
