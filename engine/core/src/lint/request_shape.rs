//! The shapes of request that a policy matches: one for each resource, subresource and operation.
//!
//! Each shape is analysed separately. Within a shape `object.kind` and `request.operation` are
//! constants, so a policy for several kinds is not blamed for a branch that another kind takes.

use std::collections::{HashMap, HashSet};

use celgate_types::{LabelSelector, Operator};

use super::Linter;
use super::abstract_value::{Fact, Facts, FieldRef, Origin};
use crate::policy::{BoundPolicy, Matcher, NAME_LABEL, Rule, Target};
use crate::request::Operation;
use crate::schema::{Endpoint, NodeId, SchemaIndex, ServedResource};

/// What is known of all requests for one resource, subresource and operation.
#[derive(Clone)]
pub(super) struct RequestShape<'p> {
    /// The resource. `None` stands for every matched resource that has no known schema.
    pub(super) served: Option<ServedResource<'p>>,
    pub(super) endpoint: Endpoint,
    pub(super) operation: Operation,
    /// The root of the object's schema. `None` for CONNECT and for a JSON payload.
    pub(super) object: Option<NodeId>,
    /// Fields whose value is the same in every request of this shape, such as `object.kind`.
    pub(super) constants: HashMap<FieldRef, &'p str>,
    /// Fields that no request of this shape has.
    pub(super) absent_fields: HashSet<FieldRef>,
    /// What holds because the request matched, such as a label that a selector requires.
    pub(super) facts: Facts<'p>,
    // The remaining fields describe a hypothetical object, and are set only for the `Simulator`.
    /// Whether every list but the `empty_lists` is assumed to have an item.
    pub(super) assumes_list_items: bool,
    /// The lists that are assumed to be empty.
    pub(super) empty_lists: HashSet<FieldRef>,
    /// Whether every optional field is assumed to be set.
    pub(super) has_all_fields: bool,
}

pub(super) fn matches_pattern(patterns: &[String], value: &str) -> bool {
    patterns.iter().any(|pattern| pattern == value || pattern == "*")
}

fn rule_matches(
    rule: &Rule,
    served: &ServedResource<'_>,
    endpoint: Endpoint,
    operation: Operation,
) -> bool {
    let is_listed = |(plural, subresource): &(String, String)| {
        rule.kind
            .as_ref()
            .map_or(plural == served.plural || plural == "*", |kind| kind == served.kind)
            && (subresource == endpoint.name || subresource == "*")
    };
    rule.operations.contains(&operation)
        && rule.resources.iter().any(is_listed)
        && matches_pattern(&rule.groups, served.group)
        && matches_pattern(&rule.versions, served.version)
        && rule.namespaced.is_none_or(|namespaced| namespaced == served.namespaced)
}

/// Whether the policy's resource rules, and those of one of its bindings, match some request for
/// this endpoint and operation.
pub(super) fn policy_matches(
    bound: &BoundPolicy,
    served: &ServedResource<'_>,
    endpoint: Endpoint,
    operation: Operation,
) -> bool {
    let accepts = |matcher: &Matcher| {
        let is_listed = |rule: &Rule| rule_matches(rule, served, endpoint, operation);
        (matcher.rules.is_empty() || matcher.rules.iter().any(is_listed))
            && !matcher.excluded.iter().any(|rule| rule.names.is_empty() && is_listed(rule))
    };
    let mut bindings = bound.bindings.iter();
    matches!(&bound.policy.target, Target::Requests { matcher, .. } if accepts(matcher))
        && (bound.bindings.is_empty()
            || bindings.any(|binding| binding.matcher.as_ref().is_none_or(accepts)))
}

impl<'p> Linter<'p> {
    /// Every shape of request that the policy matches.
    pub(super) fn request_shapes(&mut self, bound: &'p BoundPolicy) -> Vec<RequestShape<'p>> {
        let Target::Requests { matcher, controllers, .. } = &bound.policy.target else {
            return vec![RequestShape::new(None, Endpoint::MAIN, Operation::Create, None)];
        };
        // A rule for all groups and resources gets only the schemaless shapes below.
        let is_wildcard = |rule: &Rule| {
            rule.groups == ["*"] && rule.resources.iter().any(|(plural, _)| plural == "*")
        };
        let is_named = |served: &ServedResource<'_>, endpoint, operation| {
            let mut specific = matcher.rules.iter().filter(|rule| !is_wildcard(rule));
            specific.any(|rule| rule_matches(rule, served, endpoint, operation))
        };
        let mut shapes = Vec::new();
        for served in &self.served {
            for endpoint in served.endpoints() {
                for operation in endpoint.operations().iter().copied().filter(|operation| {
                    is_named(served, endpoint, *operation)
                        && policy_matches(bound, served, endpoint, *operation)
                }) {
                    let has_schema = operation != Operation::Connect;
                    let object = has_schema.then(|| self.schemas.object_root(served, endpoint));
                    shapes.push(RequestShape::new(Some(*served), endpoint, operation, object));
                }
            }
        }
        let schemaless_rules =
            Vec::from_iter(matcher.rules.iter().filter(|rule| self.may_match_schemaless(rule)));
        for operation in Operation::ALL {
            if schemaless_rules.iter().any(|rule| rule.operations.contains(&operation)) {
                let object =
                    (operation != Operation::Connect).then(|| self.schemas.any_object_root());
                shapes.push(RequestShape::new(None, Endpoint::MAIN, operation, object));
            }
        }
        let bindings = bound.bindings.iter().filter_map(|binding| binding.matcher.as_ref());
        let matchers = Vec::from_iter(bindings.chain([matcher]));
        let namespace = self.namespace_root();
        for shape in &mut shapes {
            shape.add_constants(&mut self.schemas, !controllers.is_empty());
            shape.add_key_facts(&self.schemas, namespace);
            for matcher in &matchers {
                for origin in [Origin::Object, Origin::OldObject] {
                    shape.add_selector_facts(&self.schemas, origin, shape.object, &matcher.objects);
                }
                shape.add_selector_facts(
                    &self.schemas,
                    Origin::Namespace,
                    namespace,
                    &matcher.namespaces,
                );
            }
        }
        shapes
    }

