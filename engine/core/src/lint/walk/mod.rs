//! Runs an expression on places instead of values, in one scene.

mod access;
mod calls;
mod collections;
mod compare;

use std::ops::Range;
use std::rc::Rc;

use celgate_cel::Value;
use celgate_cel::view::{Form, Term};

use super::guess::{Facts, Guess, Owner, Possible, Spot, Wrapping};
use super::scene::Scene;
use super::trail::{Entry, Event, Site, Trail, Written};
use super::{Linter, Remark};
use crate::policy::{AbsentObject, Params, Policy, global};
use crate::schema::{Endpoint, PlaceId};

/// A variable's value and events.
type Walked<'p> = (Guess<'p>, Vec<Entry<'p>>);

pub(super) struct Walk<'w, 'e, 'p> {
    linter: &'w mut Linter<'e>,
    scene: &'w Scene<'p>,
    policy: &'p Policy,
    variables: &'p [Written<'p>],
    walked: Vec<Option<Rc<Walked<'p>>>>,
    locals: Vec<Guess<'p>>,
    current: Option<&'p Written<'p>>,
    /// The work that is left for this policy. Without any, all is unknown.
    fuel: &'w mut usize,
    pub(super) trail: Trail<'p>,
    /// Whether it met a test of the kind or the operation that it could not decide.
    pub(super) is_unsure: bool,
}

