//! Whether a policy or binding applies to a request, and in what shape it sees the objects.

use celgate_cel::{Arena, Error, Path, Value};
use celgate_types::LabelSelector;

use super::lookup_cache::LookupCache;
use super::templates::Templates;
use super::versions;
use crate::document::{at, labels};
use crate::policy::{Controller, Dialect, Matcher, NAME_LABEL, Rule};
use crate::request::{AdmissionRequest, Operation, ResourceName};

const PODS: ResourceName<'static> = ResourceName { group: "", version: "v1", plural: "pods" };

/// How the request's objects are shown to a policy.
#[derive(Clone, Copy)]
pub(super) enum View<'a> {
    AsSent,
    /// The Pod template of a controller, as a Pod.
    Template(&'static Controller),
    /// In the version that the policy lists.
    Converted(ResourceName<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Match<'a> {
    Yes(View<'a>),
    No(Mismatch),
}

/// Why a request is not for a policy.
#[derive(Clone, Copy)]
pub(super) enum Mismatch {
    Resource,
    Excluded,
    ObjectLabels,
    NamespaceLabels,
    OtherNamespace,
    OtherVersion,
    Source,
    Exempt,
    Mode,
    Unbound,
    /// An earlier rule of the document has applied, and only one may.
    EarlierRule,
    /// No rule of a native check applies.
    NoRule,
}

pub(super) struct Matching<'a, 'r> {
    pub(super) admission: &'a AdmissionRequest<'r>,
    pub(super) lookups: &'a LookupCache<'r>,
    pub(super) arena: &'a Arena,
    pub(super) dialect: &'static Dialect,
    /// Set if mutation may give a controller's Pods other labels than its template has.
    pub(super) templates: Option<&'a Templates<'a, 'r>>,
}

impl<'a> Matching<'a, '_> {
    /// An error means that a lookup failed, or that a part of the request is unknown.
    pub(super) fn apply(
        &self,
        matcher: &'a Matcher,
        controllers: &[&'static Controller],
    ) -> Result<Match<'a>, Error> {
        if !matcher.source.includes(self.admission.is_generated) {
            return Ok(Match::No(Mismatch::Source));
        }
        let listed = if matcher.rules.is_empty() {
            Some(View::AsSent)
        } else {
            self.find(matcher, &matcher.rules)?
        };
        let Some(view) = listed.or_else(|| self.template(matcher, controllers)) else {
            return Ok(Match::No(Mismatch::Resource));
        };
        let excludes_pods =
            || matches!(view, View::Template(_)) && self.any_covers(&matcher.excluded, PODS);
        Ok(if self.find(matcher, &matcher.excluded)?.is_some() || excludes_pods() {
            Match::No(Mismatch::Excluded)
        } else if !self.selects_object(&matcher.objects, view)? {
            Match::No(Mismatch::ObjectLabels)
        } else if !self.selects_namespace(&matcher.namespaces)? {
            Match::No(Mismatch::NamespaceLabels)
        } else {
            Match::Yes(view)
        })
    }

    /// Whether the matcher's version of the request comes in another call. See
    /// [`Conversion::ByApiServer`](super::Conversion::ByApiServer).
    pub(super) fn is_for_another_call(
        &self,
        matcher: &'a Matcher,
        controllers: &[&'static Controller],
    ) -> bool {
        let AdmissionRequest { resource, requested, .. } = *self.admission;
        let lists_another = |rule| versions::alternatives(rule, self.admission).next().is_some();
        if self.any_covers(&matcher.rules, requested) {
            return resource != requested;
        }
        !self.any_covers(&matcher.rules, resource)
            && matcher.rules.iter().any(lists_another)
            && self.template(matcher, controllers).is_none()
    }

    fn find(&self, matcher: &Matcher, rules: &'a [Rule]) -> Result<Option<View<'a>>, Error> {
        let AdmissionRequest { resource, requested, .. } = *self.admission;
        let is_exact = !matcher.equivalent && self.dialect.has_match_policy;
        if self.any_covers(rules, if is_exact { requested } else { resource }) {
            return Ok(Some(View::AsSent));
        }
        for rule in rules.iter().filter(|rule| matcher.equivalent && self.is_named(rule)) {
            if let Some(other) = versions::equivalent(rule, self.admission, self.lookups)? {
                return Ok(Some(View::Converted(other)));
            }
        }
        Ok(None)
    }

    fn any_covers(&self, rules: &[Rule], resource: ResourceName<'_>) -> bool {
        rules.iter().any(|rule| rule.covers(self.admission, resource) && self.is_named(rule))
    }

    fn is_named(&self, rule: &Rule) -> bool {
        let would_be_generated = |name: &str| {
            let prefix = at(self.admission.object, &["metadata", "generateName"]).as_str();
            self.dialect.names_match_generate_name
                && self.admission.name.is_empty()
                && prefix.is_some_and(|prefix| prefix.starts_with(name))
        };
        rule.names.is_empty()
            || rule.names.iter().any(|name| name == self.admission.name || would_be_generated(name))
    }

    fn template(&self, matcher: &Matcher, controllers: &[&'static Controller]) -> Option<View<'a>> {
        let AdmissionRequest { resource, subresource, .. } = *self.admission;
        let controller = controllers.iter().find(|controller| {
            (controller.group, controller.plural) == (resource.group, resource.plural)
        })?;
        let is_for_pods = |rule: &Rule| {
            rule.lists_pods() && rule.names.is_empty() && rule.covers(self.admission, PODS)
        };
        (subresource.is_empty() && matcher.rules.iter().any(is_for_pods))
            .then_some(View::Template(controller))
    }

    fn selects_object(&self, selector: &LabelSelector, view: View<'a>) -> Result<bool, Error> {
        let objects = [self.admission.object, self.admission.old_object];
        let shown = |index: usize| match view.controller().zip(self.templates) {
            Some((controller, templates)) => templates.pods(controller)[index],
            None => view.show(objects[index], self.arena),
        };
        let selects = selector.is_empty()
            || (0..objects.len()).any(|index| {
                at(objects[index], &["metadata"]).as_map().is_some()
                    && selector.matches(labels(shown(index)))
            });
        if !selects {
            self.admission.object.known().and(self.admission.old_object.known())?;
        }
        Ok(selects)
    }

    fn selects_namespace(&self, selector: &LabelSelector) -> Result<bool, Error> {
        let admission = self.admission;
        if selector.is_empty() || admission.namespace.is_empty() && !admission.is_for_namespace() {
            return Ok(true);
        }
        if admission.is_for_namespace() {
            let is_written = matches!(admission.operation, Operation::Create | Operation::Update)
                && admission.subresource.is_empty();
            let namespace = if is_written { admission.object } else { admission.old_object };
            if namespace.known()?.as_map().is_some() {
                // A test's object has not been given the name label.
                let own_name = |key: &str| (key == NAME_LABEL).then_some(admission.namespace);
                return Ok(selector.matches(|key| labels(namespace)(key).or_else(|| own_name(key))));
            }
        }
        // The name label is known without a lookup, and often decides the match.
        let mut by_name =
            selector.requirements.iter().filter(|requirement| requirement.key == NAME_LABEL);
        let mut by_others =
            selector.requirements.iter().filter(|requirement| requirement.key != NAME_LABEL);
        if !by_name.all(|requirement| requirement.matches(Some(admission.namespace))) {
            return Ok(false);
        } else if by_others.clone().next().is_none() {
            return Ok(true);
        }
        let namespace =
            self.lookups.namespace(admission.namespace, self.dialect.missing_namespace)?;
        let label = labels(namespace.unwrap_or(Value::Null));
        Ok(by_others.all(|requirement| requirement.matches(label(&requirement.key))))
    }
}

impl<'a> View<'a> {
    pub(super) fn show(self, object: Value<'a>, arena: &'a Arena) -> Value<'a> {
        match self {
            View::AsSent => object,
            View::Template(controller) => controller.as_pod(object, arena),
            View::Converted(resource) => versions::convert(object, resource, arena),
        }
    }

    pub(super) fn controller(self) -> Option<&'static Controller> {
        if let View::Template(controller) = self { Some(controller) } else { None }
    }

    /// The path in the object as sent, for one in the object as shown.
    pub(super) fn own_path(self, shown: Path) -> Path {
        match self {
            View::Template(controller) => controller.own_path(shown),
            View::AsSent | View::Converted(_) => shown,
        }
    }

    fn describe(self) -> String {
        match self {
            View::AsSent => "matches".to_owned(),
            View::Template(_) => "matches the Pod template, which it sees as a Pod".to_owned(),
            View::Converted(resource) => {
                format!("matches through the equivalent version {}", resource.version)
            }
        }
    }
}

impl Match<'_> {
    pub(super) fn describe(self, admission: &AdmissionRequest<'_>) -> String {
        match self {
            Match::Yes(view) => view.describe(),
            Match::No(mismatch) => mismatch.describe(admission),
        }
    }
}

impl Mismatch {
    fn describe(self, admission: &AdmissionRequest<'_>) -> String {
        let AdmissionRequest {
            operation,
            resource: ResourceName { group, version, plural },
            subresource,
            ..
        } = *admission;
        let slash = if subresource.is_empty() { "" } else { "/" };
        let cause = match self {
            Mismatch::Resource => &format!(
                "no resource rule covers {operation} of {plural}{slash}{subresource} (group '{group}', version {version})"
            ),
            Mismatch::Excluded => "one of its excludeResourceRules covers the request",
            Mismatch::ObjectLabels => "its objectSelector does not select the object's labels",
            Mismatch::NamespaceLabels => {
                "its namespaceSelector does not select the namespace's labels"
            }
            Mismatch::OtherNamespace => "it is for another namespace",
            Mismatch::Exempt => {
                "this resource is exempt, so that no policy can block its own repair"
            }
            Mismatch::OtherVersion => "it gets the request in another version",
            Mismatch::Source if admission.is_generated => "it is only for the objects of requests",
            Mismatch::Source => "it is only for generated objects",
            Mismatch::Mode => "its evaluation.mode is for another kind of input",
            Mismatch::Unbound => "no binding names it",
            Mismatch::EarlierRule => "an earlier rule has applied, and only one may",
            Mismatch::NoRule => "it is for other objects or operations",
        };
        format!("does not match: {cause}")
    }
}
