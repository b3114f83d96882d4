//! `mutateDigest`: the patch that adds to each tag the digest that it stands for.

use celgate_cel::{Field, Map, Segment, Value};

use super::functions::Resolved;
use super::listing::holds;
use crate::evaluate::activation::PhaseScope;
use crate::evaluate::mutation::PatchError;
use crate::lookup::LookupError;
use crate::policy::Enforcement;

impl<'a> PhaseScope<'a, '_> {
    /// A JSON patch. An image that an update leaves as it was stays so, since a change would restart
    /// its container. A tag that cannot be resolved is left to validation, unless an error denies.
    pub(in crate::evaluate) fn pin_tags(&'a self) -> Result<Value<'a>, PatchError> {
        let activation = self.activation;
        let tags = match self.new_tags() {
            Ok(tags) => tags,
            Err(error) if error.is_unknown() => return Err(error.into()),
            // Validation meets the same error, and knows whether its text may be shown.
            Err(_) => Vec::new(),
        };
        let all_fields = if tags.is_empty() { Vec::new() } else { self.image_fields() };
        let mut patch = Vec::new();
        for image in tags {
            let resolved = self.resolve(image);
            for field in all_fields.iter().filter(|it| holds(it, image)) {
                let stored = field.path.find(activation.old_object).and_then(Value::as_str);
                let (stored_tag, stored_digest) = stored.and_then(|it| it.split_once('@')).unzip();
                let digest = match (&resolved, stored_digest) {
                    _ if stored == Some(image) => continue,
                    (Ok(Resolved::Digest(digest)), _) => *digest,
                    (Ok(Resolved::Missing(_)), _) => continue,
                    // The same manifest is applied again, during an outage.
                    (Err(LookupError::Failed(_)), Some(digest)) if stored_tag == Some(image) => {
                        digest
                    }
                    (Err(LookupError::Unanswered), _) if activation.lookups.is_offline() => {
                        let note =
                            "no tag is pinned to its digest, since no --allow-host was given";
                        activation.lookups.assume(note.to_owned());
                        continue;
                    }
                    (Err(_), _) if activation.enforcement != Enforcement::FailClosed => continue,
                    (Err(error), _) => {
                        let cause = self.no_answer(image, error);
                        return Err(PatchError { fields: vec![field.clone()], ..cause.into() });
                    }
                };
                let parts = [
                    ("op", "replace"),
                    ("path", &pointer(field)),
                    ("value", &format!("{image}@{digest}")),
                ]
                .map(|(key, text)| (key, Value::String(activation.arena.alloc_str(text))));
                patch.push(Value::Map(Map::of_fields(activation.arena, parts)));
            }
        }
        Ok(Value::List(activation.arena.alloc_slice_copy(&patch)))
    }
}

fn pointer(field: &Field) -> String {
    let tokens = field.path.0.iter().map(|segment| match segment {
        Segment::Key(key) => key.clone(),
        Segment::Index(index) => index.to_string(),
    });
    json_patch::jsonptr::PointerBuf::from_tokens(tokens).to_string()
}
