//! Requests and lookups of which some parts are not known.

#![allow(clippy::unwrap_used)]

use std::sync::{Arc, LazyLock};

use celgate::{
    Action, Cluster, Collection, Decision, Finding, LookupError, Object, Plugin, PluginFunction,
    PluginHost, PluginLoader, PluginSpec, Request, State,
};
use serde_json::{Value, json};

use crate::support::*;

const VALUE: &str = "object.spec.env[0].value";
const UNKNOWN_USER: &str = "undetermined: request.userInfo is not known";
const IS_ADMIN: &str = "request.userInfo.username == 'admin'";

/// Knows one ConfigMap, but for its value.
struct Partial;

impl Cluster for Partial {
    fn get(&self, _: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let text = r#"{"kind": "ConfigMap", "data": {"a.b": ""}}"#;
        match name {
            "kept" => Ok(Object::from_partial_json(text, &["data['a.b']".to_owned()]).ok()),
            _ => Err(LookupError::Unknown("it was not recorded".to_owned())),
        }
    }
}

fn outcomes(decision: &Decision<'_>) -> Vec<String> {
    let lines = decision.results().iter().map(|result| match result.is_undetermined() {
        true => format!("undetermined: {}", result.message()),
        false => result.outcome().to_string(),
    });
    lines.collect()
}

