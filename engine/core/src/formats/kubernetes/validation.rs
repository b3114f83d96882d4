//! What the API server refuses in a policy or binding, beyond what every format does.

use celgate_cel::Path;

use crate::formats::common::spec::matching::{ResourceRule, RuleOperation};
use crate::formats::common::spec::{AuditAnnotation, Named, Validation};
use crate::formats::common::{CompileContext, SpecValidator, first_repeat, names, spec_path};

const MAX_CONDITIONS: usize = 64;
const MAX_ANNOTATIONS: usize = 20;
const MAX_ANNOTATION_BYTES: usize = 5 * 1024;

pub(super) struct ApiServerValidator;

impl SpecValidator for ApiServerValidator {
    fn resource_rule(&self, context: &mut CompileContext<'_>, written: &ResourceRule, path: &Path) {
        let has = |list: &[String], wildcard: &str| list.iter().any(|item| item == wildcard);
        let lists = [
            (
                "operations",
                written.operations.len(),
                written.operations.contains(&RuleOperation::All),
            ),
            ("apiGroups", written.api_groups.len(), has(&written.api_groups, "*")),
            ("apiVersions", written.api_versions.len(), has(&written.api_versions, "*")),
            ("resources", written.resources.len(), has(&written.resources, "*/*")),
        ];
        for (key, length, has_wildcard) in lists {
            if has_wildcard && length > 1 {
                context.error(&path.key(key), "must have no other item beside its wildcard");
            }
        }
        let resources = written.split_resources();
        for (key, list) in
            [("apiVersions", &written.api_versions), ("resources", &written.resources)]
        {
            if let Some(index) = list.iter().position(String::is_empty) {
                context.error(&path.key(key).index(index), "must not be empty");
            }
        }
        // The API server looks only backwards here, and at the last plain resource.
        for (index, (plural, sub)) in
            resources.iter().enumerate().filter(|(_, (_, sub))| !sub.is_empty())
        {
            if resources[..index].iter().any(|earlier| {
                (&earlier.0, earlier.1.as_str()) == (plural, "*")
                    || (earlier.0.as_str(), &earlier.1) == ("*", sub)
            }) {
                context.error(
                    &path.key("resources").index(index),
                    "is already covered by a wildcard before it",
                );
            }
        }
        let last_plain = written.resources.iter().rfind(|item| !item.contains('/'));
        if written.resources.iter().any(|item| item == "*")
            && last_plain.is_some_and(|last| last != "*")
        {
            context.error(
                &path.key("resources"),
                "must have no other resource beside `*`, except with a subresource",
            );
        }
        for (index, name) in written.resource_names.iter().enumerate() {
            context.require(names::path_segment(name), &path.key("resourceNames").index(index));
        }
        if let Some(index) = first_repeat(&written.resource_names) {
            context.error(&path.key("resourceNames").index(index), "is listed twice");
        }
    }

    fn variables(&self, context: &mut CompileContext<'_>, variables: &[Named]) {
        for (index, variable) in variables.iter().enumerate() {
            let path = spec_path("variables").index(index).key("name");
            context.require(names::identifier(&variable.name), &path);
        }
    }

    fn conditions(&self, context: &mut CompileContext<'_>, conditions: &[Named]) {
        let list = spec_path("matchConditions");
        if conditions.len() > MAX_CONDITIONS {
            context.error(&list, "must have at most 64 items");
        } else if let Some(index) = first_repeat(conditions.iter().map(|condition| &condition.name))
        {
            context.error(&list.index(index).key("name"), "is already taken");
        }
        for (index, condition) in conditions.iter().enumerate() {
            context.require(names::qualified(&condition.name), &list.index(index).key("name"));
        }
    }

    fn validation(&self, context: &mut CompileContext<'_>, rule: &Validation, path: &Path) {
        let trimmed = rule.message.trim();
        if trimmed.contains(['\n', '\r']) || trimmed.is_empty() != rule.message.is_empty() {
            context.error(&path.key("message"), "must be one line, and not blank");
        }
        if rule.reason.as_deref() == Some("Unauthorized") {
            context
                .error(&path.key("reason"), "must be Forbidden, Invalid or RequestEntityTooLarge");
        }
    }

    fn annotations(&self, context: &mut CompileContext<'_>, annotations: &[AuditAnnotation]) {
        let list = spec_path("auditAnnotations");
        if annotations.len() > MAX_ANNOTATIONS {
            context.error(&list, "must have at most 20 items");
        } else if let Some(index) =
            first_repeat(annotations.iter().map(|annotation| &annotation.key))
        {
            context.error(&list.index(index).key("key"), "is already taken");
        }
        for (index, annotation) in annotations.iter().enumerate() {
            let key = format!("{}/{}", context.manifest.name(), annotation.key);
            context.require(names::qualified(&key), &list.index(index).key("key"));
            if annotation.value_expression.trim().len() > MAX_ANNOTATION_BYTES {
                context.error(
                    &list.index(index).key("valueExpression"),
                    "must be at most 5,120 bytes",
                );
            }
        }
    }
}
