//! The functions that pass places on, or that decide a branch. Any other gives an unknown value.

use celgate_cel::view::Term;
use celgate_cel::{Value, did_you_mean};

use super::Walk;
use super::access::{Reading, names, presence_test};
use crate::lint::guess::{Guess, Owner, Possible, Spot, Wrapping, equal};
use crate::lint::resources::Miss;
use crate::lint::trail::Event;
use crate::lint::{Check, Remark};
use crate::schema::{Endpoint, Sort};

impl<'p> Walk<'_, '_, 'p> {
    pub(super) fn call(&mut self, call: Term<'p>, name: &str, terms: &[Term<'p>]) -> Guess<'p> {
        let arguments = Vec::from_iter(terms.iter().map(|term| self.term(*term)));
        if matches!(name, "_+_" | "size" | "@in" | "_<_" | "_<=_" | "_>_" | "_>=_") {
            for (argument, term) in arguments.iter().zip(terms).skip(usize::from(name == "@in")) {
                argument
                    .spots()
                    .for_each(|spot| self.require_not_null(spot, argument, &term.span()));
            }
        }
        match (name, &arguments[..]) {
            ("!_", [operand]) => {
                let mut result = self.folded(name, &arguments);
                result.implies = [operand.implies[1].clone(), operand.implies[0].clone()];
                result
            }
            ("_==_" | "_!=_", [left, right]) => self.equality(call, name, left, right),
            ("_<_" | "_<=_" | "_>_" | "_>=_", [left, right]) => {
                self.check_order(call, left, right);
                self.folded(name, &arguments)
            }
            ("@in", [key, map]) if !map.options.iter().any(|option| self.is_list(option)) => {
                let span = terms[0].span();
                let found = Guess::any_of(names(key, terms[0]).into_iter().map(|name| {
                    let (span, chain_start) = (span.clone(), span.start);
                    self.read(&Reading {
                        operand: map,
                        name,
                        is_required: false,
                        span,
                        chain_start,
                    })
                }));
                presence_test(&found)
            }
            ("@in", [item, list]) => {
                self.check_membership(call, item, list);
                self.folded(name, &arguments)
            }
            ("hasValue", [optional]) => presence_test(optional),
            ("value", [optional]) => optional.clone().unwrapped(),
            ("optional.of", [value]) => value.clone().wrapped(Wrapping::Present),
            ("optional.ofNonZeroValue", [value]) => value.clone().wrapped(Wrapping::Maybe),
            ("optional.none", []) => Guess::constant(Value::Optional(None)),
            ("optional.unwrap" | "unwrapOpt", [list]) => {
                Guess::list_of(self.items(list).unwrapped())
            }
            ("first" | "last", [list]) => self.items(list).wrapped(Wrapping::Maybe),
            ("dyn", [value]) => value.clone(),
            ("_+_" | "distinct" | "sort" | "@sortBy" | "reverse" | "slice", _)
                if arguments.iter().flat_map(|it| &it.options).any(|it| self.is_list(it)) =>
            {
                let lists = &arguments[..if name == "_+_" { 2 } else { 1 }];
                Guess::list_of(Guess::any_of(lists.iter().map(|list| self.items(list))))
            }
            ("flatten", [list, depth @ ..]) => {
                let depth = match depth.first().map(|depth| self.constant(depth)) {
                    Some(Some(Value::Int(depth))) => depth.min(8),
                    _ => 1,
                };
                (0..depth).fold(list.clone(), |list, _| self.flatten(&list))
            }
            ("descendants", [root, key]) => self.descendants(root, key, terms[1]),
            ("resource.Get" | "resource.get", _) => self.lookup(&arguments, terms),
            ("resource.List" | "resource.list", _) => {
                let items = Guess::list_of(self.lookup(&arguments, terms));
                Possible::Map([(Some("items"), items)].into()).into()
            }
            _ => self.folded(name, &arguments),
        }
    }

    /// Computes the call if its arguments are constant, or would be were a field absent.
    pub(super) fn folded(&mut self, name: &str, arguments: &[Guess<'p>]) -> Guess<'p> {
        let compute = |value_of: &dyn Fn(&Guess<'p>) -> Option<Value<'p>>| {
            fold(name, &arguments.iter().map(value_of).collect::<Option<Vec<_>>>()?)
        };
        if let Some(value) = compute(&|argument| self.constant(argument)) {
            return Guess::constant(value);
        }
        let when_absent = compute(&|argument| self.constant(argument).or(argument.when_absent));
        let mut spots = arguments.iter().flat_map(Guess::spots);
        self.is_unsure |= name != "_+_" && spots.any(|spot| self.scene.known.contains_key(&spot));
        arguments
            .iter()
            .fold(Guess::unknown(), |all, argument| all.hanging_on(argument, when_absent))
    }

    fn descendants(&mut self, roots: &Guess<'p>, key: &Guess<'p>, term: Term<'p>) -> Guess<'p> {
        let Some(Value::String(key)) = self.constant(key) else { return Guess::unknown() };
        let mut roots = roots.clone();
        while roots.options.iter().any(|option| matches!(option, Possible::List(_))) {
            roots = Guess::any_of(roots.options.iter().map(|option| match option {
                Possible::List(items) => Guess::clone(items),
                other => other.clone().into(),
            }));
        }
        let atlas = &self.linter.atlas;
        let below = Vec::from_iter(roots.spots().flat_map(|root| {
            let places = [root.place].into_iter().chain(atlas.descendants(root.place));
            places.map(move |place| (Spot { place, ..root }, place != root.place))
        }));
        let named =
            below.iter().filter(|(spot, is_inside)| *is_inside && atlas[spot.place].name == key);
        let found = Vec::from_iter(named.map(|(spot, _)| *spot));
        let is_open = |spot: &Spot| matches!(atlas[spot.place].sort, Sort::Any | Sort::OpenStruct);
        let may_hold_more = below.iter().any(|(spot, _)| is_open(spot))
            || roots.options.iter().any(|it| matches!(it, Possible::Unknown | Possible::Map(_)));
        // It may be meant for a map's key, or for another team's CRD. Only a near miss is a slip.
        let slip = found.is_empty().then(|| {
            let names = below.iter().map(|(spot, _)| &*atlas[spot.place].name);
            did_you_mean(key, names.filter(|name| strsim::osa_distance(name, key) <= 2))
        });
        let remark = slip.flatten().map(|help| {
            let message = format!("no field below this one is named `{key}`");
            Remark::new(Check::UnknownField, key, message, help)
        });
        self.spend(below.len() / 8);
        if !below.is_empty() {
            self.doubt(&term.span(), key, remark);
        }
        let mut items = if may_hold_more { Guess::unknown() } else { Guess::default() };
        for spot in found {
            self.record(&term.span(), Event::Read(spot, Some(key)));
            items.options.push(Possible::At(spot));
        }
        Guess::list_of(items)
    }

    /// An object of the resource that the first two arguments name.
    fn lookup(&mut self, arguments: &[Guess<'p>], terms: &[Term<'p>]) -> Guess<'p> {
        let text = |index: usize| match arguments.get(index)?.options[..] {
            [Possible::Constant(value) | Possible::Parameter(value)] => value.as_str(),
            _ => None,
        };
        let (Some(api_version), Some(plural)) = (text(0), text(1)) else { return Guess::unknown() };
        match self.linter.find_one(api_version, plural, false) {
            Ok(Some(served)) => {
                let place = self.linter.atlas.of(&served, Endpoint::MAIN);
                return Possible::At(Spot { owner: Owner::Other, place }).into();
            }
            Ok(None) => {}
            Err(Miss(_, message, help)) => {
                let remark = Remark::new(Check::UnknownResource, plural, message, help);
                self.record(
                    &(terms[0].span().start..terms[1].span().end),
                    Event::DecodeError(remark),
                );
            }
        }
        Guess::unknown()
    }
}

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
