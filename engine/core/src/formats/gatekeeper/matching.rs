//! `match` and `applyTo`, as resource rules and selectors, and as CEL where those cannot say it.

use celgate_cel::Path;
use celgate_types::names::is_dns_label;
use celgate_types::{Glob, Operator, Requirement};
use serde::Deserialize;

use crate::codegen::{Expr, NULL, TRUE, literal, matches_any_glob, matches_glob, name};
use crate::formats::common::matching::selector;
use crate::formats::common::spec::matching::{LabelSelector, RuleOperation, Scope};
use crate::formats::common::{CompileContext, spec_path};
use crate::policy::{Matcher, NAME_LABEL, ObjectSource, Rule};
use crate::request::Operation;
use crate::schema::{Kinds, plausible_plurals};

/// What Gatekeeper's webhooks are sent by default.
const WRITES: [Operation; 2] = [Operation::Create, Operation::Update];

/// Each kind becomes a rule with a copy of its groups and versions, and `applyTo` is crossed with `match`.
const MAX_KINDS: usize = 2000;

/// The subresources in Gatekeeper's registration: the resource's group, its plural, the
/// subresource, and the group and kind of the request's object.
const SUBRESOURCES: [[&str; 5]; 15] = [
    ["", "pods", "ephemeralcontainers", "", "Pod"],
    ["", "pods", "resize", "", "Pod"],
    ["", "pods", "eviction", "policy", "Eviction"],
    ["", "pods", "binding", "", "Binding"],
    ["", "pods", "exec", "", "PodExecOptions"],
    ["", "pods", "attach", "", "PodAttachOptions"],
    ["", "pods", "portforward", "", "PodPortForwardOptions"],
    ["", "pods", "proxy", "", "PodProxyOptions"],
    ["", "services", "status", "", "Service"],
    ["", "services", "proxy", "", "ServiceProxyOptions"],
    ["", "nodes", "proxy", "", "NodeProxyOptions"],
    ["", "replicationcontrollers", "scale", "autoscaling", "Scale"],
    ["apps", "deployments", "scale", "autoscaling", "Scale"],
    ["apps", "replicasets", "scale", "autoscaling", "Scale"],
    ["apps", "statefulsets", "scale", "autoscaling", "Scale"],
];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub(super) struct Match {
    pub(super) kinds: Vec<KindSelector>,
    pub(super) scope: Option<Scope>,
    pub(super) namespaces: Vec<String>,
    pub(super) excluded_namespaces: Vec<String>,
    pub(super) name: String,
    pub(super) label_selector: Option<LabelSelector>,
    pub(super) namespace_selector: Option<LabelSelector>,
    pub(super) source: ObjectSource,
}

/// An empty list stands for all, as `*` does.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub(super) struct KindSelector {
    api_groups: Vec<String>,
    kinds: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApplyTo {
    groups: Vec<String>,
    versions: Vec<String>,
    kinds: Vec<String>,
    #[serde(default)]
    operations: Vec<RuleOperation>,
}

impl Match {
    /// `None`, with an error, if it lists too many kinds.
    pub(super) fn within_limit(self, context: &mut CompileContext<'_>) -> Option<Match> {
        let counts = self.kinds.iter().map(|it| combinations(&[&it.api_groups, &it.kinds]));
        check_count(context, counts, &spec_path("match").key("kinds")).then_some(self)
    }

    /// The rules for its kinds, in any version.
    pub(super) fn rules(&self, operations: &[Operation]) -> Vec<Rule> {
        let all = [KindSelector::default()];
        let mut rules = Vec::new();
        for selector in if self.kinds.is_empty() { &all[..] } else { &self.kinds } {
            let groups = or_any(&selector.api_groups);
            for kind in or_any(&selector.kinds) {
                rules.extend(self.rule(&groups, &or_any(&[]), &kind, operations));
            }
        }
        rules
    }

