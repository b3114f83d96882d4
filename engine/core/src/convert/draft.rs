//! A rule as the parts of a ValidatingPolicy or MutatingPolicy. Drafts that judge the same requests are merged.

use serde_json::{Map, Value as Json};

use super::images::ImageDraft;
use super::matching::{self, Constraints};
use super::readable::{Constants, Converter, Mutation, Output, RESOURCE, Scope, Shape, Validation};
use super::tidy::{share, simplify};
use super::written_cel;
use crate::codegen::{Expr, FALSE, TRUE, name};
use crate::formats::cluster_policy::selection::{Selection, User};
use crate::formats::cluster_policy::syntax::{Body, ClusterPolicy, Rule, RuleError};
use crate::policy::Controller;
use crate::request::Operation;
use crate::schema::{ObjectStage, SchemaIndex};

/// What all conversions of one run share.
pub(super) struct Tools {
    pub(super) schemas: SchemaIndex,
    mutation_schemas: SchemaIndex,
    pub(super) constants: Constants,
}

impl Default for Tools {
    fn default() -> Tools {
        Tools {
            schemas: SchemaIndex::default(),
            mutation_schemas: SchemaIndex::at_stage(ObjectStage::Template),
            constants: Constants::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) rules: Vec<String>,
    /// Tells apart the drafts of one rule.
    pub(super) suffix: String,
    pub(super) constraints: Constraints,
    pub(super) is_enforced: bool,
    pub(super) allows_existing: bool,
    pub(super) conditions: Vec<(String, Expr)>,
    pub(super) params: Map<String, Json>,
    pub(super) validations: Vec<Validation>,
    pub(super) mutations: Vec<Mutation>,
    pub(super) annotations: Vec<(String, Expr)>,
    pub(super) images: Option<ImageDraft>,
    pub(super) output: Output,
    /// For each exception of the run, what it needs beside its own conditions. `None` if it names
    /// another rule.
    pub(super) exceptions: Vec<Option<Expr>>,
}

/// One rule, for one shape of object.
#[derive(Clone, Copy)]
struct Variant<'a> {
    policy: &'a ClusterPolicy,
    rule: &'a Rule,
    /// The position in `verifyImages`, if the rule has that.
    item: usize,
    selection: &'a Selection,
    /// The controllers that the rule is spelt out for, which all have their template at one path.
    controllers: &'a [&'static Controller],
    /// Whether the rule sees controllers as Pods.
    covers_controllers: bool,
}

impl Draft {
    pub(super) fn of(
        policy: &ClusterPolicy,
        rule: &Rule,
        tools: &mut Tools,
    ) -> Result<Vec<Draft>, RuleError> {
        let selection = &Selection::of(policy, rule, User::Always)?;
        let mut drafts = Vec::new();
        for item in 0..rule.item_count() {
            let variant = Variant {
                policy,
                rule,
                item,
                selection,
                controllers: &[],
                covers_controllers: true,
            };
            drafts.extend(variant.drafts_for_all_kinds(tools)?);
        }
        Ok(drafts)
    }

