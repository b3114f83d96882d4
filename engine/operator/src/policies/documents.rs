//! A document of the cluster: a policy, an exception, a plugin, or what policies build on.

use std::collections::BTreeSet;
use std::sync::Arc;

use celgate::internal::{Kind, Role};
use celgate::{DocumentStatus, Source};
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::actions;
use super::kinds::{
    self, CELGATE_GROUP, CLUSTER_POLICY_GROUP, CONSTRAINT_GROUP, TEMPLATE_GROUP, group_of,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A policy, exception or plugin, without its status and the metadata that changes on every write.
/// Comparing two therefore shows whether a recompile is needed.
#[derive(PartialEq)]
pub(crate) struct Document(DynamicObject);

/// A document, and the status that it has in the cluster.
#[derive(Clone)]
pub(crate) struct StoredDocument {
    pub(crate) document: Arc<Document>,
    pub(crate) status: Arc<Value>,
}

impl StoredDocument {
    pub(crate) fn new(mut object: DynamicObject) -> Self {
        let status = object.data.as_object_mut().and_then(|fields| fields.remove("status"));
        let metadata = &mut object.metadata;
        metadata.resource_version = None;
        metadata.managed_fields = None;
        if let Some(annotations) = &mut metadata.annotations {
            annotations.remove(LAST_APPLIED);
        }
        let status = Arc::new(status.unwrap_or_default());
        StoredDocument { document: Arc::new(Document(object)), status }
    }
}

impl Document {
    pub(crate) fn group(&self) -> &str {
        group_of(self.0.types.as_ref().map_or("", |types| &types.api_version))
    }

    pub(crate) fn kind_name(&self) -> &str {
        self.0.types.as_ref().map_or("", |types| &types.kind)
    }

    pub(crate) fn kind(&self) -> Option<&'static Kind> {
        kinds::find(self.group(), self.kind_name())
    }

    pub(crate) fn is(&self, role: Role) -> bool {
        self.kind().is_some_and(|kind| kind.role() == role)
    }

    pub(crate) fn namespace(&self) -> &str {
        self.0.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        self.0.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn uid(&self) -> &str {
        self.0.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(crate) fn generation(&self) -> i64 {
        self.0.metadata.generation.unwrap_or_default()
    }

    pub(crate) fn spec(&self) -> &Value {
        &self.0.data["spec"]
    }

    /// The actions that a policy's failures can lead to, the strongest first.
    pub(crate) fn actions(&self) -> Vec<&'static str> {
        match self.group() {
            CLUSTER_POLICY_GROUP => actions::of_rules(self.spec()),
            CONSTRAINT_GROUP => actions::of_constraint(self.spec()),
            _ if self.kind().is_some_and(Kind::mutates) => actions::of_mutations(self.spec()),
            _ => actions::of_validations(self.spec()),
        }
    }

    /// For a ConstraintTemplate, the kind of its constraints.
    pub(crate) fn constraint_kind(&self) -> Option<&str> {
        let kind = self.spec()["crd"]["spec"]["names"]["kind"].as_str()?;
        (self.group() == TEMPLATE_GROUP && kind.to_lowercase() == self.name()).then_some(kind)
    }

    pub(crate) fn mutates(&self) -> bool {
        self.actions().contains(&actions::MUTATE)
    }

    /// The same document, changed so that its failures are only audited.
    pub(crate) fn to_audit_only(&self) -> Document {
        let mut object = self.0.clone();
        let change = match self.group() {
            CLUSTER_POLICY_GROUP => json!({"spec": {"admission": false}}),
            CONSTRAINT_GROUP => {
                json!({"spec": {"enforcementAction": "dryrun", "scopedEnforcementActions": null}})
            }
            // An ExpansionTemplate may replace the action of a constraint.
            group if kinds::is_gatekeeper(group) => json!({"spec": {"enforcementAction": null}}),
            _ => json!({"spec": {"evaluation": {"admission": {"enabled": false}}}}),
        };
        json_patch::merge(&mut object.data, &change);
        Document(object)
    }

    pub(crate) fn is_plugin_named(&self, name: &str) -> bool {
        self.is(Role::Plugin) && self.name() == name
    }

    /// The plugins that a validation or mutation names, and those whose functions an expression seems to
    /// call. CEL writes `-` and `.` in a name as `_`, which comes back as `-`.
    pub(crate) fn plugin_names(&self) -> BTreeSet<String> {
        if self.group() != CELGATE_GROUP || self.is(Role::Plugin) {
            return BTreeSet::new();
        }
        let lists = ["validations", "mutations"].map(|key| self.spec()[key].as_array());
        let steps = lists.into_iter().flatten().flatten();
        let checked = steps.filter_map(|step| step["plugin"]["name"].as_str().map(str::to_owned));
        let text = self.spec().to_string();
        let called = text.split("plugins.").skip(1).filter_map(|rest| {
            let end = rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_')?;
            (end > 0 && rest[end..].starts_with('.')).then(|| rest[..end].replace('_', "-"))
        });
        checked.chain(called).collect()
    }

    pub(crate) fn uses_plugin(&self, name: &str) -> bool {
        let names = self.plugin_names();
        names.contains(name) || names.contains(&name.replace('.', "-"))
    }

    /// Whether the engine's `status` describes a document with this group, kind, namespace and
    /// name.
    pub(crate) fn is_described_by(&self, status: &DocumentStatus) -> bool {
        (self.name(), self.namespace(), self.kind_name(), self.group())
            == (&*status.name, &*status.namespace, &*status.kind, group_of(&status.api_version))
    }

    /// Identifies the document in messages, such as `PolicyException.celgate.dev shop/legacy`.
    pub(crate) fn display_name(&self) -> String {
        let slash = if self.namespace().is_empty() { "" } else { "/" };
        format!("{}.{} {}{slash}{}", self.kind_name(), self.group(), self.namespace(), self.name())
    }

    pub(crate) fn to_source(&self) -> Source {
        // An object that was parsed from JSON always serializes.
        Source::new(self.display_name(), serde_json::to_string_pretty(&self.0).unwrap_or_default())
    }
}
