//! Compiles Assign, AssignMetadata, ModifySet and AssignImage.

mod location;
mod patch;

use celgate_cel::Path;
use celgate_cel::internal::Patterns;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use self::location::{PathTest, Selector, Step};
use self::patch::Change;
use super::config::Process;
use super::constraint::{filters, written_match};
use super::dialect::MUTATING_DIALECT;
use super::matching::{ApplyTo, listed_operations};
use super::{ASSIGN_IMAGE, ASSIGN_METADATA, MODIFY_SET};
use crate::codegen::{Expr, TRUE, literal, meets_all, name};
use crate::formats::celgate::MUTATING_SYNTAX;
use crate::formats::common::spec::Anything;
use crate::formats::common::{CompileContext, Environments, PolicyScope, spec_path};
use crate::patch::mutation::MissingPaths;
use crate::policy::{Expressions, Mutation, Mutations, PatchKind, Policy, Target};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(
    dead_code,
    reason = "each field is decoded on its own, so that a fault leaves the others in force"
)]
struct MutatorSpec {
    apply_to: Option<Anything>,
    r#match: Option<Anything>,
    location: String,
    parameters: Anything,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenTest {
    sub_path: String,
    condition: PathTest,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct AssignParameters {
    assign: Assignment,
    #[serde(default)]
    path_tests: Vec<WrittenTest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Assignment {
    value: Option<Json>,
    from_metadata: Option<FromMetadata>,
    external_data: Option<Anything>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FromMetadata {
    field: MetadataField,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum MetadataField {
    Name,
    Namespace,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SetParameters {
    values: SetValues,
    #[serde(default)]
    operation: SetOperation,
    #[serde(default)]
    path_tests: Vec<WrittenTest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SetValues {
    from_list: Vec<Json>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SetOperation {
    #[default]
    Merge,
    Prune,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct ImageParameters {
    assign_domain: String,
    assign_path: String,
    assign_tag: String,
    path_tests: Vec<WrittenTest>,
}

pub(super) fn compile(
    context: &mut CompileContext<'_>,
    environments: &Environments,
) -> Vec<Policy> {
    let policy = policy(context, environments);
    // As an error for the requests that it matches, it would deny what it was never meant to judge.
    Vec::from_iter(policy.filter(|_| !context.is_unsupported()))
}

fn policy(context: &mut CompileContext<'_>, environments: &Environments) -> Option<Policy> {
    let written = context.document::<MutatorSpec>().map(|document| document.spec);
    let patch = written.as_ref().and_then(|written| patch(context, &written.location));
    let env = environments.for_requests(&MUTATING_SYNTAX, PolicyScope::Cluster);
    let program = patch.and_then(|patch| context.generated(&env, &patch, spec_path("location")));
    let kind = PatchKind::JsonPatch(MissingPaths::Allow);
    let selection = written_match(context)?;
    let apply_to = spec_path("applyTo");
    let has_apply_to = context.manifest.node_at(&apply_to).is_some();
    let rules = match (context.manifest.kind() == ASSIGN_METADATA.name, has_apply_to) {
        (true, false) => selection.rules(&listed_operations(&[])),
        (true, true) => {
            context.error(&apply_to, "is no field of AssignMetadata; use `match.kinds`");
            return None;
        }
        (false, _) => {
            let listed: Vec<ApplyTo> =
                if has_apply_to { context.field(&apply_to)? } else { Vec::new() };
            selection.rules_within(context, &listed)
        }
    };
    let excluded = environments.gatekeeper.config.excluded_from(Process::MutationWebhook);
    let (matcher, mut conditions) = selection.compile(context, rules, &excluded);
    if matcher.rules.is_empty() {
        if context.first_error().is_none() {
            context.warn(&spec_path("match"), "rules out every kind, so the mutator does nothing");
        }
        return None;
    }
    // An objectSelector also matches by the old object's labels, which a mutator does not.
    let labels = name("object").optional_field("metadata.labels");
    let has_labels = meets_all(&labels, &matcher.objects.requirements);
    conditions.extend((has_labels != TRUE).then_some(("labels", has_labels)));
    let steps = Vec::from_iter(program.map(|it| Mutation::Expression(it, kind)));
    Some(Policy {
        expressions: Expressions {
            filters: filters(context, environments, conditions),
            mutations: Mutations { steps, is_reinvoked: false },
            ..Expressions::default()
        },
        ..Policy::new(
            context.manifest,
            &MUTATING_DIALECT,
            Target::Requests { matcher, controllers: Vec::new(), namespace: None },
        )
    })
}

fn patch(context: &mut CompileContext<'_>, location: &str) -> Option<Expr> {
    let kind = context.manifest.kind();
    let (change, tests) = match kind {
        _ if kind == MODIFY_SET.name => set_change(context),
        _ if kind == ASSIGN_IMAGE.name => image_change(context),
        _ => assignment(context),
    }?;
    let is_for_metadata = kind == ASSIGN_METADATA.name;
    let selectors = location::parse(location).and_then(|selectors| {
        check_location(&selectors, &change, is_for_metadata).map(|()| selectors)
    });
    let selectors = selectors.map_err(|it| context.error(&spec_path("location"), it)).ok()?;
    let mut steps =
        Vec::from_iter(selectors.into_iter().map(|selector| Step { selector, test: None }));
    if is_for_metadata {
        steps.last_mut()?.test = Some(PathTest::MustNotExist);
    }
    for (index, written) in tests.iter().enumerate() {
        let path = parameter("pathTests").index(index);
        let added = match is_for_metadata {
            true => Err("is no field of AssignMetadata"),
            false => add_test(&mut steps, written),
        };
        context.require(added, &path);
    }
    Some(patch::generate(&steps, &change))
}

fn parameter(key: &str) -> Path {
    spec_path("parameters").key(key)
}

fn parameters<T: DeserializeOwned>(context: &mut CompileContext<'_>) -> Option<T> {
    context.field(&spec_path("parameters"))
}

fn assignment(context: &mut CompileContext<'_>) -> Option<(Change, Vec<WrittenTest>)> {
    let AssignParameters { assign, path_tests } = parameters(context)?;
    let path = parameter("assign");
    let is_for_metadata = context.manifest.kind() == ASSIGN_METADATA.name;
    let value = match (assign.value, assign.from_metadata, assign.external_data) {
        (.., Some(_)) => {
            let problem = "is unsupported: celgate calls no external data provider";
            context.unsupported(context.at(&path.key("externalData"), problem));
            return None;
        }
        (Some(value), None, _) if is_for_metadata && !value.is_string() => {
            context.error(&path.key("value"), "must be a string");
            return None;
        }
        (Some(value), None, _) => literal(value),
        (None, Some(FromMetadata { field }), _) => match field {
            MetadataField::Name => name("object").field("metadata").optional_field("name"),
            MetadataField::Namespace => name("request").optional_field("namespace"),
        }
        .or_value(literal("")),
        _ => {
            context.error(&path, "must have either `value` or `fromMetadata`");
            return None;
        }
    };
    Some((Change::Assign(value), path_tests))
}

fn set_change(context: &mut CompileContext<'_>) -> Option<(Change, Vec<WrittenTest>)> {
    let SetParameters { values, operation, path_tests } = parameters(context)?;
    let all = values.from_list;
    let distinct = all.iter().enumerate().filter(|(index, it)| !all[..*index].contains(it));
    let distinct = distinct.map(|(_, value)| value.clone()).collect();
    let change = match operation {
        SetOperation::Merge => Change::Merge(distinct),
        SetOperation::Prune => Change::Prune(distinct),
    };
    Some((change, path_tests))
}

/// A part that would be read back as another one would change the image again on each pass.
fn image_change(context: &mut CompileContext<'_>) -> Option<(Change, Vec<WrittenTest>)> {
    let ImageParameters { assign_domain: domain, assign_path: path, assign_tag: tag, path_tests } =
        parameters(context)?;
    let patterns = Patterns::default();
    let matches = |pattern, text| patterns.is_match(pattern, text) == Ok(true);
    for (key, text, pattern, example) in [
        (
            "assignDomain",
            &domain,
            r"^(\w[\w-]*\.[\w.-]*\w|localhost)(:\d+)?$",
            "registry.example:5000",
        ),
        ("assignPath", &path, r"^[a-z0-9]+([._/-]+[a-z0-9]+)*$", "team/app"),
        ("assignTag", &tag, r"^(:\w[\w.-]*|@[\w.+-]+:[[:xdigit:]]{32,})$", ":1.2 or @sha256:…"),
    ] {
        if !text.is_empty() && !matches(pattern, text) {
            context.error(&parameter(key), &format!("must be written as in {example}"));
        }
    }
    if domain.is_empty() && matches(r"^([^/]*\.[^/]*|localhost)/", &path) {
        context
            .error(&parameter("assignPath"), "starts with a registry; put that in `assignDomain`");
    } else if domain.is_empty() && path.is_empty() && tag.is_empty() {
        let problem = "must have `assignDomain`, `assignPath` or `assignTag`";
        context.error(&spec_path("parameters"), problem);
    }
    Some((Change::Image { domain, path, tag }, path_tests))
}

fn check_location(
    selectors: &[Selector],
    change: &Change,
    is_for_metadata: bool,
) -> Result<(), &'static str> {
    use Selector::{Field, Items};
    match (selectors, change) {
        ([Field(first), Field(second), Field(_)], _)
            if is_for_metadata
                && first == "metadata"
                && (second == "labels" || second == "annotations") =>
        {
            Ok(())
        }
        _ if is_for_metadata => Err("must be `metadata.labels.KEY` or `metadata.annotations.KEY`"),
        ([Field(first), ..], _) if first == "metadata" => {
            Err("cannot be in `metadata`, which only AssignMetadata changes")
        }
        ([.., Items { key, .. }, Field(last)], _) if key == last => {
            Err("cannot end in the field that selects the list's items")
        }
        ([.., Items { key, value: Some(wanted) }], Change::Assign(value)) => {
            let has_key = value.as_literal().is_some_and(|item| item.get(key) == Some(wanted));
            if has_key {
                Ok(())
            } else {
                Err("ends in an item, so the value must be a map with that item's key")
            }
        }
        ([.., Items { .. }], Change::Assign(_)) => Err("cannot end in `*`"),
        ([.., Items { .. }], _) => Err("must end in a field"),
        _ => Ok(()),
    }
}

fn add_test(steps: &mut [Step], written: &WrittenTest) -> Result<(), &'static str> {
    let sub_path = location::parse(&written.sub_path).unwrap_or_default();
    let is_prefix = (1..=steps.len()).contains(&sub_path.len())
        && sub_path.iter().zip(&*steps).all(|(own, step)| *own == step.selector);
    if !is_prefix {
        return Err("must have a `subPath` that the location starts with");
    }
    let earlier = steps[sub_path.len() - 1].test.replace(written.condition);
    let mut tests = steps.iter().filter_map(|step| step.test);
    let exists_below_absent =
        tests.any(|it| it == PathTest::MustNotExist) && tests.any(|it| it == PathTest::MustExist);
    match exists_below_absent || earlier.is_some_and(|it| it != written.condition) {
        true => Err("contradicts an earlier test"),
        false => Ok(()),
    }
}
