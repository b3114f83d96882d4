//! The engine's side of plugins, against one written in plain Rust.

#![allow(clippy::unwrap_used)]

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, UNIX_EPOCH};

use celgate::{
    Engine, Finding, LoadError, Plugin, PluginAnswer, PluginFunction, PluginHost, PluginLoader,
    PluginSpec, Request, State,
};
use serde_json::Value;

use crate::support::*;

struct Fake;

impl PluginLoader for Fake {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if spec.name == "gone" { Err("no such file".to_owned()) } else { Ok(Arc::new(Fake)) }
    }
}

impl Plugin for Fake {
    fn checks(&self) -> &[String] {
        static CHECKS: LazyLock<[String; 7]> = LazyLock::new(|| {
            ["images", "echo", "kinds", "lookup", "slow", "context", "settings"].map(str::to_owned)
        });
        &*CHECKS
    }

    fn functions(&self) -> &[PluginFunction] {
        static FUNCTIONS: LazyLock<[PluginFunction; 4]> = LazyLock::new(|| {
            [
                PluginFunction::new("seconds", vec!["int".to_owned()], "duration"),
                PluginFunction::new("wrong", Vec::new(), "list(int)"),
                PluginFunction::new("uint", vec!["dyn".to_owned()], "uint"),
                PluginFunction::new("uints", vec!["dyn".to_owned()], "map(string, list(uint))"),
            ]
        });
        &*FUNCTIONS
    }

    fn validate_settings(&self, _: &str, settings: &str) -> Result<(), String> {
        if settings.contains("nope") { Err("there is no setting nope".to_owned()) } else { Ok(()) }
    }

    fn check(
        &self,
        check: &str,
        request: &str,
        settings: &str,
        host: &dyn PluginHost,
    ) -> Result<Vec<Finding>, String> {
        let request: Value = serde_json::from_str(request).unwrap();
        let object = &request["object"];
        match check {
            "images" => Ok((object["spec"]["containers"].as_array().unwrap().iter().enumerate())
                .filter(|(_, container)| container["image"] != "fine")
                .map(|(index, container)| {
                    let mut finding =
                        Finding::new("not fine", format!("spec.containers[{index}].image"));
                    finding.sensitive = container["image"] == "token";
                    finding
                })
                .collect()),
            "echo" => {
                Ok(vec![Finding::new(format!("saw {} or hunter2", object["data"]), "data['a.b']")])
            }
            "kinds" => {
                let names = ["/kind/kind", "/resource/resource", "/requestKind/kind"];
                let names = names.map(|name| request.pointer(name).unwrap().as_str().unwrap());
                Ok(vec![Finding::new(names.join(" "), "")])
            }
            "settings" => Ok(vec![Finding::new(settings, "")]),
            "context" => {
                host.log(&format!("it saw {}", object["metadata"]["labels"]));
                let namespace: Value =
                    host.namespace()?.map_or(Value::Null, |it| it.parse().unwrap());
                let seconds = host.now().duration_since(UNIX_EPOCH).unwrap().as_secs();
                Ok(vec![Finding::new(
                    format!("{seconds} {}", namespace["metadata"]["labels"]["tier"]),
                    "",
                )])
            }
            "lookup" => Ok(vec![Finding::new(host.list("v1", "ConfigMap", "")?, "")]),
            _ => {
                std::thread::sleep(host.deadline().saturating_duration_since(Instant::now()));
                Err("out of time".to_owned())
            }
        }
    }

    fn mutate(
        &self,
        check: &str,
        request: &str,
        settings: &str,
        host: &dyn PluginHost,
    ) -> Result<PluginAnswer, String> {
        let patch = serde_json::from_str::<Value>(settings).unwrap()["patch"].to_string();
        Ok(PluginAnswer::new(self.check(check, request, settings, host)?, Some(patch)))
    }

    fn call(&self, function: &str, arguments: &str, _: &dyn PluginHost) -> Result<String, String> {
        Ok(if function == "seconds" {
            format!("\"{}s\"", arguments.trim_matches(['[', ']']))
        } else if function.starts_with("uint") {
            arguments[1..arguments.len() - 1].to_owned()
        } else {
            "[\"a\"]".to_owned()
        })
    }
}