    /// The rules for the subresources whose objects are of its kinds.
    pub(super) fn subresource_rules(&self, operations: &[Operation]) -> Vec<Rule> {
        let rule = |[group, plural, subresource, ..]: [&str; 5]| {
            let served = Kinds::built_in().into_iter().find(|it| it.plural == plural)?;
            let endpoint = served.endpoints().into_iter().find(|it| it.name == subresource)?;
            let possible = operations.iter().filter(|it| endpoint.operations().contains(it));
            let rule = Rule {
                resources: vec![(plural.to_owned(), subresource.to_owned())],
                operations: possible.copied().collect(),
                ..self.rule(&[group.to_owned()], &or_any(&[]), served.kind, operations)?
            };
            (!rule.operations.is_empty()).then_some(rule)
        };
        let selected = SUBRESOURCES.into_iter().filter(|it| self.selects(it[3], it[4]));
        selected.filter_map(rule).collect()
    }

    /// The rules for those of its kinds that `apply_to` lists.
    pub(super) fn rules_within(
        &self,
        context: &mut CompileContext<'_>,
        apply_to: &[ApplyTo],
    ) -> Vec<Rule> {
        let path = spec_path("applyTo");
        if apply_to.is_empty() {
            context.error(&path, "must have at least one item");
        }
        let counts = apply_to.iter().map(|it| combinations(&[&it.groups, &it.versions, &it.kinds]));
        if !check_count(context, counts, &path) {
            return Vec::new();
        }
        let mut rules = Vec::new();
        for (index, ApplyTo { groups, versions, kinds, operations }) in apply_to.iter().enumerate()
        {
            for (key, list) in [("groups", groups), ("versions", versions), ("kinds", kinds)] {
                if list.is_empty() || list.iter().any(|it| it == "*") {
                    let problem = "must list at least one item, and takes no `*`";
                    context.error(&path.index(index).key(key), problem);
                }
            }
            let mut operations = listed_operations(operations);
            operations.retain(|it| WRITES.contains(it));
            for kind in kinds {
                let groups = groups.iter().filter(|group| self.selects(group, kind));
                let groups = Vec::from_iter(groups.cloned());
                rules.extend(self.rule(&groups, versions, kind, &operations));
            }
        }
        rules
    }

    fn selects(&self, group: &str, kind: &str) -> bool {
        let lists =
            |list: &[String], own| list.is_empty() || list.iter().any(|it| it == own || it == "*");
        self.kinds.is_empty()
            || self.kinds.iter().any(|it| lists(&it.api_groups, group) && lists(&it.kinds, kind))
    }

    /// `None` if nothing could match it.
    fn rule(
        &self,
        groups: &[String],
        versions: &[String],
        kind: &str,
        operations: &[Operation],
    ) -> Option<Rule> {
        let built_in = Kinds::built_in();
        let own = built_in.iter().find(|it| {
            it.kind == kind && groups.iter().any(|group| group == it.group || group == "*")
        });
        let may_be_custom = |group: &String| {
            (group == "*" || group.contains('.')) && !built_in.iter().any(|it| it.group == group)
        };
        let (plurals, by_kind) = match own {
            _ if kind == "*" => (vec!["*".to_owned()], false),
            Some(own) => (vec![own.plural.to_owned()], groups.iter().any(may_be_custom)),
            None => (plausible_plurals(kind).to_vec(), true),
        };
        let namespaced =
            self.scope.filter(|it| *it != Scope::All).map(|it| it == Scope::Namespaced);
        let is_out_of_scope =
            !by_kind && own.zip(namespaced).is_some_and(|(own, wanted)| own.namespaced != wanted);
        let mut resources = Vec::from_iter(plurals.into_iter().map(|it| (it, String::new())));
        resources.dedup();
        (!groups.is_empty() && !operations.is_empty() && !is_out_of_scope).then(|| Rule {
            operations: operations.to_vec(),
            groups: groups.to_vec(),
            versions: versions.to_vec(),
            resources,
            names: Vec::new(),
            namespaced,
            kind: by_kind.then(|| kind.to_owned()),
        })
    }

