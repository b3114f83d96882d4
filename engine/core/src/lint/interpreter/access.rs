//! Field access and indexing. Checks that the schema declares the field, and that a read of an
//! optional field is guarded.

use std::ops::Range;

use celgate_cel::internal::view::{Access, Key, Mode, Term};
use celgate_cel::{Value, did_you_mean};

use super::Interpreter;
use crate::lint::abstract_value::{AbstractValue, Candidate, Fact, FieldRef, Optionality, Origin};
use crate::lint::access_log::{Event, is_proven};
use crate::lint::{Check, RawFinding, join_with_and};
use crate::policy::{FailurePolicy, Params, global};
use crate::schema::{FieldType, NodeId};

/// A read of one key from every candidate of an operand.
pub(super) struct FieldRead<'a, 'p> {
    pub(super) operand: &'a AbstractValue<'p>,
    pub(super) name: ReadKey<'p>,
    /// Whether a missing key is an error: true for `a.b`, false for `a.?b` and `has(a.b)`.
    pub(super) is_required: bool,
    pub(super) span: Range<usize>,
    /// The offset at which the chain of field accesses, such as `a.b.c`, starts.
    pub(super) chain_start: usize,
}

/// The field name, map key or list index of a read.
#[derive(Clone, Copy)]
pub(super) enum ReadKey<'p> {
    Constant(&'p str),
    /// A key that is not constant: its source text, and the map whose keys it iterates over, if
    /// any.
    Computed(&'p str, Option<FieldRef>),
}

/// The result of reading a key from one candidate.
enum ReadOutcome<'p> {
    /// The key is always present.
    Present(AbstractValue<'p>),
    /// The key may be present.
    MaybePresent(AbstractValue<'p>),
    /// The schema has no such field.
    Undeclared(RawFinding),
    /// The key is never present, although no schema forbids it.
    Absent,
}

impl<'p> Interpreter<'_, '_, 'p> {
    pub(super) fn eval_access(&mut self, term: Term<'p>, access: &Access<'p>) -> AbstractValue<'p> {
        let operand = self.eval(access.operand);
        let whole = term.span();
        let (names, span) = match access.key {
            Key::Field(name) => {
                let start = whole.start + term.text().rfind(name).unwrap_or(0);
                (vec![ReadKey::Constant(name)], start..start + name.len())
            }
            Key::Computed(key) => (possible_keys(&self.eval(key), key), key.span()),
        };
        let is_optional = operand.optionality != Optionality::NotOptional;
        if is_optional && access.is_on_closed_variable {
            self.record(&span, Event::Definite(closed_optional_finding(access.operand.text())));
            return AbstractValue::unknown();
        }
        let is_required = access.mode == Mode::Required && !is_optional;
        let chain_start = access.operand.span().start;
        let found = AbstractValue::any_of(names.into_iter().map(|name| {
            let span = span.clone();
            self.read(&FieldRead { operand: &operand, name, is_required, span, chain_start })
        }));
        match access.mode {
            Mode::Test => presence_test(&found),
            _ if !is_required => found,
            _ if found.candidates.is_empty() => AbstractValue::unknown(),
            _ => found.unwrapped(),
        }
    }

    /// Reads the key from each candidate, and joins the results into an optional. The field is
    /// reported as unknown only if no candidate declares it.
    pub(super) fn read(&mut self, read: &FieldRead<'_, 'p>) -> AbstractValue<'p> {
        let FieldRead { operand, name, ref span, .. } = *read;
        let mut result = AbstractValue::default()
            .with_optionality(operand.optionality.max(Optionality::Present));
        let mut undeclared = None;
        let mut is_declared = false;
        for candidate in &operand.candidates {
            self.spend(1);
            match self.read_candidate(candidate, read) {
                ReadOutcome::Present(found) => {
                    result.join(&found);
                    is_declared = true;
                }
                ReadOutcome::MaybePresent(found) => {
                    result.join(&found);
                    result.optionality = Optionality::MaybeEmpty;
                    is_declared = true;
                }
                ReadOutcome::Undeclared(finding) => {
                    undeclared.get_or_insert(finding);
                    result.optionality = Optionality::MaybeEmpty;
                }
                ReadOutcome::Absent => result.optionality = Optionality::MaybeEmpty,
            }
        }
        match (name, undeclared) {
            (ReadKey::Constant(name), _) if is_declared => self.record_tentative(span, name, None),
            (_, Some(finding)) if read.is_required => self.record(span, Event::Definite(finding)),
            (ReadKey::Constant(name), finding @ Some(_)) => {
                self.record_tentative(span, name, finding)
            }
            _ => {}
        }
        result.facts.extend(&operand.facts);
        result.facts_if_present.extend(&operand.facts_if_present);
        result
    }

    fn read_candidate(
        &mut self,
        candidate: &Candidate<'p>,
        read: &FieldRead<'_, 'p>,
    ) -> ReadOutcome<'p> {
        match (candidate, read.name) {
            (Candidate::Field(field_ref), _) => self.read_field(*field_ref, read),
            (Candidate::AbsentObject(origin), _) => {
                let finding = self.absent_object_finding(*origin);
                let event =
                    if read.is_required { Event::Definite } else { Event::AbsentObjectRead };
                self.record(&(read.chain_start..read.span.end), event(finding));
                ReadOutcome::Absent
            }
            (Candidate::Constant(value), ReadKey::Constant(name)) => {
                let found = value.field(name).map(AbstractValue::constant);
                found.map_or(ReadOutcome::Absent, ReadOutcome::Present)
            }
            (Candidate::Parameter(value), ReadKey::Constant(name)) => {
                self.read_parameter(*value, name)
            }
            (Candidate::Map(entries), ReadKey::Constant(name)) => {
                let matching = entries.iter().filter(|(key, _)| key.is_none_or(|key| key == name));
                let values = Vec::from_iter(matching.map(|(_, value)| value.clone()));
                match values.is_empty() {
                    true => ReadOutcome::Absent,
                    false => ReadOutcome::MaybePresent(AbstractValue::any_of(values)),
                }
            }
            (Candidate::Unknown | Candidate::KeyOf(_) | Candidate::Registry, _)
            | (Candidate::List(_), ReadKey::Constant(_)) => {
                ReadOutcome::MaybePresent(AbstractValue::unknown())
            }
            (other, ReadKey::Computed(..)) => {
                ReadOutcome::MaybePresent(AbstractValue::any_of([self.keys_and_values(other).1]))
            }
        }
    }

    /// Reads a key of the inline `params`. Only a missing top-level key is reported.
    fn read_parameter(&self, parent: Value<'p>, name: &str) -> ReadOutcome<'p> {
        let keys = parent.as_map().unwrap_or_default().entries();
        let is_root = matches!(&self.policy.params, Params::Inline(params)
            if params.value().as_map().is_some_and(|root| std::ptr::eq(root.entries(), keys)));
        match parent.field(name) {
            Some(value) => ReadOutcome::MaybePresent(Candidate::Parameter(value).into()),
            None if is_root => {
                let help = did_you_mean(name, keys.iter().filter_map(|(key, _)| key.as_str()));
                let message = format!("`params` has no key `{name}`");
                ReadOutcome::Undeclared(RawFinding::new(Check::UnknownField, name, message, help))
            }
            None => ReadOutcome::MaybePresent(AbstractValue::unknown()),
        }
    }

    /// Reads a key from a field of the schema, and logs the read.
    fn read_field(&mut self, parent: FieldRef, read: &FieldRead<'_, 'p>) -> ReadOutcome<'p> {
        let schemas = &self.linter.schemas;
        let (ReadKey::Constant(key) | ReadKey::Computed(key, _)) = read.name;
        let field = schemas.field(parent.node, key);
        let (node, is_always_set) = match (schemas[parent.node].field_type, read.name) {
            (_, ReadKey::Constant(_)) if let Some(field) = field => {
                (Some(field), schemas[field].is_always_set)
            }
            (FieldType::OpenStruct, ReadKey::Constant(name @ ("object" | "oldObject")))
                if parent.origin == Origin::Request && self.policy.dialect.request_has_objects =>
            {
                let index = if name == "object" { global::OBJECT } else { global::OLD_OBJECT };
                return ReadOutcome::Present(self.eval_global(index));
            }
            (FieldType::List, ReadKey::Computed(..)) => {
                (schemas.element(parent.node), read.is_required)
            }
            // In `m.all(k, m[k] != '')`, the key comes from the map and so is present.
            (FieldType::Map, ReadKey::Computed(_, Some(keys)))
                if read.operand.field_refs().any(|map| map == keys) =>
            {
                (schemas.element(parent.node), true)
            }
            (FieldType::Map, _) => (schemas.element(parent.node), false),
            (FieldType::Any | FieldType::OpenStruct, _) | (_, ReadKey::Computed(..)) => {
                (None, false)
            }
            (_, ReadKey::Constant(name)) => {
                return ReadOutcome::Undeclared(self.unknown_field_finding(parent.node, name));
            }
        };
        let Some(node) = node else { return ReadOutcome::MaybePresent(AbstractValue::unknown()) };
        let field_ref = FieldRef { node, ..parent };
        let fact = Fact::Has(parent, key);
        let is_always_set = is_always_set
            || self.shape.has_all_fields
            || self.shape.constants.contains_key(&field_ref);
        if read.is_required {
            self.require_not_null(parent, read.operand, &read.span);
            let is_guarded =
                is_proven(fact, &read.operand.facts) || is_proven(fact, &self.shape.facts);
            if !is_always_set && !is_guarded && parent.origin != Origin::Other {
                let finding = self.unguarded_read_finding(field_ref, read.name);
                self.record(
                    &read.span,
                    Event::Unguarded { needs: fact, chain_start: read.chain_start, finding },
                );
            }
        }
        let constant_key = matches!(read.name, ReadKey::Constant(_)).then_some(key);
        self.record(&read.span, Event::Read(field_ref, constant_key));
        if self.shape.absent_fields.contains(&field_ref) {
            return ReadOutcome::MaybePresent(AbstractValue::default());
        }
        let mut found = AbstractValue::from(Candidate::Field(field_ref));
        found.facts_if_present.extend((!is_always_set).then_some(fact));
        if is_always_set { ReadOutcome::Present(found) } else { ReadOutcome::MaybePresent(found) }
    }

    /// Logs an unguarded read if the field is nullable. Call it for each use that fails on null.
    pub(super) fn require_not_null(
        &mut self,
        field_ref: FieldRef,
        value: &AbstractValue<'p>,
        span: &Range<usize>,
    ) {
        let fact = Fact::NotNull(field_ref);
        let node = &self.linter.schemas[field_ref.node];
        if node.is_nullable && field_ref.origin != Origin::Other && !value.facts.contains(&fact) {
            let message = format!(
                "{} may be null, {}",
                self.describe(field_ref.node),
                self.error_consequence()
            );
            let help = "compare it with `null` first; `has()` and `.?` take a null for a value";
            let finding =
                RawFinding::new(Check::UnguardedRead, &node.name, message, help.to_owned());
            self.record(span, Event::Unguarded { needs: fact, chain_start: span.start, finding });
        }
    }

    fn unknown_field_finding(&self, parent: NodeId, name: &str) -> RawFinding {
        let schemas = &self.linter.schemas;
        let elsewhere = || {
            let same_name =
                schemas.descendants(schemas.root(parent)).filter(|id| schemas[*id].name == name);
            let mut paths = Vec::from_iter(same_name.map(|id| format!("`{}`", schemas.path(id))));
            paths.sort_by_key(String::len);
            paths.first().map(|path| format!("did you mean {path}?"))
        };
        let help = match schemas[parent].field_type {
            FieldType::List => Some("it is a list: go through its items with `.all(…)`".to_owned()),
            FieldType::Struct => did_you_mean(name, schemas.field_names(parent))
                .or_else(elsewhere)
                .or_else(|| Some(format!("it has {}", join_with_and(schemas.field_names(parent))))),
            _ => Some("it is a plain value".to_owned()),
        };
        let message = format!("{} has no field `{name}`", self.describe(parent));
        RawFinding::new(Check::UnknownField, name, message, help)
    }

    fn unguarded_read_finding(&self, field_ref: FieldRef, name: ReadKey<'_>) -> RawFinding {
        let schemas = &self.linter.schemas;
        let (ReadKey::Constant(key) | ReadKey::Computed(key, _)) = name;
        let (problem, help) = match schemas.parent(field_ref.node) {
            Some(map) if schemas[map].field_type == FieldType::Map => {
                let key = if let ReadKey::Constant(_) = name {
                    format!("'{key}'")
                } else {
                    key.to_owned()
                };
                let help = format!("write `[?{key}].orValue(…)`, or test `{key} in …` first");
                (format!("{} may lack the key {key}", self.describe(map)), help)
            }
            _ => {
                let help =
                    format!("write `.?{key}` and end with `.orValue(…)`, or test `has(…)` first");
                (format!("{} may be absent", self.describe(field_ref.node)), help)
            }
        };
        let message = format!("{problem}, {}", self.error_consequence());
        RawFinding::new(Check::UnguardedRead, key, message, help)
    }

    fn absent_object_finding(&self, origin: Origin) -> RawFinding {
        let operation = self.shape.operation;
        let (name, when, help) = match origin {
            Origin::Object => ("object", format!("on {operation}"), "read `oldObject` there"),
            Origin::OldObject => {
                ("oldObject", format!("on {operation}"), "test `request.operation` first")
            }
            _ => (
                "namespaceObject",
                format!("for {}", self.shape.resource_name()),
                "they have no namespace",
            ),
        };
        let message = format!("there is no `{name}` {when}, which the policy matches");
        RawFinding::new(Check::AbsentObject, name, message, help.to_owned())
    }

    /// The end of a message about a read that may fail.
    fn error_consequence(&self) -> &'static str {
        match self.policy.failure_policy == FailurePolicy::Ignore {
            true => {
                "and then the rule fails with an error, which `failurePolicy: Ignore` lets through"
            }
            false => "and then the rule fails with an error in place of its message",
        }
    }
}

