//! Mistakes in what a mutation writes.

use celgate_cel::internal::view::{Access, Form, Key, Term};
use celgate_cel::{Value, did_you_mean};

use super::access_log::{SourceExpression, SourceSpan};
use super::policy::PolicyExpressions;
use super::request_shape::RequestShape;
use super::{Check, RawFinding};
use crate::patch::mutation::members;
use crate::policy::PatchKind;
use crate::schema::{FieldType, NodeId, SchemaIndex};

type Findings<'p> = Vec<(SourceSpan<'p>, RawFinding)>;

/// A part of a patch. Constant parts are folded into one value, which has its whole term's span.
#[derive(Clone, Copy)]
struct Part<'p> {
    term: Term<'p>,
    constant: Option<Value<'p>>,
}

impl<'p> Part<'p> {
    fn of(term: Term<'p>) -> Part<'p> {
        term.visit(|form| match form {
            Form::Constant(value) => Part { term, constant: Some(value) },
            Form::Call("dyn", arguments) => Part::of(arguments[0]),
            _ => Part { term, constant: None },
        })
    }

    /// The members whose keys are constant.
    fn members(self) -> Vec<(&'p str, Part<'p>)> {
        if let Some(value) = self.constant {
            return members(value)
                .map(|(key, it)| (key, Part { constant: Some(it), ..self }))
                .collect();
        }
        self.term.visit(|form| {
            let Form::Map(entries) = form else { return Vec::new() };
            let each = entries.into_iter().filter_map(|(key, (value, _))| {
                Some((Part::of(key).constant?.as_str()?, Part::of(value)))
            });
            each.collect()
        })
    }

    /// The maps that it is, or that it is a list of, under any of its conditions.
    fn maps(self) -> Vec<Part<'p>> {
        let within =
            |terms: &[Term<'p>]| terms.iter().flat_map(|term| Part::of(*term).maps()).collect();
        match self.constant {
            Some(Value::List(items)) => {
                items.iter().flat_map(|it| Part { constant: Some(*it), ..self }.maps()).collect()
            }
            Some(_) => vec![self],
            None => self.term.visit(|form| match form {
                Form::Map(_) => vec![self],
                Form::Conditional([_, then, otherwise]) => within(&[then, otherwise]),
                Form::List(items) => {
                    within(&Vec::from_iter(items.into_iter().map(|(item, _)| item)))
                }
                Form::Loop(each) => within(&[each.body]),
                Form::Bind(_, [_, body]) => within(&[body]),
                Form::Call("_+_" | "flatten" | "reverse", arguments) => within(&arguments),
                _ => Vec::new(),
            }),
        }
    }

    /// The constant text that it ends in.
    fn ending(self) -> Option<&'p str> {
        self.term.visit(|form| match (self.constant, form) {
            (None, Form::Call("_+_", operands)) => Part::of(operands[1]).ending(),
            (constant, _) => constant?.as_str(),
        })
    }

    /// Whether it is the object's list `field` with more items.
    fn extends(self, field: &str) -> bool {
        self.term.visit(|form| match form {
            Form::Call("_+_", operands) if self.constant.is_none() => {
                operands.iter().any(|operand| {
                    let parts = operand.descendants();
                    parts.iter().any(|it| selects(*it, field))
                        && !parts.iter().any(|it| it.visit(|it| matches!(it, Form::Loop(_))))
                }) && operands.iter().any(|it| {
                    it.visit(|it| matches!(it, Form::List(_) | Form::Constant(Value::List(_))))
                })
            }
            _ => false,
        })
    }

    fn span(self, expression: &'p SourceExpression<'p>) -> SourceSpan<'p> {
        SourceSpan { expression, range: self.term.span() }
    }
}

fn selects(term: Term<'_>, field: &str) -> bool {
    term.visit(
        |form| matches!(form, Form::Access(Access { key: Key::Field(name), .. }) if name == field),
    )
}

/// The API server may call a webhook twice, and each update calls it again.
pub(super) fn find_unguarded_appends<'p>(policy: &'p PolicyExpressions<'p>) -> Findings<'p> {
    let mut findings = Findings::new();
    for (expression, kind) in &policy.mutations {
        let mut pending = Part::of(Term::of(expression.program)).maps();
        while let Some(map) = pending.pop() {
            let appended = match kind {
                PatchKind::ApplyConfiguration(_) => {
                    pending.extend(map.members().into_iter().flat_map(|(_, value)| value.maps()));
                    map.members().into_iter().find(|(field, value)| value.extends(field))
                }
                PatchKind::JsonPatch(_) | PatchKind::StrategicMergeOrJson => appended_by(map),
            };
            if let Some((list, part)) = appended.filter(|(list, _)| !is_guarded(policy, list)) {
                let message = format!(
                    "this adds to `{list}` without looking into it, so a second call adds the item again"
                );
                let help = format!(
                    "add the item only if `{list}` lacks it, or merge it by its key with an ApplyConfiguration"
                );
                findings.push((
                    part.span(expression),
                    RawFinding::new(Check::UnguardedAppend, list, message, help),
                ));
            }
        }
    }
    findings
}

