//! A policy engine for Kubernetes. It runs ValidatingAdmissionPolicy, Kyverno's and Gatekeeper's
//! policies, and its own `celgate.dev/v1` policies, and says which field is at fault.
//!
//! Load policies into an [`Engine`], put an object or an AdmissionReview to it, and read the
//! [`Decision`]:
//!
//! ```
//! use celgate::{Engine, Manifest, Source, State};
//!
//! let policy = r#"
//!   apiVersion: celgate.dev/v1
//!   kind: ValidatingPolicy
//!   metadata: {name: pinned-images}
//!   spec:
//!     matchConstraints:
//!       resourceRules:
//!         - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}
//!     validations:
//!       - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
//!         message: pin the image to a version
//! "#;
//! let engine = Engine::builder().source(Source::new("policy.yaml", policy)).build()?;
//!
//! let pod: Manifest = "{apiVersion: v1, kind: Pod, metadata: {name: web},
//!                       spec: {containers: [{name: web, image: 'nginx:latest'}]}}".parse()?;
//! let decision = engine.check(&pod, &State::default())?;
//!
//! assert!(!decision.allowed());
//! let result = &decision.results()[0];
//! assert_eq!(result.message(), "pin the image to a version");
//! assert_eq!(result.fields()[0].path, "spec.containers[0].image");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! In a webhook, pass the request's body to [`Engine::review`] and answer with
//! [`Decision::to_admission_review`].
//!
//! The crate does no network I/O. What rules need beyond the request, such as Namespaces,
//! parameters and authorization, comes through the [`Cluster`] trait; [`State`] answers it from manifests.
//!
//! | To | Start at |
//! |---|---|
//! | Load files, folders or a built-in pack | [`EngineBuilder`] |
//! | Read manifests from YAML or JSON | [`Source`] |
//! | Judge a Rust value, such as a Pod of k8s-openapi | [`Manifest::from_serialize`] |
//! | Keep a decision, send it to another thread or serialize it | [`Decision::into_owned`] |
//! | Give rules a function that is written in Rust | [`EngineBuilder::function`] |
//! | Mutate an object, or answer as a mutating webhook | [`Engine::mutate`], [`Engine::review_mutating`] |
//! | Judge an update, a deletion or another user's request | [`Request`] |
//! | Run WebAssembly plugins | [`EngineBuilder::plugins`], with the crate `celgate-wasm` |
//! | Run Gatekeeper's Rego | [`EngineBuilder::rego`], with the crate `celgate-rego` |
//! | Mount the webhook in an axum server | The crate `celgate-axum` |
//! | Run policy tests | [`testing::run`] |
//! | Find mistakes in policies | [`Engine::lint`] |

// A module imports only from the layers above it. `tests/all/layers.rs` has their order.
mod apiserver;
mod codegen;
mod convert;
mod decision;
mod definitions;
mod document;
mod engine;
mod evaluate;
mod formats;
#[doc(hidden)]
pub mod internal;
pub mod lint;
mod lookup;
mod patch;
mod policy;
mod request;
mod schema;
pub mod testing;

pub use apiserver::State;
pub use decision::{
    Change, Decision, Explanation, Outcome, OwnedChange, OwnedDecision, OwnedRuleResult,
    RuleResult, Step, Subject,
};
pub use definitions::{custom_resource_definitions, json_schemas};
pub use document::{Diagnostic, Field, Location, Manifest, Severity, Source, files_under};
pub use engine::{DocumentStatus, Engine, EngineBuilder, LoadError, Named, Need, evaluate};
#[doc(hidden)]
pub use internal::lock;
pub use lookup::{
    Access, Authorization, Cluster, Collection, Finding, HttpRequest, LookupError, Object, Plugin,
    PluginAnswer, PluginFunction, PluginHost, PluginLoader, PluginSource, PluginSpec, Resource,
    function,
};
pub use policy::{Action, Interest};
pub use request::{MAX_REVIEW_BYTES, Operation, Request, ReviewError};

/// The example in the manual compiles.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
