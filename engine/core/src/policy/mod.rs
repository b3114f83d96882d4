//! Compiled policies. All formats compile to this one model, and a policy's [`Dialect`] says how its
//! format behaves.

mod actions;
mod controller;
mod dialect;
mod exclusion;
mod expansion;
mod images;
mod index;
mod interest;
mod matcher;
mod mutation;
mod named_rule;
mod native;
mod never_sent;
mod rego;
mod set;
mod unread;

use std::sync::Arc;
use std::time::SystemTime;

use celgate_cel::Program;
use celgate_types::LabelSelector;

pub use self::actions::Action;
pub(crate) use self::actions::{Actions, Enforcement, FailurePolicy, Reason};
pub(crate) use self::controller::{CONTROLLERS, Controller, REPLICATION_CONTROLLER};
pub(crate) use self::dialect::{
    AbsentObject, DenyStatus, Dialect, ExistingViolation, FailurePolicyScope, MessageExpression,
    MissingNamespace, Violation, Wording,
};
pub(crate) use self::exclusion::{Exclusion, container_of};
pub(crate) use self::expansion::{Expansion, GeneratedKind, ObjectSource};
pub(crate) use self::images::{
    Attestor, ImageRules, ImageSwitches, Signers, image_name, spellings,
};
pub use self::interest::{Interest, Namespaces, ScopedInterest};
pub(crate) use self::matcher::{Matcher, NAME_LABEL, Rule};
pub(crate) use self::mutation::{Defaulting, Mutation, MutationDialect, Mutations, PatchKind};
pub(crate) use self::named_rule::{ControllerNames, NamedRule, RuleRef};
pub(crate) use self::native::{CheckInput, CheckOutcome, CheckResult, NativeCheck};
pub use self::never_sent::REVIEW_GROUPS;
pub(crate) use self::rego::{InventoryKind, Projection, RegoCheck};
pub(crate) use self::set::PolicySet;
use crate::document::Manifest;
use crate::lookup::{LoadedPlugin, Object, Plugins};

/// The names that expressions read, by their index in the scope.
pub(crate) mod global {
    pub(crate) const OBJECT: usize = 0;
    pub(crate) const OLD_OBJECT: usize = 1;
    pub(crate) const REQUEST: usize = 2;
    pub(crate) const PARAMS: usize = 3;
    pub(crate) const NAMESPACE_OBJECT: usize = 4;
    pub(crate) const AUTHORIZER: usize = 5;
    pub(crate) const REQUEST_AUTHORIZER: usize = 6;
    pub(crate) const EXCEPTIONS: usize = 7;
    /// `object`, or on a delete `oldObject`. This and the rest are for generated expressions.
    pub(crate) const SUBJECT: usize = 8;
    /// The rule's name, as its result has it.
    pub(crate) const RULE_NAME: usize = 9;
    /// The way to `object` in the request's object: `/`, or for a controller `/spec/template/`.
    pub(crate) const OBJECT_PATH: usize = 10;
    /// The objects as they were sent, where `object` and `oldObject` show a controller as a Pod.
    pub(crate) const SENT_OBJECT: usize = 11;
    pub(crate) const SENT_OLD_OBJECT: usize = 12;
    /// Maps from the names of a policy's attestors, and of its attestations, to the same names.
    pub(crate) const ATTESTORS: usize = 13;
    pub(crate) const ATTESTATIONS: usize = 14;
}

/// One unit of evaluation. A document compiles to one or several.
pub(crate) struct Policy {
    /// The document, with any `--set` applied.
    pub(crate) manifest: Manifest,
    /// The document's name.
    pub(crate) name: String,
    /// The named rule that this policy was compiled from, in a document that has several.
    pub(crate) rule: Option<NamedRule>,
    pub(crate) dialect: &'static Dialect,
    pub(crate) target: Target,
    pub(crate) expressions: Expressions,
    pub(crate) params: Params,
    /// The plugins that its expressions, and its exceptions' conditions, can call.
    pub(crate) plugins: Plugins,
    pub(crate) failure_policy: FailurePolicy,
    pub(crate) allows_existing_violations: bool,
    /// What a failure leads to, in a format without bindings.
    pub(crate) actions: Actions,
    /// Turns every action into Audit.
    pub(crate) is_audit_only: bool,
    /// A policy that did not compile is an error for every request that it matches.
    pub(crate) compile_error: Option<String>,
}

