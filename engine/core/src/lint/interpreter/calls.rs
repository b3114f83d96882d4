//! Function calls. Only the functions that pass fields through or can decide a branch are modelled.
//! Any other function returns an unknown value.

use celgate_cel::internal::view::Term;
use celgate_cel::{Value, did_you_mean};

use super::Interpreter;
use super::access::{FieldRead, ReadKey, possible_keys, presence_test};
use crate::lint::abstract_value::{
    AbstractValue, Candidate, Fact, FieldRef, Optionality, Origin, equal,
};
use crate::lint::access_log::Event;
use crate::lint::resources::{NameType, ResourceMismatch};
use crate::lint::{Check, RawFinding};
use crate::schema::{Endpoint, FieldType};

impl<'p> Interpreter<'_, '_, 'p> {
    pub(super) fn eval_call(
        &mut self,
        call: Term<'p>,
        name: &str,
        terms: &[Term<'p>],
    ) -> AbstractValue<'p> {
        let arguments = Vec::from_iter(terms.iter().map(|term| self.eval(*term)));
        // These functions fail on a null argument, except that `in` accepts null on its left.
        if matches!(name, "_+_" | "size" | "@in" | "_<_" | "_<=_" | "_>_" | "_>=_") {
            for (argument, term) in arguments.iter().zip(terms).skip(usize::from(name == "@in")) {
                argument
                    .field_refs()
                    .for_each(|field_ref| self.require_not_null(field_ref, argument, &term.span()));
            }
        }
        self.check_strings(name, terms, &arguments);
        match (name, &arguments[..]) {
            ("!_", [operand]) => {
                let mut result = self.fold_call(name, &arguments);
                result.implies = [operand.implies[1].clone(), operand.implies[0].clone()];
                result
            }
            ("_==_" | "_!=_", [left, right]) => {
                let mut result = self.eval_equality(call, name, left, right);
                // A map has the key that one of its keys equals.
                for (key, other, term) in [(left, right, terms[1]), (right, left, terms[0])] {
                    if let (
                        [Candidate::KeyOf(map)],
                        [ReadKey::Constant(text) | ReadKey::Computed(text, _)],
                    ) = (&key.candidates[..], &possible_keys(other, term)[..])
                    {
                        result.implies[usize::from(name == "_==_")].insert(Fact::Has(*map, text));
                    }
                }
                result
            }
            ("registry", [_]) => Candidate::Registry.into(),
            ("_<_" | "_<=_" | "_>_" | "_>=_", [left, right]) => {
                self.check_order(call, left, right);
                self.fold_call(name, &arguments)
            }
            ("@in", [key, map])
                if !map.candidates.iter().any(|candidate| self.is_list(candidate)) =>
            {
                let span = terms[0].span();
                let found =
                    AbstractValue::any_of(possible_keys(key, terms[0]).into_iter().map(|name| {
                        self.read(&FieldRead {
                            operand: map,
                            name,
                            is_required: false,
                            span: span.clone(),
                            chain_start: span.start,
                        })
                    }));
                presence_test(&found)
            }
            ("@in", [item, list]) => {
                self.check_membership(call, item, list);
                self.fold_call(name, &arguments)
            }
            ("hasValue", [optional]) => presence_test(optional),
            ("value", [optional]) => optional.clone().unwrapped(),
            ("optional.of", [value]) => value.clone().with_optionality(Optionality::Present),
            ("optional.ofNonZeroValue", [value]) => {
                value.clone().with_optionality(Optionality::MaybeEmpty)
            }
            ("optional.none", []) => AbstractValue::constant(Value::Optional(None)),
            ("optional.unwrap" | "unwrapOpt", [list]) => {
                AbstractValue::list_of(self.items(list).unwrapped())
            }
            ("first" | "last", [list]) => {
                self.items(list).with_optionality(Optionality::MaybeEmpty)
            }
            ("dyn" | "kyverno.argument", [value, ..]) => value.clone(),
            ("kyverno.orElse", _) => AbstractValue::any_of(arguments.iter().cloned()),
            // These only ever give null or an error, beside a value that is a field.
            ("kyverno.missing" | "kyverno.error", _) => AbstractValue::constant(Value::Null),
            ("kyverno.toList", [value]) => self.flatten(&AbstractValue::list_of(value.clone())),
            ("kyverno.isMap", [value])
                if !value.candidates.is_empty()
                    && value.candidates.iter().all(|it| self.is_struct(it)) =>
            {
                AbstractValue::from_bool(Some(true))
            }
            ("_+_" | "distinct" | "sort" | "@sortBy" | "reverse" | "slice", _)
                if arguments.iter().flat_map(|it| &it.candidates).any(|it| self.is_list(it)) =>
            {
                let lists = &arguments[..if name == "_+_" { 2 } else { 1 }];
                AbstractValue::list_of(AbstractValue::any_of(
                    lists.iter().map(|list| self.items(list)),
                ))
            }
            ("flatten", [list, depth @ ..]) => {
                let depth = match depth.first().map(|depth| self.as_constant(depth)) {
                    Some(Some(Value::Int(depth))) => depth.min(8),
                    _ => 1,
                };
                (0..depth).fold(list.clone(), |list, _| self.flatten(&list))
            }
            ("descendants", [root, key]) => self.eval_descendants(root, key, terms[1]),
            ("resource.Get" | "resource.get", _) => self.eval_lookup(&arguments, terms),
            ("resource.List" | "resource.list", _) => {
                let items = AbstractValue::list_of(self.eval_lookup(&arguments, terms));
                Candidate::Map([(Some("items"), items)].into()).into()
            }
            _ => self.fold_call(name, &arguments),
        }
    }