/// The list to which a JSON patch's `operation` adds an item, and the operation's path.
fn appended_by(operation: Part<'_>) -> Option<(&str, Part<'_>)> {
    let field =
        |name| operation.members().into_iter().find(|(key, _)| *key == name).map(|(_, it)| it);
    let path = field("path")?;
    let (parent, last) = path.ending()?.rsplit_once('/')?;
    let is_item = field("op")?.ending()? == "add" && (last == "-" || last.parse::<isize>().is_ok());
    match is_item {
        true => Some((parent.rsplit('/').next()?, path)).filter(|(list, _)| !list.is_empty()),
        false => field("value")?.extends(last).then_some((last, path)),
    }
}

/// Whether the policy searches `list`, or has a condition on labels or annotations that it also sets.
fn is_guarded(policy: &PolicyExpressions<'_>, list: &str) -> bool {
    let reads = |term: Term<'_>| {
        let variables =
            term.variables().into_iter().filter_map(|index| policy.variables.get(index));
        variables
            .map(|it| Term::of(it.program))
            .chain([term])
            .flat_map(Term::descendants)
            .any(|it| selects(it, list))
    };
    let mutations = policy.mutations.iter().map(|(expression, _)| expression);
    let all = policy.conditions.iter().chain(&policy.variables).chain(mutations.clone());
    let searches = all.flat_map(|it| Term::of(it.program).descendants()).any(|term| {
        term.visit(|form| match form {
            Form::Loop(each) => reads(each.range),
            Form::Call("_+_" | "dyn" | "hasValue" | "_==_" | "_!=_", _) => false,
            Form::Call(_, arguments) => arguments.into_iter().any(reads),
            _ => false,
        })
    });
    let is_marker = |field: &&str| {
        policy.conditions.iter().any(|it| it.program.names_field(field))
            && mutations.clone().any(|it| it.program.source().contains(field))
    };
    let is_absent = |it: &SourceExpression<'_>| {
        it.program.source().starts_with("!has(") && it.program.names_field(list)
    };
    searches
        || ["labels", "annotations"].iter().any(is_marker)
        || policy.conditions.iter().any(is_absent)
}

/// The fields of an `Object{…}` that none of the policy's kinds has.
pub(super) fn find_unknown_fields<'p>(
    schemas: &SchemaIndex,
    policy: &'p PolicyExpressions<'p>,
    shapes: &[RequestShape<'_>],
) -> Findings<'p> {
    let mut findings = Findings::new();
    let Some(mut roots) = shapes.iter().map(|shape| shape.object).collect::<Option<Vec<NodeId>>>()
    else {
        return findings;
    };
    roots.dedup();
    let applied = policy
        .mutations
        .iter()
        .filter(|(_, kind)| matches!(kind, PatchKind::ApplyConfiguration(_)));
    for (expression, _) in applied.filter(|_| !roots.is_empty()) {
        let mut pending = vec![(Part::of(Term::of(expression.program)), roots.clone())];
        while let Some((part, nodes)) = pending.pop() {
            let item_or_self = |node: &NodeId| match schemas[*node].field_type {
                FieldType::List => schemas.element(*node).unwrap_or(*node),
                _ => *node,
            };
            let nodes = Vec::from_iter(nodes.iter().map(item_or_self));
            if nodes.iter().any(|node| schemas[*node].field_type != FieldType::Struct) {
                continue;
            }
            for (map, (key, value)) in part
                .maps()
                .into_iter()
                .flat_map(|map| map.members().into_iter().map(move |it| (map, it)))
            {
                let inner =
                    Vec::from_iter(nodes.iter().filter_map(|node| schemas.field(*node, key)));
                if inner.is_empty() {
                    let parent = Some(schemas.path(nodes[0])).filter(|it| !it.is_empty());
                    let message = format!(
                        "`{}` has no field `{key}` to set",
                        parent.as_ref().unwrap_or(&schemas[nodes[0]].name)
                    );
                    let help = did_you_mean(key, schemas.field_names(nodes[0]));
                    findings.push((
                        map.span(expression),
                        RawFinding::new(Check::UnknownField, key, message, help),
                    ));
                } else {
                    pending.push((value, inner));
                }
            }
        }
    }
    findings
}