fn load(name: &str, plugin: &str, policy: &str) -> Result<Engine, LoadError> {
    let plugin = document("celgate.dev/v1", "Plugin", name, &format!("source: x.wasm, {plugin}"));
    builder(&(plugin + &ours(policy))).plugins(Arc::new(Fake)).build()
}

fn using(check: &str) -> String {
    format!("{PODS}, validations: [{{plugin: {{name: my-fake, check: {check}}}}}]")
}

fn outcome(engine: Result<Engine, LoadError>) -> Vec<String> {
    told(
        &engine
            .unwrap()
            .check(&plain_pod(), &state("{apiVersion: v1, kind: Namespace, metadata: {name: a}}"))
            .unwrap(),
    )
}

#[test]
fn findings_cover_controllers_and_are_explained() {
    let engine = load("my-fake", "", &using("images")).unwrap();
    let job = document(
        "batch/v1",
        "Job",
        "j",
        "template: {spec: {containers: [{image: bad}, {image: fine}, {image: token}]}}",
    );
    let decision = engine.check(&manifest(&job), &State::default()).unwrap();
    assert_eq!(told(&decision), ["fail deny: not fine"]);
    let fields = decision.results()[0].fields().iter().map(|field| {
        (
            field.path.as_str(),
            field.value.as_deref().unwrap(),
            field.location.as_ref().unwrap().excerpt.is_some(),
        )
    });
    let expected = [
        ("spec.template.spec.containers[0].image", "\"bad\"", true),
        ("spec.template.spec.containers[2].image", "\"[redacted]\"", false),
    ];
    assert_eq!(Vec::from_iter(fields), expected);
}

#[test]
fn a_controller_that_is_shown_as_a_pod_is_called_one() {
    let job = manifest(&document("batch/v1", "Job", "j", "template: {spec: {containers: []}}"));
    for (rules, kinds) in [(PODS, "fail deny: Pod pods Job"), (ANYTHING, "fail deny: Job jobs Job")]
    {
        let engine = load("my-fake", "", &using("kinds").replace(PODS, rules)).unwrap();
        assert_eq!(told(&engine.check(&job, &State::default()).unwrap()), [kinds]);
    }
}

#[test]
fn an_existing_finding_may_stay() {
    let engine = load("my-fake", "", &(using("images") + ", existingViolations: Allow")).unwrap();
    let (old, new) = (pod("containers: [{name: a}]"), pod("containers: [{name: a}, {name: b}]"));
    let allowed = [&old, &new].map(|object| {
        engine.judge(&Request::new(object).replacing(&old), &State::default()).unwrap().allowed()
    });
    assert_eq!(allowed, [true, false]);
}

#[test]
fn functions_are_typed_at_load_and_at_run_time() {
    let calling = |rule| load("my-fake", "", &format!("{PODS}, {}", rules(&[rule])));
    assert_eq!(outcome(calling("plugins.my_fake.seconds(90) == duration('90s')")), ["pass deny"]);
    for (rule, reason) in [
        ("plugins.my_fake.seconds('a') > duration('1s')", "expected type 'int' but found 'string'"),
        ("plugins.my_fake.seconds(1) > 1", "applied to '(duration, int)'"),
        ("plugins.my_fake.second(1) > duration('1s')", "did you mean `plugins.my_fake.seconds`?"),
    ] {
        assert!(calling(rule).unwrap_err().to_string().contains(reason), "{rule}");
    }
    assert!(
        outcome(calling("plugins.my_fake.seconds(object.kind) > duration('1s')"))[0]
            .ends_with("takes int, not this string")
    );
    assert!(
        outcome(calling("plugins.my_fake.wrong() == []"))[0]
            .ends_with("gave something other than list(int)")
    );
}

#[test]
fn a_function_can_give_any_uint() {
    let calling = |rule: &str| outcome(load("my-fake", "", &format!("{PODS}, {}", rules(&[rule]))));
    for number in [0, i64::MAX as u64, i64::MAX as u64 + 2, u64::MAX] {
        let alone = format!("string(plugins.my_fake.uint({number}u)) == '{number}'");
        let inside = format!("plugins.my_fake.uints({{'a': [{number}u]}}).a[0] == {number}u");
        assert_eq!([calling(&alone), calling(&inside)], [["pass deny"]; 2], "{number}");
    }
    for wrong in ["-1", "1.5", "1e20", "'1'"] {
        let told = calling(&format!("plugins.my_fake.uint({wrong}) == 1u"));
        assert!(told[0].ends_with("gave something other than uint"), "{told:?}");
    }
}