impl<'w, 'e, 'p> Walk<'w, 'e, 'p> {
    pub(super) fn new(
        linter: &'w mut Linter<'e>,
        scene: &'w Scene<'p>,
        policy: &'p Policy,
        variables: &'p [Written<'p>],
        fuel: &'w mut usize,
    ) -> Self {
        let (walked, locals, trail) = (vec![None; variables.len()], Vec::new(), Trail::default());
        let (current, is_unsure) = (None, false);
        Walk { linter, scene, policy, variables, walked, locals, current, fuel, trail, is_unsure }
    }

    pub(super) fn expression(&mut self, written: &'p Written<'p>) -> Guess<'p> {
        let outer = (self.current.replace(written), std::mem::take(&mut self.locals));
        let guess = self.term(Term::of(written.program));
        (self.current, self.locals) = outer;
        guess
    }

    /// Several expressions, of which one that is false outweighs errors in the others.
    pub(super) fn all(&mut self, expressions: &'p [Written<'p>]) -> Guess<'p> {
        self.logic(false, expressions.iter(), Walk::expression)
    }

    fn term(&mut self, term: Term<'p>) -> Guess<'p> {
        if *self.fuel == 0 {
            return Guess::unknown();
        }
        let guess = term.visit(|form| match form {
            Form::Constant(value) => Guess::constant(value),
            Form::Global(index) => self.global(index),
            Form::Variable(index) => self.variable(index),
            Form::Local(slot) => self.locals.get(slot).cloned().unwrap_or_else(Guess::unknown),
            Form::Access(access) => self.access(term, &access),
            Form::Call(name, arguments) => self.call(term, name, &arguments),
            Form::Logic(decided_by, terms) => self.logic(decided_by, terms.into_iter(), Walk::term),
            Form::Conditional(operands) => self.conditional(operands),
            Form::Fallback(unwrap, operands) => self.fallback(unwrap, operands),
            Form::List(members) => self.list(&members),
            Form::Map(entries) => self.map(&entries),
            Form::Loop(each) => self.each(&each),
            Form::Bind(slot, [value, body]) => {
                let value = self.term(value);
                self.set_local(slot, value);
                self.term(body)
            }
            Form::Unresolved => Guess::unknown(),
        });
        self.spend(guess.cost());
        guess
    }

    fn global(&mut self, index: usize) -> Guess<'p> {
        let (owner, root) = match (index, &self.policy.params) {
            (global::OBJECT, _) => (Owner::Object, self.scene.object),
            (global::OLD_OBJECT, _) => (Owner::OldObject, self.scene.object),
            (global::REQUEST, _) => (Owner::Request, Some(self.linter.atlas.request())),
            (global::NAMESPACE_OBJECT, _) => (Owner::Namespace, self.linter.namespace()),
            (global::PARAMS, Params::Inline(params)) => {
                return Possible::Parameter(params.value()).into();
            }
            (global::PARAMS, Params::OfKind { api_version, kind }) => {
                let served = self.linter.find_one(api_version, kind, true).ok().flatten();
                (Owner::Other, served.map(|served| self.linter.atlas.of(&served, Endpoint::MAIN)))
            }
            _ => (Owner::Other, None),
        };
        match root {
            _ if !self.scene.has(owner) => Possible::NoObject(owner).into(),
            Some(place) => Possible::At(Spot { owner, place }).into(),
            None => Guess::unknown(),
        }
    }

    /// Its events count at each use, since each may have guards of its own.
    fn variable(&mut self, index: usize) -> Guess<'p> {
        let Some(written) = self.variables.get(index) else { return Guess::unknown() };
        let walked = self.walked[index].clone().unwrap_or_else(|| {
            let mark = self.trail.mark();
            let guess = self.expression(written);
            Rc::new((guess, self.trail.take(mark)))
        });
        self.spend(walked.1.len());
        self.trail.0.extend_from_slice(&walked.1);
        self.walked[index].insert(walked).0.clone()
    }

    /// In CEL a term that decides outweighs errors on either side, so each guards all the others.
    fn logic<T>(
        &mut self,
        decided_by: bool,
        terms: impl Iterator<Item = T>,
        walk: fn(&mut Self, T) -> Guess<'p>,
    ) -> Guess<'p> {
        let (mark, mut is_open) = (self.trail.mark(), false);
        let (mut if_undecided, mut if_decided) = (Facts::new(), None::<Facts<'p>>);
        for term in terms {
            let own = self.trail.mark();
            let mut guess = walk(self, term);
            match self.truth(&guess) {
                Some(truth) if truth == decided_by => {
                    self.trail.0.drain(mark..own);
                    return Guess::truth(Some(decided_by));
                }
                Some(_) => {}
                None => {
                    let implied = &guess.implies[usize::from(decided_by)];
                    if_decided =
                        Some(if_decided.map_or(implied.clone(), |so_far| &so_far & implied));
                    is_open = true;
                }
            }
            if_undecided.append(&mut guess.implies[usize::from(!decided_by)]);
        }
        self.guard(mark, &if_undecided);
        let mut guess = Guess::truth((!is_open).then_some(!decided_by));
        guess.implies[usize::from(decided_by)] = if_decided.unwrap_or_default();
        guess.implies[usize::from(!decided_by)] = if_undecided;
        guess
    }

    fn conditional(&mut self, [condition, then, otherwise]: [Term<'p>; 3]) -> Guess<'p> {
        let condition = self.term(condition);
        let mut branches = Vec::new();
        for (taken, branch) in [(true, then), (false, otherwise)] {
            if self.truth(&condition) != Some(!taken) {
                let (mark, facts) = (self.trail.mark(), &condition.implies[usize::from(taken)]);
                let mut guess = self.term(branch);
                self.guard(mark, facts);
                guess.given.extend(facts);
                guess.implies.iter_mut().for_each(|implied| implied.extend(facts));
                branches.push((taken, guess));
            }
        }
        if branches.len() == 1 {
            return branches.swap_remove(0).1;
        }
        let mut guess = Guess::any_of(branches.iter().map(|(_, branch)| branch.clone()));
        for result in [false, true] {
            let able = branches.iter().filter(|(_, branch)| self.truth(branch) != Some(!result));
            let implied = able.map(|(_, branch)| branch.implies[usize::from(result)].clone());
            guess.implies[usize::from(result)] =
                implied.reduce(|left, right| &left & &right).unwrap_or_default();
        }
        // As in `has(x.list) ? x.list : []`.
        let when_absent = branches.iter().find(|(taken, _)| {
            matches!(condition.when_absent, Some(Value::Bool(absent)) if absent == *taken)
        });
        guess.hanging_on(&condition, when_absent.and_then(|(_, branch)| self.constant(branch)))
    }

    fn fallback(&mut self, unwrap: bool, [optional, fallback]: [Term<'p>; 2]) -> Guess<'p> {
        let (mut guess, fallback) = (self.term(optional), self.term(fallback));
        if guess.wrapping != Wrapping::Maybe {
            let wrapping = if unwrap { Wrapping::Plain } else { guess.wrapping };
            return guess.wrapped(wrapping);
        }
        guess.join(&fallback);
        let wrapping = if unwrap { Wrapping::Plain } else { fallback.wrapping };
        guess.hanging_on(&fallback, self.constant(&fallback)).wrapped(wrapping)
    }

    /// Its value, if that is the same throughout the scene.
    fn constant(&self, guess: &Guess<'p>) -> Option<Value<'p>> {
        match guess.options[..] {
            _ if guess.wrapping != Wrapping::Plain => None,
            [Possible::Constant(value)] => Some(value),
            [Possible::At(spot)] => self.scene.known.get(&spot).copied().map(Value::String),
            [Possible::NoObject(Owner::Object | Owner::OldObject)]
                if self.policy.dialect.absent_object == AbsentObject::EmptyMap =>
            {
                Some(Value::Map(celgate_cel::Map::default()))
            }
            [Possible::NoObject(_)] => Some(Value::Null),
            _ => None,
        }
    }

    pub(super) fn truth(&self, guess: &Guess<'p>) -> Option<bool> {
        match self.constant(guess)? {
            Value::Bool(truth) => Some(truth),
            _ => None,
        }
    }

    fn set_local(&mut self, slot: usize, value: Guess<'p>) {
        self.locals.resize_with(slot, Guess::unknown);
        self.locals.push(value);
    }

    fn guard(&mut self, mark: usize, facts: &Facts<'p>) {
        self.spend((self.trail.mark() - mark) / 8);
        self.trail.guard(mark, facts);
    }

    fn spend(&mut self, work: usize) {
        *self.fuel = self.fuel.saturating_sub(work);
    }

    fn record(&mut self, span: &Range<usize>, event: Event<'p>) {
        self.spend(8);
        if let Some(written) = self.current.filter(|_| *self.fuel > 0) {
            self.trail.0.push(Rc::new((Site { written, span: span.clone() }, event)));
        }
    }

    /// Raises the doubt, unless there is none, which clears it for every other scene too.
    fn doubt(&mut self, span: &Range<usize>, subject: &'p str, doubt: Option<Remark>) {
        self.record(span, doubt.map_or(Event::Cleared(subject), Event::Doubt));
    }

    /// Such as "`spec.os` in Pod".
    fn describe(&self, place: PlaceId) -> String {
        let atlas = &self.linter.atlas;
        match (atlas.path(place), &atlas[atlas.root(place)].name) {
            (path, kind) if path.is_empty() => kind.clone(),
            (path, kind) => format!("`{path}` in {kind}"),
        }
    }
}
