//! Finds resources that a document names but the API server does not serve.

use celgate_cel::{Path, did_you_mean};

use super::request_shape::matches_pattern;
use super::{Check, Linter, RawFinding, join_with_and};
use crate::document::{Manifest, split_api_version};
use crate::policy::{Matcher, Rule};
use crate::request::Operation;
use crate::schema::ServedResource;

/// Why a resource rule or a lookup can match nothing.
pub(super) struct ResourceMismatch {
    /// The field of a resource rule that is at fault, such as `apiGroups`.
    field: &'static str,
    pub(super) message: String,
    pub(super) help: Option<String>,
}

/// Whether a name is a kind, such as `Pod`, or a plural, such as `pods`.
#[derive(Clone, Copy)]
pub(super) enum NameType {
    Kind,
    Plural,
}

impl NameType {
    fn of<'k>(self, served: &ServedResource<'k>) -> &'k str {
        match self {
            NameType::Kind => served.kind,
            NameType::Plural => served.plural,
        }
    }
}

/// The resources to search for. A group, a version or the name may be `*`.
struct ResourceQuery<'a> {
    groups: &'a [String],
    versions: &'a [String],
    name: &'a str,
    name_type: NameType,
}

impl<'p> Linter<'p> {
    /// Checks each resource that the matcher's rules name. `field` is the matcher's path in
    /// `manifest`.
    pub(super) fn check_matcher(
        &mut self,
        manifest: &Manifest,
        field: &str,
        matcher: &Matcher,
    ) -> Vec<RawFinding> {
        let mut findings = Vec::new();
        let lists =
            [("resourceRules", &matcher.rules), ("excludeResourceRules", &matcher.excluded)];
        for (list, rules) in lists {
            for (index, rule) in rules.iter().enumerate() {
                let path = Path::of_keys(field).key(list).index(index);
                for (position, (plural, subresource)) in rule.resources.iter().enumerate() {
                    let Err(ResourceMismatch { field: key, message, help }) =
                        self.check_entry(rule, plural, subresource)
                    else {
                        continue;
                    };
                    let item_path =
                        path.key(key).index(if key == "resources" { position } else { 0 });
                    let subject = rule.kind.as_ref().unwrap_or(plural);
                    let finding = RawFinding::new(Check::UnknownResource, subject, message, help);
                    findings.push(finding.at(manifest.locate_field(&item_path)));
                }
            }
        }
        findings
    }

    /// Reports each subresource of `rules` whose requests the matcher's `objectSelector` can never
    /// select, since they carry no labels. `field` is the matcher's path in `manifest`.
    pub(super) fn check_object_selector(
        &self,
        manifest: &Manifest,
        field: &str,
        matcher: &Matcher,
        rules: &[Rule],
    ) -> Vec<RawFinding> {
        let mut findings = Vec::new();
        for rule in rules.iter().filter(|_| !matcher.objects.is_empty()) {
            for (plural, subresource) in &rule.resources {
                let served = self.search(&ResourceQuery::in_rule(rule, plural)).unwrap_or_default();
                let mut endpoints = served.iter().flat_map(ServedResource::endpoints);
                // What has no metadata at all is not even selected by `DoesNotExist`.
                let is_never_selected =
                    endpoints.find(|it| it.name == subresource).is_some_and(|it| {
                        it.operations() == [Operation::Connect]
                            || it.own_kind().is_some() && !matcher.objects.matches(|_| None)
                    });
                if is_never_selected {
                    let message = format!(
                        "a request for {plural}/{subresource} carries no labels, so this objectSelector never selects it"
                    );
                    let help =
                        "select by namespace, or look the object up by `request.name`".to_owned();
                    let subject = format!("{plural}.{subresource}");
                    let location =
                        manifest.locate_field(&Path::of_keys(field).key("objectSelector"));
                    findings.push(
                        RawFinding::new(Check::UnmatchableSelector, &subject, message, help)
                            .at(location),
                    );
                }
            }
        }
        findings
    }

