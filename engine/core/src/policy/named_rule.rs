//! One rule of a document that has several.

use celgate_cel::Path;

use super::{Controller, Exclusion, ParamRef};

#[derive(Clone, Default)]
pub(crate) struct NamedRule {
    pub(crate) name: String,
    /// Where its document has it.
    pub(crate) path: Path,
    /// Its names in results for the Pod template of a CronJob, and of any other controller.
    pub(crate) controller_names: Option<ControllerNames>,
    /// Whether it is left out once an earlier rule of its document has passed or failed.
    pub(crate) is_alternative: bool,
    pub(crate) param_ref: Option<ParamRef>,
    pub(crate) exclusions: Vec<Exclusion>,
}

#[derive(Clone)]
pub(crate) struct ControllerNames {
    pub(crate) cron_job: String,
    pub(crate) other: String,
}

impl NamedRule {
    /// Its name in results, for a request that it sees as the Pod template of `controller`.
    pub(crate) fn name_for(&self, controller: Option<&Controller>) -> &str {
        match controller.zip(self.controller_names.as_ref()) {
            Some((controller, names)) if controller.plural == "cronjobs" => &names.cron_job,
            Some((_, names)) => &names.other,
            None => &self.name,
        }
    }

    /// All the names that its results can have.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let others = self.controller_names.iter().flat_map(|names| [&names.other, &names.cron_job]);
        [&self.name].into_iter().chain(others).map(String::as_str)
    }
}

/// The rules of one policy that an exception is for.
#[derive(Clone)]
pub(crate) struct RuleRef {
    /// Empty for a policy that has none.
    pub(crate) namespace: String,
    pub(crate) policy: String,
    /// Globs.
    pub(crate) rules: Vec<String>,
}

impl RuleRef {
    pub(crate) fn names(&self, namespace: &str, policy: &str, rule: &str) -> bool {
        (self.namespace.as_str(), self.policy.as_str()) == (namespace, policy)
            && celgate_types::names::matches_any(&self.rules, rule)
    }
}
