//! Resources that a document names but no API server serves.

use celgate_cel::{Path, did_you_mean};

use super::scene::covers;
use super::{Check, Linter, Remark, listed};
use crate::document::{Manifest, split_api_version};
use crate::policy::{Matcher, Rule};
use crate::schema::Served;

/// Why a name matches nothing: the field at fault, the message and the help.
pub(super) struct Miss(pub(super) &'static str, pub(super) String, pub(super) Option<String>);

/// Some resources, by plural or by kind.
struct Wanted<'a> {
    groups: &'a [String],
    versions: &'a [String],
    name: &'a str,
    name_of: for<'k> fn(&Served<'k>) -> &'k str,
}

impl<'p> Linter<'p> {
    /// `field` is where `manifest` has the matcher.
    pub(super) fn check_matcher(
        &mut self,
        manifest: &Manifest,
        field: &str,
        matcher: &Matcher,
    ) -> Vec<Remark> {
        let mut remarks = Vec::new();
        let lists =
            [("resourceRules", &matcher.rules), ("excludeResourceRules", &matcher.excluded)];
        for (list, rules) in lists {
            for (index, rule) in rules.iter().enumerate() {
                let path = Path::of_keys(field).key(list).index(index);
                for (position, (plural, sub)) in rule.resources.iter().enumerate() {
                    let Err(Miss(key, message, help)) = self.check_entry(rule, plural, sub) else {
                        continue;
                    };
                    let place = path.key(key).index(if key == "resources" { position } else { 0 });
                    let remark = Remark::new(Check::UnknownResource, plural, message, help);
                    remarks.push(remark.at(manifest.locate_field(&place)));
                }
            }
        }
        remarks
    }

    fn check_entry(&mut self, rule: &Rule, plural: &str, sub: &str) -> Result<(), Miss> {
        let found = self.find(&Wanted::in_rule(rule, plural))?;
        if found.is_empty() || plural == "*" {
            return Ok(());
        }
        let all = Vec::from_iter(found.iter().flat_map(Served::endpoints));
        let named = Vec::from_iter(all.iter().filter(|it| it.name == sub || sub == "*"));
        let Some(first) = named.first() else {
            let names = found[0].endpoints().into_iter().skip(1).map(|endpoint| endpoint.name);
            let has = (names.len() > 0).then(|| format!("they have {}", listed(names.clone())));
            let message = format!("{plural} have no subresource `{sub}`");
            return Err(Miss("resources", message, did_you_mean(sub, names).or(has)));
        };
        let name = if sub.is_empty() { plural.to_owned() } else { format!("{plural}/{sub}") };
        let mut possible = named.iter().flat_map(|endpoint| endpoint.operations());
        if !possible.any(|operation| rule.operations.contains(operation)) {
            let help = match first.operations() {
                [] => "reading is not put to admission".to_owned(),
                operations => {
                    format!("it gets {}", listed(operations.iter().map(|it| it.as_str())))
                }
            };
            let message = format!("`{name}` never gets any of these operations");
            return Err(Miss("operations", message, Some(help)));
        }
        let is_in_scope =
            |it: &Served<'_>| rule.namespaced.is_none_or(|wanted| wanted == it.namespaced);
        if !found.iter().any(is_in_scope) {
            let help =
                if found[0].namespaced { "it is Namespaced" } else { "its scope is Cluster" };
            return Err(Miss(
                "scope",
                format!("`{name}` is not in this scope"),
                Some(help.to_owned()),
            ));
        }
        Ok(())
    }

    /// Whether the rule may match resources that no schema describes.
    pub(super) fn may_match_others(&self, rule: &Rule) -> bool {
        let is_open = |group: &String| !self.served.iter().any(|served| served.group == group);
        rule.resources.iter().any(|(plural, _)| match &**plural {
            "*" => rule.groups.iter().any(is_open),
            _ => self.search(&Wanted::in_rule(rule, plural)).is_ok_and(|found| found.is_empty()),
        })
    }