impl Policy {
    /// A policy with its document's name and no expressions. It denies, also after an error.
    pub(crate) fn new(manifest: &Manifest, dialect: &'static Dialect, target: Target) -> Policy {
        Policy {
            manifest: manifest.clone(),
            name: manifest.name().to_owned(),
            rule: None,
            dialect,
            target,
            expressions: Expressions::default(),
            params: Params::None,
            plugins: Plugins::default(),
            failure_policy: FailurePolicy::Fail,
            allows_existing_violations: false,
            actions: Actions::DENY,
            is_audit_only: false,
            compile_error: None,
        }
    }

    pub(crate) fn mutates(&self) -> bool {
        self.dialect.mutation.is_some()
    }

    /// Whether it is the part of an image policy that pins tags. The other part has the results.
    pub(crate) fn only_pins_tags(&self) -> bool {
        matches!(self.expressions.mutations.steps[..], [Mutation::PinTags])
    }

    /// The one namespace that a namespaced policy is for.
    pub(crate) fn own_namespace(&self) -> Option<&str> {
        match &self.target {
            Target::Requests { namespace, .. } => namespace.as_deref(),
            Target::Payloads | Target::Native(_) => None,
        }
    }

    /// The document that its expressions are written in.
    pub(crate) fn expressions_manifest(&self) -> &Manifest {
        self.expressions.template.as_ref().unwrap_or(&self.manifest)
    }

    /// The name of its rule in a result, for a request that it sees through `controller`.
    pub(crate) fn rule_name(&self, controller: Option<&Controller>) -> Option<&str> {
        self.rule.as_ref().map(|rule| rule.name_for(controller))
    }

    /// What an error leads to under the `failurePolicy`, where a failure would lead to `actions`.
    pub(crate) fn on_error(&self, actions: Actions) -> Actions {
        match self.failure_policy {
            FailurePolicy::Fail => actions,
            FailurePolicy::Ignore => Actions::NONE,
        }
    }

    /// The enforcement of a rule whose failure leads to `actions`.
    pub(crate) fn enforcement(&self, actions: Actions) -> Enforcement {
        if self.is_audit_only || !actions.deny {
            Enforcement::Advisory
        } else if self.failure_policy == FailurePolicy::Fail {
            Enforcement::FailClosed
        } else {
            Enforcement::FailOpen
        }
    }

    /// Every action that a failure can lead to under `bindings`.
    pub(crate) fn possible_actions(&self, bindings: &[Binding]) -> Actions {
        let own = self.expressions.validations.iter().filter_map(|validation| validation.actions);
        let all = own.chain(bindings.iter().map(|binding| binding.actions));
        all.fold(Actions::NONE, Actions::union)
    }

    /// [`Policy::on_error`] for an error in a rule, which not every format's `failurePolicy` covers.
    pub(crate) fn on_rule_error(&self, actions: Actions) -> Actions {
        match self.dialect.failure_policy_covers {
            FailurePolicyScope::AllErrors => self.on_error(actions),
            FailurePolicyScope::Matching => actions,
        }
    }
}

/// What a policy applies to.
pub(crate) enum Target {
    Requests {
        matcher: Matcher,
        controllers: Vec<&'static Controller>,
        /// The one namespace that a NamespacedValidatingPolicy is for.
        namespace: Option<String>,
    },
    /// Any JSON document.
    Payloads,
    /// The requests that a check written in Rust chooses. The policy has no expressions.
    Native(Box<dyn NativeCheck>),
}

#[derive(Default)]
pub(crate) struct Expressions {
    /// The part of matching that a [`Matcher`] cannot express. They see the objects as they were
    /// sent, and unlike a condition, a false one gives no result.
    pub(crate) filters: Vec<(String, Program)>,
    pub(crate) conditions: Vec<(String, Program)>,
    pub(crate) variables: Vec<(String, Program)>,
    pub(crate) validations: Vec<Validation>,
    pub(crate) mutations: Mutations,
    pub(crate) annotations: Vec<(String, Program)>,
    pub(crate) applicability: Option<Applicability>,
    pub(crate) images: Option<Box<ImageRules>>,
    /// The names of the Secrets with which it logs in to registries.
    pub(crate) registry_secrets: Vec<String>,
    /// The document that they are written in, if that is not the policy's own.
    pub(crate) template: Option<Manifest>,
}

/// Tells a pass from validations that hold only because they found nothing to judge.
pub(crate) struct Applicability {
    /// Whether they found something.
    pub(crate) program: Program,
    /// If they did not, the reason for a skip. With none, there is no result.
    pub(crate) skip_reason: Option<&'static str>,
}

