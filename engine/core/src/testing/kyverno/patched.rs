//! A result's `patchedResources`: the objects as all policies together should leave them.

use super::subjects::namespace_of;
use crate::decision::Decision;
use crate::document::{Content, Diagnostic, Manifest, Node};
use crate::testing::file::{TestFile, title};
use crate::testing::{Verdict, mutation};

pub(super) struct PatchedResources {
    /// `None` if the result names no file.
    objects: Option<Vec<Manifest>>,
    fails_if_missing: bool,
}

impl PatchedResources {
    pub(super) fn of(part: &TestFile, fails_if_missing: bool) -> Result<Self, Diagnostic> {
        let key = ["patchedResources", "patchedResource"]
            .into_iter()
            .find(|key| !part.document.node().text_at(&[key]).is_empty());
        Ok(PatchedResources {
            objects: key.map(|key| part.objects_at(key)).transpose()?,
            fails_if_missing,
        })
    }

    /// The verdict on an object that the file lacks. Kyverno then checks nothing, not even the result.
    pub(super) fn if_missing(&self, object: &Manifest) -> Option<(Verdict, Vec<String>)> {
        let is_missing = self.objects.is_some() && self.find(object).is_none();
        let verdict = if self.fails_if_missing { Verdict::Failed } else { Verdict::Unmatched };
        is_missing.then(|| {
            (
                verdict,
                vec![format!(
                    "`patchedResources` lacks {}, so nothing was compared",
                    title(object)
                )],
            )
        })
    }

    /// `is_patched` says whether the tested policy has changed `object`.
    pub(super) fn compare(
        &self,
        object: &Manifest,
        decision: &Decision<'_>,
        is_patched: bool,
    ) -> (Verdict, Vec<String>) {
        let patched = decision.mutated().unwrap_or(object);
        let Some(expected) = self.find(patched) else {
            let detail = "the result has no `patchedResources`, so the patched object was compared with nothing";
            return (
                if is_patched { Verdict::Unmatched } else { Verdict::Met },
                vec![detail.to_owned()],
            );
        };
        let differences = mutation::differences(&tidied(expected), &tidied(patched), decision);
        (if differences.is_empty() { Verdict::Met } else { Verdict::Failed }, differences)
    }

    fn find(&self, object: &Manifest) -> Option<&Manifest> {
        fn identity(object: &Manifest) -> [&str; 4] {
            [object.api_version(), object.kind(), namespace_of(object), object.name()]
        }
        self.objects.as_ref()?.iter().find(|it| identity(it) == identity(object))
    }
}

/// Without nulls and empty collections, which Kyverno does not compare. The namespace is known to be equal.
fn tidied(object: &Manifest) -> Node {
    let mut node = object.to_node();
    node.set_at(&["metadata", "namespace"], None);
    drop_empty(&mut node);
    node
}

/// Says whether anything is left of `node`.
fn drop_empty(node: &mut Node) -> bool {
    match &mut node.content {
        Content::Null => return false,
        Content::List(items) => items.retain_mut(drop_empty),
        Content::Map(entries) => entries.retain_mut(|entry| drop_empty(&mut entry.value)),
        _ => return true,
    }
    !node.items().is_empty() || !node.entries().is_empty()
}
