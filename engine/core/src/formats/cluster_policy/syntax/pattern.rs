//! Patterns and their anchors, and how the outcomes of their parts combine.

use celgate_cel::Path;
use celgate_types::Glob;
use serde_json::Value as Json;

use super::limits::check_depth;
use super::{Query, RuleError};
use crate::codegen::{Expr, FALSE, TRUE, matches_glob, name};
use crate::document::{Content, Node};

pub(crate) enum Pattern {
    Scalar(Query),
    /// The first applies to every element. Under `^(key)`, each needs an element that matches.
    List(Vec<Pattern>),
    /// In the order in which Kyverno tries them.
    Map(Vec<Member>),
}

pub(crate) struct Member {
    pub(crate) path: Path,
    pub(crate) anchor: Anchor,
    pub(crate) key: Query,
    /// Whether the key is a glob for labels or annotations.
    pub(crate) is_glob: bool,
    pub(crate) pattern: Pattern,
    /// The key as it is written, and its value if that is a scalar.
    pub(crate) text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchor {
    None,
    /// `(key)`.
    Conditional,
    /// `<(key)`.
    Global,
    /// `=(key)`.
    Equality,
    /// `X(key)`.
    Negation,
    /// `^(key)`.
    Existence,
}

/// A pattern passes, fails or skips. These are the conditions for that.
#[derive(Clone)]
pub(crate) struct PatternOutcome {
    /// Whether it passes or skips.
    pub(crate) holds: Expr,
    /// Whether it skips, given that it holds.
    pub(crate) skips: Expr,
}

impl Pattern {
    pub(super) fn read(node: &Node, path: &Path) -> Result<Pattern, RuleError> {
        match node.content {
            Content::Map(_) => Pattern::read_below(node, path, ["", ""]),
            _ => Err(RuleError::invalid(path, "must be a map")),
        }
    }

    /// `parents` are the two keys above `node`.
    /// The value of a conditional anchor in a patch.
    pub(crate) fn of_condition(value: &Query, path: &Path) -> Result<Pattern, RuleError> {
        match value {
            Query::Literal(json @ (Json::Object(_) | Json::Array(_))) => {
                Pattern::read_below(&Node::from(json.clone()), path, ["", ""])
            }
            scalar => Ok(Pattern::Scalar(scalar.clone())),
        }
    }

    fn read_below(node: &Node, path: &Path, parents: [&str; 2]) -> Result<Pattern, RuleError> {
        check_depth(path)?;
        let entries = match &node.content {
            Content::Map(entries) => entries,
            Content::List(items) => {
                let items = items.iter().enumerate();
                let items = items
                    .map(|(index, item)| Pattern::read_below(item, &path.index(index), ["", ""]));
                return items.collect::<Result<_, _>>().map(Pattern::List);
            }
            _ => return Query::of_value(node, path).map(Pattern::Scalar),
        };
        let mut sorted = Vec::from_iter(entries);
        sorted.sort_by_key(|entry| &entry.key);
        let mut members = Vec::new();
        for entry in sorted {
            let path = path.key(&entry.key);
            let (anchor, key) = split_anchor(&entry.key).ok_or_else(|| {
                RuleError::invalid(&path, "has the anchor `+( )`, which is for mutate rules")
            })?;
            let pattern = Pattern::read_below(&entry.value, &path, [parents[1], key])?;
            if anchor == Anchor::Existence && !matches!(pattern, Pattern::List(_)) {
                return Err(RuleError::invalid(
                    &path,
                    "must be a list, as its anchor `^( )` needs",
                ));
            }
            let text = match &pattern {
                Pattern::Scalar(value) => format!("{}: {}", entry.key, value.written()),
                _ => entry.key.clone(),
            };
            let key = Query::of_text(key, &path)?;
            let is_glob = matches!(parents, ["metadata", "labels" | "annotations"])
                && key.as_str().is_some_and(|key| !Glob::new(key).is_exact());
            members.push(Member { path, anchor, key, is_glob, pattern, text });
        }
        let mut members = Vec::from_iter((0_isize..).zip(members));
        members.sort_by_key(|(index, member)| match member.anchor {
            Anchor::Conditional => (0, *index),
            Anchor::Equality | Anchor::Negation | Anchor::Existence => (1, *index),
            _ if member.has_anchor() => (2, -index),
            _ => (3, *index),
        });
        Ok(Pattern::Map(members.into_iter().map(|(_, member)| member).collect()))
    }

