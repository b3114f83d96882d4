//! Lints one policy: interprets its expressions for each request shape, and turns the logs into
//! findings.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use celgate_cel::internal::view::Term;
use celgate_cel::{Path, Program, Segment};

use super::abstract_value::{Facts, FieldRef, Origin};
use super::access_log::{Event, LogEntry, SourceExpression, SourceSpan};
use super::interpreter::Interpreter;
use super::request_shape::RequestShape;
use super::resources::{NameType, ResourceMismatch};
use super::simulator::Simulator;
use super::{Check, Linter, RawFinding, blind_spots, bypass, cluster, exceptions, mutations};
use crate::document::Manifest;
use crate::engine::DocumentStatus;
use crate::policy::{BoundPolicy, Mutation, Params, PatchKind, Target, Test};
use crate::schema::NodeId;

/// The most work that one policy may take. The limit is needed because the webhook lints every
/// policy that is applied to the cluster.
const WORK_BUDGET: usize = 5_000_000;

/// A policy's expressions, grouped by role.
pub(super) struct PolicyExpressions<'p> {
    pub(super) bound: &'p BoundPolicy,
    pub(super) conditions: Vec<SourceExpression<'p>>,
    pub(super) variables: Vec<SourceExpression<'p>>,
    pub(super) validations: Vec<SourceExpression<'p>>,
    pub(super) mutations: Vec<(SourceExpression<'p>, PatchKind)>,
    /// Message expressions and audit annotations, which do not affect the verdict.
    messages: Vec<SourceExpression<'p>>,
    /// The match conditions of each of the policy's exceptions.
    pub(super) exceptions: Vec<Vec<SourceExpression<'p>>>,
}

/// The fields of `object` that a policy reads, for one resource and over all operations.
pub(super) struct ObjectReads<'s, 'p> {
    pub(super) shape: &'s RequestShape<'p>,
    /// Each field, with the first span that reads it.
    pub(super) nodes: BTreeMap<NodeId, SourceSpan<'p>>,
    /// The names or map keys by which each field is read. A computed key is `None`.
    pub(super) keys: HashSet<(NodeId, Option<&'p str>)>,
}

/// The result of interpreting a policy's expressions for one request shape.
#[derive(Default)]
struct Analysis<'p> {
    /// The entries of the match conditions and validations, which decide the verdict.
    deciding: Vec<Rc<LogEntry<'p>>>,
    /// Whether every validation is true, whatever the object holds.
    passes_all: bool,
}

impl<'p> ObjectReads<'_, 'p> {
    fn add(&mut self, entries: &[Rc<LogEntry<'p>>]) {
        for LogEntry { span, event } in entries.iter().map(Rc::as_ref) {
            if let Event::Read(FieldRef { origin: Origin::Object, node }, key) = *event {
                self.nodes.entry(node).or_insert_with(|| span.clone());
                self.keys.insert((node, key));
            }
        }
    }
}

