//! The JMESPath in `verifyImages` and `imageExtractors`.

use super::query::{Missing, Term, as_text};
use super::{Scope, Translator, dynamic, either};
use crate::codegen::{Expr, call, literal, name};
use crate::formats::cluster_policy::syntax::{
    Attestor, Computed, ImageExtractor, ImageTest, ImageVerification, RuleError,
};

impl Translator<'_> {
    pub(crate) fn image_tests(
        &mut self,
        item: &ImageVerification,
        outer: &Scope,
    ) -> Result<Vec<ImageTest>, RuleError> {
        item.tests(|conditions, bindings| {
            let mut scope = Scope { predicate: bindings.predicate.clone(), ..outer.clone() };
            scope.names.push(("image".to_owned(), call("kyverno.image", [name("image")])));
            scope.names.extend_from_slice(&bindings.names);
            self.conditions(conditions, &scope)
        })
    }

    /// The list of the images that `extractor` finds.
    pub(crate) fn extracted(
        &mut self,
        extractor: &ImageExtractor,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let Some(query) = &extractor.jmes_path else { return Ok(extractor.values()) };
        let found = self.local();
        let scope = scope.at(&extractor.path);
        let image = self.evaluate(query, &Term::from(name(&found)), Missing::Error, &scope)?;
        Ok(dynamic(extractor.values()).each("map", &found, image))
    }

    pub(crate) fn attestor_part(
        &mut self,
        attestor: &Attestor,
        part: &Computed,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let scope = scope.at(&attestor.path);
        let is_namespaced = self.is_namespaced;
        let mut text = |query| self.value(query, &scope).map(as_text);
        Ok(match part {
            Computed::Text(query) => text(query)?,
            Computed::Secret { namespace, name: secret } if is_namespaced => {
                let is_own = name("request").field("namespace").equals(text(namespace)?);
                let outside = "the key's Secret is outside the Policy's namespace";
                let key = Computed::key_in_secret(vec![text(secret)?]);
                either(is_own, key, call("kyverno.error", [literal(outside)]))
            }
            Computed::Secret { namespace, name } => {
                Computed::key_in_secret(vec![text(namespace)?, text(name)?])
            }
        })
    }
}