    fn has_anchor(&self) -> bool {
        match self {
            Pattern::Scalar(_) => false,
            Pattern::List(items) => items.iter().any(Pattern::has_anchor),
            Pattern::Map(members) => members.iter().any(Member::has_anchor),
        }
    }
}

impl Member {
    fn has_anchor(&self) -> bool {
        self.anchor != Anchor::None || self.pattern.has_anchor()
    }
}

/// `None` for `+(key)`.
fn split_anchor(written: &str) -> Option<(Anchor, &str)> {
    let split = written.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
    Some(match split {
        Some(("", key)) => (Anchor::Conditional, key),
        Some(("<", key)) => (Anchor::Global, key),
        Some(("=", key)) => (Anchor::Equality, key),
        Some(("X", key)) => (Anchor::Negation, key),
        Some(("^", key)) => (Anchor::Existence, key),
        Some(("+", _)) => return None,
        _ => (Anchor::None, written),
    })
}

impl PatternOutcome {
    pub(crate) fn of(holds: Expr) -> PatternOutcome {
        PatternOutcome { holds, skips: FALSE }
    }

    pub(crate) fn passes(self) -> Expr {
        self.holds.and(!self.skips)
    }

    /// For a map's members, in order. The first that fails or skips decides, except that a skip
    /// under `=(key)` counts only if every other anchor beside it skips too.
    pub(crate) fn of_map(members: Vec<(Anchor, PatternOutcome)>) -> PatternOutcome {
        let is_joint =
            |anchor| matches!(anchor, Anchor::Equality | Anchor::Negation | Anchor::Existence);
        let has_conditional = members.iter().any(|(anchor, _)| *anchor == Anchor::Conditional);
        let steps =
            members.chunk_by(|left, right| is_joint(left.0) && is_joint(right.0)).map(|run| {
                let can_skip = if has_conditional && is_joint(run[0].0) { FALSE } else { TRUE };
                PatternOutcome {
                    holds: Expr::all(run.iter().map(|(_, it)| it.holds.clone())),
                    skips: can_skip.and(Expr::all(run.iter().map(|(_, it)| it.skips.clone()))),
                }
            });
        steps.rev().fold(PatternOutcome::of(TRUE), |rest, first| PatternOutcome {
            holds: first.holds.and(first.skips.clone().or(rest.holds)),
            skips: first.skips.or(rest.skips),
        })
    }

    /// For a member whose key is a glob. Kyverno tests one of the keys that match, chosen at random.
    /// This tests them all. `passes` is about the variable `value`.
    pub(crate) fn of_glob(
        member: &Member,
        map: &Expr,
        passes: Expr,
        passes_if_missing: Expr,
    ) -> PatternOutcome {
        let is_named = matches_glob(name("key"), member.key.as_str().unwrap_or_default());
        let one_is_named = map.clone().exists("key", is_named.clone());
        let one_has = |test: Expr| match is_named.clone().and(test) {
            test if test.reads("value") => {
                map.clone().method("exists", [name("key"), name("value"), test])
            }
            test => map.clone().exists("key", test),
        };
        let skipping = |skips| PatternOutcome { holds: TRUE, skips };
        match member.anchor {
            Anchor::None => {
                PatternOutcome::of(one_is_named.or(passes_if_missing).and(!one_has(!passes)))
            }
            Anchor::Equality | Anchor::Existence => PatternOutcome::of(!one_has(!passes)),
            Anchor::Negation => PatternOutcome::of(!one_is_named),
            Anchor::Conditional => skipping(!one_has(passes)),
            Anchor::Global => skipping(one_is_named.and(!one_has(passes))),
        }
    }

    /// For a list, whose elements each have this outcome in terms of `variable`. It skips if they
    /// all do, and an empty one passes.
    pub(crate) fn for_each(self, list: &Expr, variable: &str) -> PatternOutcome {
        let skips = match self.skips == FALSE {
            true => FALSE,
            false => {
                list.clone().exists(variable, TRUE).and(list.clone().for_all(variable, self.skips))
            }
        };
        PatternOutcome { holds: list.clone().for_all(variable, self.holds), skips }
    }

    /// For a member with an anchor, from the outcome of its value and whether it `is_present`.
    pub(crate) fn anchored(self, anchor: Anchor, is_present: Expr) -> PatternOutcome {
        match anchor {
            Anchor::None => self,
            Anchor::Equality | Anchor::Existence => PatternOutcome {
                holds: (!is_present.clone()).or(self.holds),
                skips: is_present.and(self.skips),
            },
            Anchor::Negation => PatternOutcome::of(!is_present),
            Anchor::Conditional => {
                PatternOutcome { holds: TRUE, skips: !is_present.and(self.passes()) }
            }
            Anchor::Global => PatternOutcome { holds: TRUE, skips: is_present.and(!self.passes()) },
        }
    }

    /// For `anyPattern`, which passes if one pattern does, and skips if all do.
    pub(crate) fn of_any(patterns: Vec<PatternOutcome>) -> PatternOutcome {
        let all_skip = Expr::all(patterns.iter().map(|it| it.holds.clone().and(it.skips.clone())));
        let one_passes = Expr::any(patterns.into_iter().map(PatternOutcome::passes));
        PatternOutcome { holds: one_passes.or(all_skip.clone()), skips: all_skip }
    }
}
