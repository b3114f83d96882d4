//! Compares the object that was recorded as mutated with the one that other policies give.

use celgate::Decision;
use celgate_cel::{Path, REDACTED, Segment};
use serde_json::Value;

use crate::format::{ChangedField, MutationRecord};

/// Stands for a value that the recorded patch wrote, as opposed to one that the request had.
const WRITTEN: &str = "[redacted in the patch]";

/// How the policies of a replay mutate a request, against how it was mutated.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct MutationComparison {
    /// The path of each field that would differ, after the policy that writes it or wrote it.
    pub fields: Vec<(Option<String>, String)>,
    /// What the comparison had to assume.
    pub assumption: Option<&'static str>,
}

struct Comparer {
    /// The recorded ones, and then the new ones.
    changes: Vec<(String, Path)>,
    path: Path,
    result: MutationComparison,
}

/// `None` if either patch does not apply to the recorded `request`.
pub(super) fn compare(
    request: &str,
    recorded: &MutationRecord,
    decision: &Decision<'_>,
) -> Option<MutationComparison> {
    if recorded.patch.is_empty() && decision.patch().is_none() {
        return Some(MutationComparison::default());
    }
    let request: Value = serde_json::from_str(request).ok()?;
    let patched = |patch: &str| {
        let mut object = request.get("object")?.clone();
        json_patch::patch_unsafe(
            &mut object,
            &serde_json::from_str::<json_patch::Patch>(patch).ok()?,
        )
        .ok()?;
        Some(object)
    };
    let old = patched(&serde_json::to_string(&recorded.patch).ok()?.replace(REDACTED, WRITTEN))?;
    let new = patched(decision.patch().unwrap_or("[]"))?;
    let changes = recorded.changes.iter().cloned().chain(ChangedField::all(decision));
    let changes = changes.filter_map(|it| Some((it.policy, it.path.parse().ok()?))).collect();
    let mut comparer =
        Comparer { changes, path: Path::default(), result: MutationComparison::default() };
    comparer.compare(&old, &new);
    Some(comparer.result)
}

impl Comparer {
    fn compare(&mut self, old: &Value, new: &Value) {
        match (old, new) {
            _ if old == new => {}
            (Value::Object(old_fields), Value::Object(new_fields)) => {
                let added = new_fields.keys().filter(|key| !old_fields.contains_key(*key));
                for key in old_fields.keys().chain(added) {
                    self.compare_child(Segment::Key(key.clone()), &old[key], &new[key]);
                }
            }
            (Value::Array(old_items), Value::Array(new_items))
                if old_items.len() == new_items.len() =>
            {
                for (index, (old, new)) in old_items.iter().zip(new_items).enumerate() {
                    self.compare_child(Segment::Index(index), old, new);
                }
            }
            _ if old == WRITTEN && !new.is_null() && new != REDACTED => {
                self.result.assumption = Some(
                    "where a recorded patch has a redacted value, the policies are taken to write the same one",
                );
            }
            _ => {
                let shared = |other: &Path| {
                    self.path.0.iter().zip(&other.0).take_while(|(own, other)| own == other).count()
                };
                let related = self
                    .changes
                    .iter()
                    .filter(|(_, path)| shared(path) == path.0.len().min(self.path.0.len()));
                let policy =
                    related.max_by_key(|(_, path)| shared(path)).map(|(policy, _)| policy.clone());
                self.result.fields.push((policy, self.path.to_string()));
            }
        }
    }

    fn compare_child(&mut self, segment: Segment, old: &Value, new: &Value) {
        self.path.0.push(segment);
        self.compare(old, new);
        self.path.0.pop();
    }
}
