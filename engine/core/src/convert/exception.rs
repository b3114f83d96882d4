//! Exceptions. Kyverno's name rules, and ours name policies, so rules with different exceptions are
//! never merged into one policy.

use celgate_cel::Path;

use super::document::{items, map, metadata, named_expressions, text, with_comment};
use super::draft::{Draft, Tools};
use super::readable::{Converter, Output, Scope, Shape};
use super::tidy::simplify;
use crate::codegen::{Expr, FALSE, TRUE, literal, name};
use crate::document::Manifest;
use crate::formats::cluster_policy::controller_names;
use crate::formats::cluster_policy::selection::{KindSelector, exception_matches};
use crate::formats::cluster_policy::syntax::{ClusterPolicy, PolicyException, RuleError};
use crate::policy::CONTROLLERS;
use crate::request::Operation;

pub(super) struct ExceptionSource<'m> {
    pub(super) manifest: &'m Manifest,
    pub(super) exception: PolicyException,
    pub(super) is_used: bool,
}

impl ExceptionSource<'_> {
    /// For which of the draft's requests the exception lists the rule's name, which differs for
    /// controllers. `None` if for none.
    pub(super) fn coverage(&self, policy: &ClusterPolicy, draft: &Draft) -> Option<Expr> {
        let namespace = policy.namespace.as_deref().unwrap_or_default();
        let is_listed = |rule: &str| {
            literal(
                self.exception
                    .rules
                    .iter()
                    .any(|it| it.names(namespace, &policy.metadata.name, rule)),
            )
        };
        let names = controller_names(&draft.rules[0]);
        let for_controller =
            |kind: &str| is_listed(if kind == "CronJob" { &names.cron_job } else { &names.other });
        let own = draft.constraints.controller.map_or(is_listed(&draft.rules[0]), for_controller);
        let is_autogen = draft.constraints.kinds.iter().any(KindSelector::is_pod)
            && !policy.controllers.is_empty();
        let shown = CONTROLLERS.iter().filter(|it| {
            is_autogen
                && draft
                    .constraints
                    .controllers
                    .as_ref()
                    .is_none_or(|listed| listed.contains(&it.plural))
        });
        let differing =
            Vec::from_iter(shown.map(|it| it.kind).filter(|kind| for_controller(kind) != own));
        let differs = name("request").field("kind.kind").binary("in", literal(differing));
        Some(if own == TRUE { !differs } else { differs }).filter(|it| *it != FALSE)
    }

    /// The exception for `targets`, as YAML.
    pub(super) fn convert(
        &self,
        own_name: &str,
        targets: &[&(String, Draft)],
        coverage: Expr,
        tools: &mut Tools,
    ) -> Result<String, RuleError> {
        let exception = &self.exception;
        if !exception.exclusions.is_empty() {
            return Err(RuleError::unsupported(
                &Path::of_keys("spec.podSecurity"),
                "cannot be converted: an exception lifts a whole policy, not one control",
            ));
        }
        let kinds = Vec::from_iter(
            targets.iter().flat_map(|(_, draft)| draft.constraints.kinds.iter().cloned()),
        );
        let is_judged = |operation: &Operation| {
            targets.iter().any(|(_, it)| it.constraints.operations().any(|own| own == *operation))
        };
        // An exception sees a controller as it is, so only the metadata's type is known.
        let mut converter = Converter {
            object_shape: Shape::of_kinds(
                &mut tools.schemas,
                &Vec::from_iter(KindSelector::parse("*")),
            ),
            schemas: &mut tools.schemas,
            constants: &tools.constants,
            selection: None,
            operations: Operation::ALL.into_iter().filter(is_judged).collect(),
            controller: None,
            shows_pods: false,
            output: Output::default(),
        };
        let matches = converter.with_subject(exception_matches(
            &exception.filter,
            &Path::of_keys("spec.match"),
            &kinds,
        )?);
        let mut scope = Scope::default();
        scope.allows = true;
        let holds = converter.conditions(&exception.conditions, &scope)?;
        let Output { variables, notes, .. } = converter.output;
        // An exception has no variables.
        let inlined = |test: Expr| {
            variables.iter().rfold(test, |test, (own, value)| {
                test.replace(&name(format!("variables.{own}")), value)
            })
        };
        let tests =
            [("is-matched", matches), ("is-for-a-listed-rule", coverage), ("conditions", holds)];
        let conditions = Vec::from_iter(
            tests
                .into_iter()
                .filter(|it| it.1 != TRUE)
                .map(|(name, test)| (name.to_owned(), simplify(inlined(test)))),
        );
        let heading =
            format!("From Kyverno's PolicyException {}.", exception.metadata.qualified_name());
        let reason = exception
            .metadata
            .annotations
            .get("policies.kyverno.io/description")
            .unwrap_or(&heading);
        let spec = map([
            (
                "policyRefs",
                items(targets.iter().map(|(name, draft)| {
                    map([("kind", text(draft.kind())), ("name", text(&**name))])
                })),
            ),
            ("reason", text(reason.trim())),
            ("matchConditions", named_expressions(&conditions)),
        ]);
        let namespace = Some(self.manifest.namespace()).filter(|it| !it.is_empty());
        Ok(with_comment(
            &heading,
            &notes,
            "PolicyException",
            vec![("metadata", metadata(self.manifest, own_name, namespace)), ("spec", spec)],
        ))
    }
}