fn with_env(image: &str, value: &str) -> Value {
    let spec = json!({"image": image, "env": [{"name": "A", "value": value}, {"name": "B"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
}

fn judged(policies: &str, changes: Value, unknown: &[&str]) -> Vec<String> {
    let unknown = Vec::from_iter(unknown.iter().map(|path| (*path).to_owned()));
    outcomes(&engine(policies).review_partial(&review(changes), &unknown, &Partial).unwrap())
}

fn for_nobody(policies: &str) -> Vec<String> {
    let request = Request::new(&plain_pod()).unknown("userInfo");
    outcomes(&engine(policies).judge(&request, &State::default()).unwrap())
}

fn rule(expression: &str) -> String {
    let variables = "variables: [{name: e, expression: 'object.spec.env[0]'},
        {name: v, expression: 'variables.e.value'}, {name: length, expression: 'size(variables.v)'}]";
    ours(&format!("{PODS}, failurePolicy: Ignore, {variables}, {}", rules(&[expression])))
}

#[test]
fn whatever_reads_an_unknown_string_is_undetermined() {
    for expression in [
        "variables.v == 'x'",
        "'x' != variables.v",
        "variables.v == variables.v",
        "variables.length > 0",
        "variables.v",
        "!variables.v",
        "variables.v.startsWith('x')",
        "variables.v.matches('x')",
        "variables.v + 'a' == 'b'",
        "variables.v in ['x']",
        "variables.v in {'x': 1}",
        "'x' in [variables.v]",
        "{'x': true}[?variables.v].hasValue()",
        "size({variables.v: 1}) == 1",
        "variables.e.?value.orValue('') == ''",
        "optional.ofNonZeroValue(variables.v).hasValue()",
        "variables.e == {'name': 'A', 'value': 'x'}",
        "[variables.e] != [{'name': 'A', 'value': 'x'}]",
        "[variables.v].join() == 'x'",
        "'%s'.format([variables.e]).contains('x')",
        "json.marshal(object).contains('x')",
        "sets.intersects([variables.v], ['x'])",
        "size([variables.v, dyn('x')].distinct()) == 2",
        "[variables.v, variables.v].sortBy(x, x).size() == 2",
        "object.descendants('value').all(x, x != 'x')",
        "object.spec.env.all(e, e.value != 'x')",
        "object.spec.env.filter(e, e.?value == optional.of('x')).size() == 0",
        "object.nothing || variables.v == 'x'",
        "variables.v == 'x' ? true : true",
    ] {
        assert_eq!(
            judged(&rule(expression), json!({"object": with_env("a", "")}), &[VALUE]),
            [format!("undetermined: {VALUE} is not known")],
            "{expression}"
        );
    }
}

#[test]
fn what_only_stands_beside_an_unknown_string_is_determined() {
    for (expression, outcome) in [
        ("object.spec.env.all(e, e.name != 'SECRET')", "pass"),
        ("object.spec.env.all(e, e.name != 'A' || !has(e.value))", "fail"),
        ("variables.e.?value.hasValue() && 'value' in variables.e", "pass"),
        ("variables.v != null && size(variables.e) == 2", "pass"),
        ("(object.spec.env + object.spec.env).map(e, e.name).join() == 'ABAB'", "pass"),
        ("[object.spec.env].flatten().sortBy(e, e.name).first().value().name == 'A'", "pass"),
        ("object.descendants('image') == ['a']", "pass"),
        ("variables.v == 'x' || true", "pass"),
        ("variables.v == 'x' && false", "fail"),
        ("object.spec.env.exists(e, e.name == 'B' || e.value == 'x')", "pass"),
        ("[variables.v, dyn(1)] == [variables.v, dyn(2)]", "fail"),
        ("object.nothing == variables.v", "error"),
    ] {
        for (value, unknown) in [("", &[VALUE][..]), ("", &[]), ("x", &[])] {
            let changes = json!({"object": with_env("a", value)});
            assert_eq!(judged(&rule(expression), changes, unknown), [outcome], "{expression}");
        }
    }
}

#[test]
fn no_format_or_failure_policy_hides_an_unknown_user() {
    let failing = rules(&["false"]);
    let condition = |test: &str| format!("matchConditions: [{{name: c, expression: \"{test}\"}}]");
    for format in [ours, kyverno, denying] {
        for failure in ["Fail", "Ignore"] {
            let policy = |rest: &str| format(&format!("{PODS}, failurePolicy: {failure}, {rest}"));
            for rest in [
                rules(&[IS_ADMIN]),
                rules(&["has(request.userInfo.extra)"]),
                format!("{}, {failing}", condition(IS_ADMIN)),
            ] {
                assert_eq!(for_nobody(&policy(&rest)), [UNKNOWN_USER], "{rest}");
            }
            let settled = format!("{}, {failing}", condition(&format!("{IS_ADMIN} && false")));
            assert_eq!(for_nobody(&policy(&settled)), ["skip"]);
        }
    }
    let may = "authorizer.requestResource.check('get').allowed()";
    assert_eq!(
        for_nobody(&denying(&format!("{PODS}, {}", rules(&[may, "false"])))),
        ["undetermined: authorizer: request.userInfo is not known", "fail"]
    );
    let search = rules(&["request.descendants('username') == []"]);
    assert_eq!(for_nobody(&ours(&format!("{PODS}, {search}"))), [UNKNOWN_USER]);
}

#[test]
fn an_undetermined_result_is_no_pass() {
    let engine = engine(&ours(&format!("{PODS}, failurePolicy: Ignore, {}", rules(&[IS_ADMIN]))));
    let request = Request::new(&plain_pod()).unknown("userInfo");
    let decision = engine.judge(&request, &State::default()).unwrap();
    assert!(!decision.allowed());
    assert_eq!(decision.results()[0].action(), Action::Deny);
}

#[test]
fn an_unknown_exception_leaves_the_policy_open_unless_another_applies() {
    let exception = |name, test: &str| {
        let spec = format!(
            "policyRefs: [{{kind: ValidatingPolicy, name: p}}], matchConditions: [{{name: c, expression: \"{test}\"}}]"
        );
        document("policies.kyverno.io/v1", "PolicyException", name, &spec)
    };
    let policy = kyverno(&format!("{PODS}, failurePolicy: Ignore, {}", rules(&["false"])))
        + &exception("a", IS_ADMIN);
    assert_eq!(for_nobody(&policy), [UNKNOWN_USER]);
    assert_eq!(for_nobody(&(policy + &exception("b", "true"))), ["skip"]);
}

#[test]
fn a_message_or_an_annotation_changes_no_verdict() {
    let spec = "validations: [{expression: 'false', message: plain, messageExpression: request.userInfo.username}],
        auditAnnotations: [{key: k, valueExpression: 'string(request.userInfo.username)'}]";
    let engine = engine(&denying(&format!("{PODS}, {spec}")));
    let request = Request::new(&plain_pod()).unknown("userInfo");
    assert_eq!(told(&engine.judge(&request, &State::default()).unwrap()), ["fail deny: plain"]);
}

#[test]
fn an_unknown_old_object_stops_selectors_and_tolerance() {
    let update = || json!({"operation": "UPDATE", "object": with_env("a", ""), "oldObject": {}});
    let unknown = ["undetermined: oldObject is not known"];
    let failing = rules(&["object.spec.image == 'b'"]);
    let selecting = PODS.replace("]}]}", "]}], objectSelector: {matchLabels: {a: b}}}");
    for (spec, expected) in [
        (format!("{PODS}, {failing}"), ["fail"]),
        (format!("{PODS}, existingViolations: Allow, {failing}"), unknown),
        (format!("{selecting}, {failing}"), unknown),
        (format!("{PODS}, {}", rules(&["oldObject == null"])), unknown),
    ] {
        assert_eq!(judged(&ours(&spec), update(), &["oldObject"]), expected, "{spec}");
    }
}

#[test]
fn an_unknown_value_may_hide_a_new_violation_beside_an_existing_one() {
    let test = rules(&["object.spec.image == 'b' && object.spec.env[0].value != 'x'"]);
    let policy = ours(&format!("{PODS}, existingViolations: Allow, {test}"));
    let object = with_env("a", "");
    let update = json!({"operation": "UPDATE", "object": object, "oldObject": object});
    assert_eq!(judged(&policy, update.clone(), &[]), ["skip"]);
    assert_eq!(judged(&policy, update, &[VALUE]), [format!("undetermined: {VALUE} is not known")]);
}

#[test]
fn a_lookup_may_be_unknown_in_whole_or_in_part() {
    let get = |rest: &str| {
        let test = rules(&[&format!("resource.Get('v1', 'configmaps', 'shop', {rest}")]);
        judged(&ours(&format!("{PODS}, failurePolicy: Ignore, {test}")), json!({}), &[])
    };
    assert_eq!(get("'kept').data.size() == 1"), ["pass"]);
    assert_eq!(
        get("'kept').data['a.b'] == ''"),
        ["undetermined: data['a.b'] of a looked-up object is not known"]
    );
    assert_eq!(get("'other') == null"), ["undetermined: resource.Get: it was not recorded"]);

    let (any, fails) = (format!("{PODS}, failurePolicy: Ignore"), rules(&["false"]));
    let selecting = any.replace("]}]}", "]}], namespaceSelector: {matchLabels: {a: b}}}");
    assert_eq!(
        judged(&kyverno(&format!("{selecting}, {fails}")), json!({}), &[]),
        ["undetermined: cannot look up the namespace 'shop': it was not recorded"]
    );
    let with_params = bound(
        &format!("{any}, paramKind: {{apiVersion: v1, kind: ConfigMap}}, {fails}"),
        "validationActions: [Deny], paramRef: {name: other, parameterNotFoundAction: Allow}",
    );
    assert_eq!(
        judged(&with_params, json!({}), &[]),
        ["undetermined: cannot look up its params: it was not recorded"]
    );
}

/// Looks up the ConfigMap that its check is named after, and overlooks any error.
struct Careless;

impl PluginLoader for Careless {
    fn load(&self, _: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        Ok(Arc::new(Careless))
    }
}

impl Plugin for Careless {
    fn checks(&self) -> &[String] {
        static CHECKS: LazyLock<[String; 2]> = LazyLock::new(|| ["kept", "other"].map(Into::into));
        &*CHECKS
    }

    fn functions(&self) -> &[PluginFunction] {
        &[]
    }

    fn validate_settings(&self, _: &str, _: &str) -> Result<(), String> {
        Ok(())
    }

    fn check(
        &self,
        name: &str,
        _: &str,
        _: &str,
        host: &dyn PluginHost,
    ) -> Result<Vec<Finding>, String> {
        host.get("v1", "ConfigMap", "shop", name).unwrap_err();
        Ok(Vec::new())
    }

    fn call(&self, _: &str, _: &str, _: &dyn PluginHost) -> Result<String, String> {
        Err("it has no functions".to_owned())
    }
}

#[test]
fn a_plugin_that_could_read_something_unknown_is_undetermined() {
    let spec = "source: x.wasm, lookups: [{apiVersion: v1, kind: ConfigMap}]";
    let plugin = document("celgate.dev/v1", "Plugin", "x", spec);
    for (check, unknown, cause) in [
        ("other", &[][..], "cannot look up ConfigMap: it was not recorded"),
        ("kept", &[], "data['a.b'] of a looked-up object is not known"),
        (
            "kept",
            &["userInfo".to_owned()],
            "request.userInfo is not known, and the plugin 'x' may read it",
        ),
    ] {
        let policy =
            ours(&format!("{PODS}, validations: [{{plugin: {{name: x, check: {check}}}}}]"));
        let engine = builder(&(policy + &plugin)).plugins(Arc::new(Careless)).build().unwrap();
        let decision = engine.review_partial(&review(json!({})), unknown, &Partial).unwrap();
        assert_eq!(outcomes(&decision), [format!("undetermined: {cause}")]);
        assert!(decision.failed_plugins().is_empty());
    }
}

#[test]
fn only_what_no_matching_reads_can_be_unknown() {
    let engine = engine(&rule("true"));
    for (path, cause) in [
        ("operation", "operation cannot be unknown"),
        ("object.spec", "object.spec cannot be unknown"),
        ("object.metadata.name", "object.metadata.name cannot be unknown"),
        ("userinfo", "there is no field userinfo"),
        ("object[", "the path \"object[\" is malformed"),
    ] {
        let error = engine.review_partial(&review(json!({})), &[path.to_owned()], &Partial);
        assert_eq!(error.unwrap_err().to_string(), format!("invalid AdmissionReview: {cause}"));
    }
}
