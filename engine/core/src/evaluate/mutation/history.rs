//! The object before and after each policy that changed it, from which follows who wrote a field.

use celgate_cel::{Arena, Path, REDACTED, Segment, Value};

use crate::apiserver::AddedDefaults;
use crate::decision::{Change, Decision};
use crate::document::{Field, at};
use crate::evaluate::scrub::{hidden_strings, scrub};
use crate::patch::mutation::{
    Difference, Token, are_in_place, changes, counterparts, field_near, is_equal, is_identical,
    members, show, to_path,
};
use crate::policy::{Controller, PolicySet};

#[derive(Default)]
pub(crate) struct History<'r> {
    snapshots: Vec<Snapshot<'r>>,
    /// The Secrets' values that a mutation may have written into the object.
    secrets: Vec<&'r str>,
}

pub(super) struct Snapshot<'r> {
    /// That of the policy.
    pub(super) position: usize,
    pub(super) controller: Option<&'static Controller>,
    pub(super) before: Value<'r>,
    pub(super) after: Value<'r>,
    /// Whether this or an earlier policy wrote what it took from a Secret.
    pub(super) reveals_secret: bool,
}

/// Where a field of the mutated object comes from.
pub(crate) struct Origin {
    /// The snapshots that changed it, the last one first.
    writers: Vec<usize>,
    /// Its path before any mutation. For a field of an item that was added, that of the list.
    pub(crate) path: Path,
}

impl<'r> History<'r> {
    pub(super) fn len(&self) -> usize {
        self.snapshots.len()
    }

    pub(super) fn push(&mut self, snapshot: Snapshot<'r>) {
        self.snapshots.push(snapshot);
    }

    pub(super) fn truncate(&mut self, length: usize) {
        self.snapshots.truncate(length);
    }

    /// That of the policy which changed the object last.
    pub(super) fn last_position(&self) -> Option<usize> {
        self.snapshots.last().map(|last| last.position)
    }

    pub(super) fn reveals_secret(&self) -> bool {
        self.snapshots.last().is_some_and(|last| last.reveals_secret)
    }

    pub(super) fn remember_secrets(&mut self, looked_up: impl Iterator<Item = Value<'r>>) {
        if self.reveals_secret() {
            self.secrets = hidden_strings(looked_up.chain([self.snapshots[0].before]));
        }
    }

    pub(crate) fn origin(&self, path: &[Segment]) -> Origin {
        origin(&self.snapshots, path)
    }

    pub(crate) fn attribute(&self, field: &mut Field, origin: &Origin, policies: &PolicySet) {
        let Some(last) = origin.writers.first().map(|index| &self.snapshots[*index]) else {
            return;
        };
        field.mutated_by = Some(policies.all()[last.position].policy.name.clone());
        field.defaulted = false;
        if last.reveals_secret {
            field.redact();
        }
    }

    /// To a rule that reads the mutated object, a value that came from a Secret looks like any other.
    pub(crate) fn scrub(&self, decision: &mut Decision<'_>) {
        if self.secrets.is_empty() {
            return;
        }
        let clean = |text: &mut String| *text = scrub(std::mem::take(text), &self.secrets);
        for result in &mut decision.results {
            clean(result.message.to_mut());
            result
                .fields
                .iter_mut()
                .flat_map(|it| it.value.iter_mut().chain([&mut it.path]))
                .for_each(clean);
        }
        let steps = decision.explanations.iter_mut().flat_map(|explanation| &mut explanation.steps);
        steps.for_each(|step| clean(&mut step.value));
        decision.explanations.iter_mut().for_each(|it| clean(&mut it.summary));
        decision.plugin_log.iter_mut().for_each(|line| clean(&mut line.text));
        decision.annotations.iter_mut().for_each(|(.., value)| clean(value));
        decision.mutated.changes.iter_mut().for_each(|change| clean(&mut change.path));
    }

