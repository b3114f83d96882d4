//! Conditions, and the bodies `pattern`, `anyPattern`, `deny` and `foreach`, with Kyverno's messages.

use celgate_cel::Path;

use super::context::with_bindings;
use super::query::Missing;
use super::{Scope, Translator, can_fail, check_size, dynamic, either};
use crate::codegen::{Expr, FALSE, NULL, TRUE, bind, call, concat, literal, name};
use crate::formats::cluster_policy::syntax::{
    Check, Condition, Conditions, ForEach, Pattern, PatternOutcome, Query, RuleError,
};

pub(crate) struct TranslatedCheck {
    /// Whether it does not fail.
    pub(crate) holds: Expr,
    /// Given that it holds, whether it passes rather than skips or finds nothing to judge.
    pub(crate) applies: Expr,
    /// Given that it fails, the message.
    pub(crate) message: Expr,
}

/// The list of a `foreach`, and the names of its loop's variables.
pub(super) struct Elements {
    pub(super) list: Expr,
    pub(super) index: String,
    pub(super) item: String,
    /// That inside the loop.
    pub(super) scope: Scope,
}

fn rule_name() -> Expr {
    name("ruleName")
}

impl Translator<'_> {
    /// A string that may end up in a message.
    pub(super) fn text(&mut self, text: &Query, scope: &Scope) -> Result<Expr, RuleError> {
        self.message_has_values |= text.as_str().is_none();
        self.value(text, scope)
    }

    pub(crate) fn conditions(
        &mut self,
        conditions: &Conditions,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let mut each = |all: &[Condition]| {
            all.iter().map(|it| self.condition(it, scope)).collect::<Result<Vec<_>, _>>()
        };
        let (any, all) =
            (conditions.any.as_deref().map(&mut each).transpose()?, each(&conditions.all)?);
        let any = any.map(|any| self.in_order(any, Expr::or).unwrap_or(FALSE));
        Ok(self.in_order(any.into_iter().chain(all).collect(), Expr::and).unwrap_or(TRUE))
    }

    /// Joins tests so that an error in one is the result. `&&` and `||` alone would let a later
    /// test overrule it.
    fn in_order(&mut self, tests: Vec<Expr>, join: fn(Expr, Expr) -> Expr) -> Option<Expr> {
        tests.into_iter().rev().reduce(|rest, first| {
            if !can_fail(&first) {
                return join(first, rest);
            }
            let local = self.local();
            let has_value = name(&local).equals(name(&local));
            bind(&local, first, has_value.then(join(name(&local), rest), FALSE))
        })
    }

    fn condition(&mut self, condition: &Condition, scope: &Scope) -> Result<Expr, RuleError> {
        let key = self.value(&condition.key, &scope.at(&condition.path.key("key")))?;
        let value = self.value(&condition.value, &scope.at(&condition.path.key("value")))?;
        Ok(condition.operator.to_call(key, value).mapped(&condition.path, &condition.text))
    }

    /// `message` is the rule's, and is translated here since it may read a foreach's element.
    pub(crate) fn check(
        &mut self,
        check: &Check,
        message: &(Query, Path),
        scope: &Scope,
    ) -> Result<TranslatedCheck, RuleError> {
        let mut text = || self.text(&message.0, &scope.at(&message.1));
        match check {
            Check::Pattern(pattern) => {
                let text = text()?;
                self.patterns(std::slice::from_ref(pattern), false, text, scope)
            }
            Check::AnyPattern(patterns) => {
                let text = text()?;
                self.patterns(patterns, true, text, scope)
            }
            Check::Deny(conditions) => {
                let text = text()?;
                let holds = !self.conditions(conditions, scope)?;
                Ok(TranslatedCheck {
                    holds,
                    applies: TRUE,
                    message: self.deny_message(conditions, text, scope)?,
                })
            }
            Check::ForEach(loops) => {
                let loops = loops
                    .iter()
                    .map(|it| self.for_each(it, message, scope))
                    .collect::<Result<Vec<_>, _>>()?;
                let holds = Expr::all(loops.iter().map(|it| it.holds.clone()));
                let applies = Expr::any(loops.iter().map(|it| it.applies.clone()));
                let mut last_first = loops.into_iter().rev();
                let last = last_first.next().map_or(literal(""), |it| it.message);
                let first_failure =
                    last_first.fold(last, |rest, it| it.holds.then(rest, it.message));
                Ok(TranslatedCheck {
                    holds,
                    applies,
                    message: concat([literal("validation failure: "), first_failure]),
                })
            }
        }
    }

    fn patterns(
        &mut self,
        patterns: &[Pattern],
        is_any: bool,
        text: Expr,
        scope: &Scope,
    ) -> Result<TranslatedCheck, RuleError> {
        let root = scope.element.clone().unwrap_or(name("object"));
        let root_path = if scope.element.is_some() { literal("/") } else { name("objectPath") };
        let (mut outcomes, mut failures) = (Vec::new(), Vec::new());
        for (index, pattern) in patterns.iter().enumerate() {
            let translated = self.pattern(pattern, &root, scope)?;
            let number = if is_any { format!("[{index}]") } else { String::new() };
            let start = literal(format!("{number} failed at path "));
            let failure = concat([
                literal(" rule "),
                rule_name(),
                start,
                root_path.clone(),
                translated.failed_at,
            ]);
            failures.push(if is_any {
                translated.outcome.holds.clone().then(literal(""), failure)
            } else {
                failure
            });
            outcomes.push(translated.outcome);
        }
        let outcome =
            if is_any { PatternOutcome::of_any(outcomes) } else { outcomes.swap_remove(0) };
        let sentence = match text.as_str() {
            Some("") => text,
            Some(text) => literal(format!(" {}.", text.strip_suffix('.').unwrap_or(text))),
            None => self.with(text, |text| {
                let stop =
                    text.clone().method("endsWith", [literal(".")]).then(literal(""), literal("."));
                concat([literal(" "), text, stop])
            }),
        };
        let message = concat([literal("validation error:"), sentence].into_iter().chain(failures));
        Ok(TranslatedCheck { holds: outcome.holds, applies: !outcome.skips, message })
    }

    /// The rule's message, then that of the first true condition of `any`, then those of `all`.
    fn deny_message(
        &mut self,
        conditions: &Conditions,
        text: Expr,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let mut of_any = literal("");
        for condition in conditions.any.iter().flatten().rev() {
            let message = self.text(&condition.message, &scope.at(&condition.path))?;
            of_any = self.condition(condition, scope)?.then(message, of_any);
        }
        let mut parts = vec![text, of_any];
        for condition in &conditions.all {
            parts.push(self.text(&condition.message, &scope.at(&condition.path))?);
        }
        parts.retain(|part| part.as_str() != Some(""));
        let default = concat([literal("validation error: rule "), rule_name(), literal(" failed")]);
        Ok(match parts.iter().map(Expr::as_str).collect::<Option<Vec<_>>>() {
            Some(texts) if texts.is_empty() => default,
            Some(texts) => literal(texts.join("; ")),
            None => {
                let given = Expr::List(parts).each(
                    "filter",
                    "part",
                    name("part").binary("!=", literal("")),
                );
                let joined = given.method("join", [literal("; ")]);
                self.with(joined, |joined| {
                    either(joined.clone().equals(literal("")), default, joined)
                })
            }
        })
    }

    /// For the item of a `foreach` at `path`. A list that is missing has no elements.
    pub(super) fn loop_over(
        &mut self,
        list: &Query,
        text: &str,
        path: &Path,
        outer: &Scope,
    ) -> Result<Elements, RuleError> {
        let list_path = path.key("list");
        let list = self.bare(list, Missing::Null, &outer.at(&list_path))?;
        let list = call("kyverno.toList", [self.or_else(list, NULL).mapped(&list_path, text)]);
        let [index, item] = [self.local(), self.local()];
        let mut scope = Scope { depth: outer.depth + 1, ..outer.at(path) };
        for suffix in [String::new(), outer.depth.to_string()] {
            scope.names.push((format!("element{suffix}"), name(&item)));
            scope.names.push((format!("elementIndex{suffix}"), dynamic(name(&index))));
        }
        Ok(Elements { list, index, item, scope })
    }

    fn for_each(
        &mut self,
        each: &ForEach,
        message: &(Query, Path),
        outer: &Scope,
    ) -> Result<TranslatedCheck, RuleError> {
        let Elements { list, index, item, mut scope } =
            self.loop_over(&each.list, &each.list_text, &each.path, outer)?;
        let target = self.local();
        let mut bindings = self.element_context(&each.context, &mut scope)?;
        if each.has_element_scope {
            let otherwise = outer.element.clone().unwrap_or(name("object"));
            bindings.push((
                target.clone(),
                either(call("kyverno.isMap", [name(&item)]), name(&item), otherwise),
            ));
            scope.element = Some(name(&target));
        }
        let preconditions = self.conditions(&each.preconditions, &scope)?;
        let is_judged = name(&item).binary("!=", NULL).and(self.or_else(preconditions, FALSE));
        let check = self.check(&each.check, message, &scope)?;
        // With `?:` rather than `&&`, only the fields that the check reads are blamed.
        let for_judged = |test: Expr, otherwise| {
            with_bindings(&bindings, is_judged.clone().then(test, otherwise))
        };
        let over_list = |method, bodies: Vec<Expr>| {
            list.clone().method(method, [vec![name(&index), name(&item)], bodies].concat())
        };
        let holds = check_size(for_judged(check.holds, TRUE), &each.path)?;
        let messages = over_list(
            "transformList",
            vec![!holds.clone(), with_bindings(&bindings, check.message)],
        );
        Ok(TranslatedCheck {
            holds: over_list("all", vec![holds]),
            applies: over_list("exists", vec![for_judged(check.applies, FALSE)]),
            message: messages.select(literal(0), false),
        })
    }
}
