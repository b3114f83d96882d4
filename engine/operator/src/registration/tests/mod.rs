//! What the registration makes an API server send.

mod api_server;
mod independence;
mod mutating;
mod outage;
mod rules;

use celgate::{Engine, Source};
use serde_json::{Value, json};

use self::api_server::{ApiServer, Request, items};
use super::{Plan, WebhookBuilder};
use crate::Settings;

fn rule(group: &str, versions: &[&str], resources: &[&str]) -> Value {
    json!({"apiGroups": [group], "apiVersions": versions, "resources": resources, "operations": ["CREATE"]})
}

/// A policy that denies everything that `rule` matches, and says in which version it saw it.
fn policy(name: &str, rule: Value) -> Value {
    json!({
        "apiVersion": "celgate.dev/v1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": name},
        "spec": {
            "autogen": {"podControllers": {"controllers": []}},
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "false", "messageExpression": "string(dyn(object).shape)"}],
        },
    })
}

fn ignoring(mut policy: Value) -> Value {
    policy["spec"]["failurePolicy"] = "Ignore".into();
    policy
}

fn selecting(mut policy: Value, key: &str, value: &str) -> Value {
    policy["spec"]["matchConstraints"]["namespaceSelector"] = json!({"matchLabels": {key: value}});
    policy
}

/// The policy as a tenant's.
fn in_namespace(mut policy: Value, namespace: &str) -> Value {
    policy["apiVersion"] = "policies.kyverno.io/v1".into();
    policy["kind"] = "NamespacedValidatingPolicy".into();
    policy["metadata"]["namespace"] = namespace.into();
    policy
}

fn engine(policies: &[Value]) -> Engine {
    let sources = policies.iter().map(|policy| Source::new("policy", policy.to_string()));
    sources.fold(Engine::builder(), |builder, source| builder.source(source)).build().unwrap()
}

/// The webhooks for policies.
fn webhooks_with(engine: &Engine, settings: &Settings) -> Vec<Value> {
    let builder = WebhookBuilder { namespace: "celgate", settings, ca_bundle: &[] };
    let all = builder.build(&Plan::new(&engine.scoped_interests()), Vec::new());
    items(&all)
        .iter()
        .filter(|it| !it["clientConfig"].to_string().contains("/validate-document"))
        .cloned()
        .collect()
}

fn webhooks(policies: &[Value]) -> Vec<Value> {
    webhooks_with(&engine(policies), &Settings::default())
}