/// The keys that the index expression `term` may evaluate to.
pub(super) fn possible_keys<'p>(key: &AbstractValue<'p>, term: Term<'p>) -> Vec<ReadKey<'p>> {
    let name = |candidate: &Candidate<'p>| match *candidate {
        Candidate::Constant(Value::String(text)) | Candidate::Parameter(Value::String(text)) => {
            ReadKey::Constant(text)
        }
        Candidate::KeyOf(map) => ReadKey::Computed(term.text(), Some(map)),
        _ => ReadKey::Computed(term.text(), None),
    };
    key.candidates.iter().map(name).collect()
}

/// The result of `has(…)`, `in` or `hasValue()` for `optional`.
pub(super) fn presence_test<'p>(optional: &AbstractValue<'p>) -> AbstractValue<'p> {
    let truth = match optional.optionality {
        _ if optional.candidates.is_empty() => Some(false),
        Optionality::Present => Some(true),
        _ => None,
    };
    AbstractValue::from_bool(truth).derived_from(optional, Some(Value::Bool(false)))
}

fn closed_optional_finding(variable: &str) -> RawFinding {
    let message = format!("`{variable}` is an optional, and as a variable it then has no fields");
    let help = "end the variable's expression with `.orValue({})`".to_owned();
    RawFinding::new(Check::ClosedOptional, variable.trim_start_matches("variables."), message, help)
}