    /// The matcher, and the named conditions that must hold beside it. `also_excluded` are globs
    /// for namespaces.
    pub(super) fn compile(
        &self,
        context: &mut CompileContext<'_>,
        rules: Vec<Rule>,
        also_excluded: &[String],
    ) -> (Matcher, Vec<(&'static str, Expr)>) {
        let path = spec_path("match");
        check_globs(context, &self.namespaces, &path.key("namespaces"));
        check_globs(context, &self.excluded_namespaces, &path.key("excludedNamespaces"));
        context.require(glob(&self.name), &path.key("name"));
        let mut namespaces =
            selector(context, self.namespace_selector.as_ref(), &path.key("namespaceSelector"));
        // Whole names go into the selector, so that the API server does not even ask about them.
        let is_whole = |name: &String| is_dns_label(name);
        let (excluded, excluded_globs): (Vec<_>, Vec<_>) =
            self.excluded_namespaces.iter().chain(also_excluded).cloned().partition(is_whole);
        let has_globs = !self.namespaces.iter().all(is_whole);
        let included = if has_globs { Vec::new() } else { self.namespaces.clone() };
        for (operator, values) in [(Operator::In, included), (Operator::NotIn, excluded)] {
            if !values.is_empty() {
                let key = NAME_LABEL.to_owned();
                namespaces.requirements.push(Requirement { key, operator, values });
            }
        }
        let own = || name("request").field("namespace");
        let is_included = if has_globs { matches_any_glob(own(), &self.namespaces) } else { TRUE };
        let in_namespace = is_included.and(!matches_any_glob(own(), &excluded_globs));
        let conditions = [
            ("namespace", (!name("request").has(literal("namespace"))).or(in_namespace)),
            ("name", self.name_condition()),
        ];
        let matcher = Matcher {
            rules,
            namespaces,
            objects: selector(context, self.label_selector.as_ref(), &path.key("labelSelector")),
            source: self.source,
            ..Matcher::default()
        };
        (matcher, conditions.into_iter().filter(|(_, it)| *it != TRUE).collect())
    }

    fn name_condition(&self) -> Expr {
        let matches = |of: &str, path| {
            matches_glob(name(of).optional_field(path).or_value(literal("")), &self.name)
        };
        match Glob::new(&self.name) {
            Glob::Exact("") => TRUE,
            Glob::Prefix(_) | Glob::Infix(_) => matches("request", "name").or(name("object")
                .binary("!=", NULL)
                .and(matches("object", "metadata.generateName"))),
            _ => matches("request", "name"),
        }
    }
}

fn combinations(lists: &[&[String]]) -> usize {
    lists.iter().map(|list| list.len().max(1)).fold(1, usize::saturating_mul)
}

fn check_count(
    context: &mut CompileContext<'_>,
    counts: impl Iterator<Item = usize>,
    path: &Path,
) -> bool {
    let fits = counts.fold(0, usize::saturating_add) <= MAX_KINDS;
    if !fits {
        let problem =
            format!("lists over {MAX_KINDS} kinds, counted once for each group and version");
        context.error(path, &problem);
    }
    fits
}

fn or_any(list: &[String]) -> Vec<String> {
    if list.is_empty() || list.iter().any(|it| it == "*") {
        vec!["*".to_owned()]
    } else {
        list.to_vec()
    }
}

/// With none listed, CREATE and UPDATE.
pub(super) fn listed_operations(written: &[RuleOperation]) -> Vec<Operation> {
    if written.is_empty() { WRITES.to_vec() } else { RuleOperation::resolve(written) }
}

fn glob(text: &str) -> Result<(), &'static str> {
    match text.trim_matches('*').contains(['*', '?']) {
        true => Err("may have `*` only at its start and its end, and no `?`"),
        false => Ok(()),
    }
}

pub(super) fn check_globs(context: &mut CompileContext<'_>, globs: &[String], path: &Path) {
    for (index, text) in globs.iter().enumerate() {
        context.require(glob(text), &path.index(index));
    }
}
