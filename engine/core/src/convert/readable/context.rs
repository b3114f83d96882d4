//! The variables that JMESPath can name: the request, Kyverno's own, and context entries.

use std::rc::Rc;

use super::query::{BRACED, Term};
use super::value::{Value, Wildcards};
use super::{Binding, Converter, Scope, Shape};
use crate::codegen::{Expr, TRUE, call, literal, name, to_identifier};
use crate::convert::tidy::simplify;
use crate::formats::cluster_policy::syntax::{ContextEntry, Lookup, Query, RuleError, Source};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

impl<'r> Scope<'r> {
    pub(crate) fn with_context(mut self, entries: &'r [ContextEntry]) -> Scope<'r> {
        for entry in entries {
            let before = Rc::new(self.at(&entry.path));
            self.names.push((entry.name.clone(), Binding::Entry(entry, before)));
        }
        self
    }
}

fn request() -> Expr {
    name("request")
}

impl Converter<'_> {
    /// What a name at the start of a query stands for.
    pub(super) fn variable(
        &mut self,
        variable: &str,
        may_be_missing: bool,
        scope: &Scope<'_>,
    ) -> Result<Term, RuleError> {
        let account = |part| {
            Value::new(
                call("parseServiceAccount", [request().field("userInfo.username")]).field(part),
                Shape::Text,
            )
        };
        match (scope.names.iter().rfind(|(own, _)| own == variable), variable) {
            (Some((_, Binding::Element(element))), _) => Ok(element.clone()),
            (Some((_, Binding::Entry(entry, before))), _) => self.entry(entry, before),
            (None, "serviceAccountName") => Ok(account("Name").into()),
            (None, "serviceAccountNamespace") => Ok(account("Namespace").into()),
            (None, "images") => self.images(scope).map(Term::Value),
            (None, _) if let Some(predicate) = &scope.predicate => {
                Ok(predicate.field(self.schemas, literal(variable), may_be_missing).into())
            }
            (None, _) if variable.starts_with("elementIndex") => {
                scope.refuse("it reads the index of an element")
            }
            // People write `""` for an empty string, but in JMESPath it is a name.
            (None, _) if may_be_missing || variable.is_empty() => {
                Ok(Value::constant(().into()).into())
            }
            (None, _) => scope.refuse(&format!("`{variable}` is no variable here")),
        }
    }

    pub(super) fn request_field(
        &mut self,
        field: &str,
        is_braced: bool,
        may_be_missing: bool,
    ) -> Term {
        let texts = || Shape::list(Shape::Text);
        let roles = |function| Value {
            hint: "roles".to_owned(),
            ..Value::new(call(function, [request().field("userInfo")]), texts())
        };
        Term::Value(match field {
            "object" | "oldObject" if self.shows_pods => return Term::Controller,
            "object" | "oldObject" | Query::POD | Query::OLD_POD => {
                let object = match field {
                    "oldObject" | Query::OLD_POD => self.old_object(),
                    _ if is_braced => self.subject(),
                    _ => self.object(),
                };
                if matches!(field, Query::POD | Query::OLD_POD) { self.pod(object) } else { object }
            }
            "roles" => roles("rbac.roles"),
            "clusterRoles" => roles("rbac.clusterRoles"),
            "operation" if let [only] = self.operations[..] => {
                Value::constant(only.as_str().into())
            }
            "name" | "namespace" | "subResource" | "requestSubResource" => {
                Value::new(request().select(literal(field), may_be_missing), Shape::Text)
            }
            _ => {
                let names = |last| {
                    Shape::record([
                        ("group", Shape::Text),
                        ("version", Shape::Text),
                        (last, Shape::Text),
                    ])
                };
                let fields = Shape::record([
                    ("operation", Shape::Text),
                    ("dryRun", Shape::Bool),
                    ("kind", names("kind")),
                    ("requestKind", names("kind")),
                    ("resource", names("resource")),
                    ("requestResource", names("resource")),
                    ("userInfo", Shape::record([("username", Shape::Text), ("groups", texts())])),
                ]);
                Value::new(request(), fields).field(self.schemas, literal(field), may_be_missing)
            }
        })
    }

    fn entry(&mut self, entry: &ContextEntry, scope: &Scope<'_>) -> Result<Term, RuleError> {
        let source = match &entry.source {
            Source::Variables => Term::Variables { is_braced: false },
            Source::Value(value) => self.operand(value, scope)?,
            Source::Lookup(lookup) => self.lookup(lookup, entry, scope)?.into(),
        };
        let is_variable = !matches!(entry.source, Source::Lookup(_));
        let term = match (&entry.jmes_path, &source) {
            (Some(query), _) => {
                self.term(query, &source, is_variable && entry.default.is_some(), scope)?
            }
            (None, Term::Variables { .. }) => Value::constant(().into()).into(),
            (None, _) => source,
        };
        // A variable that is null is an error, unless it has a default.
        let value = match (term, entry.default.as_ref().filter(|_| is_variable)) {
            (Term::Sequence(list), None) if is_variable => {
                self.value_of(Term::Sequence(list.required()), scope)?
            }
            (term, None) if is_variable => self.value_of(term, scope)?.required(),
            (term, None) => self.value_of(term, scope)?,
            (term, Some(default)) => {
                let (value, default) =
                    (self.value_of(term, scope)?, self.evaluate(default, &BRACED, scope)?);
                let shape = if default.expr == literal(serde_json::json!([])) {
                    value.shape.clone()
                } else {
                    Shape::common([value.shape.clone(), default.shape])
                };
                value.derived(value.or_value(default.expr), shape)
            }
        };
        if scope.depth > 0
            || value.expr.as_literal().is_some()
            || value.expr.is_optional_chain()
            || value.guard != TRUE
        {
            return Ok(value.into());
        }
        let hint = if value.hint.ends_with('s') { value.hint.clone() } else { entry.name.clone() };
        Ok(Value {
            expr: self.output.declare(&to_identifier(&entry.name), simplify(value.expr.clone())),
            hint,
            ..value
        }
        .into())
    }