#[test]
fn a_plugin_that_does_not_load_fails_its_rules_under_their_failure_policy() {
    let check = using("images").replace("my-fake", "gone");
    assert!(
        load("gone", "", &check).unwrap().warnings()[0]
            .message
            .ends_with("end in an error: no such file")
    );
    assert_eq!(
        outcome(load("gone", "", &check)),
        ["error deny: the plugin 'gone' did not load: no such file"]
    );
    assert!(
        outcome(load("gone", "", &(check + ", failurePolicy: Ignore")))[0]
            .starts_with("error audit")
    );
    assert!(
        outcome(load("gone", "", &format!("{PODS}, {}", rules(&["plugins.gone.any(1)"]))))[0]
            .ends_with("did not load: no such file")
    );
    assert_eq!(outcome(load("gone", "", &format!("{PODS}, {}", rules(&["true"])))), ["pass deny"]);
}

#[test]
fn mistakes_in_the_documents_are_refused() {
    for (plugin, policy, reason) in [
        (
            "",
            using("images, settings: {nope: 1}"),
            "are refused by the plugin: there is no setting nope",
        ),
        ("", using("image"), "must be one of the plugin's checks: images, echo"),
        (
            "",
            using("images").replace("my-fake", "my-fak"),
            "names no Plugin that is loaded; did you mean `my-fake`?",
        ),
        ("sha256: abc", using("images"), "must be 64 hex digits"),
        ("limits: {memory: 2Gi}", using("images"), "must be from 1Mi to 1Gi"),
        ("limits: {memory: 64m}", using("images"), "must be from 1Mi to 1Gi"),
        ("limits: {timeout: 1h}", using("images"), "at most 30s"),
        ("source: 'oci://registry.example/x:1'", using("images"), "must be pinned"),
    ] {
        let error = load("my-fake", plugin, &policy).unwrap_err().to_string();
        assert!(error.contains(reason), "{reason:?} is not in: {error}");
    }
    let document = document("celgate.dev/v1", "Plugin", "my-fake", "source: x.wasm");
    assert!(
        refusal(&(document + &ours(&using("images")))).contains("built without a plugin runtime")
    );
}

#[test]
fn a_plugin_looks_up_only_the_kinds_that_its_document_lists() {
    assert_eq!(
        outcome(load("my-fake", "lookups: [{apiVersion: v1, kind: ConfigMap}]", &using("lookup"))),
        ["fail deny: []"]
    );
    assert!(
        outcome(load("my-fake", "", &using("lookup")))[0]
            .contains("it may not look up ConfigMap in v1")
    );
}

#[test]
fn the_calls_of_a_request_share_one_deadline() {
    let twice = format!(
        "{PODS}, validations: [{{plugin: {{name: my-fake, check: slow}}}}, {{plugin: {{name: my-fake, check: slow}}}}]"
    );
    let results = outcome(load("my-fake", "limits: {timeout: 5ms}", &twice));
    assert!(
        results[0].ends_with("out of time") && results[1].ends_with("past their shared deadline"),
        "{results:?}"
    );
}

