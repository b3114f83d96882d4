//! The bodies that are CEL already: `cel`, and `podSecurity`, which has the packs' expressions.

use super::draft::Draft;
use super::readable::Validation;
use crate::codegen::{
    Expr, FALSE, NULL, TRUE, call, literal, matches_any_glob, name, to_identifier,
};
use crate::formats::cluster_policy::pod_security::{Standard, exclusions};
use crate::formats::cluster_policy::spec::{Cel, PodSecurity};
use crate::formats::cluster_policy::syntax::{ClusterPolicy, Rule, RuleError};
use crate::formats::common::spec::AllowOrDeny;
use crate::policy::FailurePolicy;
use crate::schema::Kinds;

pub(super) fn add_cel(
    draft: &mut Draft,
    policy: &ClusterPolicy,
    rule: &Rule,
    cel: &Cel,
) -> Result<(), RuleError> {
    let path = rule.path.key("validate").key("cel");
    if draft.constraints.controller.is_some() {
        return Err(RuleError::unsupported(
            &path,
            "cannot be converted: its preconditions read a controller itself",
        ));
    }
    add_params(draft, policy, cel)
        .map_err(|reason| RuleError::unsupported(&path.key("paramRef"), reason))?;
    let source = |text: &str| {
        Expr::Source(if cel.param_kind.is_some() {
            with_params_variable(text.trim())
        } else {
            text.trim().to_owned()
        })
    };
    for variable in &cel.variables {
        if draft.output.declare(&variable.name, source(&variable.expression))
            != name(format!("variables.{}", variable.name))
        {
            return Err(RuleError::unsupported(
                &path.key("variables"),
                format!("cannot be converted: the name {} is used twice", variable.name),
            ));
        }
    }
    draft.conditions.extend(
        rule.spec.cel_preconditions.iter().map(|it| (it.name.clone(), source(&it.expression))),
    );
    draft.annotations.extend(
        cel.audit_annotations.iter().map(|it| (it.key.clone(), source(&it.value_expression))),
    );
    draft.validations.extend(cel.expressions.iter().map(|it| {
        Validation {
            test: source(&it.expression),
            message: if it.message.trim().is_empty() {
                &rule.spec.validate.message
            } else {
                &it.message
            }
            .trim()
            .to_owned(),
            message_expression: (!it.message_expression.is_empty())
                .then(|| source(&it.message_expression)),
        }
    }));
    if policy.failure_policy() == FailurePolicy::Ignore {
        draft.output.note("Under `failurePolicy: Ignore`, an expression that ends in an error passes. In Kyverno it failed.");
    }
    Ok(())
}

/// The parameter object becomes a variable that looks it up.
fn add_params(draft: &mut Draft, policy: &ClusterPolicy, cel: &Cel) -> Result<(), &'static str> {
    let (Some(kind), Some(reference)) = (&cel.param_kind, &cel.param_ref) else { return Ok(()) };
    if reference.name.is_empty() {
        return Err("cannot be converted: a selector runs the rule once for each parameter object");
    }
    let known = Kinds::built_in()
        .into_iter()
        .find(|it| (it.api_version, it.kind) == (&kind.api_version, &kind.kind));
    let namespace = match (known, reference.namespace.as_str()) {
        (Some(served), _) if !served.namespaced => literal(""),
        (_, namespace) if !namespace.is_empty() && policy.namespace.is_none() => literal(namespace),
        (Some(_), _) => name("request").field("namespace"),
        (None, _) => {
            return Err(
                "cannot be converted: give it a `namespace`, or look the object up with `resource.Get`",
            );
        }
    };
    let resource = match known {
        Some(served) => vec![literal(served.api_version), literal(served.plural)],
        None => vec![call("resource.ToGVR", [literal(&*kind.api_version), literal(&*kind.kind)])],
    };
    let params = draft.output.declare(
        "params",
        call("resource.Get", [resource, vec![namespace, literal(&*reference.name)]].concat()),
    );
    let exists = params.binary("!=", NULL);
    match reference.parameter_not_found_action {
        Some(AllowOrDeny::Allow) => draft.conditions.push(("has-params".to_owned(), exists)),
        _ => draft.validations.push(Validation {
            test: exists,
            message: format!("the {} {} was not found", kind.kind, reference.name),
            message_expression: None,
        }),
    }
    Ok(())
}

