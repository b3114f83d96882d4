//! Blind spots and subresource bypasses.

use super::*;

const PODS: &str = "pods pods/ephemeralcontainers=UPDATE pods/resize=UPDATE";
const ALL_CONTAINERS: &str = "(object.spec.containers + object.spec.?initContainers.orValue([]) \
                   + object.spec.?ephemeralContainers.orValue([]))";

#[test]
fn a_field_read_at_only_some_of_its_paths_is_a_blind_spot() {
    let rule = "object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))";
    let texts =
        ["blind-spot «privileged»", "reads `securityContext.privileged` in 1 of 3 places in Pod"];
    let paths =
        ["ephemeral", "init"].map(|it| format!("spec.{it}Containers[].securityContext.privileged"));
    assert_eq!(assert_finding(policy("pods", rule), &texts).unread, paths);

    let rule = format!("{ALL_CONTAINERS}.all(c, c.?securityContext.?runAsUser.orValue(1) != 0)");
    let finding = assert_finding(policy(PODS, &rule), &["3 of 4"]);
    assert_eq!(finding.unread, ["spec.securityContext.runAsUser"]);

    let rule = "object.spec.?main.?secretRef.?name.orValue('') != 'root'";
    let finding =
        assert_finding(policy("example.com:widgets", rule), &["`secretRef.name` in 1 of 2 places"]);
    assert_eq!(finding.unread, ["spec.steps[].secretRef.name"]);
    assert_eq!(finding.schemaless, ["spec.extra"]);
}

#[test]
fn fields_are_tracked_through_variables_lists_and_comprehensions() {
    let lists = "[object.spec.containers, object.spec.?initContainers.orValue([])]";
    for containers in [
        "object.spec.containers + object.spec.?initContainers.orValue([])".to_owned(),
        "object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : [])".to_owned(),
        format!("{lists}.flatten()"),
        format!("{lists}.flatten().filter(c, true).map(c, {{'image': c.image}})"),
        "['containers', 'initContainers'].map(key, object.spec[?key].orValue([])).flatten()".to_owned(),
    ] {
        let variables = named(&[("containers", &containers), ("images", "variables.containers.map(c, c.image)")]);
        let policy = policy_with(PODS, "!('a' in variables.images)", json!({"variables": variables}));
        assert_eq!(assert_finding(policy, &["2 of 3"]).unread, ["spec.ephemeralContainers[].image"]);
    }
}

#[test]
fn a_rule_that_cannot_be_evaded_has_no_blind_spot() {
    for expression in [
        format!("{ALL_CONTAINERS}.all(c, c.image != 'a')"),
        "object.descendants('containers').flatten().size() < 9".to_owned(),
        "object.spec.descendants('privileged').all(privileged, !privileged)".to_owned(),
        // Each container must set the field itself, whatever the Pod's default.
        format!("{ALL_CONTAINERS}.all(c, c.?securityContext.?runAsNonRoot.orValue(false))"),
        // One container is enough.
        "object.spec.containers.exists(c, c.image == 'a')".to_owned(),
        // The rule forbids the other lists of containers.
        "!has(object.spec.initContainers) && !has(object.spec.ephemeralContainers) \
         && object.spec.containers.all(c, c.image != 'a')"
            .to_owned(),
        // An ephemeral container can have no ports.
        "(object.spec.containers + object.spec.?initContainers.orValue([]))\
         .all(c, c.?ports.orValue([]).all(port, !has(port.hostPort)))"
            .to_owned(),
    ] {
        assert_clean(policy(PODS, &expression));
    }
}

#[test]
fn fields_that_only_share_a_name_are_not_equivalent() {
    for (resources, expression) in [
        ("pods", "object.spec.?volumes.orValue([]).all(v, v.name != 'a')"),
        ("pods", "object.spec.?volumes.orValue([]).all(v, v.?hostPath.?path.orValue('') != '/')"),
        ("pods", "object.spec.?tolerations.orValue([]).all(t, has(t.key))"),
        ("pods", "object.spec.restartPolicy != 'Never'"),
        ("apps:deployments", "has(object.metadata.labels) && object.metadata.name != 'a'"),
        ("apps:deployments", "has(object.spec.selector.matchLabels)"),
        (
            "networking.k8s.io:networkpolicies",
            "object.spec.?ingress.orValue([]).all(i, i.?ports.orValue([]).all(p, has(p.port)))",
        ),
        ("example.com:widgets", "!has(object.spec.?fromSecret.reference.name)"),
    ] {
        assert_clean(policy(resources, expression));
    }
}

#[test]
fn a_subresource_that_bypasses_the_rule_is_reported() {
    let debugging = format!("{ALL_CONTAINERS}.all(c, c.image != 'a')");
    let resizing = format!("{ALL_CONTAINERS}.all(c, !has(c.resources.limits))");
    assert_clean(policy(
        "pods",
        &format!("{ALL_CONTAINERS}.all(c, !c.resources.?limits.?gpu.hasValue())"),
    ));
    assert_clean(policy(
        "pods",
        &format!("{ALL_CONTAINERS}.all(c, c.resources.?limits.?cpu.orValue('') != '')"),
    ));
    for (resources, expression, subresource) in [
        (
            "apps:deployments",
            "object.spec.?replicas.orValue(0) < 9",
            "apps:deployments/scale=UPDATE",
        ),
        ("pods", &debugging, "pods/ephemeralcontainers=UPDATE"),
        ("pods", &resizing, "pods/resize=UPDATE"),
        ("pods=DELETE", "request.name != 'a'", "pods/eviction=CREATE"),
    ] {
        let name = subresource.rsplit(':').next().unwrap().split('=').next().unwrap();
        assert_finding(policy(resources, expression), &["subresource-bypass", name]);
        assert_clean(policy(&format!("{resources} {subresource}"), expression));
    }
    assert_finding(
        policy("example.com:widgets", "object.spec.size < 9"),
        &["`spec.size` through widgets/scale"],
    );
}
