//! What the formats that verify images share: the names that their expressions read, the variables
//! behind `images`, and the policy that pins tags.

pub(crate) mod fields;
mod signers;

use celgate_cel::internal::SourceMap;
use celgate_cel::{Env, Path, Program, Strictness, Type};

pub(crate) use self::signers::signers;
use super::spec::images::{Credentials, ValidationConfigurations};
use super::{CompileContext, names};
use crate::codegen::{Expr, call, literal, name};
use crate::patch::mutation::{ListOrder, Operations};
use crate::policy::{
    Actions, CONTROLLERS, Defaulting, Dialect, Expressions, FailurePolicy, ImageSwitches, Mutation,
    MutationDialect, Mutations, NamedRule, Policy, REPLICATION_CONTROLLER, Rule, Target, global,
};
use crate::request::Operation;

pub(crate) const NO_NOTARY: &str =
    "is unsupported: celgate verifies cosign's signatures, and not Notary's";
pub(crate) const NO_KMS: &str =
    "is unsupported: celgate reaches no KMS; give the key that `cosign public-key` prints";
pub(crate) const NO_CHAIN: &str = "is unsupported: give the signer's own certificate or key";
pub(crate) const ONLY_SHA256: &str = "is unsupported, unless it is sha256";
pub(crate) const USE_TRUSTED_ROOT: &str = "is unsupported: give a trusted root in its place";
pub(crate) const NO_TLS_OPTION: &str =
    "has no effect: only a registry on loopback is reached without TLS";

/// The lists of a Pod's spec that have images.
pub(crate) const POD_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// For the dialect of a policy that pins tags.
pub(crate) const PINNING: MutationDialect = MutationDialect {
    defaulting: Defaulting::None,
    keeps_variables: true,
    error_discards_policy: true,
    list_order: ListOrder::Object,
    operations: Operations::Standard,
    takes_only_json: false,
    refuses_unknown_fields: false,
    unchanged_is_skip: false,
    expects_own_output: true,
    runs_until_stable: false,
};

/// The names that an image policy adds to its expressions' environment.
pub(crate) struct ImageNames<'n> {
    /// The index that the variable behind `images` will have.
    pub(crate) variable: usize,
    pub(crate) lists: Vec<&'n str>,
    pub(crate) attestors: Vec<&'n str>,
    pub(crate) attestations: Vec<&'n str>,
}

impl ImageNames<'_> {
    pub(crate) fn declare(&self, env: Env) -> Env {
        let object = |type_name, fields: &[&str], ty: Type| {
            Type::object(type_name, fields.iter().map(|field| (*field, ty.clone())))
        };
        let strings = Type::list(Type::String);
        env.with_bare_variable(
            "images",
            self.variable,
            object("images", &self.lists, strings.clone()),
        )
        .with_bare_variable("allImages", self.variable + 1, strings)
        .with_global(
            "attestors",
            global::ATTESTORS,
            object("attestors", &self.attestors, Type::String),
        )
        .with_global(
            "attestations",
            global::ATTESTATIONS,
            object("attestations", &self.attestations, Type::String),
        )
    }

    /// The variables behind `images` and `allImages`. `lists` have all images, whether or not the policy
    /// is for them, and are compiled in `env`.
    pub(crate) fn variables(
        &self,
        env: &Env,
        lists: Vec<(String, Expr)>,
        field: &Path,
    ) -> Result<[(String, Program); 2], String> {
        let each = lists.iter().map(|(list, _)| name("images").select(literal(&**list), false));
        let all =
            each.reduce(|left, right| left.binary("+", right)).unwrap_or(Expr::List(Vec::new()));
        let listed = lists.into_iter().map(|(list, images)| {
            let is_listed = call("is_listed_image", [name("image"), literal(&*list)]);
            (literal(list), call("dyn", [images]).each("filter", "image", is_listed))
        });
        let env =
            self.declare(env.clone()).with_strictness(Strictness::Specification).for_jmespath();
        let compile = |variable: &str, expr: Expr| {
            let program = env.compile(&expr.print().0).map_err(|error| error.message)?;
            let map = SourceMap { field: field.clone(), mappings: Some(Vec::new()) };
            Ok::<_, String>((variable.to_owned(), program.with_source_map(map)))
        };
        Ok([compile("@images", Expr::Map(listed.collect()))?, compile("@allImages", all)?])
    }
}

