//! What the expressions of each format can name.

use std::cell::OnceCell;

use celgate_cel::{Env, Library, Type};

use crate::document::parse_yaml_value;
use crate::lookup::Plugins;
use crate::model::{Format, global};

/// The environments, each made when a policy first needs it.
#[derive(Default)]
pub(crate) struct Environments {
    pub(crate) plugins: Plugins,
    kubernetes: OnceCell<Env>,
    kyverno: OnceCell<Env>,
    kyverno_namespaced: OnceCell<Env>,
    celgate: OnceCell<Env>,
}

impl Environments {
    pub(crate) fn with(plugins: Plugins) -> Self {
        Environments { plugins, ..Environments::default() }
    }

    /// Has the functions and `object`, which is all that JSON mode sees.
    pub(crate) fn for_payloads(&self, format: Format, namespaced: bool) -> Env {
        let kyverno = || Library::kubernetes().with_kyverno(namespaced).with_yaml(parse_yaml_value);
        let eager = || Env::new(kyverno()).with_eager_or_value();
        let env = match format {
            Format::Kubernetes => self.kubernetes.get_or_init(|| Env::new(Library::kubernetes())),
            Format::Kyverno if namespaced => self.kyverno_namespaced.get_or_init(eager),
            Format::Kyverno => self.kyverno.get_or_init(eager),
            Format::Celgate => self.celgate.get_or_init(|| {
                let functions =
                    self.plugins.0.iter().flat_map(|plugin| plugin.functions().unwrap_or_default());
                Env::new(kyverno().with_descendants())
                    .with_foreign(functions.collect())
                    .with_open_optional_variables()
            }),
        };
        env.clone().with_global("object", global::OBJECT, Type::Dyn)
    }

    pub(crate) fn for_requests(&self, format: Format, namespaced: bool) -> Env {
        self.for_payloads(format, namespaced)
            .with_global("oldObject", global::OLD_OBJECT, Type::Dyn)
            .with_global("request", global::REQUEST, request_type(format))
            .with_global("namespaceObject", global::NAMESPACE_OBJECT, namespace_type())
    }
}

pub(super) fn with_authorizer(env: Env) -> Env {
    env.with_global("authorizer", global::AUTHORIZER, Type::AUTHORIZER).with_global(
        "authorizer.requestResource",
        global::REQUEST_AUTHORIZER,
        Type::RESOURCE_CHECK,
    )
}

pub(super) fn with_params(env: Env) -> Env {
    env.with_global("params", global::PARAMS, Type::Dyn)
}

pub(super) fn with_exceptions(env: Env) -> Env {
    let lists = ["allowedImages", "allowedValues"].map(|name| (name, Type::list(Type::Dyn)));
    env.with_global("exceptions", global::EXCEPTIONS, Type::object("exceptions", lists))
}

fn strings<const N: usize>(names: [&str; N]) -> impl Iterator<Item = (&str, Type)> {
    names.into_iter().map(|name| (name, Type::String))
}

fn request_type(format: Format) -> Type {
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
        .filter(|_| format != Format::Kubernetes);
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