    pub(super) fn kind(&self) -> &'static str {
        if self.mutations.is_empty() { "ValidatingPolicy" } else { "MutatingPolicy" }
    }

    /// Whether `other`'s validations can join its own. A rule that mutates stays on its own, since
    /// its conditions see the work of the rules before it.
    pub(super) fn can_take(&self, other: &Draft) -> bool {
        let clashes = |(name, value): &(String, Expr)| {
            self.output.variables.iter().any(|it| it.0 == *name && it.1 != *value)
        };
        (&self.constraints, self.is_enforced, self.allows_existing)
            == (&other.constraints, other.is_enforced, other.allows_existing)
            && (&self.conditions, &self.exceptions, &self.params)
                == (&other.conditions, &other.exceptions, &other.params)
            && other.annotations.is_empty()
            && self.images.is_none()
            && other.images.is_none()
            && self.mutations.is_empty()
            && other.mutations.is_empty()
            && !other.output.variables.iter().any(clashes)
    }

    pub(super) fn take(&mut self, other: Draft) {
        self.rules.extend(other.rules);
        self.validations.extend(other.validations);
        other
            .output
            .variables
            .into_iter()
            .for_each(|(name, value)| _ = self.output.declare(&name, value));
        other.output.notes.into_iter().for_each(|note| self.output.note(note));
    }

    fn set_mutations(&mut self, mutations: Vec<Mutation>, rule: &Rule) -> Result<(), RuleError> {
        for mutation in mutations {
            // A context entry keeps its first value, which a later mutation would compute anew.
            match self
                .mutations
                .last_mut()
                .filter(|last| last.kind == mutation.kind && !rule.context.is_empty())
            {
                Some(last) => {
                    let patches = last.to_list().binary("+", mutation.to_list());
                    *last = Mutation { condition: TRUE, patches, ..mutation };
                }
                None => self.mutations.push(mutation),
            }
        }
        let Some(first) = self.mutations.first().map(|it| it.condition.clone()) else {
            return Err(RuleError::unsupported(
                &rule.path.key("mutate"),
                "cannot be converted: it changes nothing",
            ));
        };
        if first != TRUE && self.mutations.iter().all(|it| it.condition == first) {
            self.mutations.iter_mut().for_each(|it| it.condition = TRUE);
            self.conditions.push(("anchors".to_owned(), first));
        }
        Ok(())
    }

    fn expressions(&mut self) -> (Vec<&mut Expr>, &mut Output) {
        let named = self.conditions.iter_mut().chain(&mut self.annotations).map(|(_, expr)| expr);
        let validations = self
            .validations
            .iter_mut()
            .flat_map(|it| [Some(&mut it.test), it.message_expression.as_mut()]);
        let mutations =
            self.mutations.iter_mut().flat_map(|it| [&mut it.condition, &mut it.patches]);
        let attestors = self.images.iter_mut().flat_map(|it| &mut it.computed).map(|it| &mut it.2);
        (
            named.chain(validations.flatten()).chain(mutations).chain(attestors).collect(),
            &mut self.output,
        )
    }

    /// Simplifies the expressions, drops the variables that none of them reads, and names what repeats.
    fn tidy(&mut self) {
        let (mut expressions, output) = self.expressions();
        let mut variables = std::mem::take(&mut output.variables);
        for expr in expressions
            .iter_mut()
            .map(|it| &mut **it)
            .chain(variables.iter_mut().map(|it| &mut it.1))
        {
            *expr = simplify(expr.clone());
        }
        while let Some((name, value)) = variables.pop() {
            let mut readers =
                expressions.iter().map(|it| &**it).chain(output.variables.iter().map(|it| &it.1));
            if matches!(value, Expr::Source(_))
                || readers.any(|it| {
                    it.reads(&format!("variables.{name}")) || matches!(it, Expr::Source(_))
                })
            {
                output.variables.insert(0, (name, value));
            }
        }
        share(&mut expressions, output);
    }

    /// Whether `test` holds for some part of `expr`, or of a variable that it reads.
    fn reads(&self, expr: &Expr, test: &impl Fn(&Expr) -> bool) -> bool {
        let through = |name: &str| {
            let variable = self
                .output
                .variables
                .iter()
                .find(|it| name.strip_prefix("variables.") == Some(&it.0));
            variable.is_some_and(|(own, value)| {
                if own == RESOURCE {
                    test(&Expr::Name("object".to_owned()))
                } else {
                    self.reads(value, test)
                }
            })
        };
        expr.contains(&|part| test(part) || matches!(part, Expr::Name(name) if through(name)))
    }

    /// `existingViolations: Allow` asks only whether the old object broke a validation. Kyverno also
    /// asked whether the rule applied to it, and took it for a creation. So this sets the field only
    /// where the two agree.
    fn allow_existing(&mut self) {
        let reads_object = |part: &Expr| *part == name("object") || matches!(part, Expr::Source(_));
        let reads_operation =
            |part: &Expr| *part == name("oldObject") || *part == name("request").field("operation");
        let conditions = self.conditions.iter().map(|(_, test)| test);
        let mut all = conditions.clone().chain(self.validations.iter().map(|it| &it.test));
        self.allows_existing = !conditions.clone().any(|it| self.reads(it, &reads_object))
            && !all.any(|it| self.reads(it, &reads_operation));
        self.output.note(match self.allows_existing {
            true => "An update may keep the fields that already offend. Kyverno also let it add more.",
            false => "An update of an object that already offends is denied, unless it only cleans up. Kyverno allowed it.",
        });
    }
}