/// The [`POD_LISTS`], wherever the resources of `rules` have a Pod's spec. An image volume counts among
/// the containers, so that a policy which was written for those covers it.
///
/// A custom resource is searched where Pods and controllers have theirs, unless the policy
/// `has_own_lists`. Otherwise a rule about its containers would find none, and pass.
pub(crate) fn pod_lists(rules: &[Rule], has_own_lists: bool) -> Vec<(String, Expr)> {
    let controllers = CONTROLLERS.iter().chain([&REPLICATION_CONTROLLER]);
    let known = controllers.map(|it| (it.plural, it.template)).chain([("pods", &[][..])]);
    let plurals = rules.iter().flat_map(|rule| &rule.resources).map(|(plural, _)| plural);
    let is_custom = |plural: &String| known.clone().all(|(own, _)| own != plural);
    let is_anywhere = plurals.clone().any(|it| it == "*" || is_custom(it) && !has_own_lists);
    let listed =
        known.clone().filter(|(own, _)| is_anywhere || plurals.clone().any(|it| it == own));
    let mut templates = Vec::from_iter(listed.map(|(_, template)| template));
    templates.sort_unstable();
    templates.dedup();
    let images = |list: &str, field: &'static str| {
        let list = list.to_owned();
        templates.iter().map(move |template| {
            let path = [template, &["spec", &list][..]].concat().join(".");
            let items = call("dyn", [name("object")]).optional_field(&path);
            let image = name("item").optional_field(field);
            let arguments = [name("item"), image.method("hasValue", []), name("item").field(field)];
            items.or_value(Expr::List(Vec::new())).method("map", arguments)
        })
    };
    let lists = POD_LISTS.into_iter().filter_map(|list| {
        let volumes = images("volumes", "image.reference").filter(|_| list == POD_LISTS[0]);
        let parts = images(list, "image").chain(volumes);
        Some((list.to_owned(), parts.reduce(|left, right| left.binary("+", right))?))
    });
    lists.collect()
}

/// `kubectl debug` adds a container through a subresource, which a rule for Pods would not be sent.
pub(crate) fn cover_debug_containers(rules: &mut Vec<Rule>) {
    let subresource = ("pods".to_owned(), "ephemeralcontainers".to_owned());
    let is_covered = |rule: &Rule| {
        rule.operations.contains(&Operation::Update)
            && rule.resources.iter().any(|it| *it == subresource || it.1 == "*")
    };
    let writes = |rule: &Rule| {
        [Operation::Create, Operation::Update].iter().any(|it| rule.operations.contains(it))
    };
    let has_pods = |rule: &Rule| {
        rule.lists_pods()
            || rule.resources.iter().any(|it| it.0 == "*" && it.1.is_empty())
                && rule.groups.iter().any(|it| it.is_empty() || it == "*")
    };
    let bare = rules.iter().filter(|rule| has_pods(rule) && writes(rule) && !is_covered(rule));
    let added = Vec::from_iter(bare.map(|rule| Rule {
        operations: vec![Operation::Update],
        resources: vec![subresource.clone()],
        ..rule.clone()
    }));
    rules.extend(added);
}

impl From<&ValidationConfigurations> for ImageSwitches {
    fn from(written: &ValidationConfigurations) -> ImageSwitches {
        ImageSwitches {
            pins_tags: written.mutate_digest != Some(false),
            needs_digest: written.verify_digest != Some(false),
            is_required: written.required != Some(false),
        }
    }
}

impl Credentials {
    /// The first part that celgate cannot honour, as its path below `path` and the problem.
    pub(crate) fn unsupported(&self, path: &Path) -> Option<(Path, String)> {
        let (index, name) = self.providers.iter().enumerate().find(|(_, it)| *it != "default")?;
        let problem = format!(
            "is {name}, which is unsupported: use `secrets`, or a credential helper in Docker's configuration"
        );
        Some((path.key("providers").index(index), problem))
    }

    pub(crate) fn check(&self, context: &mut CompileContext<'_>, path: &Path) {
        for (index, secret) in self.secrets.iter().enumerate() {
            context.require(names::subdomain(secret), &path.key("secrets").index(index));
        }
        if self.allow_insecure_registry {
            context.warn(&path.key("allowInsecureRegistry"), NO_TLS_OPTION);
        }
    }
}

impl Policy {
    /// Turns a second compilation of an image policy into the one that pins its tags.
    pub(crate) fn into_pinning(self, dialect: &'static Dialect) -> Policy {
        let mutations = Mutations { steps: vec![Mutation::PinTags], is_reinvoked: true };
        let denies = self.actions.deny;
        Policy {
            dialect,
            rule: self.rule.map(|rule| NamedRule { is_alternative: false, ..rule }),
            expressions: Expressions {
                validations: Vec::new(),
                annotations: Vec::new(),
                applicability: None,
                mutations,
                ..self.expressions
            },
            actions: if denies { Actions::DENY } else { Actions::AUDIT },
            failure_policy: if denies { self.failure_policy } else { FailurePolicy::Ignore },
            ..self
        }
    }

    pub(crate) fn pins_tags(&self) -> bool {
        matches!(self.target, Target::Requests { .. })
            && self.expressions.images.as_ref().is_some_and(|it| it.switches.pins_tags)
    }
}

/// Whether the request has an image that the policy is for. As a filter, it keeps a policy with an
/// unsupported attestor from being an error for every Pod.
pub(crate) fn has_images() -> Expr {
    name("allImages").method("size", []).binary(">", literal(0))
}
