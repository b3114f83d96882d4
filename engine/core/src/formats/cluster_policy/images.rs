//! Compiles one item of `verifyImages`.

use celgate_cel::Env;

use super::body::BodyCompiler;
use super::programs::generated;
use super::syntax::{ImageExtractor, ImageVerification, RuleError, globs_to_regexps};
use super::translate::Scope;
use crate::formats::common::images::{ImageNames, has_images, pod_lists, signers};
use crate::policy::{Applicability, Attestor, Expressions, ImageRules, Rule, Test, Validation};

impl BodyCompiler<'_, '_> {
    /// `rules` are the resources that the rule is for.
    pub(super) fn images(
        &mut self,
        item: &ImageVerification,
        extractors: &[ImageExtractor],
        rules: &[Rule],
        (scope, env): (&Scope, &Env),
        compiled: &mut Expressions,
    ) -> Result<(), RuleError> {
        let mut lists = pod_lists(rules, !extractors.is_empty());
        for (index, extractor) in extractors.iter().enumerate() {
            lists.push((format!("extracted{index}"), self.translator.extracted(extractor, scope)?));
        }
        let list_names = Vec::from_iter(lists.iter().map(|(name, _)| name.clone()));
        let names = ImageNames {
            variable: compiled.variables.len(),
            lists: list_names.iter().map(String::as_str).collect(),
            attestors: item.attestors.iter().map(|it| it.name.as_str()).collect(),
            attestations: item.attestations.iter().map(|it| it.name.as_str()).collect(),
        };
        let variables = names.variables(env, lists, &item.path);
        let refuse = |cause| RuleError::invalid(&item.path, format!("cannot be compiled: {cause}"));
        compiled.variables.extend(variables.map_err(refuse)?);
        let full = names.declare(env.clone());
        let has_images = generated(&full, &has_images(), &item.path)?;
        let mut attestors = Vec::new();
        if item.unsupported.is_some() {
            compiled.filters.push(("has images".to_owned(), has_images));
        } else {
            for test in self.translator.image_tests(item, scope)? {
                let program = generated(&full, &test.holds, &test.path)?;
                compiled.validations.push(Validation::new(Test::Expression(program), test.message));
            }
            compiled.applicability = Some(Applicability { program: has_images, skip_reason: None });
            attestors = self.attestors(item, scope, env)?;
        }
        let written = &self.rule.spec.verify_images[item.index].image_registry_credentials;
        written.check(self.context, &item.path.key("imageRegistryCredentials"));
        compiled.registry_secrets.extend_from_slice(&item.secrets);
        let attestations = item.attestations.iter();
        compiled.images = Some(Box::new(ImageRules {
            variable: names.variable,
            globs: item.references.clone(),
            expressions: Vec::new(),
            skipped: item.skipped.clone(),
            attestors,
            attestations: attestations
                .map(|it| (it.name.clone(), it.predicate_type.clone()))
                .collect(),
            switches: item.switches,
            skips_unchanged: true,
        }));
        Ok(())
    }

    fn attestors(
        &mut self,
        item: &ImageVerification,
        scope: &Scope,
        env: &Env,
    ) -> Result<Vec<Attestor>, RuleError> {
        let each = item.attestors.iter().map(|attestor| {
            let computed = attestor.computed.iter().map(|(pointer, part)| {
                let expr = self.translator.attestor_part(attestor, part, scope)?;
                Ok((pointer.clone(), generated(env, &expr, &attestor.path)?))
            });
            let computed = computed.collect::<Result<_, _>>()?;
            let signers =
                signers(&attestor.name, attestor.cosign.clone(), computed, globs_to_regexps);
            let refuse = |cause| RuleError::invalid(&attestor.path, format!("is invalid: {cause}"));
            Ok(Attestor {
                name: attestor.name.clone(),
                signers: signers.map_err(refuse)?,
                needs_all_keys: attestor.needs_all_keys,
            })
        });
        each.collect()
    }
}
