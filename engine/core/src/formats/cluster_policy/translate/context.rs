//! The variables that JMESPath can name: the request, Kyverno's own, and context entries.

use celgate_cel::did_you_mean;
use serde_json::Value as Json;

use super::query::{Missing, Term};
use super::test_values::nested;
use super::{Scope, Translator, dynamic, either};
use crate::codegen::{Expr, NULL, bind, call, literal, name};
use crate::formats::cluster_policy::selection::subject;
use crate::formats::cluster_policy::syntax::{ContextEntry, Lookup, Query, RuleError, Source};

pub(super) const BUILT_IN: [&str; 4] =
    ["request", "images", "serviceAccountName", "serviceAccountNamespace"];

/// The names and values of a foreach's context, in order.
pub(super) type Bindings = Vec<(String, Expr)>;

/// `body`, with the entries that it reads bound around it.
pub(super) fn with_bindings(bindings: &Bindings, body: Expr) -> Expr {
    bindings.iter().rfold(body, |body, (local, value)| bind(local, value.clone(), body))
}

fn error(message: String) -> Expr {
    call("kyverno.error", [literal(message)])
}

impl Translator<'_> {
    /// A rule's entries become policy variables, which are evaluated when they are first read.
    pub(crate) fn rule_context(&mut self, entries: &[ContextEntry]) -> Result<Scope, RuleError> {
        let mut scope = Scope::default();
        for entry in entries {
            let value = self.entry(entry, &scope.at(&entry.path))?;
            let variable = format!("entry{}", self.variables.len());
            self.declare(&mut scope, entry, format!("variables.{variable}"), &value);
            self.variables.push((variable, value, entry.path.clone()));
        }
        Ok(scope)
    }

    /// Adds a foreach's entries to `scope`.
    pub(super) fn element_context(
        &mut self,
        entries: &[ContextEntry],
        scope: &mut Scope,
    ) -> Result<Bindings, RuleError> {
        let mut bindings = Bindings::new();
        for entry in entries {
            let value = self.entry(entry, &scope.at(&entry.path))?;
            let local = format!("_entry{}", self.local());
            self.declare(scope, entry, local.clone(), &value);
            bindings.push((local, dynamic(value.mapped(&entry.path, ""))));
        }
        Ok(bindings)
    }

    fn declare(&mut self, scope: &mut Scope, entry: &ContextEntry, cel_name: String, value: &Expr) {
        scope.names.push((entry.name.clone(), name(&cel_name)));
        self.looked_up.extend(self.looks_up(value).then_some(cel_name));
    }

    fn entry(&mut self, entry: &ContextEntry, scope: &Scope) -> Result<Expr, RuleError> {
        let given = self.test_value(&entry.name, scope);
        let default = entry.default.as_ref().map(|it| self.value(it, scope)).transpose()?;
        let missing = if default.is_some() { Missing::Null } else { Missing::Error };
        let narrowed = |this: &mut Self, value: Expr, missing| match &entry.jmes_path {
            Some(query) => {
                let local = this.local();
                Ok(call(
                    "cel.bind",
                    [
                        name(&local),
                        dynamic(value),
                        this.evaluate(query, &Term::from(name(&local)), missing, scope)?,
                    ],
                ))
            }
            None => Ok(value),
        };
        let value = match (&entry.source, &entry.jmes_path, given.clone()) {
            (Source::Lookup(_), _, Some(given)) => return Ok(given),
            (Source::Lookup(lookup), ..) => {
                let answer = self.lookup(lookup, entry, scope)?;
                let value = narrowed(self, answer, Missing::Error)?;
                // A map stands in for the answer, and anything else for what `jmesPath` takes from it.
                return Ok(match (default, &entry.default) {
                    (Some(default), Some(Query::Map(_) | Query::Literal(Json::Object(_)))) => {
                        call("kyverno.orElse", [value, narrowed(self, default, Missing::Error)?])
                    }
                    (Some(default), _) => call("kyverno.orElse", [value, default]),
                    (None, _) => value,
                });
            }
            (Source::Value(value), ..) => {
                let value = self.value(value, scope)?;
                narrowed(self, value, missing)?
            }
            (Source::Variables, Some(query), _) => self.bare(query, missing, scope)?,
            (Source::Variables, None, _) => NULL,
        };
        Ok(match default.or(given) {
            Some(default) => {
                let value = self.or_else(value, NULL);
                self.with(value, |value| either(value.clone().equals(NULL), default, value))
            }
            None => self.with(value, |value| {
                let message = format!(
                    "unable to add context entry for variable {} since it evaluated to nil",
                    entry.name
                );
                either(value.clone().equals(NULL), error(message), value)
            }),
        })
    }

    fn lookup(
        &mut self,
        lookup: &Lookup,
        entry: &ContextEntry,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let outside = "reaches outside its namespace, which a Policy may not";
        self.registry_secrets.extend_from_slice(&entry.registry_secrets);
        let answer = lookup.to_call(!self.is_namespaced, |query| {
            let value = self.value(query, scope)?;
            Ok(if value.as_str().is_some() { value } else { dynamic(value) })
        })?;
        Ok(match lookup {
            Lookup::Resource(resource) => {
                let answer = match (&resource.namespace, self.is_namespaced) {
                    (_, false) => answer,
                    (None, true) => return Err(RuleError::invalid(&entry.path, outside)),
                    (Some(namespace), true) => {
                        let is_own = name("request")
                            .field("namespace")
                            .equals(self.value(namespace, scope)?);
                        either(
                            is_own,
                            answer,
                            error(format!("the context entry {} {outside}", entry.name)),
                        )
                    }
                };
                let not_found =
                    error(format!("the object of the context entry {} was not found", entry.name));
                self.with(answer, |answer| either(answer.clone().equals(NULL), not_found, answer))
            }
            Lookup::Service { .. } if self.is_namespaced => {
                return Err(RuleError::invalid(&entry.path, outside));
            }
            Lookup::Service { .. } => call("kyverno.responseBody", [answer]),
            Lookup::GlobalContext(_) => answer,
            Lookup::Image(_) => self.with(answer, |image| {
                let config = Expr::Map(vec![(
                    literal("configData"),
                    image.clone().optional_field("config").or_value(NULL),
                )]);
                call("kyverno.merge", [Expr::List(vec![config, image])])
            }),
        })
    }

    /// What a name at the start of a query stands for.
    pub(super) fn variable(
        &mut self,
        variable: &str,
        object: &Expr,
        missing: Missing,
        scope: &Scope,
    ) -> Expr {
        if let Some((_, value)) = scope.names.iter().rfind(|(own, _)| own == variable) {
            return value.clone();
        } else if let Some(given) = self.test_value(variable, scope) {
            return given;
        }
        let username =
            name("request").field("userInfo").optional_field("username").or_value(literal(""));
        match variable {
            "serviceAccountName" => call("parseServiceAccount", [username]).field("Name"),
            "serviceAccountNamespace" => call("parseServiceAccount", [username]).field("Namespace"),
            "images" => self.images(object),
            _ => {
                let known = scope.names.iter().map(|(name, _)| name.as_str()).chain(BUILT_IN);
                let help =
                    did_you_mean(variable, known).map_or(String::new(), |help| format!("; {help}"));
                self.warnings.push(RuleError::invalid(
                    &scope.path,
                    format!("reads `{variable}`, which is no variable here{help}"),
                ));
                if missing == Missing::Null {
                    NULL
                } else {
                    error(format!("Unknown key {variable:?} in path"))
                }
            }
        }
    }

    /// The parts of each container's image, by the container's list and name.
    fn images(&self, object: &Expr) -> Expr {
        let Some(spec) = self.selection.and_then(|it| it.pod_spec(object)) else {
            return Expr::Map(Vec::new());
        };
        let lists = ["containers", "initContainers", "ephemeralContainers"].map(|list| {
            let container = |field| name("container").field(field);
            let entry =
                Expr::Map(vec![(container("name"), call("kyverno.image", [container("image")]))]);
            let has_image = name("container").has(literal("image"));
            let containers = spec.clone().optional_field(list).or_value(Expr::List(Vec::new()));
            (
                literal(list),
                containers.method(
                    "transformMapEntry",
                    [name("position"), name("container"), has_image, entry],
                ),
            )
        });
        let has_containers = name("images").method("size", []).binary(">", literal(0));
        Expr::Map(lists.into())
            .method("transformMap", [name("list"), name("images"), has_containers, name("images")])
    }

    /// The fields of `request` that are not simply those of the AdmissionRequest.
    pub(super) fn request_field(&self, field: &str, object: &Expr) -> Option<Expr> {
        let user_info = || name("request").field("userInfo");
        let is_autogen = self.selection.is_some_and(|it| it.is_autogen);
        let own = match field {
            "object" if is_autogen && *object == subject() => Some(dynamic(either(
                name("sentObject").equals(NULL),
                name("sentOldObject"),
                name("sentObject"),
            ))),
            "object" if is_autogen => Some(name("sentObject")),
            "oldObject" if is_autogen => Some(name("sentOldObject")),
            "object" | Query::POD => Some(object.clone()),
            "oldObject" | Query::OLD_POD => Some(name("oldObject")),
            "roles" => Some(call("rbac.roles", [user_info()])),
            "clusterRoles" => Some(call("rbac.clusterRoles", [user_info()])),
            _ => None,
        };
        let field = match field {
            Query::POD => "object",
            Query::OLD_POD => "oldObject",
            other => other,
        };
        match self.test_values.get("request").and_then(|request| request.get(field)) {
            Some(given) => Some(overlaid(
                own.unwrap_or(name("request").optional_field(field).or_value(NULL)),
                given,
            )),
            None => own,
        }
    }

    fn test_value(&self, variable: &str, scope: &Scope) -> Option<Expr> {
        let lists = self
            .test_values_by_element
            .iter()
            .filter(|(key, _)| key.split('.').next() == Some(variable));
        let length = lists.clone().filter_map(|(_, list)| Some(list.as_array()?.len())).min();
        let by_element = (0..length.unwrap_or(0)).map(|index| {
            nested(lists.clone().map(|(key, list)| (key, &list[index])))[variable].clone()
        });
        let by_element = Vec::from_iter(by_element);
        let Some(first) = by_element.first().cloned() else {
            return self.test_values.get(variable).cloned().map(literal);
        };
        let index = scope
            .names
            .iter()
            .rfind(|(own, _)| own == "elementIndex")
            .map_or(literal(0), |it| it.1.clone());
        Some(dynamic(literal(by_element)).select(index, true).or_value(dynamic(literal(first))))
    }
}

/// `value`, with the fields that a test gives put into it.
fn overlaid(value: Expr, given: &Json) -> Expr {
    let Json::Object(fields) = given else { return literal(given.clone()) };
    let fields = fields.iter().map(|(key, given)| {
        (
            literal(&**key),
            overlaid(dynamic(value.clone()).select(literal(&**key), true).or_value(NULL), given),
        )
    });
    call("kyverno.merge", [Expr::List(vec![value.clone(), Expr::Map(fields.collect())])])
}
