//! An item of `kinds`: `[[GROUP/]VERSION/]KIND[/SUBRESOURCE]`, in which each part is a glob.

use celgate_cel::Path;
use celgate_types::Glob;

use crate::codegen::{Expr, TRUE, literal, matches_any_glob, matches_glob, name};
use crate::formats::cluster_policy::syntax::RuleError;
use crate::policy::{Controller, Rule};
use crate::request::Operation;
use crate::schema::{Kinds, ServedResource, plausible_plurals};

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct KindSelector {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    /// Empty for the resource itself.
    pub(crate) subresource: String,
}

impl KindSelector {
    fn new([group, version, kind, subresource]: [&str; 4]) -> KindSelector {
        let [group, version, kind, subresource] =
            [group, version, kind, subresource].map(str::to_owned);
        KindSelector { group, version, kind, subresource }
    }

    pub(super) fn pod() -> KindSelector {
        KindSelector::new(["*", "*", "Pod", ""])
    }

    /// Any kind and any subresource.
    pub(crate) fn everything() -> KindSelector {
        KindSelector::new(["*"; 4])
    }

    pub(crate) fn parse(text: &str) -> Option<KindSelector> {
        let is_version = |part: &str| {
            part.ends_with('*') && !part.starts_with(char::is_uppercase)
                || part
                    .strip_prefix('v')
                    .is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
        };
        let (start, last) =
            text.rsplit_once('/').map_or((None, text), |(start, last)| (Some(start), last));
        let parts =
            Vec::from_iter(start.into_iter().flat_map(|it| it.split('/')).chain(last.split('.')));
        let selector = KindSelector::new(match parts[..] {
            [kind] => ["*", "*", kind, ""],
            ["*", subresource] if subresource.to_lowercase() == subresource => {
                ["*", "*", "*", subresource]
            }
            [version, kind] if is_version(version) => ["*", version, kind, ""],
            [kind, subresource] => ["*", "*", kind, subresource],
            [version, kind, subresource]
                if is_version(version) && !version.contains('.') && !is_version(kind) =>
            {
                ["*", version, kind, subresource]
            }
            [group, version, kind] => [group, version, kind, ""],
            [group, version, kind, subresource] => [group, version, kind, subresource],
            _ => return None,
        });
        let can_be_kind =
            selector.kind.starts_with(|it: char| it.is_uppercase() || it == '*' || it == '?');
        (can_be_kind && !selector.subresource.starts_with(char::is_uppercase)).then_some(selector)
    }

