//! Values that are filled in between a repository and the API server: those that SOPS encrypted,
//! and `${VAR}` as Flux and `envsubst` replace it. They become unknown values.

use super::DecodeError;
use crate::document::edit::Edit;
use crate::document::{Content, Node};

/// Makes each encrypted value unknown, and drops the block that SOPS keeps for itself.
pub(super) fn mark_encrypted(object: &mut Node) {
    fn mark(node: &mut Node) {
        match &mut node.content {
            Content::String(text) if text.starts_with("ENC[") && text.ends_with(']') => {
                let is_string = text.ends_with("type:str]");
                let name = format!("the value that SOPS encrypted{}", line_of(node));
                node.content = Content::Unknown { name: name.into(), is_string };
            }
            Content::List(items) => items.iter_mut().for_each(mark),
            Content::Map(entries) => entries.iter_mut().for_each(|entry| mark(&mut entry.value)),
            _ => {}
        }
    }
    if object.get("sops").is_some_and(|block| !block.entries().is_empty()) {
        object.take("sops");
        mark(object);
    }
}

/// Makes `node` unknown if it has a `${VAR}`. Call it only where the type is not text.
pub(super) fn mark_variable(node: &mut Node) {
    let Some((_, rest)) = node.as_str().and_then(|text| text.split_once("${")) else { return };
    // What follows the name may be a default, and in a Secret that must not be shown.
    let (variable, rest) =
        rest.split_at(rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(0));
    if !variable.is_empty() && rest.contains('}') {
        let name = format!("the value of ${{{variable}}}{}", line_of(node));
        node.content = Content::Unknown { name: name.into(), is_string: false };
    }
}

fn line_of(node: &Node) -> String {
    node.position.map_or(String::new(), |position| format!(" on line {}", position.line))
}

/// Matching reads an object's type, name and labels without CEL, and so would take an unknown one
/// for absent.
pub(super) fn require_known_identity(object: &Node) -> Result<(), DecodeError> {
    let templates: [&[&str]; 3] =
        [&[], &["spec", "template"], &["spec", "jobTemplate", "spec", "template"]];
    let metadata = templates.into_iter().filter_map(|keys| object.at(keys)?.get("metadata"));
    let parts = metadata.flat_map(|metadata| {
        let whole = Some(metadata).filter(|it| it.is_unknown());
        ["name", "namespace", "labels"].into_iter().filter_map(|key| metadata.get(key)).chain(whole)
    });
    let mut parts =
        ["apiVersion", "kind"].into_iter().filter_map(|key| object.get(key)).chain(parts);
    match parts.find_map(Node::find_unknown) {
        None => Ok(()),
        Some(unknown) => Err(DecodeError {
            position: unknown.position,
            message: "an object's type, name and labels decide which policies apply, so they cannot be encrypted or a variable".to_owned(),
        }),
    }
}
