//! A draft as a policy, with its fields in the order in which people write them.

use serde_json::{Value as Json, json};

use super::draft::Draft;
use super::images::ImageDraft;
use super::readable::{Mutation, MutationKind};
use crate::codegen::{EXPRESSION_WIDTH, Expr, TRUE};
use crate::document::{Content, Entry, Manifest, Node, to_yaml, wrap};
use crate::formats::cluster_policy::syntax::ClusterPolicy;
use crate::policy::{CONTROLLERS, FailurePolicy};

const COMMENT_WIDTH: usize = 96;

/// Annotations that would be untrue of the converted policy.
const DROPPED_ANNOTATIONS: [&str; 4] = [
    "pod-policies.kyverno.io/autogen-controllers",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kyverno.io/kyverno-version",
    "policies.kyverno.io/minversion",
];

/// A map without the fields that are null or empty.
pub(super) fn map<'k>(fields: impl IntoIterator<Item = (&'k str, Node)>) -> Node {
    let is_given = |node: &Node| match &node.content {
        Content::Null => false,
        Content::List(items) => !items.is_empty(),
        Content::Map(entries) => !entries.is_empty(),
        _ => true,
    };
    let entries = fields.into_iter().filter(|(_, value)| is_given(value));
    Content::Map(
        entries.map(|(key, value)| Entry { key: key.to_owned(), position: None, value }).collect(),
    )
    .into()
}

pub(super) fn text(text: impl Into<Json>) -> Node {
    Node::from(text.into())
}

pub(super) fn items(items: impl IntoIterator<Item = Node>) -> Node {
    Content::List(items.into_iter().collect()).into()
}

fn expression(expr: &Expr) -> Node {
    text(expr.print_wrapped(EXPRESSION_WIDTH))
}

pub(super) fn named_expressions(all: &[(String, Expr)]) -> Node {
    items(
        all.iter()
            .map(|(name, expr)| map([("name", text(&**name)), ("expression", expression(expr))])),
    )
}

/// The name, with the labels and annotations of `original`.
pub(super) fn metadata(original: &Manifest, name: &str, namespace: Option<&str>) -> Node {
    let copied = |field| {
        let entries = original
            .node()
            .get("metadata")
            .and_then(|it| it.get(field))
            .map_or(&[][..], Node::entries);
        let kept = entries.iter().filter(|it| !DROPPED_ANNOTATIONS.contains(&it.key.as_str()));
        (field, Content::Map(kept.cloned().collect()).into())
    };
    map([
        ("name", text(name)),
        ("namespace", json!(namespace).into()),
        copied("labels"),
        copied("annotations"),
    ])
}

/// A document of `celgate.dev/v1`, after a comment that has `heading` and a list of `notes`.
pub(super) fn with_comment(
    heading: &str,
    notes: &[String],
    kind: &str,
    fields: Vec<(&str, Node)>,
) -> String {
    let paragraphs =
        [("", heading)].into_iter().chain(notes.iter().map(|note| ("- ", note.as_str())));
    let mut comment = String::new();
    for (bullet, paragraph) in paragraphs {
        // A line break in a name from the original must not end the comment.
        let paragraph = paragraph.replace(|it: char| it.is_control() || it.is_whitespace(), " ");
        for (index, line) in wrap(&paragraph, COMMENT_WIDTH).iter().enumerate() {
            comment +=
                &format!("# {:1$}{line}\n", if index == 0 { bullet } else { "" }, bullet.len());
        }
    }
    comment
        + &to_yaml(&map([("apiVersion", text("celgate.dev/v1")), ("kind", text(kind))]
            .into_iter()
            .chain(fields)))
}

