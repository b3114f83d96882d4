//! Which images a policy is for, which of them are new, and which fields hold them.

use celgate_cel::{Error, Field, Value, json};
use celgate_types::names;

use crate::evaluate::activation::{Phase, PhaseScope};
use crate::policy::{ImageRules, spellings};
use crate::request::Operation;

impl<'a> PhaseScope<'a, '_> {
    pub(super) fn image_rules(&self) -> Result<&'a ImageRules, Error> {
        let rules = self.activation.policy.expressions.images.as_deref();
        rules.ok_or_else(|| Error::new("the policy has no `attestors`"))
    }

    /// Whether `image` is among those that `matchImageReferences` selects.
    pub(super) fn matches_image(&self, image: &str) -> Result<bool, Error> {
        let rules = self.image_rules()?;
        if rules.skips(image) {
            return Ok(false);
        } else if rules.globs.is_empty() && rules.expressions.is_empty() {
            return Ok(true);
        }
        let arena = self.activation.arena;
        for spelling in spellings(image) {
            if names::matches_any(&rules.globs, &spelling) {
                return Ok(true);
            }
            for program in &rules.expressions {
                match program.run(&[Value::String(&spelling)], arena, &self.budget)? {
                    Value::Bool(false) => {}
                    Value::Bool(true) => return Ok(true),
                    _ => return Err(Error::new("`matchImageReferences` must give a bool")),
                }
            }
        }
        Ok(false)
    }

    /// Whether `image` belongs in `images.LIST`. A deletion runs no image.
    pub(super) fn is_listed(&'a self, image: &str, list: &str) -> Result<bool, Error> {
        Ok(matches!(self.activation.operation, Operation::Create | Operation::Update)
            && self.matches_image(image)?
            && !(self.image_rules()?.skips_unchanged && has(self.old_lists()?, list, image)))
    }

    /// The value of `allImages`, with each image once.
    pub(super) fn all_images(&'a self) -> Result<Vec<&'a str>, Error> {
        let all = self.variable_value(self.image_rules()?.variable + 1)?;
        let mut images = Vec::from_iter(strings(all));
        images.sort_unstable();
        images.dedup();
        Ok(images)
    }

    /// Whether the old object has `image` in each list in which the new one has it.
    pub(super) fn is_unchanged(&'a self, image: &str) -> Result<bool, Error> {
        let (new, old) = (self.variable_value(self.image_rules()?.variable)?, self.old_lists()?);
        let lists = new.as_map().unwrap_or_default().entries().iter();
        let mut lists = lists.filter_map(|(name, _)| name.as_str());
        Ok(lists.all(|list| !has(new, list, image) || has(old, list, image)))
    }

    /// Whether the request brings an image that the old object lacks.
    pub(in crate::evaluate) fn has_new_image(&'a self) -> Result<bool, Error> {
        for image in self.all_images()? {
            if !self.is_unchanged(image)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The images that have no digest, other than those that an update leaves as they were.
    pub(super) fn new_tags(&'a self) -> Result<Vec<&'a str>, Error> {
        let mut tags = Vec::new();
        for image in self.all_images()?.into_iter().filter(|it| !it.contains('@')) {
            tags.extend((!self.is_unchanged(image)?).then_some(image));
        }
        Ok(tags)
    }

    /// The fields from which `allImages` is taken.
    pub(super) fn image_fields(&'a self) -> Vec<Field> {
        let variables = &self.activation.policy.expressions.variables;
        let all = self.image_rules().ok().and_then(|rules| variables.get(rules.variable + 1));
        all.map_or(Vec::new(), |(_, program)| self.explain(program, false).fields)
    }

    /// `images` of the old object. Null unless the request is an update, or if they cannot be found.
    fn old_lists(&'a self) -> Result<Value<'a>, Error> {
        let activation = self.activation;
        if activation.operation != Operation::Update {
            return Ok(Value::Null);
        }
        activation.old_object.known()?;
        let index = self.image_rules()?.variable;
        let before = self.old_object_scope.get_or_init(|| {
            Box::new(PhaseScope::new(activation.creating_old_object(), Phase::Validations))
        });
        match before.variable_value(index) {
            Err(error) if !error.is_unknown() => Ok(Value::Null),
            lists => lists,
        }
    }
}

/// Whether the field's value is `image`. That of a Secret's field never is, since it is redacted.
pub(super) fn holds(field: &Field, image: &str) -> bool {
    field.value.is_some() && field.value == json::to_string(Value::String(image), usize::MAX)
}

fn has(lists: Value<'_>, list: &str, image: &str) -> bool {
    lists.field(list).is_some_and(|images| strings(images).any(|it| it == image))
}

fn strings(list: Value<'_>) -> impl Iterator<Item = &str> {
    list.as_list().unwrap_or_default().iter().filter_map(|it| it.as_str())
}
