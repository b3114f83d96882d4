//! What the shared compilers accept in each format.

use celgate_cel::{Env, Path};

use super::spec::matching::ResourceRule;
use super::spec::{AuditAnnotation, Named, PluginUse, Validation};
use super::{CompileContext, PolicyScope};
use crate::document::Severity;
use crate::lookup::Plugins;
use crate::policy::{Dialect, PluginCheck};

/// Each way in which formats compile differently. Like a [`Dialect`], it has no default.
pub(crate) struct Syntax {
    pub(crate) dialect: &'static Dialect,
    /// The CEL functions, and the options of the type checker.
    pub(crate) functions: fn(&Plugins, PolicyScope) -> Env,
    pub(crate) has_authorizer: bool,
    /// Whether an expression of type `dyn` may stand where a bool or a string is needed.
    pub(crate) accepts_dyn: bool,
    pub(crate) conditions_see_variables: bool,
    /// For a policy with no validation and no audit annotation.
    pub(crate) empty_policy: Severity,
    /// The message of the validation at an index, for when no `messageExpression` gives one.
    pub(crate) message: fn(&Validation, usize) -> String,
    /// Whether a validation's `reason` has an effect. If not, it may be any text.
    pub(crate) has_reason: bool,
    /// Whether a validation may have an `action` of its own.
    pub(crate) has_validation_action: bool,
    /// Compiles a validation's `plugin`, in a format that has that field.
    pub(crate) plugin_check: Option<CompilePluginCheck>,
    pub(crate) validator: Option<&'static dyn SpecValidator>,
}

type CompilePluginCheck =
    fn(&mut CompileContext<'_>, &Plugins, &PluginUse, &Path) -> Option<PluginCheck>;

/// What a format refuses beyond what every format does.
pub(crate) trait SpecValidator: Sync {
    fn resource_rule(&self, _: &mut CompileContext<'_>, _: &ResourceRule, _: &Path) {}
    fn variables(&self, _: &mut CompileContext<'_>, _: &[Named]) {}
    fn conditions(&self, _: &mut CompileContext<'_>, _: &[Named]) {}
    fn validation(&self, _: &mut CompileContext<'_>, _: &Validation, _: &Path) {}
    fn annotations(&self, _: &mut CompileContext<'_>, _: &[AuditAnnotation]) {}
}
