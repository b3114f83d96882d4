//! A model of how the API server chooses the webhooks for a request, and the version for each.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use celgate::internal::Conversion;
use celgate::{Engine, Source, State};
use serde_json::{Value, json};

use super::super::OBJECT_VERSION_PATH;

/// Each resource's plural, kind and API versions, in the order in which the API server tries them.
pub(super) const SERVED: [(&str, &str, &[&str]); 4] = [
    ("pods", "Pod", &["v1"]),
    ("events", "Event", &["v1", "events.k8s.io/v1"]),
    ("horizontalpodautoscalers", "HorizontalPodAutoscaler", &["autoscaling/v2", "autoscaling/v1"]),
    ("widgets", "Widget", &["shop.example/v1beta1", "shop.example/v2", "shop.example/v1"]),
];

const STATE: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: gold, labels: {tier: gold}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: plain}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  conversion: {strategy: Webhook}
  versions: [{name: v1beta1, served: true}, {name: v2, served: true}, {name: v1, served: true}]
";

#[derive(Clone, Debug)]
pub(super) struct Request<'a> {
    pub(super) api_version: &'a str,
    pub(super) plural: &'a str,
    /// Empty for a cluster-scoped object. Only `gold` has a label, `tier: gold`.
    pub(super) namespace: &'a str,
    pub(super) name: &'a str,
    pub(super) user: &'a str,
}

pub(super) struct ApiServer {
    state: State,
    /// Each match condition, as a policy that denies when it holds.
    conditions: RefCell<HashMap<String, Engine>>,
}

impl<'a> Request<'a> {
    pub(super) fn create(api_version: &'a str, plural: &'a str, namespace: &'a str) -> Self {
        Request { api_version, plural, namespace, name: "web", user: "jane" }
    }

    /// The review with the object in `api_version`, which its field `shape` then names.
    fn review(&self, api_version: &str) -> Vec<u8> {
        let kind = SERVED.iter().find(|it| it.0 == self.plural).map_or("Other", |it| it.1);
        let names = |api_version| {
            let (group, version) = split(api_version);
            json!({"group": group, "version": version, "kind": kind, "resource": self.plural})
        };
        let (sent, requested) = (names(api_version), names(self.api_version));
        let mut request = json!({
            "uid": "1", "operation": "CREATE", "name": self.name, "userInfo": {"username": self.user},
            "kind": sent, "resource": sent, "requestKind": requested, "requestResource": requested,
            "object": {"apiVersion": api_version, "kind": kind, "metadata": {}, "shape": api_version},
        });
        if !self.namespace.is_empty() {
            request["namespace"] = self.namespace.into();
        }
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        review.to_string().into_bytes()
    }

    fn matches(&self, rule: &Value, api_version: &str) -> bool {
        let (group, version) = split(api_version);
        let lists = |field: &str, item| {
            items(&rule[field]).iter().any(|it| it == item || it == "*" || it == "*/*")
        };
        let scope = if self.namespace.is_empty() { "Cluster" } else { "Namespaced" };
        lists("apiGroups", group)
            && lists("apiVersions", version)
            && lists("resources", self.plural)
            && lists("operations", "CREATE")
            && (rule["scope"] == "*" || rule["scope"] == scope)
    }

    fn is_selected(&self, selector: &Value) -> bool {
        let is_namespace = self.plural == "namespaces";
        let namespace = if is_namespace { self.name } else { self.namespace };
        let holds = |expression: &Value| {
            let label = match expression["key"].as_str().unwrap() {
                "kubernetes.io/metadata.name" => Some(namespace),
                key => (key == "tier" && namespace == "gold").then_some("gold"),
            };
            let is_in =
                label.is_some_and(|label| items(&expression["values"]).contains(&label.into()));
            match expression["operator"].as_str().unwrap() {
                "In" => is_in,
                "NotIn" => !is_in,
                operator => label.is_some() == (operator == "Exists"),
            }
        };
        namespace.is_empty() || items(&selector["matchExpressions"]).iter().all(holds)
    }

