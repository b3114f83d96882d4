//! Compiled policies. All formats share this one model; [`Format`] holds what differs.

mod controller;
mod matcher;
mod selector;
mod unread;

use std::sync::Arc;
use std::time::SystemTime;

use celgate_cel::Program;

pub(crate) use self::controller::{CONTROLLERS, Controller};
pub(crate) use self::matcher::{Matcher, Rule};
pub(crate) use self::selector::{Requirement, Selector};
pub(crate) use self::unread::unread_fields;
use crate::decision::Action;
use crate::document::Manifest;
use crate::lookup::{Loaded, Object, Plugins};
use crate::spec::{self, Reason};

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    /// ValidatingAdmissionPolicy.
    Kubernetes,
    Kyverno,
    Celgate,
}

pub(crate) struct Policy {
    /// The document, with any `--set` applied.
    pub(crate) manifest: Manifest,
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) target: Target,
    pub(crate) expressions: Expressions,
    pub(crate) params: Params,
    /// Those that its expressions, and its exceptions', can call.
    pub(crate) plugins: Plugins,
    pub(crate) ignores_errors: bool,
    pub(crate) tolerates_existing: bool,
    /// What a format without bindings does on a failure.
    pub(crate) actions: Actions,
    /// Turns every action into Audit.
    pub(crate) only_audits: bool,
    /// Why it did not compile. It is then an error for every request that it matches.
    pub(crate) fault: Option<String>,
}

impl Policy {
    /// What an error leads to, where a failure would lead to `actions`.
    pub(crate) fn on_error(&self, actions: Actions) -> Actions {
        if self.ignores_errors { Actions::NONE } else { actions }
    }
}

pub(crate) enum Target {
    Requests {
        matcher: Matcher,
        controllers: Vec<&'static Controller>,
        /// The one namespace that a NamespacedValidatingPolicy is for.
        namespace: Option<String>,
    },
    /// Any JSON document.
    Payloads,
}

#[derive(Default)]
pub(crate) struct Expressions {
    pub(crate) conditions: Vec<(String, Program)>,
    pub(crate) variables: Vec<(String, Program)>,
    pub(crate) validations: Vec<Validation>,
    pub(crate) annotations: Vec<(String, Program)>,
}

pub(crate) struct Validation {
    pub(crate) test: Test,
    /// Stands in where `message_program` gives none, or leads a plugin's own messages.
    pub(crate) message: String,
    pub(crate) message_program: Option<Program>,
    pub(crate) reason: Reason,
    pub(crate) actions: Option<Actions>,
}

pub(crate) enum Test {
    Expression(Program),
    Plugin(PluginCheck),
}

pub(crate) struct PluginCheck {
    pub(crate) plugin: Arc<Loaded>,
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

pub(crate) struct ParamRef {
    /// Empty if `selector` chooses.
    pub(crate) name: String,
    pub(crate) selector: Selector,
    pub(crate) namespace: String,
    pub(crate) required: bool,
}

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
}

/// A policy with all that refers to it.
pub(crate) struct Enforced {
    pub(crate) policy: Arc<Policy>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) exceptions: Vec<Arc<Exception>>,
}

/// What a failure leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Actions {
    pub(crate) deny: bool,
    pub(crate) warn: bool,
    pub(crate) audit: bool,
}

impl Actions {
    pub(crate) const NONE: Actions = Actions { deny: false, warn: false, audit: false };
    pub(crate) const DENY: Actions = Actions { deny: true, ..Actions::NONE };
    pub(crate) const AUDIT: Actions = Actions { audit: true, ..Actions::NONE };

    pub(crate) fn of(listed: &[spec::Action]) -> Actions {
        let [deny, warn, audit] = [spec::Action::Deny, spec::Action::Warn, spec::Action::Audit]
            .map(|action| listed.contains(&action));
        Actions { deny, warn, audit }
    }

    pub(crate) fn strongest(self) -> Action {
        match self {
            Actions { deny: true, .. } => Action::Deny,
            Actions { warn: true, .. } => Action::Warn,
            _ => Action::Audit,
        }
    }
}
