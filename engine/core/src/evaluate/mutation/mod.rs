//! Runs the mutating policies on a request, in their one order.
//!
//! ```text
//! the API server's policies -> those that run until nothing changes -> the webhook's others
//!                            -> those that asked to be invoked again
//! ```

mod history;
mod invocation;
mod patching;

use celgate_cel::{Arena, Value};

pub(crate) use self::history::History;
use self::invocation::Invocation;
pub(super) use self::patching::PatchError;
use super::builder::DecisionBuilder;
use super::cleanup::only_removes_finalizers;
use super::lookup_cache::{ClusterKind, LookupCache};
use super::matching::View;
use super::{Conversion, Evaluator, Options, SCRATCH_BYTES};
use crate::apiserver::AddedDefaults;
use crate::decision::{Decision, Mutated, Outcome, RuleResult, Subject};
use crate::document::{at, text};
use crate::patch::mutation::{Editor, is_equal, to_json_patch};
use crate::policy::{Enforcement, PolicySet};
use crate::request::AdmissionRequest;
use crate::schema::table::Kind;

pub(crate) struct MutatedRequest<'e, 'r> {
    pub(crate) decision: Decision<'e>,
    /// The request's object with the decision's patch.
    pub(crate) object: Value<'r>,
    /// The same without the defaults that came with the changes.
    pub(crate) written: Value<'r>,
    pub(crate) history: History<'r>,
}

pub(crate) fn mutate_request<'e, 'r>(
    policies: &'e PolicySet,
    admission: &AdmissionRequest<'r>,
    lookups: LookupCache<'r>,
    options: Options,
) -> MutatedRequest<'e, 'r> {
    let decision = Decision { subject: Subject::of(admission), ..Decision::default() };
    let is_from_file = options.manifest.is_some();
    let mut builder = DecisionBuilder::new(decision, options);
    let mut mutator = Mutator::new(policies, *admission, &lookups);
    mutator.run(&mut builder);
    let object = mutator.added.remove_own(mutator.object(), admission.object, lookups.arena);
    let written =
        if is_from_file { mutator.added.remove_all(object, lookups.arena) } else { object };
    let changes = mutator.history.changes(
        policies,
        &mutator.added,
        builder.options.only_overrides,
        lookups.arena,
    );
    let history = mutator.into_history();
    builder.decision.mutated = Mutated {
        changes,
        patch: to_json_patch(admission.object, object),
        manifest: None,
        reveals_secret: history.reveals_secret(),
    };
    builder.take_plugin_log(&lookups);
    history.scrub(&mut builder.decision);
    MutatedRequest { decision: builder.finish(lookups), object, written, history }
}

/// Whether the rules and selectors of any mutating policy match.
pub(crate) fn is_for_webhook<'r>(
    policies: &PolicySet,
    admission: AdmissionRequest<'r>,
    lookups: &LookupCache<'r>,
) -> bool {
    let mut builder = DecisionBuilder::new(Decision::default(), Options::default());
    let mutator = Mutator::new(policies, admission, lookups);
    let evaluator = mutator.evaluator(&admission, lookups.arena);
    policies
        .mutating()
        .all()
        .any(|it| evaluator.matches(&policies.all()[it], &mut builder).is_some())
}

/// One request's object, as the policies so far have left it.
pub(super) struct Mutator<'m, 'e, 'r> {
    policies: &'e PolicySet,
    lookups: &'m LookupCache<'r>,
    admission: AdmissionRequest<'r>,
    /// `None` for a custom resource.
    kind: Option<&'static Kind>,
    editor: Editor<'r>,
    added: AddedDefaults,
    history: History<'r>,
    /// A preview pins no tags, or every policy for the controller would wait for the registry.
    is_preview: bool,
}

/// An invocation that ran: its policy's position, and its own among those of that policy.
type InvocationKey = (usize, usize);