    /// What a lookup names. `None` if there is no telling.
    pub(super) fn find_one(
        &mut self,
        api_version: &str,
        name: &str,
        is_kind: bool,
    ) -> Result<Option<Served<'p>>, Miss> {
        let (group, version) = split_api_version(api_version);
        Ok(self
            .find(&Wanted {
                groups: &[group.to_owned()],
                versions: &[version.to_owned()],
                name,
                name_of: if is_kind { |served| served.kind } else { |served| served.plural },
            })?
            .pop())
    }

    fn find(&mut self, wanted: &Wanted<'_>) -> Result<Vec<Served<'p>>, Miss> {
        let found = self.search(wanted)?;
        if found.is_empty() {
            let name = if wanted.name == "*" { "the resources" } else { wanted.name };
            let groups = listed(wanted.groups);
            self.note(format!(
                "no CRD is known for {name} in {groups}, so their fields are not checked"
            ));
        }
        Ok(found)
    }

    /// Finds none, and no fault, where a CRD that is not known could supply it.
    fn search(&self, wanted: &Wanted<'_>) -> Result<Vec<Served<'p>>, Miss> {
        let Wanted { groups, versions, name, name_of } = *wanted;
        let in_groups = Vec::from_iter(self.served.iter().filter(|it| covers(groups, it.group)));
        let is_named = |served: &&Served<'_>| name == "*" || name_of(served) == name;
        let named = Vec::from_iter(in_groups.iter().copied().filter(is_named).copied());
        let found = Vec::from_iter(named.iter().copied().filter(|it| covers(versions, it.version)));
        if !found.is_empty() {
            return Ok(found);
        }
        if let Some(first) = named.first() {
            let mut served = Vec::from_iter(named.iter().map(|served| served.version));
            served.sort_unstable();
            served.dedup();
            let message = format!("{} are not served as {}", first.plural, listed(versions));
            return Err(Miss("apiVersions", message, Some(format!("there is {}", listed(served)))));
        }
        // A CRD's group has a dot, and is none of Kubernetes' own.
        let may_be_custom = groups.iter().any(|group| {
            let is_built_in = self.served.iter().any(|it| it.is_built_in() && it.group == group);
            group == "*" || group.contains('.') && !is_built_in
        });
        let is_near = |served: &&Served<'_>| {
            groups.iter().any(|group| did_you_mean(group, [served.group]).is_some())
        };
        let elsewhere = Vec::from_iter(self.served.iter().filter(is_named));
        let near = elsewhere.iter().copied().find(is_near);
        let other = near.or(elsewhere.first().copied().filter(|_| !may_be_custom && name != "*"));
        let groups = listed(groups.iter().map(|group| format!("'{group}'")));
        let message = match name {
            "*" => format!("there is no API group {groups}"),
            _ => format!("there is no `{name}` in the API group {groups}"),
        };
        if let Some(other) = other {
            let help = format!("did you mean the group '{}'?", other.group);
            return Err(Miss("apiGroups", message, Some(help)));
        }
        let by_kind = in_groups.iter().find(|served| served.kind.eq_ignore_ascii_case(name));
        let help = by_kind.map(|served| format!("did you mean `{}`?", name_of(served)));
        let similar = || did_you_mean(name, in_groups.iter().map(|served| name_of(served)));
        // Several CRDs of one group often have much the same name.
        match help.or_else(|| similar().filter(|_| !may_be_custom || is_slip(wanted, &in_groups))) {
            None if may_be_custom => Ok(Vec::new()),
            help => Err(Miss("resources", message, help)),
        }
    }
}

/// Whether the name is within a letter or so of a known one.
fn is_slip(wanted: &Wanted<'_>, known: &[&Served<'_>]) -> bool {
    known.iter().any(|served| strsim::osa_distance(wanted.name, (wanted.name_of)(served)) <= 1)
}

impl<'a> Wanted<'a> {
    fn in_rule(rule: &'a Rule, name: &'a str) -> Self {
        Wanted { groups: &rule.groups, versions: &rule.versions, name, name_of: |it| it.plural }
    }
}
