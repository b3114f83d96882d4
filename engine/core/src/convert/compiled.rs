//! Gatekeeper's and Kubewarden's documents. Their compiled policies have nothing that `celgate.dev/v1`
//! lacks, so they are loaded and then printed.

use std::collections::HashSet;

use celgate_types::{Operator, Requirement};
use serde_json::{Value as Json, json};

use super::document::{items, map, metadata, text, with_comment};
use super::matching::selector_node;
use super::{ConvertedPolicies, ConvertedPolicy, unique};
use crate::document::{Diagnostic, Manifest, Node, Severity, Source};
use crate::engine::{Engine, EngineBuilder, classify};
use crate::formats::gatekeeper::{CONSTRAINT, TEMPLATE, is_built_in_variable};
use crate::formats::{CompileContext, Role, kubewarden};
use crate::lookup::{LoadedPlugin, PluginSource, PluginSpec};
use crate::policy::{
    BoundPolicy, CONTROLLERS, Controller, FailurePolicy, Matcher, Mutation, NAME_LABEL,
    ObjectSource, Params, PluginCheck, Policy, Rule, Target, Test,
};
use crate::schema::{Kinds, english_plural};

/// `names` are those that are taken.
pub(super) fn convert(
    documents: &[&Manifest],
    names: &mut HashSet<String>,
    conversion: &mut ConvertedPolicies,
) {
    let engine = documents.iter().copied().cloned().fold(builder(), EngineBuilder::manifest);
    let engine = engine.build_leniently();
    // A template in Rego has said so for its constraints.
    let of_constraints =
        engine.documents().iter().filter(|it| it.manifest.group() == CONSTRAINT.group);
    let repeats = Vec::from_iter(
        of_constraints.flat_map(|it| &it.errors).filter(|it| it.unsupported.is_some()),
    );
    for diagnostic in engine.warnings().iter().filter(|it| !repeats.contains(it)) {
        let help = diagnostic.help.clone().filter(|_| diagnostic.unsupported.is_none());
        conversion.diagnostics.push(Diagnostic { help, ..diagnostic.clone() });
    }
    let is_shared = |manifest: &&&Manifest| {
        let kind = classify(manifest).ok().flatten();
        kind.is_some_and(|it| it.role() == Role::Shared && it.name != TEMPLATE.name)
    };
    let shared = Vec::from_iter(documents.iter().filter(is_shared).copied());
    for bound in engine.policies.all().iter().filter(|it| it.policy.compile_error.is_none()) {
        let policy = &*bound.policy;
        let original = &policy.manifest;
        // Mutating policies run in the order of their names, and mutators by kind and then name.
        let prefix = match policy.dialect.mutation.as_ref().is_some_and(|it| it.runs_until_stable) {
            true => original.kind(),
            false if names.contains(&policy.name) => original.namespace(),
            false => "",
        };
        let name = unique(names, &format!("{prefix}-{}", policy.name));
        let mut printer = Printer {
            context: CompileContext::new(original, &mut conversion.diagnostics),
            bound,
            name: &name,
            notes: Vec::new(),
        };
        conversion.policies.extend(printer.documents().map(|policies| ConvertedPolicy {
            policies,
            exceptions: String::new(),
            original: original.clone(),
            companions:
                policy.expressions.template.iter().chain(shared.iter().copied()).cloned().collect(),
            rules: vec![(name.clone(), Vec::new())],
            name,
        }));
    }
}

fn builder() -> EngineBuilder {
    let mut builder = Engine::builder();
    builder.is_for_conversion = true;
    builder
}

struct Printer<'p> {
    context: CompileContext<'p>,
    bound: &'p BoundPolicy,
    name: &'p str,
    notes: Vec<String>,
}

