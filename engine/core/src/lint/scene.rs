//! The kinds of request that a policy can meet. Each is walked on its own, so that a test of
//! `object.kind` or `request.operation` decides which branch counts.

use std::collections::{HashMap, HashSet};

use super::Linter;
use super::guess::{Fact, Facts, Owner, Spot};
use crate::policy::{BoundPolicy, Matcher, Rule, Selector, Target};
use crate::request::Operation;
use crate::schema::{Atlas, Endpoint, PlaceId, Served};

#[derive(Clone)]
pub(super) struct Scene<'p> {
    /// `None` if it could be any resource, or one without a known CRD.
    pub(super) served: Option<Served<'p>>,
    pub(super) endpoint: Endpoint,
    pub(super) operation: Operation,
    /// `None` if nothing at all is known of the object.
    pub(super) object: Option<PlaceId>,
    /// The strings that are the same in every such request.
    pub(super) known: HashMap<Spot, &'p str>,
    /// Fields that such a request lacks.
    pub(super) absent: HashSet<Spot>,
    /// What matching has shown.
    pub(super) facts: Facts<'p>,
    /// Whether it asks what the rule makes of one made-up object, in which lists have items.
    pub(super) is_probe: bool,
    /// The lists that have none after all.
    pub(super) empty: HashSet<Spot>,
    pub(super) has_all_fields: bool,
}

pub(super) fn covers(patterns: &[String], value: &str) -> bool {
    patterns.iter().any(|pattern| pattern == value || pattern == "*")
}

fn lists(rule: &Rule, served: &Served<'_>, endpoint: Endpoint, operation: Operation) -> bool {
    let is_listed = |(plural, sub): &(String, String)| {
        (plural == served.plural || plural == "*") && (sub == endpoint.name || sub == "*")
    };
    rule.operations.contains(&operation)
        && rule.resources.iter().any(is_listed)
        && covers(&rule.groups, served.group)
        && covers(&rule.versions, served.version)
        && rule.namespaced.is_none_or(|namespaced| namespaced == served.namespaced)
}

/// Whether any request of this kind gets through the policy's rules and a binding's.
pub(super) fn reaches(
    enforced: &BoundPolicy,
    served: &Served<'_>,
    endpoint: Endpoint,
    operation: Operation,
) -> bool {
    let admits = |matcher: &Matcher| {
        let is_listed = |rule: &Rule| lists(rule, served, endpoint, operation);
        (matcher.rules.is_empty() || matcher.rules.iter().any(is_listed))
            && !matcher.excluded.iter().any(|rule| rule.names.is_empty() && is_listed(rule))
    };
    let mut bindings = enforced.bindings.iter();
    matches!(&enforced.policy.target, Target::Requests { matcher, .. } if admits(matcher))
        && (enforced.bindings.is_empty()
            || bindings.any(|binding| binding.matcher.as_ref().is_none_or(admits)))
}

impl<'p> Linter<'p> {
    pub(super) fn scenes(&mut self, enforced: &'p BoundPolicy) -> Vec<Scene<'p>> {
        let Target::Requests { matcher, controllers, .. } = &enforced.policy.target else {
            return vec![Scene::new(None, Endpoint::MAIN, Operation::Create, None)];
        };
        let is_for_all = |rule: &Rule| {
            rule.groups == ["*"] && rule.resources.iter().any(|(plural, _)| plural == "*")
        };
        let is_named = |served: &Served<'_>, endpoint, operation| {
            let mut narrow = matcher.rules.iter().filter(|rule| !is_for_all(rule));
            narrow.any(|rule| lists(rule, served, endpoint, operation))
        };
        let mut scenes = Vec::new();
        for served in &self.served {
            for endpoint in served.endpoints() {
                for operation in endpoint.operations().iter().copied().filter(|operation| {
                    is_named(served, endpoint, *operation)
                        && reaches(enforced, served, endpoint, *operation)
                }) {
                    let is_described = operation != Operation::Connect;
                    let object = is_described.then(|| self.atlas.of(served, endpoint));
                    scenes.push(Scene::new(Some(*served), endpoint, operation, object));
                }
            }
        }
        let open = Vec::from_iter(matcher.rules.iter().filter(|rule| self.may_match_others(rule)));
        for operation in Operation::ALL {
            if open.iter().any(|rule| rule.operations.contains(&operation)) {
                let object = (operation != Operation::Connect).then(|| self.atlas.any_object());
                scenes.push(Scene::new(None, Endpoint::MAIN, operation, object));
            }
        }
        let bindings = enforced.bindings.iter().filter_map(|binding| binding.matcher.as_ref());
        let matchers = Vec::from_iter(bindings.chain([matcher]));
        let namespace = self.namespace();
        for scene in &mut scenes {
            scene.describe(&mut self.atlas, !controllers.is_empty());
            for matcher in &matchers {
                for owner in [Owner::Object, Owner::OldObject] {
                    scene.learn_labels(&self.atlas, owner, scene.object, &matcher.objects);
                }
                scene.learn_labels(&self.atlas, Owner::Namespace, namespace, &matcher.namespaces);
            }
        }
        scenes
    }

