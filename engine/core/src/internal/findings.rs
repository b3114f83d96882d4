//! What `celgate check` needs to recognise a finding again, and to set it aside.

use celgate_cel::{Path, Segment};

use crate::decision::{Decision, Outcome, RuleResult};
use crate::document::{Field, Location, Manifest, Node};

#[doc(hidden)]
impl<'e> Decision<'e> {
    /// Offers `accept` each field of each violation, or `None` for a violation that has no field.
    /// The fields for which it gives a reason are dropped, and a violation that is left with
    /// nothing becomes a skip.
    pub fn set_aside(
        &mut self,
        mut accept: impl FnMut(&RuleResult<'e>, Option<&Field>) -> Option<String>,
    ) {
        for result in self.results.iter_mut().filter(|result| result.is_violation()) {
            let mut fields = std::mem::take(&mut result.fields);
            let mut reason = if fields.is_empty() { accept(result, None) } else { None };
            fields
                .retain(|field| accept(result, Some(field)).map(|it| reason = Some(it)).is_none());
            if let Some(reason) = reason.filter(|_| fields.is_empty()) {
                result.message = format!("{reason}: {}", result.message).into();
                (result.outcome, result.is_undetermined) = (Outcome::Skip, false);
            }
            result.fields = fields;
        }
    }

    /// The locations of all fields at fault.
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let fields = self.results.iter_mut().flat_map(|result| &mut result.fields);
        fields.filter_map(|field| field.location.as_mut())
    }
}

#[doc(hidden)]
impl Manifest {
    /// A field's path with nothing that reordering changes: a list's item is given by its name, as
    /// in `containers[name=web]`, by its value if that is one word, or else not at all.
    pub fn stable_path(&self, field: &Field) -> String {
        let Ok(path) = field.path.parse::<Path>() else { return field.path.clone() };
        let is_word = |text: &&str| {
            text.len() <= 63
                && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"*-._".contains(&it))
        };
        let mut node = Some(self.node());
        let mut stable = String::new();
        for segment in &path.0 {
            node = node.and_then(|node| node.child(segment));
            let name = node.and_then(|item| item.get("name")?.as_str());
            stable += &match (segment, name) {
                (Segment::Key(_), _) => match Path(vec![segment.clone()]).to_string() {
                    key if key.starts_with('[') || stable.is_empty() => key,
                    key => format!(".{key}"),
                },
                (Segment::Index(_), Some(name)) => format!("[name={name}]"),
                _ => format!("[{}]", node.and_then(Node::as_str).filter(is_word).unwrap_or("")),
            };
        }
        stable
    }
}