    /// The root of the Namespace schema, for `namespaceObject`.
    pub(super) fn namespace_root(&mut self) -> Option<NodeId> {
        let served = self.served.iter().find(|served| served.kind == "Namespace")?;
        Some(self.schemas.object_root(served, Endpoint::MAIN))
    }
}

impl<'p> RequestShape<'p> {
    fn new(
        served: Option<ServedResource<'p>>,
        endpoint: Endpoint,
        operation: Operation,
        object: Option<NodeId>,
    ) -> Self {
        RequestShape {
            served,
            endpoint,
            operation,
            object,
            constants: HashMap::new(),
            absent_fields: HashSet::new(),
            facts: Facts::new(),
            assumes_list_items: false,
            empty_lists: HashSet::new(),
            has_all_fields: false,
        }
    }

    /// Fills in the fields that the resource, subresource and operation determine.
    fn add_constants(&mut self, schemas: &mut SchemaIndex, covers_controllers: bool) {
        let request = FieldRef { origin: Origin::Request, node: schemas.request_root() };
        let mut constants = vec![(request, "operation", self.operation.as_str())];
        if self.served.is_none_or(|served| served.namespaced) {
            self.facts.insert(Fact::Has(request, "namespace"));
        }
        if let Some(served) = self.served {
            let is_own_kind = self.endpoint.own_kind().is_none();
            // A Pod policy that covers controllers gets a Deployment's template as a Pod in
            // `object`, but `request` still names the Deployment.
            if !(covers_controllers && served.plural == "pods") {
                constants.push((request, "resource.group", served.group));
                constants.push((request, "resource.resource", served.plural));
                constants.extend(is_own_kind.then_some((request, "kind.kind", served.kind)));
            }
            for path in ["subResource", "requestSubResource"] {
                match self.endpoint.name {
                    "" => self.absent_fields.extend(field_at(schemas, request, path)),
                    name => constants.push((request, path, name)),
                }
            }
            let kind = self.endpoint.own_kind().unwrap_or(served.kind);
            for origin in [Origin::Object, Origin::OldObject] {
                let root = self.object.map(|node| FieldRef { origin, node });
                constants.extend(root.map(|root| (root, "kind", kind)));
                let root = root.filter(|_| is_own_kind);
                constants.extend(root.map(|root| (root, "apiVersion", served.api_version)));
            }
        }
        for (root, path, value) in constants {
            self.constants
                .extend(field_at(schemas, root, path).map(|field_ref| (field_ref, value)));
        }
    }

    /// Records the keys that some maps always have.
    fn add_key_facts(&mut self, schemas: &SchemaIndex, namespace: Option<NodeId>) {
        let own = match self.served.map(|served| served.kind) {
            Some("Namespace") => Some(("metadata.labels", NAME_LABEL)),
            Some("PersistentVolumeClaim") => Some(("spec.resources.requests", "storage")),
            _ => None,
        };
        let maps = [
            (Origin::Namespace, namespace, Some(("metadata.labels", NAME_LABEL))),
            (Origin::Object, self.object, own),
            (Origin::OldObject, self.object, own),
        ];
        self.facts.extend(maps.into_iter().filter_map(|(origin, root, entry)| {
            let (path, key) = entry?;
            Some(Fact::Has(field_at(schemas, FieldRef { origin, node: root? }, path)?, key))
        }));
    }

    /// Records that the labels which `selector` requires are present.
    fn add_selector_facts(
        &mut self,
        schemas: &SchemaIndex,
        origin: Origin,
        root: Option<NodeId>,
        selector: &'p LabelSelector,
    ) {
        let at = |path| field_at(schemas, FieldRef { origin, node: root? }, path);
        let (Some(metadata), Some(labels)) = (at("metadata"), at("metadata.labels")) else {
            return;
        };
        let requirements = selector.requirements.iter();
        for required in
            requirements.filter(|it| matches!(it.operator, Operator::In | Operator::Exists))
        {
            self.facts.extend([Fact::Has(metadata, "labels"), Fact::Has(labels, &required.key)]);
        }
    }

    /// Whether requests of this shape have that object. A DELETE has no `object`, for example.
    pub(super) fn has_object(&self, origin: Origin) -> bool {
        match origin {
            Origin::Object => self.operation != Operation::Delete,
            Origin::OldObject => matches!(self.operation, Operation::Update | Operation::Delete),
            Origin::Namespace => self.served.is_none_or(|served| served.namespaced),
            Origin::Request | Origin::Other => true,
        }
    }

    /// The resource's name for messages, such as `deployments/scale`.
    pub(super) fn resource_name(&self) -> String {
        let plural = self.served.map_or("other resources", |served| served.plural);
        match self.endpoint.name {
            "" => plural.to_owned(),
            name => format!("{plural}/{name}"),
        }
    }
}

/// The field at the dotted `path` below `root`.
pub(super) fn field_at(schemas: &SchemaIndex, root: FieldRef, path: &str) -> Option<FieldRef> {
    schemas.at(root.node, path).map(|node| FieldRef { node, ..root })
}
