//! Kubewarden's documents, with a module that is written in plain Rust.

#![allow(clippy::unwrap_used)]

use std::sync::{Arc, LazyLock};

use celgate::internal::convert;
use celgate::{
    Engine, Finding, LoadError, Manifest, Plugin, PluginFunction, PluginHost, PluginLoader,
    PluginSpec, State,
};

use crate::support::*;

const RULES: &str =
    "rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]";

/// Refuses every request, with its settings as the message.
struct Module;

impl PluginLoader for Module {
    fn load(&self, _: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        Ok(Arc::new(Module))
    }
}

impl Plugin for Module {
    fn checks(&self) -> &[String] {
        static CHECKS: LazyLock<[String; 1]> = LazyLock::new(|| ["validate".to_owned()]);
        &*CHECKS
    }

    fn functions(&self) -> &[PluginFunction] {
        &[]
    }

    fn validate_settings(&self, _: &str, settings: &str) -> Result<(), String> {
        if settings.contains("nope") { Err("there is no setting nope".to_owned()) } else { Ok(()) }
    }

    fn check(
        &self,
        _: &str,
        _: &str,
        settings: &str,
        _: &dyn PluginHost,
    ) -> Result<Vec<Finding>, String> {
        Ok(vec![Finding::new(settings, "")])
    }

    fn call(&self, _: &str, _: &str, _: &dyn PluginHost) -> Result<String, String> {
        Err("it has no functions".to_owned())
    }
}

fn policy(kind: &str, more: &str) -> String {
    let module = format!("registry://r.example/p@sha256:{}", "0".repeat(64));
    let spec = format!("module: '{module}', {RULES}, mutating: false, {more}");
    document("policies.kubewarden.io/v1", kind, "p, namespace: shop", &spec)
}

fn load(policies: &str) -> Result<Engine, LoadError> {
    builder(policies).plugins(Arc::new(Module)).build()
}

#[test]
fn a_policy_gives_the_same_results_before_and_after_conversion() {
    let deployment = manifest(&document("apps/v1", "Deployment", "web", "template: {spec: {}}"));
    let in_shop = manifest(&document("v1", "Pod", "web, namespace: shop", ""));
    let objects = [plain_pod(), in_shop, deployment];
    for (kind, more, expected) in [
        (
            "ClusterAdmissionPolicy",
            "settings: {a: 1}",
            ["fail deny: {\"a\":1}", "fail deny: {\"a\":1}", ""],
        ),
        ("ClusterAdmissionPolicy", "mode: monitor", ["fail audit: {}", "fail audit: {}", ""]),
        ("ClusterAdmissionPolicy", "objectSelector: {matchLabels: {a: b}}", ["", "", ""]),
        ("AdmissionPolicy", "policyServer: default", ["", "fail deny: {}", ""]),
    ] {
        let written = policy(kind, more);
        let conversion = convert(&[written.parse::<Manifest>().unwrap()]);
        assert_eq!(conversion.diagnostics, []);
        for policies in [&written, &conversion.policies[0].policies] {
            let engine = load(policies).unwrap();
            let found = objects
                .each_ref()
                .map(|it| told(&engine.check(it, &State::default()).unwrap()).concat());
            assert_eq!(found, expected, "{policies}");
        }
    }
}

#[test]
fn a_fault_is_refused_and_a_tag_gets_a_warning() {
    let plain = policy("ClusterAdmissionPolicy", "");
    for (policies, reason) in [
        (
            policy("ClusterAdmissionPolicy", "settings: {nope: 1}"),
            "are refused by the module: there is no setting nope",
        ),
        (
            policy("AdmissionPolicy", "namespaceSelector: {}"),
            "is only for a ClusterAdmissionPolicy",
        ),
        (
            plain.replace("registry://", "https://"),
            "takes a module from `registry://` or `file://`",
        ),
    ] {
        let error = load(&policies).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    let tagged = load(&plain.replace(&format!("@sha256:{}", "0".repeat(64)), ":v1")).unwrap();
    assert!(tagged.warnings()[0].to_string().contains("is not pinned"));
}
