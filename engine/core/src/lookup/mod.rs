//! Everything that a rule can reach beyond its request: the cluster, plugins and Rego.

mod assumptions;
mod cluster;
pub mod function;
mod images;
mod loaded;
mod object;
mod plugin;
mod query;
mod rego;
mod signer;

pub(crate) use self::assumptions::Assumptions;
pub use self::cluster::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Resource,
};
pub(crate) use self::function::NativeFunction;
pub use self::images::{ImageAnswers, ImageLookup, ImageQuestion, ImageRequest, Remote};
pub(crate) use self::loaded::{LoadedPlugin, PluginLoadError, Plugins};
pub use self::object::Object;
pub use self::plugin::{
    Finding, Plugin, PluginAnswer, PluginFailure, PluginFunction, PluginHost, PluginLoader,
    PluginSource, PluginSpec,
};
pub use self::query::{Answer, Query, Resolver};
pub use self::rego::{
    RegoCall, RegoCompiler, RegoError, RegoErrorKind, RegoProgram, RegoRead, RegoVersion,
};
pub(crate) use self::signer::{Identity, Pattern};
pub use self::signer::{Signer, Trust, pem_blocks};