impl<'m, 'e, 'r> Mutator<'m, 'e, 'r> {
    pub(super) fn new(
        policies: &'e PolicySet,
        admission: AdmissionRequest<'r>,
        lookups: &'m LookupCache<'r>,
    ) -> Self {
        let object = admission.object;
        Mutator {
            policies,
            lookups,
            admission,
            kind: Kind::find(text(object, "apiVersion"), text(object, "kind")),
            editor: Editor::new(lookups.arena),
            added: AddedDefaults::default(),
            history: History::default(),
            is_preview: false,
        }
    }

    pub(super) fn object(&self) -> Value<'r> {
        self.admission.object
    }

    pub(super) fn into_history(mut self) -> History<'r> {
        self.history.remember_secrets(self.lookups.secrets.borrow().iter().copied());
        self.history
    }

    /// Runs the policies on an object that a controller will create. One that fails is left out here,
    /// since it will refuse that object itself.
    pub(super) fn preview(&mut self) {
        let mut builder = DecisionBuilder::new(Decision::default(), Options::default());
        self.is_preview = true;
        self.run(&mut builder);
        for result in builder.decision.results.iter().filter(|result| result.is_violation()) {
            self.lookups.assume(format!(
                "the policy {} fails on this controller's {}s, so they are judged without its changes",
                result.policy(),
                text(self.object(), "kind"),
            ));
        }
    }

    fn run(&mut self, builder: &mut DecisionBuilder<'e>) {
        if matches!(self.object(), Value::Null) {
            return;
        }
        let order = self.policies.mutating();
        let arena = &mut Arena::with_capacity(SCRATCH_BYTES);
        let again = self.run_together(&order.in_api_server, None, arena, builder);
        let start = builder.decision.results.len();
        self.call_webhook(arena, builder);
        let was_called = builder.decision.results.len() > start;
        // The API server invokes a policy again after any change, even after the policy's own.
        let changes = self.history.len();
        if !again.is_empty() && changes > 0 && builder.decision.allowed() {
            repeating(builder, |builder| {
                self.run_together(&order.in_api_server, Some(&again), arena, builder);
                let expects_own_output = |position: &usize| {
                    let dialect = self.policies.all()[*position].policy.dialect;
                    dialect.mutation.as_ref().is_some_and(|it| it.expects_own_output)
                };
                if was_called
                    && self.history.len() > changes
                    && order.in_webhook.iter().all(expects_own_output)
                {
                    self.call_webhook(arena, builder);
                }
            });
        }
    }

    /// Runs each policy of the webhook on the work of those before it.
    fn call_webhook(&mut self, arena: &mut Arena, builder: &mut DecisionBuilder<'e>) {
        let positions = &self.policies.mutating().in_webhook;
        if only_removes_finalizers(&self.admission) {
            for position in self.policies.mutating().until_stable.iter().chain(positions) {
                let summary = || {
                    "does not match: an update that only removes finalizers is left alone"
                        .to_owned()
                };
                builder.note(&self.policies.all()[*position].policy, summary, Vec::new);
            }
            return;
        }
        self.run_until_stable(arena, builder);
        let mut pending = Vec::new();
        for position in positions {
            let only_pins_tags = self.policies.all()[*position].policy.only_pins_tags();
            if only_pins_tags && self.is_preview {
                continue;
            }
            let start = builder.decision.results.len();
            let again = self.run_together(&[*position], None, arena, builder);
            if only_pins_tags {
                // Validation reports everything else, and would repeat it.
                builder.decision.results.extract_if(start.., |it| !it.denies()).for_each(drop);
            }
            pending.extend((!again.is_empty()).then_some((*position, again, self.history.len())));
        }
        for (position, again, changes) in pending {
            if self.history.len() > changes && builder.decision.allowed() {
                repeating(builder, |builder| {
                    drop(self.run_together(&[position], Some(&again), arena, builder))
                });
            }
        }
    }

    /// Runs the first block of policies again and again, until a whole pass leaves the object as it was.
    fn run_until_stable(&mut self, arena: &mut Arena, builder: &mut DecisionBuilder<'e>) {
        let positions = &self.policies.mutating().until_stable;
        for pass in (0..=positions.len()).filter(|_| !positions.is_empty()) {
            let (before, changes) = (self.object(), self.history.len());
            let mut run = |builder: &mut DecisionBuilder<'e>| {
                positions
                    .iter()
                    .for_each(|it| drop(self.run_together(&[*it], None, arena, builder)));
            };
            if pass == 0 {
                run(builder)
            } else {
                repeating(builder, run)
            }
            if is_equal(before, self.object()) {
                self.admission.object = before;
                return self.history.truncate(changes);
            } else if !builder.decision.allowed() {
                return;
            }
        }
        if let Some(last) = self.history.last_position().filter(|it| positions.contains(it)) {
            let policy = &self.policies.all()[last].policy;
            let message = "the mutators keep changing the object, and never settle".into();
            let result = RuleResult::new(policy, None, Outcome::Error, message, policy.actions);
            builder.decision.results.push(result);
        }
    }

    /// Matches the policies at `positions` before any of them acts, and then runs them, or `only`
    /// some of their invocations. Gives those that may be invoked again.
    fn run_together(
        &mut self,
        positions: &[usize],
        only: Option<&[InvocationKey]>,
        arena: &mut Arena,
        builder: &mut DecisionBuilder<'e>,
    ) -> Vec<InvocationKey> {
        let mut again = Vec::new();
        let admission = self.admission;
        let evaluator = self.evaluator(&admission, arena);
        let mut invocations = Vec::new();
        for &position in positions {
            let bound = &self.policies.all()[position];
            let Some(view) = evaluator.matches(bound, builder) else { continue };
            if self.is_owned_template(view) {
                let summary = || "leaves the template alone, since a Deployment owns it".to_owned();
                builder.note(&bound.policy, summary, Vec::new);
                continue;
            }
            let start = invocations.len();
            evaluator.bindings(bound, view, builder, |evaluator, params| {
                invocations.push(Invocation { position, binding: evaluator.binding, view, params });
            });
            invocations[start..].sort_by_key(|it| {
                (&it.binding.name, at(it.params, &["metadata", "name"]).as_str())
            });
        }
        for same_policy in invocations.chunk_by(|left, right| left.position == right.position) {
            for (index, invocation) in same_policy.iter().enumerate() {
                let key = (invocation.position, index);
                let policy = &self.policies.all()[invocation.position].policy;
                if only.is_none_or(|only| only.contains(&key))
                    && self.invoke(invocation, arena, builder)
                    && policy.expressions.mutations.is_reinvoked
                {
                    again.push(key);
                }
            }
        }
        match self.lookups.take_permit() {
            // A reset would keep the arena's largest chunk.
            Some(_permit) => *arena = Arena::with_capacity(SCRATCH_BYTES),
            None => arena.reset(),
        }
        again
    }

    /// A Deployment finds its ReplicaSet by comparing templates. If they differed, it would create
    /// new ReplicaSets without end.
    fn is_owned_template(&self, view: View<'_>) -> bool {
        let owners =
            at(self.object(), &["metadata", "ownerReferences"]).as_list().unwrap_or_default();
        view.controller().is_some_and(|it| it.kind == "ReplicaSet")
            && self.lookups.kind != ClusterKind::KyvernoTest
            && owners.iter().any(|owner| text(*owner, "kind") == "Deployment")
    }

    fn evaluator<'a>(
        &self,
        admission: &'a AdmissionRequest<'r>,
        arena: &'a Arena,
    ) -> Evaluator<'a, 'r>
    where
        'm: 'a,
        'e: 'a,
    {
        Evaluator {
            policies: self.policies,
            admission,
            lookups: self.lookups,
            arena,
            conversion: Conversion::ByCelgate,
            templates: None,
            enforcement: Enforcement::FailClosed,
        }
    }
}

/// Runs policies a second time. They have their results already, so only a violation is added.
fn repeating<'e>(builder: &mut DecisionBuilder<'e>, run: impl FnOnce(&mut DecisionBuilder<'e>)) {
    let earlier = std::mem::take(&mut builder.decision.results);
    run(builder);
    builder.decision.results.retain(RuleResult::is_violation);
    builder.decision.results.splice(..0, earlier);
}
