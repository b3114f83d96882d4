//! Write celgate plugins as ordinary Rust functions.
//!
//! A plugin exports *checks*, which judge a request or [patch](Patch) its object, and *functions*,
//! which CEL rules call.
//!
//! ```
//! use celgate_sdk::{Finding, Plugin, Request, Result};
//!
//! #[derive(serde::Deserialize)]
//! struct Settings {
//!     longest: usize,
//! }
//! impl celgate_sdk::Settings for Settings {}
//!
//! fn short_name(request: &Request, settings: &Settings) -> Result<Vec<Finding>> {
//!     let mut findings = Vec::new();
//!     if request.name.len() > settings.longest {
//!         findings.push(Finding::new("the name is too long").at("metadata.name"));
//!     }
//!     Ok(findings)
//! }
//!
//! fn reverse(text: String) -> Result<String> {
//!     Ok(text.chars().rev().collect())
//! }
//!
//! celgate_sdk::export!(Plugin::new().check("short-name", short_name).function("reverse", reverse));
//!
//! # fn main() -> Result<()> {
//! let request = Request::create(celgate_sdk::json!({"metadata": {"name": "checkout"}}))?;
//! assert_eq!(short_name(&request, &Settings { longest: 5 })?[0].path, "metadata.name");
//! # Ok(())
//! # }
//! ```
//!
//! [`host`] logs and looks up other objects; in `cargo test`, [`testing::FakeHost`] answers it.

mod error;
mod finding;
mod function;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
pub mod host;
mod patch;
mod plugin;
mod request;
mod settings;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod value;

pub use error::{Error, Result};
pub use finding::{Finding, Path};
pub use function::Function;
pub use patch::Patch;
pub use plugin::Plugin;
pub use request::{GroupVersionKind, GroupVersionResource, Operation, Request, UserInfo};
pub use serde_json::{Value, json};
pub use settings::{NoSettings, Settings};
pub use value::{CelValue, Json};

/// Makes a [`Plugin`] what this crate's WebAssembly module exports. Use it once.
#[macro_export]
macro_rules! export {
    ($plugin:expr $(,)?) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            struct CelgateExport;
            impl $crate::guest::Definition for CelgateExport {
                fn define() -> $crate::Plugin {
                    $plugin
                }
            }
            type CelgateGuest = $crate::guest::Guest<CelgateExport>;
            $crate::guest::bindings::export_guest!(
                CelgateGuest with_types_in $crate::guest::bindings
            );
        };
        // Elsewhere the types are still checked.
        #[cfg(not(target_arch = "wasm32"))]
        const _: fn() -> $crate::Plugin = || $plugin;
    };
}
