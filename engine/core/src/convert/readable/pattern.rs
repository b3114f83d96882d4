//! Patterns.

use celgate_cel::internal::{Comparison, Term as PatternTerm, TextPattern};
use serde_json::{Value as Json, json};

use super::query::{BRACED, joined};
use super::sequence::singular;
use super::value::{Value, Wildcards};
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, TRUE, call, literal, matches_any_glob, name};
use crate::formats::cluster_policy::syntax::{
    Anchor, Member, Pattern, PatternOutcome, Query, RuleError,
};

/// Stands for a variable while a pattern's text is parsed.
const PLACEHOLDER: char = '\u{0}';

impl Converter<'_> {
    /// A value that is missing passes if it `may_be_missing`, and otherwise fails.
    pub(super) fn pattern(
        &mut self,
        pattern: &Pattern,
        value: &Value,
        may_be_missing: bool,
        scope: &Scope<'_>,
    ) -> Result<PatternOutcome, RuleError> {
        if value.guard == FALSE {
            return Ok(PatternOutcome::of(literal(may_be_missing)));
        }
        // Where an empty value has the same outcome, no test for presence is needed.
        let is_like_empty = match pattern {
            Pattern::Scalar(wanted) => {
                return self.scalar(wanted, value, may_be_missing, scope).map(PatternOutcome::of);
            }
            Pattern::List(items) => may_be_missing && !items.is_empty(),
            Pattern::Map(members) => {
                let empty =
                    self.members_of(members, &Value { guard: FALSE, ..value.clone() }, scope)?;
                empty.holds == literal(may_be_missing) && (!may_be_missing || empty.skips == FALSE)
            }
        };
        let inside = if is_like_empty { value.clone() } else { value.required() };
        let outcome = match pattern {
            Pattern::Map(members) => self.members_of(members, &inside, scope)?,
            Pattern::List(items) if let Some(first) = items.first() => {
                let (list, variable, item) = self.each(&inside);
                self.pattern(first, &item, false, scope)?.for_each(&list, &variable)
            }
            _ => PatternOutcome::of(FALSE),
        };
        Ok(match (is_like_empty, may_be_missing) {
            (true, _) => outcome,
            (false, true) => outcome.anchored(Anchor::Equality, value.is_present()),
            (false, false) => {
                PatternOutcome { holds: value.is_present().and(outcome.holds), ..outcome }
            }
        })
    }

    /// The list to loop over, the loop's variable, and an element.
    fn each(&mut self, list: &Value) -> (Expr, String, Value) {
        let variable = self.local(&singular(&list.hint));
        let item = list.derived(name(&variable), list.shape.element());
        (list.or_value(literal(json!([]))), variable, item)
    }

    fn members_of(
        &mut self,
        members: &[Member],
        map: &Value,
        scope: &Scope<'_>,
    ) -> Result<PatternOutcome, RuleError> {
        let outcomes =
            members.iter().map(|it| Ok((it.anchor, self.member(it, map, &scope.at(&it.path))?)));
        outcomes.collect::<Result<_, _>>().map(PatternOutcome::of_map)
    }

    fn member(
        &mut self,
        member: &Member,
        map: &Value,
        scope: &Scope<'_>,
    ) -> Result<PatternOutcome, RuleError> {
        let key = self.evaluate(&member.key, &BRACED, scope)?.text();
        let is_nullable = key.as_str().is_some_and(|key| map.shape.has_nullable(self.schemas, key));
        if is_nullable && member.anchor != Anchor::None {
            self.output
                .note("To an anchor, a field that is null is missing. To Kyverno it was there.");
        }
        let value = map.field(self.schemas, key, true);
        let matches_null = matches!(&member.pattern, Pattern::Scalar(Query::Literal(it)) if self.constants.matches((), it));
        if member.is_glob {
            if member.anchor != Anchor::Negation {
                self.output.note("A key with a wildcard stands for every key that matches. Kyverno tested one of them.");
            }
            let passes = self
                .pattern(&member.pattern, &value.derived(name("value"), Shape::Text), false, scope)?
                .passes();
            let outcome = PatternOutcome::of_glob(
                member,
                &map.or_value(literal(json!({}))),
                passes,
                literal(matches_null),
            );
            let if_empty = |test: Expr| {
                test.rewrite(&mut |part| match part {
                    Expr::Method(range, quantifier @ ("all" | "exists"), _)
                        if *range == literal(json!({})) =>
                    {
                        literal(quantifier == "all")
                    }
                    other => other,
                })
            };
            return Ok(PatternOutcome {
                holds: if_empty(outcome.holds),
                skips: if_empty(outcome.skips),
            });
        }
        let mut with =
            |may_be_missing| self.pattern(&member.pattern, &value, may_be_missing, scope);
        Ok(match (member.anchor, &member.pattern) {
            (Anchor::None, _) => with(matches_null)?,
            (Anchor::Equality, _) => with(true)?,
            (Anchor::Negation, _) => PatternOutcome::of(!value.is_present()),
            (Anchor::Conditional, _) => {
                PatternOutcome { holds: TRUE, skips: !with(false)?.passes() }
            }
            (Anchor::Global, _) => PatternOutcome { holds: TRUE, skips: !with(true)?.passes() },
            (Anchor::Existence, pattern) => {
                let (list, variable, item) = self.each(&value.required());
                let patterns =
                    if let Pattern::List(patterns) = pattern { &patterns[..] } else { &[] };
                let found = patterns.iter().map(|it| {
                    Ok(list
                        .clone()
                        .exists(&variable, self.pattern(it, &item, false, scope)?.passes()))
                });
                PatternOutcome::of(Expr::all(found.collect::<Result<Vec<_>, _>>()?))
                    .anchored(Anchor::Existence, value.is_present())
            }
        })
    }

    fn scalar(
        &mut self,
        wanted: &Query,
        value: &Value,
        if_missing: bool,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        if wanted.as_str() == Some("*") {
            return Ok(value.test(if_missing, None, |_| TRUE));
        } else if let Shape::List(_) = value.shape {
            let (list, variable, item) =
                self.each(&if if_missing { value.clone() } else { value.required() });
            let all_match = list.for_all(&variable, self.scalar(wanted, &item, false, scope)?);
            return Ok(if if_missing { all_match } else { value.is_present().and(all_match) });
        }
        let Query::Literal(wanted) = wanted else {
            let test = self.computed(wanted, &value.required(), scope)?;
            return Ok(value.test(if_missing, None, |_| test));
        };
        let constants = self.constants;
        if value.shape == Shape::Bool {
            return Ok(value.test_bool(
                constants.matches(true, wanted),
                constants.matches(false, wanted),
                if_missing,
            ));
        }
        let zero = value.zero().or_else(|| match wanted {
            Json::Bool(wanted) => Some(json!(*wanted == if_missing)),
            Json::String(_) => Some(json!("")).filter(|_| value.shape == Shape::Unknown),
            _ => None,
        });
        // An empty string is no duration, which is an error here.
        let zero = zero.filter(|_| {
            !self
                .constant_test(wanted, &value.required())
                .contains(&|it| matches!(it, Expr::Call("duration", _)))
        });
        let default = zero.map(|zero| (zero.clone(), constants.matches(zero, wanted)));
        Ok(value.test(if_missing, default, |value| self.constant_test(wanted, value)))
    }

    fn constant_test(&mut self, wanted: &Json, value: &Value) -> Expr {
        match (wanted, &value.shape) {
            (_, shape) if shape.is_map() => FALSE,
            (Json::Null, Shape::Unknown) => {
                !call("optional.ofNonZeroValue", [value.expr.clone()]).method("hasValue", [])
            }
            (Json::Null, _) => {
                value.zero().map_or(FALSE, |zero| value.expr.clone().equals(literal(zero)))
            }
            (Json::Bool(_), Shape::Unknown) | (Json::Number(_), Shape::Number) => {
                value.expr.clone().equals(literal(wanted.clone()))
            }
            (Json::Bool(_), _) => FALSE,
            (Json::String(text), _) => {
                let (mut globs, mut others) = (Vec::new(), Vec::new());
                for terms in TextPattern::parse(text).alternatives {
                    match &terms[..] {
                        [PatternTerm::Compare(Comparison::Equal, it)]
                            if value.shape == Shape::Text
                                && !it.is_quantity
                                && it.duration.is_none() =>
                        {
                            globs.push(it.text.clone());
                        }
                        _ => others.push(Expr::all(
                            terms.iter().map(|term| self.matches_term(value, term)),
                        )),
                    }
                }
                matches_any_glob(value.expr.clone(), &globs).or(Expr::any(others))
            }
            _ => value.text().equals(literal(wanted.to_string())),
        }
    }

    /// A pattern with variables. Its operators are those that are written in it.
    fn computed(
        &mut self,
        wanted: &Query,
        value: &Value,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let scope = &Scope { pattern_value: Some(value.clone()), ..scope.clone() };
        let parts =
            if let Query::Text(parts) = wanted { &parts[..] } else { std::slice::from_ref(wanted) };
        let text = String::from_iter(
            parts.iter().map(|part| part.as_str().map_or(PLACEHOLDER.to_string(), str::to_owned)),
        );
        let variables = parts
            .iter()
            .filter(|it| it.as_str().is_none())
            .map(|it| self.evaluate(it, &BRACED, scope));
        let variables = variables.collect::<Result<Vec<_>, _>>()?;
        if variables.iter().any(|it| it.shape.is_map() || matches!(it.shape, Shape::List(_))) {
            return scope.refuse("a variable supplies a whole pattern");
        } else if let Some(constants) =
            variables.iter().map(|it| it.as_literal()).collect::<Option<Vec<_>>>()
        {
            let pieces = text.split(PLACEHOLDER).map(|it| Value::constant(it.into()));
            let filled = pieces
                .zip(variables.iter().cloned().chain([Value::constant("".into())]))
                .flat_map(|(text, value)| [text, value]);
            let whole = joined(&Vec::from_iter(filled))
                .expr
                .as_literal()
                .cloned()
                .filter(|_| parts.len() > 1);
            return Ok(self.constant_test(&whole.unwrap_or(constants[0].clone()), value));
        } else if variables.iter().any(|it| it.wildcards == Wildcards::Intended) {
            self.output.note("A variable in a pattern is a glob. Kyverno also read `|`, `&`, `!`, `<` and `>` in its value.");
        }
        let mut variables = variables.into_iter();
        let mut alternatives = Vec::new();
        for terms in TextPattern::parse(&text).alternatives {
            let mut tests = Vec::new();
            for term in &terms {
                let PatternTerm::Compare(comparison, operand) = term else {
                    return scope.refuse("it has both a range and a variable");
                };
                let mut pieces = Vec::new();
                for (index, piece) in operand.text.split(PLACEHOLDER).enumerate() {
                    pieces.extend((index > 0).then(|| variables.next()).flatten());
                    pieces.extend((!piece.is_empty()).then(|| Value::constant(piece.into())));
                }
                let operand =
                    if let [only] = &pieces[..] { only.required() } else { joined(&pieces) };
                tests.push(match comparison {
                    _ if operand.as_literal().is_some() => self.matches_term(value, term),
                    Comparison::Equal => self.equals(value, &operand, false, scope)?,
                    Comparison::NotEqual => !self.equals(value, &operand, true, scope)?,
                    _ => self.order(value, comparison.symbol(), &operand),
                });
            }
            alternatives.push(Expr::all(tests));
        }
        Ok(Expr::any(alternatives))
    }
}
