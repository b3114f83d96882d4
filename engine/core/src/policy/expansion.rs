//! A rule by which one object stands for another that it will lead to, as a Deployment for a Pod.

use super::{Actions, Rule};

pub(crate) struct Expansion {
    pub(crate) name: String,
    /// The requests whose objects it expands.
    pub(crate) parents: Vec<Rule>,
    /// The keys that lead to the generated object's fields in its parent.
    pub(crate) template: Vec<String>,
    pub(crate) generated: GeneratedKind,
    /// Replaces the actions of the policies that judge the generated object.
    pub(crate) actions: Option<Actions>,
}

pub(crate) struct GeneratedKind {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
}

/// Whether a policy is for the objects of requests, for those that an [`Expansion`] generates, or for both.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
pub(crate) enum ObjectSource {
    #[default]
    All,
    Original,
    Generated,
}

impl ObjectSource {
    pub(crate) fn includes(self, is_generated: bool) -> bool {
        self == ObjectSource::All || (self == ObjectSource::Generated) == is_generated
    }
}

impl Expansion {
    /// The expansions of `all` that lead, in any number of steps, to an object that `rules` list.
    pub(crate) fn leading_to<'e>(all: &'e [Expansion], rules: &[Rule]) -> Vec<&'e Expansion> {
        let mut found: Vec<&Expansion> = Vec::new();
        let mut pending = vec![rules];
        while let Some(rules) = pending.pop() {
            for expansion in all {
                if rules.iter().any(|rule| expansion.generated.is_listed_by(rule))
                    && !found.iter().any(|it| it.name == expansion.name)
                {
                    found.push(expansion);
                    pending.push(&expansion.parents);
                }
            }
        }
        found
    }
}

impl GeneratedKind {
    fn is_listed_by(&self, rule: &Rule) -> bool {
        let covers = |listed: &String, own: &String| listed == own || listed == "*";
        let mut resources = rule.resources.iter().filter(|(_, sub)| sub.is_empty());
        rule.groups.iter().any(|it| covers(it, &self.group))
            && rule.versions.iter().any(|it| covers(it, &self.version))
            && resources.any(|(plural, _)| match &rule.kind {
                Some(kind) => *kind == self.kind,
                None => covers(plural, &self.plural),
            })
    }
}
