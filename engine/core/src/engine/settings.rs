//! `--set POLICY.KEY=VALUE`: changing a policy's `params`, or its resources, before it is compiled.

use celgate_cel::{Arena, did_you_mean};

use crate::document::{Content, Diagnostic, Manifest, Node, parse_yaml_value};

/// The one key that is no parameter. It points a pack's rule at other resources.
const RESOURCE_RULES: &str = "matchConstraints.resourceRules";

/// Applies one setting. Both the policy and the key must exist, so that a typo changes no verdict
/// in silence.
pub(super) fn apply(
    policies: &mut [&mut Manifest],
    target: &str,
    value: &str,
) -> Result<(), Diagnostic> {
    let refuse = |problem: String| Diagnostic::error(format!("cannot set {target}: {problem}"));
    // A policy's name may hold dots too.
    let key_after = |policy: &Manifest| target.strip_prefix(policy.name())?.strip_prefix('.');
    let Some(key) =
        policies.iter().filter_map(|policy| key_after(policy)).min_by_key(|key| key.len())
    else {
        let name = target.split('.').next().unwrap_or(target);
        let help = did_you_mean(name, policies.iter().map(|policy| policy.name()));
        return Err(refuse(format!("no policy is named '{name}'"))
            .with_help(help.or(Some("write POLICY.KEY=VALUE".to_owned()))));
    };
    for policy in policies.iter_mut().filter(|policy| key_after(policy) == Some(key)) {
        let (section, key) =
            key.split_once('.').filter(|_| key == RESOURCE_RULES).unwrap_or(("params", key));
        let written = policy.node().get("spec").and_then(|spec| spec.get(section));
        let mut current = written
            .ok_or_else(|| refuse(format!("the policy '{}' has no `{section}`", policy.name())))?;
        let keys = if current.get(key).is_some() { vec![key] } else { key.split('.').collect() };
        for key in &keys {
            current = current.get(key).ok_or_else(|| {
                let known =
                    Vec::from_iter(current.entries().iter().map(|entry| entry.key.as_str()));
                let help = did_you_mean(key, known.iter().copied())
                    .or((!known.is_empty()).then(|| format!("there are: {}", known.join(", "))));
                refuse(format!("the policy has no parameter `{key}`")).with_help(help)
            })?;
        }
        let content =
            parse_as(&current.content, value).map_err(|error| refuse(error.to_string()))?;
        let mut node = policy.node().clone();
        node.set_at(&[&["spec", section][..], &keys].concat(), Some(content));
        **policy = policy.with_node(node);
    }
    Ok(())
}

/// Why a value cannot replace a parameter's default.
#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error("{0}")]
    NotYaml(String),
    #[error("it takes a list, written as [a, b]")]
    NotAList,
    #[error("it takes {expected}, not {given}")]
    WrongType { expected: &'static str, given: &'static str },
}

/// Reads `text` as a value of the same type as `default`.
fn parse_as(default: &Content, text: &str) -> Result<Content, ValueError> {
    if matches!(default, Content::String(_)) {
        return Ok(Content::String(text.to_owned()));
    }
    let arena = Arena::new();
    let given =
        Node::from_value(parse_yaml_value(text, &arena).map_err(ValueError::NotYaml)?).content;
    match (default, &given) {
        (Content::Double(_), Content::Int(number)) => Ok(Content::Double(*number as f64)),
        (Content::Null, _) => Ok(given),
        _ if std::mem::discriminant(default) == std::mem::discriminant(&given) => Ok(given),
        (Content::List(_), _) => Err(ValueError::NotAList),
        _ => Err(ValueError::WrongType {
            expected: default.description(),
            given: given.description(),
        }),
    }
}
