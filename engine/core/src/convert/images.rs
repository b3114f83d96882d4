//! An item of `verifyImages` as the fields of a ValidatingPolicy.

use serde_json::{Value as Json, json};

use super::document::{items, map, named_expressions, text};
use super::readable::{Converter, Scope};
use crate::codegen::{EXPRESSION_WIDTH, Expr};
use crate::document::Node;
use crate::formats::cluster_policy::syntax::{
    Attestor, ImageExtractor, ImageVerification, RuleError, globs_to_regexps,
};

/// The parts of an attestor that an expression can give: where the value is, and the key of the
/// expression beside it.
const EXPRESSION_FIELDS: [(&str, &str); 3] = [
    ("/key/data", "expression"),
    ("/certificate/cert/value", "expression"),
    ("/keyless/identities/0/subject", "subjectExpression"),
];

#[derive(Default)]
pub(super) struct ImageDraft {
    /// Those that have no expression, in their order.
    fields: Vec<(&'static str, Node)>,
    /// Each attestor's name and `cosign`.
    attestors: Vec<(String, Json)>,
    /// The parts of attestors that are computed, by the attestor's position and one of [`EXPRESSION_FIELDS`].
    pub(super) computed: Vec<(usize, (&'static str, &'static str), Expr)>,
}

impl ImageDraft {
    pub(super) fn of(
        item: &ImageVerification,
        extractors: &[ImageExtractor],
        converter: &mut Converter<'_>,
        scope: &Scope<'_>,
    ) -> Result<ImageDraft, RuleError> {
        if let Some(extractor) = extractors.iter().find(|it| it.jmes_path.is_some()) {
            let problem = "cannot be converted: write the list in CEL, under `images`";
            return Err(RuleError::unsupported(&extractor.path.key("jmesPath"), problem));
        }
        let lists = extractors.iter().enumerate();
        let lists = lists.map(|(index, it)| (format!("extracted{}", index + 1), it.values()));
        let attestations = item.attestations.iter().map(|it| {
            map([("name", text(&*it.name)), ("intoto", text(json!({"type": it.predicate_type})))])
        });
        let switches = [
            ("mutateDigest", text(item.switches.pins_tags)),
            ("verifyDigest", text(item.switches.needs_digest)),
            ("required", text(item.switches.is_required)),
        ];
        let fields = vec![
            (
                "matchImageReferences",
                items(item.references.iter().map(|it| text(json!({"glob": it})))),
            ),
            ("skipImageReferences", text(item.skipped.clone())),
            ("images", named_expressions(&Vec::from_iter(lists))),
            ("credentials", map([("secrets", text(item.secrets.clone()))])),
            ("validationConfigurations", map(switches)),
            ("attestations", items(attestations)),
        ];
        let mut draft = ImageDraft { fields, ..ImageDraft::default() };
        for attestor in &item.attestors {
            draft.add(attestor, converter, scope)?;
        }
        Ok(draft)
    }

    fn add(
        &mut self,
        attestor: &Attestor,
        converter: &mut Converter<'_>,
        scope: &Scope<'_>,
    ) -> Result<(), RuleError> {
        let mut cosign = attestor.cosign.clone();
        for (pointer, part) in &attestor.computed {
            let Some(field) = EXPRESSION_FIELDS.into_iter().find(|it| it.0 == pointer) else {
                let problem =
                    "cannot be converted: only its key, certificate or subject may have a variable";
                return Err(RuleError::unsupported(&attestor.path, problem));
            };
            let expr = converter.attestor_part(attestor, part, scope)?;
            self.computed.push((self.attestors.len(), field, expr));
            cosign.pointer_mut(pointer).into_iter().for_each(|value| *value = "".into());
            if field.1 == "subjectExpression" {
                converter.output.note("A computed subject must match exactly. Kyverno took `*` and `?` in it for wildcards.");
            } else if attestor.needs_all_keys {
                converter.output.note("If an expression gives several keys, one of them is enough. Kyverno needed them all.");
            }
        }
        globs_to_regexps(&mut cosign);
        self.attestors.push((attestor.name.clone(), cosign));
        Ok(())
    }

    pub(super) fn to_fields(&self) -> Vec<(&'static str, Node)> {
        let mut attestors = self.attestors.clone();
        for (index, (pointer, key), expr) in &self.computed {
            let holder = pointer.rsplit_once('/').map_or("", |(holder, _)| holder);
            if let Some(holder) = attestors[*index].1.pointer_mut(holder) {
                holder[key] = expr.print_wrapped(EXPRESSION_WIDTH).into();
            }
        }
        let attestors = attestors.iter().map(|(name, cosign)| {
            map([("name", text(&**name)), ("cosign", without_defaults(cosign))])
        });
        let mut fields = self.fields.clone();
        fields.insert(fields.len() - 1, ("attestors", items(attestors)));
        fields
    }
}

/// An annotation's value is demanded even if it is empty.
fn without_defaults(part: &Json) -> Node {
    match part {
        Json::Object(fields) => map(fields.iter().map(|(key, value)| match key.as_str() {
            "annotations" | "additionalExtensions" => (key.as_str(), text(value.clone())),
            key => (key, without_defaults(value)),
        })),
        Json::Array(all) => items(all.iter().map(without_defaults)),
        _ if *part == false || part == "" => text(()),
        _ => text(part.clone()),
    }
}
