//! What the expressions of each format can name.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use celgate_cel::{Env, Type};

use super::Syntax;
use crate::formats::cluster_policy::TestValues;
use crate::formats::gatekeeper;
use crate::lookup::{PluginLoader, Plugins, RegoCompiler};
use crate::policy::{Dialect, global};

/// A namespaced policy's lookup functions take no namespace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum PolicyScope {
    Cluster,
    Namespaced,
}

/// What the compilers of one engine share. A CEL environment is made when a policy first needs it.
#[derive(Default)]
pub(crate) struct Environments {
    pub(crate) loader: Option<Arc<dyn PluginLoader>>,
    pub(crate) plugins: Plugins,
    pub(crate) rego: Option<Arc<dyn RegoCompiler>>,
    pub(crate) gatekeeper: gatekeeper::Shared,
    /// Whether a rule that is unsupported is left out, rather than kept in force as an error.
    pub(crate) skips_unsupported: bool,
    /// Whether the policies will only be printed, so that no module needs to be fetched.
    pub(crate) is_for_conversion: bool,
    /// Set in a Kyverno test.
    pub(crate) test_values: Option<TestValues>,
    made: RefCell<HashMap<(*const Syntax, PolicyScope), Env>>,
}

impl Environments {
    /// Has the functions, and no names.
    pub(crate) fn functions(&self, syntax: &'static Syntax, scope: PolicyScope) -> Env {
        let mut made = self.made.borrow_mut();
        let env = made
            .entry((ptr::from_ref(syntax), scope))
            .or_insert_with(|| (syntax.functions)(&self.plugins, scope));
        env.clone()
    }

    /// Has the functions and `object`, which is all that JSON mode sees.
    pub(crate) fn for_payloads(&self, syntax: &'static Syntax, scope: PolicyScope) -> Env {
        self.functions(syntax, scope).with_global("object", global::OBJECT, Type::Dyn)
    }

    pub(crate) fn for_requests(&self, syntax: &'static Syntax, scope: PolicyScope) -> Env {
        self.for_payloads(syntax, scope)
            .with_global("oldObject", global::OLD_OBJECT, Type::Dyn)
            .with_global("request", global::REQUEST, request_type(syntax.dialect))
            .with_global("namespaceObject", global::NAMESPACE_OBJECT, namespace_type())
    }
}

/// Adds `authorizer`, if the format has it.
pub(crate) fn with_authorizer(env: Env, syntax: &Syntax) -> Env {
    if !syntax.has_authorizer {
        return env;
    }
    env.with_global("authorizer", global::AUTHORIZER, Type::AUTHORIZER).with_global(
        "authorizer.requestResource",
        global::REQUEST_AUTHORIZER,
        Type::RESOURCE_CHECK,
    )
}

pub(crate) fn with_params(env: Env) -> Env {
    env.with_global("params", global::PARAMS, Type::Dyn)
}

pub(super) fn with_exceptions(env: Env) -> Env {
    let lists = ["allowedImages", "allowedValues"].map(|name| (name, Type::list(Type::Dyn)));
    env.with_global("exceptions", global::EXCEPTIONS, Type::object("exceptions", lists))
}

fn strings<const N: usize>(names: [&str; N]) -> impl Iterator<Item = (&str, Type)> {
    names.into_iter().map(|name| (name, Type::String))
}

fn request_type(dialect: &Dialect) -> Type {
    let kind = Type::object("kubernetes.GroupVersionKind", strings(["group", "version", "kind"]));
    let resource =
        Type::object("kubernetes.GroupVersionResource", strings(["group", "version", "resource"]));
    let texts = Type::list(Type::String);
    let lists = [("groups", texts.clone()), ("extra", Type::map(Type::String, texts))];
    let fields = [
        ("kind", kind.clone()),
        ("requestKind", kind),
        ("resource", resource.clone()),
        ("requestResource", resource),
        (
            "userInfo",
            Type::object("kubernetes.UserInfo", strings(["username", "uid"]).chain(lists)),
        ),
        ("dryRun", Type::Bool),
        ("options", Type::Dyn),
    ];
    let objects = [("object", Type::Dyn), ("oldObject", Type::Dyn)]
        .into_iter()
        .filter(|_| dialect.request_has_objects);
    let names = strings(["subResource", "requestSubResource", "name", "namespace", "operation"]);
    Type::object("kubernetes.AdmissionRequest", names.chain(fields).chain(objects))
}

fn namespace_type() -> Type {
    let texts = Type::map(Type::String, Type::String);
    let finalizers = ("finalizers", Type::list(Type::String));
    // `UID` is Kubernetes' own spelling here.
    let metadata =
        strings(["name", "generateName", "namespace", "UID", "resourceVersion"]).chain([
            ("labels", texts.clone()),
            ("annotations", texts),
            ("creationTimestamp", Type::Timestamp),
            ("deletionTimestamp", Type::Timestamp),
            ("deletionGracePeriodSeconds", Type::Int),
            ("generation", Type::Int),
            finalizers.clone(),
        ]);
    let condition = strings(["status", "type", "message", "reason"])
        .chain([("lastTransitionTime", Type::Timestamp)]);
    let conditions = Type::list(Type::object("kubernetes.NamespaceCondition", condition));
    let parts = [
        ("metadata", Type::object("kubernetes.NamespaceMetadata", metadata)),
        ("spec", Type::object("kubernetes.NamespaceSpec", [finalizers])),
        (
            "status",
            Type::object(
                "kubernetes.NamespaceStatus",
                [("conditions", conditions), ("phase", Type::String)],
            ),
        ),
    ];
    Type::object("kubernetes.Namespace", parts)
}