    fn lookup(
        &mut self,
        lookup: &Lookup,
        entry: &ContextEntry,
        scope: &Scope<'_>,
    ) -> Result<Value, RuleError> {
        let answer = lookup
            .to_call(true, |query| Ok(self.evaluate(query, &BRACED, scope)?.required().expr))?;
        if !entry.registry_secrets.is_empty() {
            self.output.note(format!(
                "The lookup of {} no longer logs in with {}. Put those credentials in Docker's configuration.",
                entry.name,
                entry.registry_secrets.join(", ")
            ));
        }
        if entry.default.is_some() {
            self.output.note(format!(
                "If the lookup of {} fails, that is an error. Kyverno used its `default`.",
                entry.name
            ));
        }
        let (expr, shape) = match lookup {
            Lookup::Resource(resource) => {
                let [api_version, plural] = [&resource.api_version, &resource.plural]
                    .map(|it| it.as_str().unwrap_or_default());
                let object = Shape::of_resource(self.schemas, api_version, plural);
                let is_list = resource.name.is_none() && resource.body.is_none();
                (
                    answer,
                    if is_list {
                        Shape::record([("items", Shape::list(object))])
                    } else {
                        Shape::Fetched(Rc::new(object))
                    },
                )
            }
            Lookup::Service { .. } => {
                self.output.note(format!(
                    "The answer for {} is read whatever its status. Kyverno took only 2xx.",
                    entry.name
                ));
                (answer, Shape::Fetched(Rc::new(Shape::Unknown)))
            }
            Lookup::GlobalContext(_) => (answer, Shape::Unknown),
            Lookup::Image(_) => {
                let texts = ["image", "resolvedImage", "registry", "repository", "identifier"]
                    .map(|it| (it.to_owned(), Shape::Text));
                let others = ["manifest", "configData"].map(|it| (it.to_owned(), Shape::Unknown));
                (answer, Shape::Record([&texts[..], &others].concat().into()))
            }
        };
        Ok(Value { is_configuration: true, ..Value::new(expr, shape) })
    }

    fn images(&mut self, scope: &Scope<'_>) -> Result<Value, RuleError> {
        let subject = self.subject();
        let Some(spec) = self.selection.and_then(|it| it.pod_spec(&subject.expr)) else {
            return scope.refuse("it reads `images` of a kind that has no containers");
        };
        let spec = if spec == subject.expr.clone().optional_field("spec") {
            subject.expr.field("spec")
        } else {
            spec
        };
        let lists = CONTAINER_LISTS.map(|list| {
            (literal(list), spec.clone().optional_field(list).or_value(Expr::List(Vec::new())))
        });
        Ok(Value::new(Expr::Map(lists.into()), Shape::Map(Rc::new(Shape::Images))))
    }

    /// A container's image by the container's name, or a part of an image.
    pub(super) fn image_field(
        &mut self,
        value: &Value,
        key: Expr,
        scope: &Scope<'_>,
    ) -> Result<Value, RuleError> {
        if value.shape == Shape::Images {
            let container = self.local("c");
            let named = value.required().expr.each(
                "filter",
                &container,
                name(&container).field("name").equals(key),
            );
            return Ok(Value::new(named.select(literal(0), false).field("image"), Shape::Image));
        }
        let reference = value.required().expr;
        let part = |method| call("image", [reference.clone()]).method(method, []);
        let last = |text: Expr, separator| {
            text.method("split", [literal(separator)]).method("last", []).method("value", [])
        };
        let (expr, guard) = match key.as_str() {
            Some("registry") => (
                part("registry")
                    .method("replace", [literal("index.docker.io"), literal("docker.io")]),
                TRUE,
            ),
            Some("name") => (last(part("repository"), "/"), TRUE),
            Some("digest") => (part("digest"), part("containsDigest")),
            Some("tag") => {
                self.output.note("An image with a digest has an empty tag. Kyverno kept a tag that is written beside it.");
                (part("tag"), TRUE)
            }
            Some("path") => {
                // Kyverno's path has `library/` only where the reference does.
                let is_written = reference.clone().method("contains", [literal("library/")]);
                let short =
                    part("repository").method("replace", [literal("library/"), literal("")]);
                (Expr::Conditional(Box::new([is_written, part("repository"), short])), TRUE)
            }
            _ => return scope.refuse("it reads a part of an image that `image()` does not give"),
        };
        Ok(Value { guard, wildcards: Wildcards::Impossible, ..Value::new(expr, Shape::Text) })
    }
}