/// Puts `variables.` before each `params` that is no field and in no string.
fn with_params_variable(source: &str) -> String {
    let is_name = |it: char| it.is_alphanumeric() || it == '_';
    let (mut result, mut quote, mut is_escaped) = (String::new(), None, false);
    for (offset, character) in source.char_indices() {
        let is_params =
            source[offset..].strip_prefix("params").is_some_and(|rest| !rest.starts_with(is_name));
        match quote {
            Some(open) if character == open && !is_escaped => quote = None,
            Some(_) => {}
            None if character == '\'' || character == '"' => quote = Some(character),
            None if is_params
                && !result.ends_with(is_name)
                && !result.ends_with('.')
                && !result.ends_with(".?") =>
            {
                result.push_str("variables.")
            }
            None => {}
        }
        is_escaped = !is_escaped && character == '\\';
        result.push(character);
    }
    result
}

pub(super) fn add_pod_security(
    draft: &mut Draft,
    rule: &Rule,
    written: &PodSecurity,
) -> Result<(), RuleError> {
    let path = rule.path.key("validate").key("podSecurity");
    if draft.constraints.controller.is_some() {
        return Err(RuleError::unsupported(
            &path,
            "cannot be converted: its preconditions read a controller itself",
        ));
    }
    let standard = Standard::of(written, &path)?;
    let exclusions = exclusions(&written.exclude, &path.key("exclude"))?;
    if exclusions.iter().any(|it| !it.field.is_empty()) {
        let reason = "cannot be converted: it has a `restrictedField`; use the pack, and change its `params` or add an exception";
        return Err(RuleError::unsupported(&path.key("exclude"), reason));
    }
    draft.params = standard.params;
    for (name, expression) in standard.variables {
        let value = if name == "containers" {
            "object.spec.allContainers()".to_owned()
        } else {
            expression
        };
        draft.output.declare(&name, Expr::Source(value));
    }
    for check in standard.checks {
        let own = exclusions.iter().filter(|it| it.control == check.control);
        let excludes_pod = own.clone().any(|it| it.images.is_empty());
        let images = Vec::from_iter(own.flat_map(|it| &it.images));
        let reads = |variable| check.expression.contains(variable);
        if excludes_pod && !reads("variables.containers") && !reads("variables.securityContexts") {
            continue;
        }
        let mut containers = name("variables.containers");
        if !images.is_empty()
            && (reads("variables.containers") || reads("variables.securityContexts"))
        {
            let is_judged =
                !matches_any_glob(name("c").optional_field("image").or_value(literal("")), &images);
            let judged = if is_judged == FALSE {
                Expr::List(Vec::new())
            } else {
                containers.each("filter", "c", is_judged)
            };
            containers = draft.output.declare(
                &to_identifier(&format!("containers for {}", check.control)),
                Expr::Source(judged.print().0),
            );
        }
        let containers = containers.print().0;
        let mut expression = check.expression.replace("variables.containers", &containers);
        if excludes_pod || !images.is_empty() {
            let of_pod =
                if excludes_pod { "" } else { "[object.spec.?securityContext.orValue({})] + " };
            expression = expression.replace(
                "variables.securityContexts",
                &format!("({of_pod}{containers}.map(c, c.?securityContext.orValue({{}})))"),
            );
        }
        let test = match &check.conditions[..] {
            [] => Expr::Source(expression),
            conditions => Expr::all(conditions.iter().cloned().map(Expr::Source))
                .then(Expr::Source(expression), TRUE),
        };
        let message_expression = (!check.message_expression.is_empty())
            .then_some(Expr::Source(check.message_expression));
        draft.validations.push(Validation { test, message: check.message, message_expression });
    }
    if draft.validations.is_empty() {
        draft.validations.push(Validation {
            test: TRUE,
            message: "the level privileged allows everything".to_owned(),
            message_expression: None,
        });
    } else if exclusions.is_empty() {
        let level = standard.name.split(':').next().unwrap_or_default();
        draft.output.note(format!("These are the rules of the built-in pack pod-security/{level}, which can replace this policy."));
    }
    Ok(())
}