    pub(super) fn changes<'e>(
        &self,
        policies: &'e PolicySet,
        added: &AddedDefaults,
        only_overrides: bool,
        arena: &'r Arena,
    ) -> Vec<Change<'e>> {
        let policy = |snapshot: &Snapshot<'_>| &*policies.all()[snapshot.position].policy;
        let mut all = Vec::new();
        for (index, snapshot) in self.snapshots.iter().enumerate() {
            if only_overrides
                && !may_override(self.snapshots[0].before, snapshot.before, snapshot.after)
            {
                continue;
            }
            changes(
                snapshot.before,
                snapshot.after,
                arena,
                &mut |Difference { path: tokens, before, after }| {
                    let is_default =
                        matches!(tokens.last(), Some(Token::Key(key)) if added.contains(key));
                    if (is_default || only_overrides) && before.is_none() {
                        return;
                    }
                    let path = to_path(tokens);
                    let earlier = match (before, after, tokens.last()) {
                        (None, ..)
                        | (_, None, Some(Token::Index(_)))
                        | (_, Some(Value::List(_)), _) => None,
                        _ if is_default || index == 0 => None,
                        _ => origin(&self.snapshots[..=index], &path.0).writers.get(1).copied(),
                    };
                    let show = |root, value| match snapshot.reveals_secret {
                        true => format!("{REDACTED:?}"),
                        false => show(root, tokens, added.remove_all(value, arena)),
                    };
                    let own = policy(snapshot);
                    let overrides = (earlier.map(|earlier| policy(&self.snapshots[earlier])))
                        .filter(|other| !other.manifest.is_clone_of(&own.manifest))
                        .map(|other| other.name.as_str());
                    if only_overrides && overrides.is_none() {
                        return;
                    }
                    all.push(Change {
                        policy: &own.name,
                        rule: own.rule_name(snapshot.controller),
                        path: path.to_string(),
                        before: before.map(|value| show(snapshot.before, value)),
                        after: after.map(|value| show(snapshot.after, value)),
                        overrides,
                    });
                },
            );
        }
        all
    }
}

/// False if the step from `before` to `after` replaces nothing that differs from the request's `sent`.
fn may_override(sent: Value<'_>, before: Value<'_>, after: Value<'_>) -> bool {
    match (before, after) {
        _ if is_identical(before, after) || is_identical(sent, before) => false,
        (Value::Map(_), Value::Map(_)) => members(before).enumerate().any(|(index, (key, old))| {
            field_near(after, key, index).is_none_or(|new| {
                !is_identical(old, new) && may_override(at(sent, &[key]), old, new)
            })
        }),
        (Value::List(old), Value::List(new)) if are_in_place(old, new) => {
            let sent = sent.as_list().filter(|sent| are_in_place(sent, old)).unwrap_or_default();
            let sent = sent.iter().copied().chain(std::iter::repeat(Value::Null));
            old.iter().zip(new).zip(sent).any(|((old, new), sent)| may_override(sent, *old, *new))
        }
        _ => true,
    }
}

fn origin(snapshots: &[Snapshot<'_>], path: &[Segment]) -> Origin {
    let mut origin = Origin { writers: Vec::new(), path: Path(path.to_vec()) };
    for (index, snapshot) in snapshots.iter().enumerate().rev() {
        let existed = origin.path.0.len() == path.len();
        if trace_back(snapshot, &mut origin.path.0) && existed {
            origin.writers.push(index);
        }
    }
    origin
}

/// Turns a path after `snapshot` into that before it, and says whether the field changed.
fn trace_back(snapshot: &Snapshot<'_>, path: &mut Vec<Segment>) -> bool {
    let (mut before, mut after) = (snapshot.before, snapshot.after);
    for depth in 0..path.len() {
        if is_identical(before, after) {
            return false;
        }
        [before, after] = match &mut path[depth] {
            Segment::Key(key) => [before, after].map(|it| it.field(key).unwrap_or(Value::Null)),
            Segment::Index(index) => {
                let [old, new] = [before, after].map(|it| it.as_list().unwrap_or_default());
                match counterparts(old, new).get(*index) {
                    None => return false,
                    Some(None) => {
                        path.truncate(depth);
                        return true;
                    }
                    Some(Some(earlier)) => [old[*earlier], new[std::mem::replace(index, *earlier)]],
                }
            }
        };
    }
    !is_equal(before, after)
}