impl<'e> Linter<'e> {
    /// Returns each finding with its document: the policy, or one of its bindings or exceptions.
    pub(super) fn check_policy(
        &mut self,
        bound: &'e BoundPolicy,
        documents: &'e [DocumentStatus],
    ) -> Vec<(&'e Manifest, RawFinding)> {
        let policy = &*bound.policy;
        if policy.compile_error.is_some() || policy.only_pins_tags() {
            return Vec::new();
        }
        let mut findings = self.check_resource_names(bound, documents);
        let expressions = PolicyExpressions::of(bound, documents);
        let shapes = self.request_shapes(bound);
        let mut budget = WORK_BUDGET;
        let mut entries = Vec::new();
        let mut all_reads: Vec<ObjectReads<'_, '_>> = Vec::new();
        let mut always_passing = Vec::new();
        for shape in &shapes {
            let mut interpreter =
                Interpreter::new(self, shape, policy, &expressions.variables, &mut budget);
            let Analysis { deciding, passes_all } = expressions.analyze(&mut interpreter);
            let shape_entries = if interpreter.has_undecided_branch {
                interpreter.log.into_downgraded()
            } else {
                interpreter.log.entries
            };
            let is_same_resource = |other: &ObjectReads<'_, '_>| {
                other.shape.object == shape.object
                    && other.shape.resource_name() == shape.resource_name()
            };
            let index = all_reads.iter().position(is_same_resource).unwrap_or_else(|| {
                all_reads.push(ObjectReads { shape, nodes: BTreeMap::new(), keys: HashSet::new() });
                all_reads.len() - 1
            });
            all_reads[index].add(&deciding);
            if passes_all {
                let first = deciding.iter().find(|it| matches!(it.event, Event::Tentative(_)));
                always_passing.extend(first.map(|entry| (shape, entry.clone())));
            }
            // On DELETE, `object.?field` is a mistake only if the policy does not fall back on
            // `oldObject`.
            let reads_old = |entry: &Rc<LogEntry<'_>>| {
                matches!(entry.event, Event::Read(FieldRef { origin: Origin::OldObject, .. }, _))
            };
            let reads_no_object =
                !shape.has_object(Origin::Object) && !shape_entries.iter().any(reads_old);
            let is_relevant = |entry: &Rc<LogEntry<'_>>| {
                reads_no_object || !matches!(entry.event, Event::AbsentObjectRead(_))
            };
            entries.extend(shape_entries.into_iter().filter(is_relevant));
        }
        let mut in_expressions = confirmed_findings(&entries, &always_passing);
        let mut simulator =
            Simulator { linter: self, expressions: &expressions, budget: &mut budget };
        // These checks are about what a request can get past a rule that denies.
        for reads in all_reads.iter().filter(|_| !policy.mutates()) {
            in_expressions.extend(blind_spots::find(&mut simulator, reads));
            in_expressions.extend(bypass::find_field_bypasses(&mut simulator, reads));
        }
        in_expressions.extend(mutations::find_unguarded_appends(&expressions));
        in_expressions.extend(mutations::find_unknown_fields(&self.schemas, &expressions, &shapes));
        if budget == 0 {
            let message = "the policy is too large to follow, so its expressions are not checked";
            let finding =
                RawFinding::new(Check::TooLarge, "", message.to_owned(), "split it".to_owned());
            findings.push((&policy.manifest, finding.at(policy.manifest.location())));
            in_expressions.clear();
        }
        let mut seen = HashSet::new();
        // The other checks are about how CEL is written, and nobody wrote a generated expression.
        in_expressions.retain(|(span, finding)| {
            use Check::{BlindSpot, SubresourceBypass, UncheckedKind, UnguardedAppend, UnknownField, UnknownResource};
            !span.is_generated()
                || matches!(finding.check, BlindSpot | SubresourceBypass | UncheckedKind | UnguardedAppend | UnknownField | UnknownResource)
                    && !matches!(span.field().0.last(), Some(Segment::Key(key)) if key == "podSecurity")
        });
        in_expressions.retain(|(span, finding)| {
            seen.insert((
                if span.is_generated() { Err(span.field().clone()) } else { Ok(span.key()) },
                finding.check,
                finding.subject.clone(),
                finding.unread.clone(),
            ))
        });
        let manifests = || documents.iter().map(|document| &document.manifest);
        for (span, finding) in in_expressions {
            let manifest =
                manifests().find(|it| super::is_same_document(it, span.expression.manifest));
            let finding = RawFinding { expression: Some(span.field().to_string()), ..finding };
            findings.extend(manifest.map(|manifest| (manifest, finding.at(span.locate()))));
        }
        let unused = expressions.unused_variables().into_iter();
        findings.extend(unused.map(|finding| (policy.expressions_manifest(), finding)));
        let mut others = cluster::find_never_sent(policy);
        if !policy.mutates() {
            others.extend(bypass::find_eviction_bypass(bound, &shapes));
            others.extend(cluster::find_blocked_cleanup(&expressions, &shapes));
        }
        findings.extend(others.into_iter().map(|finding| (&policy.manifest, finding)));
        for (exception, finding) in
            exceptions::find_missed_pods(self, &expressions, &shapes, documents)
        {
            findings
                .extend(manifests().find(|it| it.is_clone_of(exception)).map(|it| (it, finding)));
        }
        findings
    }

    /// Checks that the resources which the policy and its bindings name, and the `paramKind`,
    /// exist.
    fn check_resource_names(
        &mut self,
        bound: &'e BoundPolicy,
        documents: &'e [DocumentStatus],
    ) -> Vec<(&'e Manifest, RawFinding)> {
        let policy = &*bound.policy;
        let mut matchers = Vec::new();
        if let Target::Requests { matcher, .. } = &policy.target {
            matchers.push((&policy.manifest, "spec.matchConstraints", matcher));
        }
        matchers.extend(bound.bindings.iter().filter_map(|binding| {
            let is_this_binding = |it: &&DocumentStatus| {
                it.kind.strip_suffix("Binding") == Some(policy.manifest.kind())
                    && binding.name.as_ref() == Some(&it.name)
            };
            Some((
                &documents.iter().find(is_this_binding)?.manifest,
                "spec.matchResources",
                binding.matcher.as_ref()?,
            ))
        }));
        let mut findings = Vec::new();
        let own_rules = matchers.first().map_or(&[][..], |(_, _, matcher)| &matcher.rules);
        for (manifest, field, matcher) in matchers {
            let rules = if matcher.rules.is_empty() { own_rules } else { &matcher.rules };
            let mut found = self.check_matcher(manifest, field, matcher);
            found.extend(self.check_object_selector(manifest, field, matcher, rules));
            findings.extend(found.into_iter().map(|it| (manifest, it)));
        }
        if let Some(location) = super::locate_own_match(policy) {
            findings.iter_mut().for_each(|(_, it)| *it = it.clone().at(location.clone()));
        }
        if let Params::OfKind { api_version, kind } = &policy.params
            && let Err(ResourceMismatch { message, help, .. }) =
                self.find_one(api_version, kind, NameType::Kind)
        {
            let holder = policy
                .rule
                .as_ref()
                .map_or(Path::of_keys("spec"), |it| it.path.key("validate").key("cel"));
            let location = policy.manifest.locate_field(&holder.key("paramKind").key("kind"));
            let finding = RawFinding::new(Check::UnknownResource, kind, message, help);
            findings.push((&policy.manifest, finding.at(location)));
        }
        findings
    }
}