    /// The API version in which `webhook`'s rules match. An exact match comes before any other.
    fn version_for(&self, webhook: &Value) -> Option<&str> {
        let rules = items(&webhook["rules"]);
        if rules.iter().any(|rule| self.matches(rule, self.api_version)) {
            return Some(self.api_version);
        }
        let served = SERVED
            .iter()
            .find(|it| it.0 == self.plural && webhook["matchPolicy"] == "Equivalent")?
            .2;
        rules.iter().find_map(|rule| served.iter().copied().find(|it| self.matches(rule, it)))
    }
}

impl ApiServer {
    pub(super) fn new() -> Self {
        let mut state = State::default();
        for object in Source::new("state", STATE).manifests() {
            assert!(state.add(&object.unwrap()));
        }
        ApiServer { state, conditions: RefCell::default() }
    }

    /// The webhooks that are called, each with its review.
    pub(super) fn calls<'w>(
        &self,
        webhooks: &'w [Value],
        request: &Request<'_>,
    ) -> Vec<(&'w Value, Vec<u8>)> {
        let selected = webhooks.iter().filter(|it| request.is_selected(&it["namespaceSelector"]));
        let calls = selected.filter_map(|it| Some((it, request.review(request.version_for(it)?))));
        let meets_conditions = |(webhook, review): &(&Value, Vec<u8>)| {
            items(&webhook["matchConditions"])
                .iter()
                .all(|it| self.holds(&it["expression"], review))
        };
        calls.filter(meets_conditions).collect()
    }

    pub(super) fn refuses_while_down(&self, webhooks: &[Value], request: &Request<'_>) -> bool {
        self.calls(webhooks, request).iter().any(|(webhook, _)| webhook["failurePolicy"] == "Fail")
    }

    /// The policy and the message of each result that is no pass, in any call.
    pub(super) fn denials(
        &self,
        engine: &Engine,
        webhooks: &[Value],
        request: &Request<'_>,
    ) -> BTreeSet<(String, String)> {
        let mut denials = BTreeSet::new();
        for (webhook, review) in self.calls(webhooks, request) {
            let conversion = match webhook["clientConfig"]["service"]["path"] == OBJECT_VERSION_PATH
            {
                true => Conversion::ByApiServer,
                false => Conversion::ByCelgate,
            };
            let decision = engine.review_with(&review, &[], conversion, &self.state).unwrap();
            let results = decision.results().iter().filter(|it| !it.message().is_empty());
            denials.extend(results.map(|it| (it.policy().to_owned(), it.message().to_owned())));
        }
        denials
    }

    fn holds(&self, expression: &Value, review: &[u8]) -> bool {
        let mut conditions = self.conditions.borrow_mut();
        let engine = conditions.entry(expression.to_string()).or_insert_with(|| {
            Engine::builder()
                .source(Source::new("condition", denying_if(expression)))
                .build()
                .unwrap()
        });
        let decision = engine.review(review, &self.state).unwrap();
        let message = decision.results().first().map_or("", |result| result.message());
        assert!(message == "holds" || message.ends_with("is false"), "{expression}: {message}");
        message == "holds"
    }
}

fn denying_if(expression: &Value) -> String {
    let version = "apiVersion: admissionregistration.k8s.io/v1, metadata: {name: c}";
    let rule = "{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*']}";
    format!(
        "{{{version}, kind: ValidatingAdmissionPolicy, spec: {{matchConstraints: {{resourceRules: [{rule}]}},
          matchConditions: [{{name: c, expression: {expression}}}], validations: [{{expression: 'false', message: holds}}]}}}}\n---
         {{{version}, kind: ValidatingAdmissionPolicyBinding, spec: {{policyName: c, validationActions: [Deny]}}}}"
    )
}

pub(super) fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