    pub(super) fn parse_all<'t>(
        texts: impl IntoIterator<Item = &'t String>,
        path: &Path,
    ) -> Result<Vec<KindSelector>, RuleError> {
        let mut all = Vec::new();
        for text in texts {
            let problem = format!(
                "lists `{text}`, but a kind is written as in Pod, apps/v1/Deployment or Pod/exec"
            );
            let selector =
                KindSelector::parse(text).ok_or_else(|| RuleError::invalid(path, problem))?;
            if !selector.subresource.is_empty() && is_partial(&selector.kind) {
                let problem = format!(
                    "lists `{text}`, but a subresource of a kind with a wildcard is unsupported"
                );
                return Err(RuleError::unsupported(path, problem));
            }
            all.extend((!all.contains(&selector)).then_some(selector));
        }
        Ok(all)
    }

    pub(crate) fn is_pod(&self) -> bool {
        self.kind == "Pod" && self.subresource.is_empty() && Glob::new(&self.group).matches("")
    }

    /// Resource rules know only `*` alone.
    pub(super) fn has_partial_glob(&self) -> bool {
        [&self.group, &self.version, &self.kind, &self.subresource]
            .into_iter()
            .any(|it| is_partial(it))
    }

    /// The built-in resources of this kind, in the group and in any version.
    pub(crate) fn built_in(&self) -> Vec<ServedResource<'static>> {
        let mut served = Kinds::built_in();
        served.retain(|it| it.kind == self.kind && Glob::new(&self.group).matches(it.group));
        served
    }

    pub(super) fn is_namespaced(&self) -> bool {
        self.built_in().first().is_some_and(|it| it.namespaced)
    }

    /// The rules that cover it. They cover more if it [has a partial glob](Self::has_partial_glob).
    pub(crate) fn to_rules(&self, operations: &[Operation]) -> Vec<Rule> {
        let widened = |part: &str| if Glob::new(part).is_exact() { part } else { "*" }.to_owned();
        let with_subresource = |plural: &str| (plural.to_owned(), widened(&self.subresource));
        let mut kind = None;
        let mut resources = match self.built_in().first() {
            _ if widened(&self.kind) == "*" => vec![with_subresource("*")],
            Some(served) => vec![with_subresource(served.plural)],
            None => self.as_subresources(),
        };
        if resources.is_empty() {
            kind = Some(self.kind.clone());
            for plural in plausible_plurals(&self.kind).map(|plural| with_subresource(&plural)) {
                resources.extend((!resources.contains(&plural)).then_some(plural));
            }
        }
        if self.is_pod() && operations.contains(&Operation::Update) {
            resources.push(("pods".to_owned(), "ephemeralcontainers".to_owned()));
        }
        let mut operations = operations.to_vec();
        operations.retain(|it| {
            *it != Operation::Connect
                || resources.iter().any(|(_, sub)| !sub.is_empty() && !self.is_pod())
        });
        let rule = Rule {
            operations,
            groups: vec![widened(&self.group)],
            versions: vec![widened(&self.version)],
            resources,
            names: Vec::new(),
            namespaced: None,
            kind,
        };
        Vec::from_iter((!rule.operations.is_empty()).then_some(rule))
    }

    /// The built-in subresources whose requests have this kind, such as Scale.
    fn as_subresources(&self) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for served in Kinds::built_in().iter().filter(|_| self.group == "*") {
            let endpoints =
                served.endpoints().into_iter().filter(|it| it.own_kind() == Some(&self.kind));
            found.extend(endpoints.map(|it| (served.plural.to_owned(), it.name.to_owned())));
        }
        found.dedup();
        found
    }

    /// Whether a request is for one of `selectors`. Pod also stands for the `autogen` controllers.
    pub(super) fn test_any(
        selectors: &[KindSelector],
        autogen: &[&Controller],
        has_subresources: bool,
    ) -> Expr {
        let request = |field| name("request").field(field);
        let subresource = || name("request").optional_field("subResource").or_value(literal(""));
        let is_main = |others: &[&str]| match has_subresources {
            true => matches_any_glob(subresource(), others),
            false => TRUE,
        };
        let (mut plain, mut tests) = (Vec::new(), Vec::new());
        for selector in selectors {
            let version = matches_glob(request("resource.version"), &selector.version);
            let api_version = matches_glob(request("resource.group"), &selector.group).and(version);
            let rules = selector.to_rules(&Operation::ALL);
            let resources = Vec::from_iter(rules.iter().flat_map(|rule| &rule.resources));
            if selector.is_pod() {
                let kinds =
                    Vec::from_iter(["Pod"].into_iter().chain(autogen.iter().map(|it| it.kind)));
                match has_subresources {
                    true => tests.push(
                        matches_any_glob(request("kind.kind"), &kinds)
                            .and(is_main(&["", "ephemeralcontainers"])),
                    ),
                    false => plain.extend(kinds),
                }
            } else if !selector.subresource.is_empty() {
                let plurals = Vec::from_iter(resources.iter().map(|(plural, _)| plural));
                let is_subresource = matches_glob(subresource(), &selector.subresource);
                tests.push(Expr::all([
                    api_version,
                    matches_any_glob(request("resource.resource"), &plurals),
                    is_subresource,
                ]));
            } else if resources.iter().any(|(_, subresource)| !subresource.is_empty()) {
                tests.push(matches_glob(request("kind.kind"), &selector.kind));
            } else if api_version == TRUE && !has_subresources {
                plain.push(&selector.kind);
            } else {
                tests.push(Expr::all([
                    api_version,
                    matches_glob(request("kind.kind"), &selector.kind),
                    is_main(&[""]),
                ]));
            }
        }
        matches_any_glob(request("kind.kind"), &plain).or(Expr::any(tests))
    }
}

fn is_partial(glob: &str) -> bool {
    glob != "*" && !Glob::new(glob).is_exact()
}
