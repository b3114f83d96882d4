//! Exceptions that exempt a controller by its name. Its Pods have other names, so the controller is
//! admitted and then cannot create them.

use celgate_cel::Path;

use super::abstract_value::{FieldRef, Origin};
use super::access_log::SourceExpression;
use super::interpreter::Interpreter;
use super::policy::PolicyExpressions;
use super::request_shape::{RequestShape, field_at};
use super::{Check, Linter, RawFinding};
use crate::document::edit::Edit;
use crate::document::{Manifest, Node};
use crate::engine::DocumentStatus;
use crate::formats::cluster_policy;
use crate::policy::{Controller, Policy, Target};
use crate::request::Operation;

const WORK_BUDGET: usize = 100_000;
/// What a ReplicaSet and then its Pod add to a Deployment's name.
const POD_NAME_SUFFIX: &str = "-5d8f7c9b6d-x2k4q";

pub(super) fn find_missed_pods<'p>(
    linter: &mut Linter<'_>,
    expressions: &'p PolicyExpressions<'p>,
    shapes: &[RequestShape<'p>],
    documents: &'p [DocumentStatus],
) -> Vec<(&'p Manifest, RawFinding)> {
    let policy = &*expressions.bound.policy;
    let is_for_pods = |shape: &&RequestShape<'_>| {
        shape.operation == Operation::Create && shape.resource_name() == "pods"
    };
    let (Target::Requests { controllers, .. }, Some(pods)) =
        (&policy.target, shapes.iter().find(is_for_pods))
    else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for conditions in expressions.exceptions.iter().filter(|_| !controllers.is_empty()) {
        let Some(first) = conditions.first() else { continue };
        let Some(document) = documents.iter().find(|it| it.manifest.is_clone_of(first.manifest))
        else {
            continue;
        };
        let (name, field, help) = match first.manifest.group() == cluster_policy::GROUP {
            true => (
                name_in_filters(first.manifest, controllers),
                "spec.match",
                "add the kind Pod, and end the name with `*`",
            ),
            false => (
                name_in_conditions(linter, policy, conditions, pods, controllers),
                "spec.matchConditions",
                "test a label of the Pod template or the namespace, or use `startsWith`",
            ),
        };
        findings.extend(name.map(|name| {
            let message = format!(
                "this exempts a controller named '{name}' but not its Pods, whose names are longer"
            );
            let finding = RawFinding::new(Check::ExceptionMissesPods, "", message, help.to_owned());
            (&document.manifest, finding.at(first.manifest.locate_field(&Path::of_keys(field))))
        }));
    }
    findings
}

/// A name for which the conditions may hold for some controller, and cannot for its Pods.
fn name_in_conditions(
    linter: &mut Linter<'_>,
    policy: &Policy,
    conditions: &[SourceExpression<'_>],
    pods: &RequestShape<'_>,
    controllers: &[&Controller],
) -> Option<String> {
    let object = FieldRef { origin: Origin::Object, node: pods.object? };
    let request = FieldRef { origin: Origin::Request, node: linter.schemas.request_root() };
    let [names, kinds] = [["metadata.name", "name"], ["kind", "kind.kind"]].map(|paths| {
        Vec::from_iter(
            [object, request]
                .into_iter()
                .zip(paths)
                .filter_map(|(root, path)| field_at(&linter.schemas, root, path)),
        )
    });
    // Gives whether the conditions are false, and the names that they compare with.
    let mut run = |known: Option<(&str, &str)>| {
        let mut shape = pods.clone();
        shape.constants.clear();
        if let Some((kind, name)) = known {
            shape.constants.extend(kinds.iter().map(|field| (*field, kind)));
            shape.constants.extend(names.iter().map(|field| (*field, name)));
        }
        let mut budget = WORK_BUDGET;
        let mut interpreter = Interpreter::new(linter, &shape, policy, &[], &mut budget);
        let result = interpreter.eval_conditions(conditions);
        let compared = interpreter.compared.iter().filter(|(field, _)| names.contains(field));
        (
            interpreter.as_bool(&result) == Some(false),
            Vec::from_iter(compared.map(|(_, name)| (*name).to_owned())),
        )
    };
    run(None).1.into_iter().find(|name| {
        run(Some(("Pod", &[name, POD_NAME_SUFFIX].concat()))).0
            && controllers.iter().any(|controller| !run(Some((controller.kind, name))).0)
    })
}

/// The same for an exception of `kyverno.io`, which lists kinds and names.
fn name_in_filters(exception: &Manifest, controllers: &[&Controller]) -> Option<String> {
    fn texts<'n>(filter: &'n Node, key: &str) -> impl Iterator<Item = &'n str> {
        filter.at(&["resources", key]).map_or(&[][..], Node::items).iter().filter_map(Node::as_str)
    }
    let lists = ["any", "all"].map(|key| exception.node().at(&["spec", "match", key]));
    let mut filters = lists.into_iter().flatten().flat_map(Node::items);
    let has_kind = |filter: &Node, kind: &str| {
        texts(filter, "kinds")
            .any(|listed| listed == "*" || listed.rsplit('/').next() == Some(kind))
    };
    let may_hold_for_pods = |filter: &Node| {
        (has_kind(filter, "Pod") || texts(filter, "kinds").next().is_none())
            && (texts(filter, "names").next().is_none()
                || texts(filter, "names").any(|it| it.contains(['*', '?'])))
    };
    if filters.clone().any(may_hold_for_pods) {
        return None;
    }
    filters.find_map(|filter| {
        let name = texts(filter, "names").next()?;
        controllers.iter().any(|it| has_kind(filter, it.kind)).then(|| name.to_owned())
    })
}