#[test]
fn a_finding_cannot_repeat_a_secrets_data() {
    let engine = load("my-fake", "", &using("echo").replace(PODS, ANYTHING)).unwrap();
    let decision = engine
        .check(
            &manifest(
                "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a.b: hunter2}}",
            ),
            &State::default(),
        )
        .unwrap();
    assert_eq!(told(&decision), [r#"fail deny: saw {"a.b":"[redacted]"} or [redacted]"#]);
    assert_eq!(decision.results()[0].fields()[0].value.as_deref(), Some("\"[redacted]\""));
}

#[test]
fn a_plugin_that_hangs_where_it_cannot_deny_leaves_the_time_of_one_that_can() {
    let plugin =
        document("celgate.dev/v1", "Plugin", "my-fake", "source: x.wasm, limits: {timeout: 100ms}");
    let deciding = document("celgate.dev/v1", "ValidatingPolicy", "z", &using("images"));
    for harmless in
        ["validationActions: [Audit]", "validationActions: [Warn]", "failurePolicy: Ignore"]
    {
        let hanging = ours(&format!("{}, {harmless}", using("slow")));
        let engine = builder(&format!("{plugin}{hanging}{deciding}"))
            .plugins(Arc::new(Fake))
            .build()
            .unwrap();
        let decision =
            engine.check(&pod("containers: [{name: a, image: fine}]"), &State::default()).unwrap();
        let told = told(&decision);
        assert!(told[0].ends_with("out of time") && told[1] == "pass deny", "{told:?}");
        assert!(decision.allowed());
    }
}

#[test]
fn a_check_in_a_mutating_policy_patches_the_object_or_denies() {
    let outcome = |patch: &str, image: &str| {
        let mutation =
            format!("{{plugin: {{name: my-fake, check: images, settings: {{patch: {patch}}}}}}}");
        let policies = document("celgate.dev/v1", "Plugin", "my-fake", "source: x.wasm")
            + &document(
                "celgate.dev/v1",
                "MutatingPolicy",
                "p",
                &format!("{PODS}, mutations: [{mutation}]"),
            );
        let engine = builder(&policies).plugins(Arc::new(Fake)).build().unwrap();
        let decision = engine
            .check(&pod(&format!("containers: [{{name: a, image: {image}}}]")), &State::default())
            .unwrap();
        decision
            .patch()
            .filter(|_| decision.allowed())
            .map_or_else(|| told(&decision).concat(), str::to_owned)
    };
    let label = "[{op: add, path: /metadata/labels/a, value: b}]";
    assert_eq!(
        outcome(label, "fine"),
        r#"[{"op":"add","path":"/metadata/labels","value":{"a":"b"}}]"#
    );
    assert_eq!(outcome(label, "other"), "fail deny: not fine");
    assert!(outcome("[{op: add, path: /spec/hostPID, value: x}]", "fine").contains("hostPID"));
}

#[test]
fn a_check_gets_the_request_s_time_and_namespace_with_no_lookups_listed() {
    let engine = load("my-fake", "", &using("context").replace(PODS, ANYTHING)).unwrap();
    let gold = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {tier: gold}}}";
    let state = state(gold).with_time(UNIX_EPOCH + Duration::from_secs(7));
    let told_for = |object| told(&engine.check(&manifest(object), &state).unwrap());
    assert_eq!(told_for("{apiVersion: v1, kind: ConfigMap}"), [r#"fail deny: 7 "gold""#]);
    assert_eq!(told_for("{apiVersion: v1, kind: Node}"), ["fail deny: 7 null"]);
}

#[test]
fn a_log_is_explained_without_what_a_mutation_took_from_a_secret() {
    let patch = "Object{metadata: Object.metadata{labels: {'a': resource.Get('v1', 'secrets', 'default', 's').data.key}}}";
    let mutation =
        format!("{{patchType: ApplyConfiguration, applyConfiguration: {{expression: {patch:?}}}}}");
    let documents = [
        document("celgate.dev/v1", "Plugin", "my-fake", "source: x.wasm"),
        document(
            "celgate.dev/v1",
            "MutatingPolicy",
            "m",
            &format!("{PODS}, mutations: [{mutation}]"),
        ),
        ours(&using("context")),
    ];
    let engine = builder(&documents.concat()).plugins(Arc::new(Fake)).build().unwrap();
    let state = state(
        "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: default}, data: {key: aHVudGVy}}",
    );
    let decision = engine.judge(&Request::new(&plain_pod()).explained(), &state).unwrap();
    let last = &decision.explanations().last().unwrap().summary;
    assert_eq!(last, r#"the plugin 'my-fake' logs: it saw {"a":"[redacted]"}"#);
}

#[test]
fn settings_come_from_params_and_are_validated_at_load() {
    let with = |expression: &str| {
        let plugin = format!(
            "{{name: my-fake, check: settings, settings: {{a: 1, b: 1}}, settingsExpression: {expression:?}}}"
        );
        load(
            "my-fake",
            "",
            &format!("{PODS}, params: {{most: 3}}, validations: [{{plugin: {plugin}}}]"),
        )
    };
    assert_eq!(outcome(with("{'b': params.most * 2}")), [r#"fail deny: {"a":1,"b":6}"#]);
    for (expression, reason) in [
        ("{'nope': 1}", "settingsExpression` gives settings that are refused by the plugin"),
        ("params.most", "must evaluate to a map but got int"),
        ("{'b': params.least}", "no such key: least"),
        ("{'b': object.kind}", "undeclared reference to 'object'"),
    ] {
        let refusal = with(expression).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}