/// `left_out` are the names of the original's rules that could not be converted.
pub(super) fn policy(
    original: &Manifest,
    policy: &ClusterPolicy,
    name: &str,
    draft: &Draft,
    left_out: &[&str],
) -> String {
    let rules = if draft.rules.len() == 1 { "rule" } else { "rules" };
    let heading = format!(
        "From the {} {}, {rules} {}.",
        original.kind(),
        original.name(),
        draft.rules.join(", ")
    );
    let missing = left_out
        .iter()
        .map(|rule| format!("NOT CONVERTED, and so not enforced here: its rule {rule}."));
    let notes = Vec::from_iter(missing.chain(draft.output.notes.iter().cloned()));
    let fields = vec![("metadata", metadata(original, name, None)), ("spec", spec(policy, draft))];
    with_comment(&heading, &notes, draft.kind(), fields)
}

/// With no comment and a placeholder for a name, to see whether it compiles.
pub(super) fn bare_policy(policy: &ClusterPolicy, draft: &Draft) -> String {
    with_comment(
        "",
        &[],
        draft.kind(),
        vec![("metadata", json!({"name": "draft"}).into()), ("spec", spec(policy, draft))],
    )
}

fn spec(policy: &ClusterPolicy, draft: &Draft) -> Node {
    let mutates = !draft.mutations.is_empty();
    let actions = match (draft.is_enforced, policy.spec.emit_warning) {
        _ if mutates => Json::Null,
        (true, _) => json!(["Deny"]),
        (false, true) => json!(["Audit", "Warn"]),
        (false, false) => json!(["Audit"]),
    };
    let validations = draft.validations.iter().map(|validation| {
        map([
            ("expression", expression(&validation.test)),
            ("message", json!(Some(&validation.message).filter(|it| !it.is_empty())).into()),
            (
                "messageExpression",
                validation.message_expression.as_ref().map_or(Content::Null.into(), expression),
            ),
        ])
    });
    let annotations = draft
        .annotations
        .iter()
        .map(|(key, value)| map([("key", text(&**key)), ("valueExpression", expression(value))]));
    // A ValidatingPolicy for Pods covers all controllers by default, and a MutatingPolicy none.
    let controllers = match draft.constraints.controllers.clone() {
        None if mutates && draft.constraints.lists_pods() => {
            Some(CONTROLLERS.iter().map(|it| it.plural).collect())
        }
        listed => listed.filter(|it| !mutates || !it.is_empty()),
    };
    let controllers = controllers.map(|it| json!({"podControllers": {"controllers": it}}));
    let matching = [
        ("validationActions", actions.into()),
        (
            "failurePolicy",
            json!((policy.failure_policy() == FailurePolicy::Ignore).then_some("Ignore")).into(),
        ),
        ("existingViolations", json!(draft.allows_existing.then_some("Allow")).into()),
        (
            "evaluation",
            json!(
                (policy.spec.admission == Some(false))
                    .then(|| json!({"admission": {"enabled": false}}))
            )
            .into(),
        ),
        ("matchConstraints", draft.constraints.to_node()),
        ("autogen", json!(controllers).into()),
        ("matchConditions", named_expressions(&draft.conditions)),
    ];
    let rules = [
        ("params", json!(draft.params).into()),
        ("variables", named_expressions(&draft.output.variables)),
        ("validations", items(validations)),
        ("mutations", items(draft.mutations.iter().map(mutation))),
        ("auditAnnotations", items(annotations)),
    ];
    map(matching
        .into_iter()
        .chain(draft.images.iter().flat_map(ImageDraft::to_fields))
        .chain(rules))
}

fn mutation(mutation: &Mutation) -> Node {
    let list = mutation.to_list();
    match mutation.kind {
        MutationKind::ApplyConfiguration => {
            let only = mutation.only().filter(|_| mutation.condition == TRUE);
            let fields = map([("expression", expression(only.unwrap_or(&list)))]);
            map([("patchType", text("ApplyConfiguration")), ("applyConfiguration", fields)])
        }
        MutationKind::JsonPatch => {
            let fields = map([("missingPaths", text("Allow")), ("expression", expression(&list))]);
            map([("patchType", text("JSONPatch")), ("jsonPatch", fields)])
        }
    }
}
