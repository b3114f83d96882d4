//! What the plugin in `guests` must do in every language.

use serde_json::{Value, json};

use super::{TestDir, assert_exit, documents, pod};
use crate::support::{Finished, run};

const STATE: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {tier: gold}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: default}, stringData: {a: hunter2}}
";

/// A plugin that is built in the folder `corners`.
pub(super) struct Guest<'a> {
    pub(super) dir: &'a TestDir,
    /// The name and the text of its source.
    pub(super) file: &'a str,
    pub(super) source: &'a str,
}

impl Guest<'_> {
    /// `own_faults` are the Pods' names that end in an error of the language's own, with its words.
    pub(super) fn assert_works(&self, own_faults: &[(&str, &str)]) {
        self.faults_follow_the_failure_policy(own_faults);
        self.secrets_stay_hidden();
        self.a_check_gets_its_context();
        self.values_keep_their_types();
        self.a_mutation_gets_its_settings_from_params();
    }

    /// `FILE:LINE` of the first line that has these words.
    pub(super) fn location_of(&self, words: &str) -> String {
        let index = self.source.lines().position(|line| line.contains(words)).unwrap();
        format!("{}:{}", self.file, index + 1)
    }

    /// What `--explain` shows for the Pod with this name.
    pub(super) fn explain(&self, name: &str) -> Finished {
        self.write_policy(json!({"validations": [by_name()]}), "10s");
        self.run("check --explain -", &pod(name, json!({})))
    }

    pub(super) fn assert_random_numbers_differ(&self) {
        self.write_policy(json!({"validations": [by_name()]}), "10s");
        let random = || self.run("eval plugins.tested.random()", "").succeeded().stdout;
        assert_ne!(random(), random());
    }

    fn write_policy(&self, policy: Value, timeout: &str) {
        let lookups = ["Namespace", "Secret"].map(|kind| json!({"apiVersion": "v1", "kind": kind}));
        let limits = json!({"timeout": timeout});
        let plugin = json!({"source": "corners/plugin.wasm", "lookups": lookups, "limits": limits});
        self.dir.write("policy.yaml", documents(plugin, policy));
        self.dir.write("state.yaml", STATE);
    }

    fn run(&self, arguments: &str, stdin: &str) -> Finished {
        run(&mut self.dir.celgate(&format!("{arguments} -p policy.yaml --state state.yaml")), stdin)
    }

    fn faults_follow_the_failure_policy(&self, own_faults: &[(&str, &str)]) {
        let panic = format!("at {}:", self.location_of("was deliberate"));
        let shared = [
            ("panic", panic.as_str()),
            ("panic", "the panic was deliberate"),
            ("loop", "it ran out of time"),
            ("hog", "more memory than its limit of 64Mi"),
            ("flood", "the limit is 1 MiB"),
        ];
        let faults = [&shared, own_faults].concat();
        let reviews =
            String::from_iter(faults.iter().map(|(name, _)| review(name) + &review("fine")));
        for (failure_policy, allowed) in [("Fail", false), ("Ignore", true)] {
            let policy = json!({"validations": [by_name()], "failurePolicy": failure_policy});
            self.write_policy(policy, "3s");
            let answers = self.run("review", &reviews).succeeded().stdout;
            let answers = Vec::from_iter(answers.lines());
            assert_eq!(answers.len(), 2 * faults.len());
            for ((_, reason), pair) in faults.iter().zip(answers.chunks(2)) {
                assert!(pair[0].contains(&format!(r#""allowed":{allowed}"#)), "{}", pair[0]);
                assert!(allowed || pair[0].contains(reason), "no {reason:?} in {}", pair[0]);
                assert!(pair[1].contains(r#""allowed":true"#), "{}", pair[1]);
            }
        }
        let mut mistyped = by_name();
        mistyped["plugin"]["settings"] = json!({"typo": 1});
        self.write_policy(json!({"validations": [mistyped]}), "10s");
        let refused = self.run("check -", &pod("fine", json!({})));
        assert_exit(&refused, 2, "are refused by the plugin");
        refused.failed_with("unknown field").failed_with("typo");
    }

    fn secrets_stay_hidden(&self) {
        self.write_policy(json!({"validations": [by_name()]}), "10s");
        let pods = pod("leak", json!({"it's.secret": "hunter2"})) + &pod("secret", json!({}));
        let found = self.run("check -o short -", &pods);
        assert_exit(&found, 1, r#"metadata.labels['it\'s.secret'] is "[redacted]""#);
        assert_exit(&found, 1, &format!("at {}:", self.location_of("it saw")));
        for value in ["hunter2", "aHVudGVyMg", "it saw"] {
            assert!(!found.stdout.contains(value), "{}", found.stdout);
        }
    }

    fn a_check_gets_its_context(&self) {
        let answer = self.run("review --now 2030-01-01T00:00:00Z", &review("context"));
        assert_exit(&answer, 0, "1893456000 true gold");
        let logged = "the plugin 'tested' logs: all is well";
        assert_exit(&self.explain("fine"), 0, logged);
        let case = format!("{{expect: fail, object: {}}}", pod("fine", json!({})));
        let test = format!(
            "{{apiVersion: celgate.dev/v1, kind: Test, policies: [policy.yaml], cases: [{case}]}}"
        );
        self.dir.write("test.yaml", test);
        assert_exit(&self.dir.run("test test.yaml"), 1, logged);
    }

    fn values_keep_their_types(&self) {
        let truths = [
            "later(timestamp('2030-01-31T13:00:00+01:00'), duration('1h0.5s')) == timestamp('2030-01-31T13:00:00.5Z')",
            "half(duration('3s')) == duration('1500ms')",
            r"reversed(b'\x00\xff') == b'\xff\x00'",
            "numbers(-3, 2u, 3.0) / 4.0 == 0.5",
            "keys(object.metadata.labels) == ['a', 'é'] && plugins.tested.keys({}) == []",
            "known('default') && !plugins.tested.known('bank')",
            "count('Namespace') == 1",
        ];
        let validations = truths.map(|it| json!({"expression": format!("plugins.tested.{it}")}));
        self.write_policy(json!({"validations": validations}), "10s");
        let fine = pod("fine", json!({"é": "1", "a": "2"}));
        assert_eq!(self.run("check -o json -", &fine).succeeded().json()["summary"]["pass"], 1);
        self.run("eval plugins.tested.count('Pod')", "").failed_with("it may not look up Pod");
        assert_exit(&self.run("eval plugins.tested.half(3)", ""), 2, "half");
    }

    fn a_mutation_gets_its_settings_from_params(&self) {
        let step = json!({"name": "tested", "check": "add-team", "settingsExpression": "params"});
        self.write_policy(
            json!({"params": {"team": "shop"}, "mutations": [{"plugin": step}]}),
            "10s",
        );
        let policy = std::fs::read_to_string(self.dir.path("policy.yaml")).unwrap();
        self.dir.write("policy.yaml", policy.replace("ValidatingPolicy", "MutatingPolicy"));
        let mutated = self.run("mutate --set tested.team=bank -", &pod("web", json!({})));
        assert_exit(&mutated, 0, "example.com/team: bank");
    }
}

fn by_name() -> Value {
    json!({"plugin": {"name": "tested", "check": "by-name"}})
}

pub(super) fn review(name: &str) -> String {
    let object: Value = serde_json::from_str(&pod(name, json!({}))).unwrap();
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "name": name, "namespace": "default", "object": object,
        "kind": {"group": "", "version": "v1", "kind": "Pod"}, "dryRun": true,
        "resource": {"group": "", "version": "v1", "resource": "pods"},
    }});
    review.to_string() + "\n"
}