impl Printer<'_> {
    fn report(&mut self, problem: impl Into<String>) {
        self.context.report(Diagnostic::error(problem).at(self.context.manifest.location()));
    }

    fn documents(&mut self) -> Option<String> {
        let policy = &*self.bound.policy;
        let original = &policy.manifest;
        let spec = self.spec()?;
        let heading = format!("From the {} {}.", original.kind(), original.name());
        let document = |kind, notes, spec| {
            let fields = vec![("metadata", metadata(original, self.name, None)), ("spec", spec)];
            with_comment(&heading, notes, kind, fields)
        };
        let kind = if policy.mutates() { "MutatingPolicy" } else { "ValidatingPolicy" };
        let printed = document(kind, &self.notes, spec);
        if let Some(plugin) =
            policy.plugins.loaded.last().filter(|_| original.group() == kubewarden::GROUP)
        {
            let printed = [document("Plugin", &[], plugin_spec(plugin)), printed].join("---\n");
            if matches!(&plugin.spec.source, PluginSource::Oci(it) if !it.contains("@sha256:")) {
                self.report("its Plugin will not load until it has the `sha256` that `celgate plugin inspect` prints");
            }
            return Some(printed);
        }
        let engine = builder().source(Source::new("", &printed)).build_leniently();
        match engine.warnings().iter().find(|it| it.severity == Severity::Error) {
            Some(error) => self.report(format!("cannot be converted: {}", error.message)),
            None => return Some(printed),
        }
        None
    }

    fn spec(&mut self) -> Option<Node> {
        let policy = &*self.bound.policy;
        let Target::Requests { matcher, namespace, .. } = &policy.target else { return None };
        if matcher.source == ObjectSource::Generated {
            self.report("cannot be converted: `source: Generated` has no counterpart");
            return None;
        }
        let expressions = &policy.expressions;
        let named = |name: &str, source: &str| {
            map([("name", text(name)), ("expression", text(source.trim()))])
        };
        let conditions = expressions.filters.iter().chain(&expressions.conditions);
        let variables = expressions.variables.iter().filter_map(|(name, program)| {
            let mut others = expressions.programs().filter(|it| it.source() != program.source());
            match &policy.params {
                _ if !is_built_in_variable(name) => Some(named(name, program.source())),
                _ if !others.any(|it| it.source().contains(name.as_str())) => None,
                Params::None if name == "params" => Some(named(name, "dyn(null)")),
                _ => Some(named(name, program.source())),
            }
        });
        let params = match &policy.params {
            Params::Inline(params) => Node::from_value(params.value()),
            Params::None | Params::OfKind { .. } => text(()),
        };
        let listed = [
            ("Deny", policy.actions.deny),
            ("Warn", policy.actions.warn),
            ("Audit", policy.actions.audit),
        ];
        let actions = listed.into_iter().filter(|(_, is_set)| *is_set && !policy.mutates());
        let is_repeated = policy.dialect.mutation.as_ref().is_some_and(|it| it.runs_until_stable);
        let mut spec = map([
            ("validationActions", items(actions.map(|(action, _)| text(action)))),
            (
                "failurePolicy",
                text((policy.failure_policy == FailurePolicy::Ignore).then_some("Ignore")),
            ),
            ("reinvocationPolicy", text(is_repeated.then_some("IfNeeded"))),
            (
                "evaluation",
                text(policy.is_audit_only.then(|| json!({"admission": {"enabled": false}}))),
            ),
            (
                "matchConstraints",
                self.constraints(matcher, namespace.as_deref().filter(|it| !it.is_empty())),
            ),
            ("autogen", self.autogen(matcher)),
            ("matchConditions", items(conditions.map(|(name, it)| named(name, it.source())))),
            ("params", params.clone()),
            ("variables", items(variables)),
            ("validations", self.validations(policy)),
            ("mutations", items(expressions.mutations.steps.iter().map(|it| self.mutation(it)))),
        ]);
        // `map` leaves out an empty one, which expressions could then not read.
        spec.set_at(&["params"], (!params.is_null()).then_some(params.content));
        Some(spec)
    }

    fn constraints(&mut self, matcher: &Matcher, own_namespace: Option<&str>) -> Node {
        let mut namespaces = matcher.namespaces.clone();
        namespaces.requirements.extend(own_namespace.map(|own| Requirement {
            key: NAME_LABEL.to_owned(),
            operator: Operator::In,
            values: vec![own.to_owned()],
        }));
        let rules = Vec::from_iter(matcher.rules.iter().map(|rule| {
            let namespaced = own_namespace.map(|_| true).or(rule.namespaced);
            map([
                ("apiGroups", text(rule.groups.clone())),
                ("apiVersions", text(rule.versions.clone())),
                ("operations", items(rule.operations.iter().map(|it| text(it.as_str())))),
                ("resources", text(self.resources(rule))),
                ("resourceNames", text(rule.names.clone())),
                ("scope", text(namespaced.map(|it| if it { "Namespaced" } else { "Cluster" }))),
            ])
        }));
        let is_exact = !matcher.equivalent && matcher.rules.iter().any(|it| it.versions != ["*"]);
        map([
            ("resourceRules", items(rules)),
            ("namespaceSelector", selector_node(&namespaces)),
            ("objectSelector", selector_node(&matcher.objects)),
            ("matchPolicy", text(is_exact.then_some("Exact"))),
        ])
    }

    fn resources(&mut self, rule: &Rule) -> Vec<String> {
        let is_built_in = |kind: &str| Kinds::built_in().iter().any(|it| it.kind == kind);
        if let Some(kind) = rule.kind.as_deref().filter(|kind| !is_built_in(kind)) {
            let plural = english_plural(kind);
            self.notes.push(format!("Check that the CRD of {kind} has the plural {plural}."));
            return vec![plural];
        }
        let joined = |(plural, sub): &(String, String)| {
            if sub.is_empty() { plural.clone() } else { format!("{plural}/{sub}") }
        };
        rule.resources.iter().map(joined).collect()
    }

    /// A policy for Pods covers the controllers that ExpansionTemplates expanded, and no others.
    fn autogen(&mut self, matcher: &Matcher) -> Node {
        let covers_pods =
            matcher.rules.iter().any(Rule::lists_pods) && !self.bound.policy.mutates();
        let mut controllers = Vec::new();
        for rule in &self.bound.parents {
            let plural = rule.resources[0].0.as_str();
            let is_it = |it: &&Controller| {
                it.plural == plural && rule.groups.iter().any(|group| group == it.group)
            };
            match CONTROLLERS.iter().find(is_it).filter(|_| covers_pods) {
                Some(controller) if controllers.contains(&controller.plural) => {}
                Some(controller) => controllers.push(controller.plural),
                None => {
                    let kind = rule.kind.as_deref().unwrap_or(plural);
                    self.notes.push(format!("NOT CONVERTED: the expansion of {kind}."));
                    self.report(format!("its expansion of {kind} cannot be converted"));
                }
            }
        }
        text(covers_pods.then(|| json!({"podControllers": {"controllers": controllers}})))
    }

    fn validations(&self, policy: &Policy) -> Node {
        items(policy.expressions.validations.iter().map(|validation| {
            let message = Some(&*validation.message)
                .filter(|it| !it.is_empty() && !it.starts_with("failed expression: "));
            let test = match &validation.test {
                Test::Expression(program) => Some(("expression", text(program.source().trim()))),
                Test::Plugin(check) => Some(("plugin", self.plugin_use(check))),
                Test::Rego(_) => None,
            };
            let source = validation.message_program.as_ref().map(|it| it.source().trim());
            map(test
                .into_iter()
                .chain([("message", text(message)), ("messageExpression", text(source))]))
        }))
    }

    fn mutation(&self, mutation: &Mutation) -> Node {
        match mutation {
            Mutation::Expression(program, _) => {
                let fields =
                    [("missingPaths", text("Allow")), ("expression", text(program.source()))];
                map([("patchType", text("JSONPatch")), ("jsonPatch", map(fields))])
            }
            Mutation::Plugin(check) => map([("plugin", self.plugin_use(check))]),
            Mutation::PinTags => text(()),
        }
    }

    fn plugin_use(&self, check: &PluginCheck) -> Node {
        map([("name", text(self.name)), ("settings", text(check.settings.parse::<Json>().ok()))])
    }
}

fn plugin_spec(LoadedPlugin { spec, lookups, .. }: &LoadedPlugin) -> Node {
    let source = match &spec.source {
        PluginSource::Oci(reference) => format!("oci://{reference}"),
        // The converted document will be in another folder.
        PluginSource::File(path) => {
            std::path::absolute(path).as_ref().unwrap_or(path).display().to_string()
        }
        PluginSource::ConfigMap { namespace, name, key } => {
            format!("configmap://{namespace}/{name}/{key}")
        }
    };
    let is_default = spec.timeout == PluginSpec::new("", spec.source.clone()).timeout;
    let lookups = lookups.iter().map(|(api_version, kind)| {
        map([("apiVersion", text(&**api_version)), ("kind", text(&**kind))])
    });
    map([
        ("source", text(source)),
        (
            "limits",
            map([("timeout", text((!is_default).then(|| format!("{}s", spec.timeout.as_secs()))))]),
        ),
        ("lookups", items(lookups)),
    ])
}
