//! A plugin's checks and functions, and the ABI's four calls on them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, Finding, Function, Patch, Request, Result, Settings, settings};

type RunCheck = dyn Fn(&str, &str) -> Result<Answer>;
type RunFunction = dyn Fn(Vec<Value>) -> Result<Value>;

/// The checks and functions that a module offers. Pass it to [`export!`](crate::export).
#[derive(Default)]
pub struct Plugin {
    checks: Vec<ExportedCheck>,
    functions: Vec<ExportedFunction>,
}

struct ExportedCheck {
    name: &'static str,
    validate: fn(&str) -> Result<()>,
    run: Box<RunCheck>,
}

struct ExportedFunction {
    name: &'static str,
    signature: fn() -> (Vec<String>, String),
    run: Box<RunFunction>,
}

#[derive(Serialize)]
struct Answer {
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Patch>,
}

impl Plugin {
    /// A plugin that offers nothing yet.
    pub fn new() -> Plugin {
        Plugin::default()
    }

    /// Adds a check, which a policy uses as `plugin: {name: PLUGIN, check: NAME}`. No findings
    /// means that the request passes.
    #[must_use]
    pub fn check<T: DeserializeOwned, S: Settings>(
        self,
        name: &'static str,
        check: impl Fn(&Request<T>, &S) -> Result<Vec<Finding>> + 'static,
    ) -> Plugin {
        self.with_check(name, move |request, settings| {
            Ok(Answer { findings: check(request, settings)?, patch: None })
        })
    }

    /// Adds a check that changes the object, for the `mutations` of a MutatingPolicy. It may be
    /// called on its own output, and must then change nothing.
    #[must_use]
    pub fn mutation<T: DeserializeOwned, S: Settings>(
        self,
        name: &'static str,
        mutation: impl Fn(&Request<T>, &S) -> Result<Patch> + 'static,
    ) -> Plugin {
        self.with_check(name, move |request, settings| {
            Ok(Answer { findings: Vec::new(), patch: Some(mutation(request, settings)?) })
        })
    }

    fn with_check<T: DeserializeOwned, S: Settings>(
        mut self,
        name: &'static str,
        check: impl Fn(&Request<T>, &S) -> Result<Answer> + 'static,
    ) -> Plugin {
        let run = move |request: &str, settings: &str| {
            let request = serde_json::from_str(request)
                .map_err(|error| Error::new(format!("cannot read the request: {error}")))?;
            check(&request, &serde_json::from_str(settings)?)
        };
        let validate = settings::validate::<S>;
        self.checks.push(ExportedCheck { name, validate, run: Box::new(run) });
        self
    }

    /// Adds a function, which a rule calls as `plugins.PLUGIN.NAME(…)`. Its CEL signature follows
    /// from its Rust one; see [`CelValue`](crate::CelValue).
    #[must_use]
    pub fn function<F: Function<Arguments>, Arguments>(
        mut self,
        name: &'static str,
        function: F,
    ) -> Plugin {
        let run = Box::new(move |arguments| function.invoke(arguments));
        self.functions.push(ExportedFunction { name, signature: F::signature, run });
        self
    }
}

/// The ABI's calls, JSON in and out, for tests that want just what celgate would get.
impl Plugin {
    /// The checks, and the functions with their types.
    pub fn describe(&self) -> String {
        let checks = self.checks.iter().map(|check| json!({"name": check.name}));
        let functions = self.functions.iter().map(|function| {
            let (parameters, result) = (function.signature)();
            json!({"name": function.name, "parameters": parameters, "result": result})
        });
        json!({"checks": Value::from_iter(checks), "functions": Value::from_iter(functions)})
            .to_string()
    }

    /// Reads and validates a check's settings.
    pub fn validate_settings(&self, check: &str, settings: &str) -> Result<()> {
        (self.check_named(check)?.validate)(settings)
    }

    /// Runs a check on an AdmissionRequest.
    pub fn run_check(&self, check: &str, request: &str, settings: &str) -> Result<String> {
        Ok(serde_json::to_string(&(self.check_named(check)?.run)(request, settings)?)?)
    }

    /// Runs a function on an array of arguments.
    pub fn run_function(&self, function: &str, arguments: &str) -> Result<String> {
        let found = self.functions.iter().find(|candidate| candidate.name == function);
        let found =
            found.ok_or_else(|| Error::new(format!("there is no function '{function}'")))?;
        Ok((found.run)(serde_json::from_str(arguments)?)?.to_string())
    }

    fn check_named(&self, name: &str) -> Result<&ExportedCheck> {
        let found = self.checks.iter().find(|check| check.name == name);
        found.ok_or_else(|| Error::new(format!("there is no check '{name}'")))
    }
}