    /// Whether it is an element of a list of structs, which is never missing or null.
    fn is_struct(&self, candidate: &Candidate<'p>) -> bool {
        let Candidate::Field(FieldRef { node, .. }) = candidate else { return false };
        let node = &self.linter.schemas[*node];
        node.name.is_empty() && node.field_type == FieldType::Struct
    }

    /// Constant folding: computes the call if all arguments are constant. Otherwise the result is
    /// unknown, but its `value_if_absent` is computed where possible. That computation is what
    /// makes `x.?a.orValue('') != ''` a guard for `x.a`.
    pub(super) fn fold_call(
        &mut self,
        name: &str,
        arguments: &[AbstractValue<'p>],
    ) -> AbstractValue<'p> {
        let compute = |value_of: &dyn Fn(&AbstractValue<'p>) -> Option<Value<'p>>| {
            fold(name, &arguments.iter().map(value_of).collect::<Option<Vec<_>>>()?)
        };
        if let Some(value) = compute(&|argument| self.as_constant(argument)) {
            return AbstractValue::constant(value);
        }
        let value_if_absent =
            compute(&|argument| self.as_constant(argument).or(argument.value_if_absent));
        let mut field_refs = arguments.iter().flat_map(AbstractValue::field_refs);
        self.has_undecided_branch |= name != "_+_"
            && field_refs.any(|field_ref| self.shape.constants.contains_key(&field_ref));
        arguments.iter().fold(AbstractValue::unknown(), |all, argument| {
            all.derived_from(argument, value_if_absent)
        })
    }

    /// Evaluates `roots.descendants(key)` to a list of every field named `key` below the roots.
    fn eval_descendants(
        &mut self,
        roots: &AbstractValue<'p>,
        key: &AbstractValue<'p>,
        term: Term<'p>,
    ) -> AbstractValue<'p> {
        let Some(Value::String(key)) = self.as_constant(key) else {
            return AbstractValue::unknown();
        };
        let mut roots = roots.clone();
        while roots.candidates.iter().any(|candidate| matches!(candidate, Candidate::List(_))) {
            roots =
                AbstractValue::any_of(roots.candidates.iter().map(|candidate| match candidate {
                    Candidate::List(items) => AbstractValue::clone(items),
                    other => other.clone().into(),
                }));
        }
        let schemas = &self.linter.schemas;
        let subtree = Vec::from_iter(roots.field_refs().flat_map(|root| {
            let nodes = [root.node].into_iter().chain(schemas.descendants(root.node));
            nodes.map(move |node| (FieldRef { node, ..root }, node != root.node))
        }));
        let named = subtree
            .iter()
            .filter(|(field_ref, is_inside)| *is_inside && schemas[field_ref.node].name == key);
        let found = Vec::from_iter(named.map(|(field_ref, _)| *field_ref));
        let is_schemaless = |field_ref: &FieldRef| {
            matches!(schemas[field_ref.node].field_type, FieldType::Any | FieldType::OpenStruct)
        };
        let may_hold_more = subtree.iter().any(|(field_ref, _)| is_schemaless(field_ref))
            || roots
                .candidates
                .iter()
                .any(|it| matches!(it, Candidate::Unknown | Candidate::Map(_)));
        // A name that the schema lacks may be a map's key, or a field of an unknown CRD. So it is
        // reported only if it looks like a typo.
        let typo = found.is_empty().then(|| {
            let names = subtree.iter().map(|(field_ref, _)| &*schemas[field_ref.node].name);
            did_you_mean(key, names.filter(|name| strsim::osa_distance(name, key) <= 2))
        });
        let finding = typo.flatten().map(|help| {
            let message = format!("no field below this one is named `{key}`");
            RawFinding::new(Check::UnknownField, key, message, help)
        });
        self.spend(subtree.len() / 8);
        if !subtree.is_empty() {
            self.record_tentative(&term.span(), key, finding);
        }
        let mut items =
            if may_hold_more { AbstractValue::unknown() } else { AbstractValue::default() };
        for field_ref in found {
            self.record(&term.span(), Event::Read(field_ref, Some(key)));
            items.candidates.push(Candidate::Field(field_ref));
        }
        AbstractValue::list_of(items)
    }

