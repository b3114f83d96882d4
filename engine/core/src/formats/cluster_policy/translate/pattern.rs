//! Patterns as CEL.

use super::{Scope, Translator, check_nodes, check_size, dynamic};
use crate::codegen::{Expr, FALSE, NULL, TRUE, call, concat, literal, name};
use crate::formats::cluster_policy::syntax::{Anchor, Member, Pattern, PatternOutcome, RuleError};

pub(super) struct TranslatedPattern {
    pub(super) outcome: PatternOutcome,
    /// Given that it fails, where it does so first, as in `containers/0/image/`.
    pub(super) failed_at: Expr,
}

/// The value at `place`, or null if that is an optional with none.
fn value_at(place: &Expr) -> Expr {
    if place.is_optional_chain() { place.clone().or_value(NULL) } else { place.clone() }
}

impl TranslatedPattern {
    fn at_own_place(outcome: PatternOutcome) -> TranslatedPattern {
        TranslatedPattern { outcome, failed_at: literal("") }
    }

    /// A value of another shape fails where it stands.
    fn if_shaped(self, has_shape: Expr) -> TranslatedPattern {
        let holds = has_shape.clone().and(self.outcome.holds);
        let failed_at = has_shape.then(self.failed_at, literal(""));
        TranslatedPattern { outcome: PatternOutcome { holds, ..self.outcome }, failed_at }
    }
}

impl Translator<'_> {
    /// `place` is a value, or a chain of optional fields.
    pub(super) fn pattern(
        &mut self,
        pattern: &Pattern,
        place: &Expr,
        scope: &Scope,
    ) -> Result<TranslatedPattern, RuleError> {
        let value = value_at(place);
        let translated = match pattern {
            Pattern::Scalar(wanted) => {
                let wanted = self.value(
                    wanted,
                    &Scope { pattern_value: Some(value.clone()), ..scope.clone() },
                )?;
                TranslatedPattern::at_own_place(PatternOutcome::of(call(
                    "kyverno.matches",
                    [value, wanted],
                )))
            }
            Pattern::List(items) => {
                let each = match items.first() {
                    None => TranslatedPattern::at_own_place(PatternOutcome::of(FALSE)),
                    Some(scalar @ Pattern::Scalar(_)) => self.pattern(scalar, place, scope)?,
                    Some(first) => self.elements(first, &value, scope)?,
                };
                each.if_shaped(call("kyverno.isList", [value]))
            }
            Pattern::Map(members) => {
                let (mut outcomes, mut paths, mut nodes) = (Vec::new(), Vec::new(), 0);
                for member in members {
                    let TranslatedPattern { outcome, failed_at } =
                        self.member(member, place, &scope.at(&member.path))?;
                    // Joining the members takes quadratic time, so too many are refused first.
                    nodes += outcome.holds.size().max(outcome.skips.size());
                    check_nodes(nodes, &scope.path)?;
                    paths.extend(
                        (outcome.holds != TRUE).then(|| (outcome.holds.clone(), failed_at)),
                    );
                    let holds = outcome.holds.mapped(&member.path, &member.text);
                    let skips =
                        outcome.skips.mapped(&member.path, format!("skipped by {}", member.text));
                    outcomes.push((member.anchor, PatternOutcome { holds, skips }));
                }
                let last = paths.pop().map_or(literal(""), |(_, path)| path);
                let failed_at =
                    paths.into_iter().rfold(last, |rest, (holds, path)| holds.then(rest, path));
                let all =
                    TranslatedPattern { outcome: PatternOutcome::of_map(outcomes), failed_at };
                // The object itself is always a map.
                if *place == name("object") {
                    all
                } else {
                    all.if_shaped(call("kyverno.isMap", [value]))
                }
            }
        };
        let PatternOutcome { holds, skips } = translated.outcome;
        let outcome = PatternOutcome {
            holds: check_size(holds, &scope.path)?,
            skips: check_size(skips, &scope.path)?,
        };
        Ok(TranslatedPattern { outcome, ..translated })
    }

    fn elements(
        &mut self,
        pattern: &Pattern,
        list: &Expr,
        scope: &Scope,
    ) -> Result<TranslatedPattern, RuleError> {
        let [index, item] = [self.local(), self.local()];
        let TranslatedPattern { outcome, failed_at } =
            self.pattern(pattern, &name(&item), scope)?;
        let path = concat([call("string", [name(&index)]), literal("/"), failed_at]);
        let paths = list
            .clone()
            .method("transformList", [name(index), name(&item), !outcome.holds.clone(), path]);
        Ok(TranslatedPattern {
            outcome: outcome.for_each(list, &item),
            failed_at: paths.select(literal(0), false),
        })
    }

    fn member(
        &mut self,
        member: &Member,
        map: &Expr,
        scope: &Scope,
    ) -> Result<TranslatedPattern, RuleError> {
        let key = self.text(&member.key, scope)?;
        let place = map.clone().select(key.clone(), true).mapped(&member.path, "");
        let is_present = place.clone().method("hasValue", []);
        let TranslatedPattern { outcome, failed_at } = match (member.anchor, &member.pattern) {
            _ if member.is_glob => {
                let passes = self.pattern(&member.pattern, &name("value"), scope)?.outcome.passes();
                let if_missing =
                    self.pattern(&member.pattern, &dynamic(NULL), scope)?.outcome.passes();
                let outcome = PatternOutcome::of_glob(member, &value_at(map), passes, if_missing);
                return Ok(TranslatedPattern { outcome, failed_at: concat([key, literal("/")]) });
            }
            (Anchor::Negation, _) => TranslatedPattern::at_own_place(PatternOutcome::of(FALSE)),
            (Anchor::Existence, Pattern::List(patterns)) => {
                let item = self.local();
                let mut holds = call("kyverno.isList", [value_at(&place)]);
                for pattern in patterns {
                    let passes = self.pattern(pattern, &name(&item), scope)?.outcome.passes();
                    holds = holds.and(value_at(&place).exists(&item, passes));
                }
                TranslatedPattern::at_own_place(PatternOutcome::of(holds))
            }
            (_, pattern) => self.pattern(pattern, &place, scope)?,
        };
        Ok(TranslatedPattern {
            outcome: outcome.anchored(member.anchor, is_present),
            failed_at: concat([key, literal("/"), failed_at]),
        })
    }
}