    /// Checks one item of a rule's `resources` against the rule's groups, versions, operations and
    /// scope.
    fn check_entry(
        &mut self,
        rule: &Rule,
        plural: &str,
        subresource: &str,
    ) -> Result<(), ResourceMismatch> {
        let found = self.find(&ResourceQuery::in_rule(rule, plural))?;
        if found.is_empty() || plural == "*" {
            return Ok(());
        }
        let all = Vec::from_iter(found.iter().flat_map(ServedResource::endpoints));
        let named =
            Vec::from_iter(all.iter().filter(|it| it.name == subresource || subresource == "*"));
        let Some(first) = named.first() else {
            let names = found[0].endpoints().into_iter().skip(1).map(|endpoint| endpoint.name);
            let has =
                (names.len() > 0).then(|| format!("they have {}", join_with_and(names.clone())));
            let message = format!("{plural} have no subresource `{subresource}`");
            return Err(ResourceMismatch {
                field: "resources",
                message,
                help: did_you_mean(subresource, names).or(has),
            });
        };
        let name = if subresource.is_empty() {
            plural.to_owned()
        } else {
            format!("{plural}/{subresource}")
        };
        let mut possible = named.iter().flat_map(|endpoint| endpoint.operations());
        if !possible.any(|operation| rule.operations.contains(operation)) {
            let help = match first.operations() {
                [] => "reading is not put to admission".to_owned(),
                operations => {
                    format!("it gets {}", join_with_and(operations.iter().map(|it| it.as_str())))
                }
            };
            let message = format!("`{name}` never gets any of these operations");
            return Err(ResourceMismatch { field: "operations", message, help: Some(help) });
        }
        let is_in_scope = |it: &ServedResource<'_>| {
            rule.namespaced.is_none_or(|namespaced| namespaced == it.namespaced)
        };
        if !found.iter().any(is_in_scope) {
            let help =
                if found[0].namespaced { "it is Namespaced" } else { "its scope is Cluster" };
            return Err(ResourceMismatch {
                field: "scope",
                message: format!("`{name}` is not in this scope"),
                help: Some(help.to_owned()),
            });
        }
        Ok(())
    }

    /// Whether the rule may match resources that no schema describes.
    pub(super) fn may_match_schemaless(&self, rule: &Rule) -> bool {
        let is_unknown_group =
            |group: &String| !self.served.iter().any(|served| served.group == group);
        rule.resources.iter().any(|(plural, _)| match &**plural {
            "*" => rule.groups.iter().any(is_unknown_group),
            _ => self
                .search(&ResourceQuery::in_rule(rule, plural))
                .is_ok_and(|found| found.is_empty()),
        })
    }

    /// The resource that a lookup or a `paramKind` names. `None` if it may come from an unknown
    /// CRD.
    pub(super) fn find_one(
        &mut self,
        api_version: &str,
        name: &str,
        name_type: NameType,
    ) -> Result<Option<ServedResource<'p>>, ResourceMismatch> {
        let (group, version) = split_api_version(api_version);
        Ok(self
            .find(&ResourceQuery {
                groups: &[group.to_owned()],
                versions: &[version.to_owned()],
                name,
                name_type,
            })?
            .pop())
    }

    /// Like [`Self::search`], and adds a note to the report if no CRD is known.
    fn find(
        &mut self,
        query: &ResourceQuery<'_>,
    ) -> Result<Vec<ServedResource<'p>>, ResourceMismatch> {
        let found = self.search(query)?;
        if found.is_empty() {
            let name = if query.name == "*" { "the resources" } else { query.name };
            let groups = if query.groups == ["*"] {
                "any group".to_owned()
            } else {
                join_with_and(query.groups)
            };
            self.note(format!(
                "no CRD is known for {name} in {groups}, so their fields are not checked"
            ));
        }
        Ok(found)
    }

    /// The served resources that match. If there are none, that is an error, unless an unknown CRD
    /// could define the resource.
    fn search(
        &self,
        query: &ResourceQuery<'_>,
    ) -> Result<Vec<ServedResource<'p>>, ResourceMismatch> {
        let ResourceQuery { groups, versions, name, name_type } = *query;
        let in_groups =
            Vec::from_iter(self.served.iter().filter(|it| matches_pattern(groups, it.group)));
        let is_named = |served: &&ServedResource<'_>| name == "*" || name_type.of(served) == name;
        let named = Vec::from_iter(in_groups.iter().copied().filter(is_named).copied());
        let found = Vec::from_iter(
            named.iter().copied().filter(|it| matches_pattern(versions, it.version)),
        );
        if !found.is_empty() {
            return Ok(found);
        }
        if let Some(first) = named.first() {
            let mut served = Vec::from_iter(named.iter().map(|served| served.version));
            served.sort_unstable();
            served.dedup();
            let message = format!("{} are not served as {}", first.plural, join_with_and(versions));
            let help = format!("there is {}", join_with_and(served));
            return Err(ResourceMismatch { field: "apiVersions", message, help: Some(help) });
        }
        // A CRD's group must contain a dot, and cannot be a built-in group.
        let may_be_custom = groups.iter().any(|group| {
            let is_built_in = self.served.iter().any(|it| it.is_built_in() && it.group == group);
            group == "*" || group.contains('.') && !is_built_in
        });
        let is_near = |served: &&ServedResource<'_>| {
            groups.iter().any(|group| did_you_mean(group, [served.group]).is_some())
        };
        let elsewhere = Vec::from_iter(self.served.iter().filter(is_named));
        let near = elsewhere.iter().copied().find(is_near);
        let other = near.or(elsewhere.first().copied().filter(|_| !may_be_custom && name != "*"));
        let groups = join_with_and(groups.iter().map(|group| format!("'{group}'")));
        let message = match name {
            "*" => format!("there is no API group {groups}"),
            _ => format!("there is no `{name}` in the API group {groups}"),
        };
        if let Some(other) = other {
            let help = format!("did you mean the group '{}'?", other.group);
            return Err(ResourceMismatch { field: "apiGroups", message, help: Some(help) });
        }
        let by_kind = in_groups.iter().find(|served| served.kind.eq_ignore_ascii_case(name));
        let help = by_kind.map(|served| format!("did you mean `{}`?", name_type.of(served)));
        let similar = || did_you_mean(name, in_groups.iter().map(|served| name_type.of(served)));
        // CRDs of one group often have similar names, so for a custom group only a typo is
        // reported.
        match help.or_else(|| similar().filter(|_| !may_be_custom || is_typo(query, &in_groups))) {
            None if may_be_custom => Ok(Vec::new()),
            help => Err(ResourceMismatch { field: "resources", message, help }),
        }
    }
}

/// Whether the name is at most one edit away from a known name.
fn is_typo(query: &ResourceQuery<'_>, known: &[&ServedResource<'_>]) -> bool {
    known.iter().any(|served| strsim::osa_distance(query.name, query.name_type.of(served)) <= 1)
}

impl<'a> ResourceQuery<'a> {
    fn in_rule(rule: &'a Rule, name: &'a str) -> Self {
        let (name, name_type) =
            rule.kind.as_deref().map_or((name, NameType::Plural), |kind| (kind, NameType::Kind));
        ResourceQuery { groups: &rule.groups, versions: &rule.versions, name, name_type }
    }
}
