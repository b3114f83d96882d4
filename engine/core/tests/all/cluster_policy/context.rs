//! Context entries, and the variables that are always bound.

use super::*;

const STATE: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: default}, data: {images: '[\"web:*\"]'}}
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: default, labels: {app: web}}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: b, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: default}, data: {token: aHVudGVyMg==}}
";

/// The result of a rule that always denies, with `message`.
fn said(context: &str, message: &str) -> String {
    let policy = rule(&format!(
        "{FOR_PODS}, context: [{context}], validate: {{message: \"{message}\", deny: {{}}}}"
    ));
    check_in(&policy, &plain_pod(), &state(STATE)).join("\n")
}

#[test]
fn entries_read_variables_config_maps_and_the_api() {
    for (context, message, expected) in [
        ("{name: v, variable: {value: {a: [1]}, jmesPath: 'a[0]'}}", "{{ v }}", "1"),
        (
            "{name: v, variable: {jmesPath: request.object.spec.nodeName, default: none}}",
            "{{ v }}",
            "none",
        ),
        ("{name: v, configMap: {name: limits}}", "{{ v.data.images }}", r#"["web:*"]"#),
        (
            "{name: v, apiCall: {urlPath: /api/v1/services, jmesPath: 'items[].metadata.name'}}",
            "{{ v }}",
            r#"["a","b"]"#,
        ),
        (
            "{name: v, apiCall: {urlPath: '/api/v1/services?labelSelector=app%3Dweb', jmesPath: 'length(items)'}}",
            "{{ v }}",
            "1",
        ),
        (
            "{name: v, apiCall: {urlPath: '/api/v1/namespaces/{{ request.namespace }}/services/a'}}",
            "{{ v.spec.ports[0].port }}",
            "80",
        ),
        (
            "{name: v, apiCall: {urlPath: /api/v1/namespaces/shop/services/a, default: gone}}",
            "{{ v }}",
            "gone",
        ),
        ("", "{{ images.containers.web.registry }} {{ images.containers.web.tag }}", "docker.io 1"),
    ] {
        assert_eq!(said(context, message), format!("fail deny: {expected}"), "{context}");
    }
}

#[test]
fn an_entry_loads_only_when_it_is_read_and_a_failed_lookup_is_an_error() {
    let context = "context: [{name: v, apiCall: {service: {url: 'https://teams.example/list'}}}]";
    assert_eq!(
        outcome(
            &rule(&format!("{FOR_PODS}, {context}, validate: {{pattern: {{kind: Pod}}}}")),
            &plain_pod()
        ),
        "pass"
    );
    let condition = "[{key: '{{ v.banned }}', operator: Equals, value: true}]";
    for body in [
        format!("deny: {{conditions: {condition}}}"),
        format!(
            "foreach: [{{list: request.object.spec.containers, preconditions: {condition}, deny: {{}}}}]"
        ),
        "foreach: [{list: v.teams, deny: {}}]".to_owned(),
    ] {
        let told =
            check(&rule(&format!("{FOR_PODS}, {context}, validate: {{{body}}}")), &plain_pod());
        assert_has(&told.join("\n"), &["error deny", "http.Get: nobody answers"]);
    }
}

#[test]
fn a_secret_s_data_is_in_no_message() {
    let context = "{name: v, apiCall: {urlPath: /api/v1/namespaces/default/secrets/key}}";
    let looked_up = said(context, "{{ v.data.token }} {{ base64_decode(v.data.token) }}");
    let policy = rule(
        "match: {resources: {kinds: [Secret]}}, validate: {message: 'no {{ base64_decode(request.object.data.token) }}', pattern: {data: {token: other}}}",
    );
    let secret = manifest(STATE.rsplit("---").next().unwrap());
    let own = format!("{:?}", engine(&policy).check(&secret, &State::default()).unwrap().results());
    for text in [looked_up, own] {
        assert!(
            text.to_lowercase().contains("fail")
                && !text.contains("hunter2")
                && !text.contains("aHVudGVyMg"),
            "{text}"
        );
    }
}

#[test]
fn a_policy_looks_only_into_its_own_namespace() {
    let policy = |path: &str| {
        let context = format!(
            "context: [{{name: v, apiCall: {{urlPath: {path}, jmesPath: 'items[].metadata.name'}}}}]"
        );
        let condition = "[{key: '{{ v }}', operator: AnyIn, value: [b]}]";
        rule(&format!("{FOR_PODS}, {context}, validate: {{deny: {{conditions: {condition}}}}}"))
            .replace(
                "ClusterPolicy, metadata: {name: p",
                "Policy, metadata: {name: p, namespace: default",
            )
    };
    let of = |path| outcomes(&engine(&policy(path)), &plain_pod(), &state(STATE));
    assert_eq!(of("/api/v1/namespaces/default/services"), "pass");
    assert_eq!(of("/api/v1/namespaces/shop/services"), "error");
}
