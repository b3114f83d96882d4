//! An RBAC rule: what it grants, and whether it covers a grant of another.

use std::fmt;

use serde::Deserialize;

use crate::null_as_empty;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Rule {
    #[serde(deserialize_with = "null_as_empty")]
    verbs: Vec<String>,
    #[serde(deserialize_with = "null_as_empty")]
    api_groups: Vec<String>,
    #[serde(deserialize_with = "null_as_empty")]
    resources: Vec<String>,
    /// None means every name.
    #[serde(deserialize_with = "null_as_empty")]
    resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", deserialize_with = "null_as_empty")]
    urls: Vec<String>,
}

/// What a verb acts on. A wildcard stays one, since it also stands for what does not exist yet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target<'a> {
    Resource { group: &'a str, resource: &'a str, name: Option<&'a str> },
    Url(&'a str),
}

impl Rule {
    pub(crate) fn is_complete(&self) -> bool {
        let (groups, resources) = (!self.api_groups.is_empty(), !self.resources.is_empty());
        let has_one_kind_of_target = match self.urls.is_empty() {
            true => groups && resources,
            false => !groups && !resources && self.resource_names.is_empty(),
        };
        !self.verbs.is_empty() && has_one_kind_of_target
    }

    /// Each verb with each target, so that several allowed rules can cover one rule between them.
    pub(crate) fn grants(&self) -> impl Iterator<Item = (&str, Target<'_>)> {
        let resources = self.api_groups.iter().flat_map(move |group| {
            self.resources.iter().flat_map(move |resource| {
                self.names().map(move |name| Target::Resource { group, resource, name })
            })
        });
        let targets = resources.chain(self.urls.iter().map(|url| Target::Url(url)));
        targets.flat_map(|target| self.verbs.iter().map(move |verb| (verb.as_str(), target)))
    }

    fn names(&self) -> impl Iterator<Item = Option<&str>> {
        let every_name = self.resource_names.is_empty().then_some(None);
        self.resource_names.iter().map(|name| Some(name.as_str())).chain(every_name)
    }

    pub(crate) fn covers(&self, verb: &str, target: Target<'_>) -> bool {
        includes(&self.verbs, verb)
            && match target {
                Target::Resource { group, resource, name } => {
                    includes(&self.api_groups, group)
                        && self.covers_resource(resource)
                        && self.names().any(|own| own.is_none() || own == name)
                }
                Target::Url(url) => self.urls.iter().any(|own| {
                    own == url || own.ends_with('*') && url.starts_with(own.trim_end_matches('*'))
                }),
            }
    }

    /// `*/scale` is a wildcard to Kubernetes, and `pods/*` is none.
    fn covers_resource(&self, resource: &str) -> bool {
        includes(&self.resources, resource)
            || resource.split_once('/').is_some_and(|(_, subresource)| {
                self.resources.iter().any(|own| own.strip_prefix("*/") == Some(subresource))
            })
    }
}

fn includes(list: &[String], wanted: &str) -> bool {
    list.iter().any(|item| item == "*" || item == wanted)
}

/// As kubectl writes it: `deployments.apps/scale`.
impl fmt::Display for Target<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Target::Url(url) => write!(formatter, "the URL {url}"),
            Target::Resource { group, resource, name } => {
                let (parent, rest) =
                    resource.split_at(resource.find('/').unwrap_or(resource.len()));
                let dot = if group.is_empty() { "" } else { "." };
                write!(formatter, "{parent}{dot}{group}{rest}")?;
                name.map_or(Ok(()), |name| write!(formatter, " named '{name}'"))
            }
        }
    }
}