    /// Evaluates `resource.Get`, or one item of `resource.List`. The first two arguments are the
    /// API version and the resource.
    fn eval_lookup(
        &mut self,
        arguments: &[AbstractValue<'p>],
        terms: &[Term<'p>],
    ) -> AbstractValue<'p> {
        let text = |index: usize| match arguments.get(index)?.candidates[..] {
            [Candidate::Constant(value) | Candidate::Parameter(value)] => value.as_str(),
            _ => None,
        };
        let (Some(api_version), Some(plural)) = (text(0), text(1)) else {
            return AbstractValue::unknown();
        };
        match self.linter.find_one(api_version, plural, NameType::Plural) {
            Ok(Some(served)) => {
                let node = self.linter.schemas.object_root(&served, Endpoint::MAIN);
                return Candidate::Field(FieldRef { origin: Origin::Other, node }).into();
            }
            Ok(None) => {}
            Err(ResourceMismatch { message, help, .. }) => {
                let finding = RawFinding::new(Check::UnknownResource, plural, message, help);
                self.record(
                    &(terms[0].span().start..terms[1].span().end),
                    Event::Definite(finding),
                );
            }
        }
        AbstractValue::unknown()
    }
}

/// Computes a function on constants. Returns `None` if the function is not modelled.
fn fold<'p>(name: &str, arguments: &[Value<'p>]) -> Option<Value<'p>> {
    use Value::{Bool, Int, List, Map, String};
    Some(match (name, arguments) {
        ("!_", [Bool(value)]) => Bool(!value),
        ("_==_", [left, right]) => Bool(equal(*left, *right)?),
        ("_!=_", [left, right]) => Bool(!equal(*left, *right)?),
        ("_<_", [Int(left), Int(right)]) => Bool(left < right),
        ("_<=_", [Int(left), Int(right)]) => Bool(left <= right),
        ("_>_", [Int(left), Int(right)]) => Bool(left > right),
        ("_>=_", [Int(left), Int(right)]) => Bool(left >= right),
        ("@in", [item, List(items)]) => {
            let mut equals = items.iter().map(|other| equal(*item, *other));
            Bool(equals.try_fold(false, |any, is_equal| Some(any | is_equal?))?)
        }
        ("size", [List([]) | String("")]) => Int(0),
        ("size", [Map(map)]) if map.entries().is_empty() => Int(0),
        ("startsWith", [String(text), String(part)]) => Bool(text.starts_with(part)),
        ("endsWith", [String(text), String(part)]) => Bool(text.ends_with(part)),
        ("contains", [String(text), String(part)]) => Bool(text.contains(part)),
        _ => return None,
    })
}