/// The logged findings that no request shape has refuted.
///
/// `always_passing` has the first tentative finding of each shape that passes whatever the object
/// holds. If that is an unknown field which another kind has, the policy does not check this kind
/// at all, and that is reported.
fn confirmed_findings<'p>(
    entries: &[Rc<LogEntry<'p>>],
    always_passing: &[(&RequestShape<'p>, Rc<LogEntry<'p>>)],
) -> Vec<(SourceSpan<'p>, RawFinding)> {
    let refuted = HashSet::<_>::from_iter(entries.iter().filter_map(|entry| match entry.event {
        Event::Refuted(subject) => Some((entry.span.key(), subject)),
        _ => None,
    }));
    let is_refuted = |span: &SourceSpan<'_>, finding: &RawFinding| {
        refuted.contains(&(span.key(), &*finding.subject))
    };
    // Only the first unguarded read of a chain is reported, since one `.?` fixes the rest of the
    // chain, and only the first of each field. An absent object is reported once for each expression.
    let mut seen_fields = Facts::new();
    let mut seen_chains = HashSet::new();
    let mut seen_objects = HashSet::new();
    let mut in_expressions = Vec::new();
    for LogEntry { span, event } in entries.iter().map(Rc::as_ref) {
        let finding = match event {
            Event::Tentative(finding) if !is_refuted(span, finding) => finding,
            Event::Unguarded { chain_start, finding, needs }
                if seen_chains.insert((span.key().0, *chain_start))
                    && seen_fields.insert(*needs) =>
            {
                finding
            }
            Event::Definite(finding) | Event::AbsentObjectRead(finding) => finding,
            _ => continue,
        };
        if finding.check != Check::AbsentObject
            || seen_objects.insert((span.key().0, &finding.subject))
        {
            in_expressions.push((span.clone(), finding.clone()));
        }
    }
    for (shape, entry) in always_passing {
        if let LogEntry { span, event: Event::Tentative(tentative) } = &**entry
            && tentative.check == Check::UnknownField
            && is_refuted(span, tentative)
        {
            let resource = shape.resource_name();
            let cause = &tentative.diagnostic.message;
            let message = format!("the policy matches {resource} but passes them all: {cause}");
            let subject = resource.replace('/', ".");
            let help = tentative.diagnostic.help.clone();
            let finding = RawFinding::new(Check::UncheckedKind, &subject, message, help);
            in_expressions.push((span.clone(), finding));
        }
    }
    in_expressions
}

