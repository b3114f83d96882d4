//! Loads a built-in pack, written as `NAME[@VERSION][:ACTION[:SELECTOR]]`.

use std::ops::RangeInclusive;

use celgate_cel::Arena;
use celgate_packs::{PACKS, Pack};
use serde_json::{Value, json};

use super::link::Document;
use crate::document::{Content, Diagnostic, Manifest, Node, Source, parse_yaml_value};
use crate::policy::Action;

/// The minor versions of Kubernetes whose Pod Security Standards the packs know.
const MINOR_VERSIONS: RangeInclusive<i64> = 30..=37;
/// The parameter that a version sets, in the policies that have it.
const VERSION_PARAM: &str = "kubernetesMinor";
/// Set along with it, for a policy whose later versions differ between the packs that hold it.
const PACK_PARAM: &str = "pack";

struct PackSpec {
    pack: &'static Pack,
    minor: Option<i64>,
    /// The strongest action that the pack's policies may take.
    action: Action,
    namespace_selector: Option<Content>,
}

pub(super) fn read(text: &str) -> Vec<Result<Document, Diagnostic>> {
    let spec = match PackSpec::parse(text) {
        Ok(spec) => spec,
        Err(error) => return vec![Err(error)],
    };
    let manifests =
        spec.pack.policies.iter().flat_map(|(path, text)| Source::new(*path, *text).manifests());
    let document = |manifest: Result<Manifest, _>| {
        Ok(Document { pack_action: Some(spec.action), ..Document::new(spec.adapt(manifest?))? })
    };
    manifests.map(document).collect()
}

/// Where packs hold the same policy under different actions, as when baseline denies and restricted
/// warns, keeps only the strongest.
pub(super) fn drop_weaker(documents: &mut Vec<Document>) {
    let rank =
        |action| [Action::Audit, Action::Warn, Action::Deny].iter().position(|it| *it == action);
    let ranked = |document: &Document| {
        Some((rank(document.pack_action?), without_actions(&document.manifest)))
    };
    if documents.iter().all(|document| document.pack_action.is_none_or(|it| it == Action::Deny)) {
        return;
    }
    let all = Vec::from_iter(documents.iter().filter_map(ranked));
    documents.retain(|document| {
        ranked(document).is_none_or(|(rank, policy)| {
            !all.iter().any(|other| other.0 > rank && other.1 == policy)
        })
    });
}

fn without_actions(policy: &Manifest) -> Value {
    let mut node = policy.to_node();
    set_action(&mut node, Action::Audit);
    node.to_json()
}

impl PackSpec {
    fn parse(text: &str) -> Result<PackSpec, Diagnostic> {
        let mut parts = text.splitn(3, ':');
        let name = parts.next().unwrap_or_default();
        let (name, version) =
            name.split_once('@').map_or((name, None), |(name, it)| (name, Some(it)));
        let Some(pack) = PACKS.iter().find(|pack| pack.name == name) else {
            let names = Vec::from_iter(PACKS.iter().map(|pack| pack.name)).join(", ");
            return Err(Diagnostic::error(format!("there is no pack '{name}'"))
                .with_help(format!("there are: {names}")));
        };
        let refuse =
            |problem: String| Diagnostic::error(format!("cannot load the pack {name}: {problem}"));
        let action = match parts.next().map(str::to_ascii_lowercase).as_deref() {
            None | Some("deny") => Action::Deny,
            Some("warn") => Action::Warn,
            Some("audit") => Action::Audit,
            Some(other) => {
                return Err(refuse(format!(
                    "its action must be deny, warn or audit, not '{other}'"
                )));
            }
        };
        let mutates = pack.policies.iter().any(|(_, text)| text.contains("kind: MutatingPolicy"));
        if mutates && action != Action::Deny {
            return Err(refuse("it mutates, so it cannot only warn or audit".to_owned())
                .with_help("`celgate mutate -o diff` shows what it would change".to_owned()));
        }
        let minor = version.map(|version| parse_minor(pack, version, refuse)).transpose()?;
        let arena = Arena::new();
        let namespace_selector = match parts.next().map(|text| parse_yaml_value(text, &arena)) {
            None => None,
            Some(Ok(selector)) if selector.as_map().is_some() => {
                Some(Node::from_value(selector).content)
            }
            Some(_) => {
                return Err(refuse(
                    "write its namespace selector as {matchLabels: {KEY: VALUE}}".to_owned(),
                ));
            }
        };
        Ok(PackSpec { pack, minor, action, namespace_selector })
    }

    fn adapt(&self, policy: Manifest) -> Manifest {
        if self.minor.is_none() && self.action == Action::Deny && self.namespace_selector.is_none()
        {
            return policy;
        }
        let mut node = policy.to_node();
        if let Some(minor) = self.minor {
            let pack = Content::String(self.pack.name.to_owned());
            for (key, content) in [(VERSION_PARAM, Content::Int(minor)), (PACK_PARAM, pack)] {
                if node.get("spec").and_then(|spec| spec.get("params")?.get(key)).is_some() {
                    node.set_at(&["spec", "params", key], Some(content));
                }
            }
        }
        if self.action != Action::Deny {
            set_action(&mut node, self.action);
        }
        if let Some(selector) = &self.namespace_selector {
            node.set_at(&["spec", "matchConstraints", "namespaceSelector"], Some(selector.clone()));
        }
        policy.with_node(node)
    }
}

fn parse_minor(
    pack: &Pack,
    version: &str,
    refuse: impl Fn(String) -> Diagnostic,
) -> Result<i64, Diagnostic> {
    if !pack.policies.iter().any(|(_, text)| text.contains(VERSION_PARAM)) {
        return Err(refuse("it takes no version".to_owned()));
    }
    let minor =
        version.trim_start_matches('v').strip_prefix("1.").and_then(|minor| minor.parse().ok());
    minor.filter(|minor| MINOR_VERSIONS.contains(minor)).ok_or_else(|| {
        let (first, last) = MINOR_VERSIONS.into_inner();
        refuse(format!("its version must be from 1.{first} to 1.{last}, not '{version}'"))
    })
}

/// Gives every validation `action`, which is Warn or Audit. Such a policy must refuse nothing, even
/// while celgate is down.
fn set_action(policy: &mut Node, action: Action) {
    let name = if action == Action::Warn { "Warn" } else { "Audit" };
    policy.set_at(&["spec", "validationActions"], Some(Node::from(json!([name])).content));
    policy.set_at(&["spec", "failurePolicy"], Some(Content::String("Ignore".to_owned())));
    let validations = policy.get("spec").and_then(|spec| spec.get("validations"));
    let mut validations = validations.map_or(Vec::new(), |list| list.items().to_vec());
    validations.iter_mut().for_each(|validation| validation.set_at(&["action"], None));
    policy.set_at(&["spec", "validations"], Some(Content::List(validations)));
}