impl Variant<'_> {
    /// Spells the rule out for controllers, if it reads more of one than its template.
    fn drafts_for_all_kinds(self, tools: &mut Tools) -> Result<Vec<Draft>, RuleError> {
        let drafts = self.drafts(tools, "")?;
        if !drafts.iter().any(|it| it.output.reads_controller) {
            return Ok(drafts);
        }
        let (cron_jobs, others): (Vec<_>, Vec<_>) =
            self.selection.controllers.iter().partition(|it| it.kind == "CronJob");
        let mut drafts = Variant { covers_controllers: false, ..self }.drafts(tools, "")?;
        for (suffix, controllers) in
            [("controllers", others), ("cronjobs", cron_jobs)].iter().filter(|it| !it.1.is_empty())
        {
            drafts.extend(
                Variant { controllers, covers_controllers: false, ..self }.drafts(tools, suffix)?,
            );
        }
        Ok(drafts)
    }

    /// One, or two if the action depends on the namespace.
    fn drafts(&self, tools: &mut Tools, suffix: &str) -> Result<Vec<Draft>, RuleError> {
        let mut operations = Vec::new();
        for operation in self.selection.operations() {
            operations.extend(self.can_fail_under(operation, tools)?.then_some(operation));
        }
        if operations.is_empty() {
            operations = self.selection.operations();
        }
        let enforced = &self.selection.enforces(self.rule, self.item);
        let actions = [(true, enforced.clone()), (false, !enforced.clone())]
            .into_iter()
            .filter(|it| it.1 != FALSE);
        let drafts = actions.map(|(is_enforced, applies)| {
            let mut draft = self.draft(operations.clone(), tools)?;
            draft.is_enforced = is_enforced;
            draft.suffix =
                format!("{suffix}-{}", if applies == TRUE || is_enforced { "" } else { "audit" });
            draft.conditions.extend((applies != TRUE).then(|| {
                (if is_enforced { "enforced-here" } else { "audited-here" }.to_owned(), applies)
            }));
            let is_update_and_create =
                [Operation::Create, Operation::Update].iter().all(|it| operations.contains(it));
            if draft.images.is_some() {
                draft.allows_existing = true;
            } else if is_enforced
                && is_update_and_create
                && !matches!(self.rule.body, Body::Cel(_) | Body::Mutate(_))
                && self.rule.spec.validate.allow_existing_violations != Some(false)
            {
                draft.allow_existing();
            }
            draft.tidy();
            Ok(draft)
        });
        drafts.collect()
    }

    /// Preconditions on the operation become the policy's list of operations.
    fn can_fail_under(&self, operation: Operation, tools: &mut Tools) -> Result<bool, RuleError> {
        let draft = self.draft(vec![operation], tools)?;
        Ok(draft.conditions.iter().all(|(_, test)| *test != FALSE)
            && (self.rule.mutates()
                || draft.images.is_some()
                || draft.validations.iter().any(|it| it.test != TRUE)))
    }

    fn draft(&self, operations: Vec<Operation>, tools: &mut Tools) -> Result<Draft, RuleError> {
        let Variant { policy, rule, item, selection, controllers, covers_controllers } = *self;
        let kinds = matching::kinds(selection, controllers);
        let schemas = if rule.mutates() { &mut tools.mutation_schemas } else { &mut tools.schemas };
        let mut converter = Converter {
            object_shape: Shape::of_kinds(schemas, &kinds),
            schemas,
            constants: &tools.constants,
            selection: Some(selection),
            operations,
            controller: controllers.first().copied(),
            shows_pods: covers_controllers && selection.is_autogen,
            output: Output::default(),
        };
        let mut draft = Draft { rules: vec![rule.spec.name.clone()], ..Draft::default() };
        draft.constraints = Constraints::of(
            policy,
            selection,
            controllers,
            covers_controllers,
            &converter.operations,
            &mut converter.output,
        );
        let scope = Scope::default().with_context(&rule.context);
        let filters = [
            ("is-matched", selection.is_matched.clone()),
            ("is-not-excluded", !selection.is_excluded.clone()),
        ];
        if !selection.is_autogen
            && !selection.controllers.is_empty()
            && filters.iter().any(|it| it.1.reads("subject"))
        {
            return Err(RuleError::unsupported(
                &rule.path.key("match"),
                "cannot be converted: it selects controllers by their own metadata, which a policy for Pods does not see",
            ));
        }
        draft
            .conditions
            .extend(filters.map(|(name, test)| (name.to_owned(), converter.with_subject(test))));
        let preconditions = converter.conditions(&rule.preconditions, &scope)?.into_conjuncts();
        let numbered = |index: usize| {
            if preconditions.len() > 1 {
                format!("precondition-{}", index + 1)
            } else {
                "precondition".to_owned()
            }
        };
        draft.conditions.extend(
            preconditions.iter().enumerate().map(|(index, test)| (numbered(index), test.clone())),
        );
        let written = policy.spec.webhook_configuration.match_conditions.iter();
        draft
            .conditions
            .extend(written.map(|it| (it.name.clone(), Expr::Source(it.expression.clone()))));
        draft.conditions.retain(|(_, test)| *test != TRUE);
        if let Body::Check(check) = &rule.body {
            draft.validations = converter.check(check, &rule.message, &scope)?;
            for validation in draft.validations.iter_mut().filter(|it| it.message.is_empty()) {
                validation.message = format!("rule {} failed", rule.spec.name);
            }
        }
        if let Body::Mutate(patch) = &rule.body {
            draft.set_mutations(converter.mutations(patch, &scope)?, rule)?;
        }
        if let Body::Images(items, extractors) = &rule.body {
            draft.validations = converter.image_validations(&items[item], &scope)?;
            draft.images = Some(ImageDraft::of(&items[item], extractors, &mut converter, &scope)?);
        }
        let judges_deletes = converter.operations.contains(&Operation::Delete);
        draft.output = converter.output;
        match &rule.body {
            Body::Check(_) | Body::Mutate(_) | Body::Images(..) => {}
            Body::Cel(cel) => written_cel::add_cel(&mut draft, policy, rule, cel)?,
            Body::PodSecurity(written) => written_cel::add_pod_security(&mut draft, rule, written)?,
        }
        let filters = [&rule.spec.r#match]
            .into_iter()
            .chain(&rule.spec.r#match.any)
            .chain(&rule.spec.r#match.all);
        if judges_deletes && filters.into_iter().all(|it| it.resources.operations.is_empty()) {
            draft.output.note("As in Kyverno, DELETE is judged too. Remove it from `operations` if that was not meant.");
        }
        Ok(draft)
    }
}