impl<'p> PolicyExpressions<'p> {
    fn of(bound: &'p BoundPolicy, documents: &'p [DocumentStatus]) -> Self {
        let compiled = &bound.policy.expressions;
        let manifest = bound.policy.expressions_manifest();
        let expression = |manifest, list, index, key, program| SourceExpression {
            manifest,
            path: Path::of_keys("spec").key(list).index(index).key(key),
            program,
        };
        let named = |manifest, list, key, programs: &'p [(String, Program)]| {
            let programs = programs.iter().enumerate();
            Vec::from_iter(
                programs.map(|(index, it)| expression(manifest, list, index, key, &it.1)),
            )
        };
        let mut messages =
            named(manifest, "auditAnnotations", "valueExpression", &compiled.annotations);
        let mut validations = Vec::new();
        for (index, validation) in compiled.validations.iter().enumerate() {
            let in_validation =
                |key, program| expression(manifest, "validations", index, key, program);
            if let Test::Expression(program) = &validation.test {
                validations.push(in_validation("expression", program));
            }
            messages.extend(
                validation.message_program.iter().map(|it| in_validation("messageExpression", it)),
            );
        }
        let exceptions = bound.exceptions.iter().filter_map(|exception| {
            let (namespace, name) = exception.name.split_once('/').unwrap_or(("", &exception.name));
            let document = documents.iter().find(|it| {
                it.kind == "PolicyException" && it.namespace == namespace && it.name == name
            })?;
            Some(named(&document.manifest, "matchConditions", "expression", &exception.conditions))
        });
        let mutations =
            compiled.mutations.steps.iter().enumerate().filter_map(|(index, mutation)| {
                let Mutation::Expression(program, kind) = mutation else { return None };
                let key = if let PatchKind::JsonPatch(_) = kind {
                    "jsonPatch"
                } else {
                    "applyConfiguration"
                };
                let written = expression(manifest, "mutations", index, key, program);
                Some((SourceExpression { path: written.path.key("expression"), ..written }, *kind))
            });
        // What is behind `images` is generated, and counts as unknown.
        let written = compiled.images.as_ref().map_or(compiled.variables.len(), |it| it.variable);
        PolicyExpressions {
            bound,
            mutations: mutations.collect(),
            conditions: named(manifest, "matchConditions", "expression", &compiled.conditions),
            variables: named(manifest, "variables", "expression", &compiled.variables[..written]),
            validations,
            messages,
            exceptions: exceptions.collect(),
        }
    }

    /// Interprets all the expressions for the interpreter's request shape.
    fn analyze(&'p self, interpreter: &mut Interpreter<'_, '_, 'p>) -> Analysis<'p> {
        let applies = interpreter.eval_conditions(&self.conditions);
        if interpreter.as_bool(&applies) == Some(false) {
            return Analysis::default();
        }
        // An object that lacks a field which one validation requires fails anyway, so each
        // validation guards the others.
        let start = interpreter.log.mark();
        let mut required = Facts::new();
        let policy = &self.bound.policy;
        let mut passes_all =
            !policy.mutates() && self.validations.len() == policy.expressions.validations.len();
        let mut mutations = self.mutations.iter().map(|(expression, _)| expression);
        mutations.next().into_iter().for_each(|first| _ = interpreter.eval_expression(first));
        for validation in &self.validations {
            let mut result = interpreter.eval_expression(validation);
            passes_all &= interpreter.as_bool(&result) == Some(true);
            required.append(&mut result.implies[1]);
        }
        interpreter.log.apply_guard(start, &required);
        interpreter.log.apply_guard(start, &applies.implies[1]);
        let messages_start = interpreter.log.mark();
        // Messages run only after a failure, or fall back to a default when they fail, so reads of
        // optional fields in them are not reported. Nor are those of a later mutation, since an
        // earlier one may have set the field.
        self.messages
            .iter()
            .chain(mutations)
            .for_each(|message| _ = interpreter.eval_expression(message));
        let message_entries =
            interpreter.log.take_since(messages_start).into_iter().filter(|entry| {
                match &entry.event {
                    Event::Tentative(_) | Event::Refuted(_) => true,
                    Event::Definite(finding) => finding.check != Check::AbsentObject && !passes_all,
                    _ => false,
                }
            });
        interpreter.log.entries.extend(Vec::from_iter(message_entries));
        self.exceptions.iter().for_each(|conditions| _ = interpreter.eval_conditions(conditions));
        interpreter.log.apply_guard(messages_start, &applies.implies[1]);
        Analysis { deciding: interpreter.log.entries[..messages_start].to_vec(), passes_all }
    }

    /// Reports the variables that no condition, validation or message needs, directly or through
    /// another variable.
    fn unused_variables(&self) -> Vec<RawFinding> {
        let users = self.conditions.iter().chain(&self.validations).chain(&self.messages);
        let users = users.chain(self.mutations.iter().map(|(expression, _)| expression));
        let named_by = |expression: &SourceExpression<'_>| Term::of(expression.program).variables();
        let mut used = HashSet::new();
        let mut pending = Vec::from_iter(users.flat_map(named_by));
        let compiled = &self.bound.policy.expressions;
        for rules in compiled.images.iter() {
            let programs = rules.programs().chain([&compiled.variables[rules.variable].1]);
            pending.extend(programs.flat_map(|it| Term::of(it).variables()));
        }
        while let Some(index) = pending.pop() {
            if used.insert(index) {
                pending.extend(self.variables.get(index).into_iter().flat_map(named_by));
            }
        }
        let policy = &self.bound.policy;
        let variables = policy.expressions.variables.iter().enumerate();
        let is_written =
            |program: &Program| program.source_map().is_none_or(|map| map.mappings.is_none());
        let variables =
            variables.filter(|(index, (_, program))| !used.contains(index) && is_written(program));
        let unused = variables.map(|(index, (name, program))| {
            let path = match program.source_map() {
                Some(map) => Path(map.field.0[..map.field.0.len() - 1].to_vec()).key("name"),
                None => Path::of_keys("spec.variables").index(index).key("name"),
            };
            let message = format!("the variable `{name}` is never used");
            let help = "use it or remove it".to_owned();
            RawFinding::new(Check::UnusedVariable, name, message, help)
                .at(policy.expressions_manifest().locate_field(&path))
        });
        unused.collect()
    }
}