impl Expressions {
    /// Every expression, in no order.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> {
        let Expressions {
            filters,
            conditions,
            variables,
            validations,
            mutations,
            annotations,
            applicability,
            images,
            registry_secrets: _,
            template: _,
        } = self;
        let named = [filters, conditions, variables, annotations].into_iter().flatten();
        let tests = validations.iter().flat_map(|validation| match &validation.test {
            Test::Expression(program) => [Some(program), validation.message_program.as_ref()],
            Test::Plugin(_) | Test::Rego(_) => [None, None],
        });
        (named.map(|(_, program)| program).chain(tests.flatten()))
            .chain(mutations.steps.iter().filter_map(Mutation::program))
            .chain(applicability.iter().map(|it| &it.program))
            .chain(images.iter().flat_map(|it| it.programs()))
    }

    pub(crate) fn rego_checks(&self) -> impl Iterator<Item = &RegoCheck> {
        self.validations.iter().filter_map(|validation| match &validation.test {
            Test::Rego(check) => Some(check),
            Test::Expression(_) | Test::Plugin(_) => None,
        })
    }
}

pub(crate) struct Validation {
    pub(crate) test: Test,
    /// Used where `message_program` gives no message. For a plugin, it goes before each finding.
    pub(crate) message: String,
    pub(crate) message_program: Option<Program>,
    pub(crate) reason: Reason,
    pub(crate) actions: Option<Actions>,
    /// Whether `message_program` quotes no value, and so needs no search for a Secret's data.
    pub(crate) message_has_no_values: bool,
    /// The control of the Pod Security Standards that it checks, for an [`Exclusion`].
    pub(crate) control: Option<&'static str>,
}

impl Validation {
    pub(crate) fn new(test: Test, message: String) -> Validation {
        Validation {
            test,
            message,
            message_program: None,
            reason: Reason::default(),
            actions: None,
            message_has_no_values: false,
            control: None,
        }
    }
}

pub(crate) enum Test {
    Expression(Program),
    Plugin(PluginCheck),
    Rego(RegoCheck),
}

pub(crate) struct PluginCheck {
    pub(crate) plugin: Arc<LoadedPlugin>,
    pub(crate) name: String,
    /// JSON.
    pub(crate) settings: String,
}

pub(crate) enum Params {
    None,
    Inline(Object),
    /// Objects that each binding selects.
    OfKind {
        api_version: String,
        kind: String,
    },
}

/// Puts a policy in force. A format without bindings gets one with no name.
#[derive(Clone)]
pub(crate) struct Binding {
    pub(crate) name: Option<String>,
    pub(crate) matcher: Option<Matcher>,
    pub(crate) param_ref: Option<ParamRef>,
    pub(crate) actions: Actions,
}

impl Binding {
    pub(crate) fn implied(actions: Actions) -> Binding {
        Binding { name: None, matcher: None, param_ref: None, actions }
    }
}

#[derive(Clone)]
pub(crate) struct ParamRef {
    /// Empty if `selector` chooses.
    pub(crate) name: String,
    pub(crate) selector: LabelSelector,
    pub(crate) namespace: String,
    pub(crate) required: bool,
}

#[derive(Default)]
pub(crate) struct Exception {
    /// `namespace/name`.
    pub(crate) name: String,
    pub(crate) reason: Option<String>,
    pub(crate) conditions: Vec<(String, Program)>,
    pub(crate) expires: Option<SystemTime>,
    pub(crate) images: Vec<String>,
    pub(crate) values: Vec<String>,
    pub(crate) reports_pass: bool,
    pub(crate) priority: i64,
    /// With any, it is only for these rules of the policies that it names.
    pub(crate) rules: Vec<RuleRef>,
    /// With any, it allows only these fields, and exempts from nothing else.
    pub(crate) exclusions: Vec<Exclusion>,
}

impl Exception {
    /// Whether it is for the results of `policy` that have the name `rule`.
    pub(crate) fn is_for_rule(&self, policy: &Policy, rule: &str) -> bool {
        let namespace = policy.own_namespace().unwrap_or_default();
        self.rules.is_empty() || self.rules.iter().any(|it| it.names(namespace, &policy.name, rule))
    }
}

/// A policy, with the bindings and exceptions that name it.
pub(crate) struct BoundPolicy {
    pub(crate) policy: Arc<Policy>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) exceptions: Vec<Arc<Exception>>,
    /// The requests whose objects expand to one that the policy judges.
    pub(crate) parents: Vec<Rule>,
}

impl BoundPolicy {
    /// A policy that nothing names yet. It is in force unless its format needs a binding.
    pub(crate) fn new(policy: Arc<Policy>) -> BoundPolicy {
        let implied = (!policy.dialect.needs_binding).then(|| Binding {
            param_ref: policy.rule.as_ref().and_then(|rule| rule.param_ref.clone()),
            ..Binding::implied(policy.actions)
        });
        let bindings = Vec::from_iter(implied);
        BoundPolicy { policy, bindings, exceptions: Vec::new(), parents: Vec::new() }
    }
}