    pub(super) fn namespace(&mut self) -> Option<PlaceId> {
        let served = self.served.iter().find(|served| served.kind == "Namespace")?;
        Some(self.atlas.of(served, Endpoint::MAIN))
    }
}

impl<'p> Scene<'p> {
    fn new(
        served: Option<Served<'p>>,
        endpoint: Endpoint,
        operation: Operation,
        object: Option<PlaceId>,
    ) -> Self {
        let (known, absent, facts, is_probe, empty, has_all_fields) = Default::default();
        Scene {
            served,
            endpoint,
            operation,
            object,
            known,
            absent,
            facts,
            is_probe,
            empty,
            has_all_fields,
        }
    }

    /// A controller that is shown as a Pod is still itself in `request`.
    fn describe(&mut self, atlas: &mut Atlas, covers_controllers: bool) {
        let request = Spot { owner: Owner::Request, place: atlas.request() };
        let mut known = vec![(request, "operation", self.operation.as_str())];
        if self.served.is_none_or(|served| served.namespaced) {
            self.facts.insert(Fact::Has(request, "namespace"));
        }
        if let Some(served) = self.served {
            let is_own_kind = self.endpoint.own_kind().is_none();
            if !(covers_controllers && served.plural == "pods") {
                known.push((request, "resource.group", served.group));
                known.push((request, "resource.resource", served.plural));
                known.extend(is_own_kind.then_some((request, "kind.kind", served.kind)));
            }
            for path in ["subResource", "requestSubResource"] {
                match self.endpoint.name {
                    "" => self.absent.extend(below(atlas, request, path)),
                    name => known.push((request, path, name)),
                }
            }
            let kind = self.endpoint.own_kind().unwrap_or(served.kind);
            for owner in [Owner::Object, Owner::OldObject] {
                let root = self.object.map(|place| Spot { owner, place });
                known.extend(root.map(|root| (root, "kind", kind)));
                let root = root.filter(|_| is_own_kind);
                known.extend(root.map(|root| (root, "apiVersion", served.api_version)));
            }
        }
        for (root, path, value) in known {
            self.known.extend(below(atlas, root, path).map(|spot| (spot, value)));
        }
    }

    fn learn_labels(
        &mut self,
        atlas: &Atlas,
        owner: Owner,
        root: Option<PlaceId>,
        selector: &'p Selector,
    ) {
        let at = |path| below(atlas, Spot { owner, place: root? }, path);
        let (Some(metadata), Some(labels)) = (at("metadata"), at("metadata.labels")) else {
            return;
        };
        for wanted in selector.0.iter().filter(|requirement| requirement.wanted) {
            self.facts.extend([Fact::Has(metadata, "labels"), Fact::Has(labels, &wanted.key)]);
        }
    }

    /// Whether the request carries that object.
    pub(super) fn has(&self, owner: Owner) -> bool {
        match owner {
            Owner::Object => self.operation != Operation::Delete,
            Owner::OldObject => matches!(self.operation, Operation::Update | Operation::Delete),
            Owner::Namespace => self.served.is_none_or(|served| served.namespaced),
            Owner::Request | Owner::Other => true,
        }
    }

    /// Such as `deployments/scale`.
    pub(super) fn resource(&self) -> String {
        let plural = self.served.map_or("other resources", |served| served.plural);
        match self.endpoint.name {
            "" => plural.to_owned(),
            name => format!("{plural}/{name}"),
        }
    }
}

fn below(atlas: &Atlas, root: Spot, path: &str) -> Option<Spot> {
    atlas.at(root.place, path).map(|place| Spot { place, ..root })
}
