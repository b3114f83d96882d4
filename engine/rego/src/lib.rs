//! Runs the Rego of Gatekeeper's ConstraintTemplates, on the interpreter regorus.
//!
//! ```
//! use std::sync::Arc;
//!
//! use celgate::{Engine, Source};
//!
//! let policies = r#"
//! apiVersion: templates.gatekeeper.sh/v1
//! kind: ConstraintTemplate
//! metadata: {name: needsowner}
//! spec:
//!   crd: {spec: {names: {kind: NeedsOwner}}}
//!   targets:
//!     - target: admission.k8s.gatekeeper.sh
//!       rego: |
//!         package needsowner
//!         violation[{"msg": "an owner is needed"}] {
//!           not input.review.object.metadata.labels.owner
//!         }
//! ---
//! apiVersion: constraints.gatekeeper.sh/v1beta1
//! kind: NeedsOwner
//! metadata: {name: everywhere}
//! "#;
//! let builder = Engine::builder().source(Source::new("policies.yaml", policies));
//! let engine = builder.rego(Arc::new(celgate_rego::Compiler)).build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! regorus does not get a template as it was written. It gets one module in which it gives OPA's
//! results, and in which every value that is built counts against a limit:
//!
//! ```text
//! parse -> resolve -> tree -> rewrite -> print -> regorus, with builtins
//!                       `---> reads
//! ```

mod budget;
mod builtins;
mod error;
mod parse;
mod print;
mod program;
mod reads;
mod resolve;
mod rewrite;
mod tree;
mod value;

use std::sync::Arc;

use celgate::internal::{RegoCompiler, RegoError, RegoProgram, RegoVersion};

/// What [`celgate::EngineBuilder::rego`] takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Compiler;

impl RegoCompiler for Compiler {
    fn compile(
        &self,
        modules: &[&str],
        version: RegoVersion,
    ) -> Result<Arc<dyn RegoProgram>, RegoError> {
        program::guarded(|| {
            let parsed = modules.iter().enumerate().map(|(at, it)| parse::module(at, it, version));
            let mut policy = resolve::policy(&parsed.collect::<Result<Vec<_>, _>>()?)?;
            let reads = reads::of(&policy);
            rewrite::policy(&mut policy);
            Ok(Arc::new(program::Program::new(print::policy(&policy), reads)?) as _)
        })
    }
}
