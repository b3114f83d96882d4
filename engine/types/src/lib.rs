//! Kubernetes' small value types, shared by celgate's other crates. It has no CEL and does no I/O.
//!
//! ```
//! use celgate_types::{ImageGrammar, ImageRef, LabelSelector, names, quantities_equal};
//!
//! assert!(quantities_equal("1.5Gi", "1536Mi"));
//! assert!(names::is_dns_label("kube-system"));
//!
//! let image = ImageRef::parse("nginx:1.27", ImageGrammar::Kubernetes)?;
//! assert_eq!(image.repository(), "library/nginx");
//!
//! let selector = LabelSelector::parse("tier in (front, back), !canary")?;
//! assert!(selector.matches(|key| (key == "tier").then_some("front")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod glob;
mod image;
pub mod names;
mod quantity;
mod selector;

pub use glob::Glob;
pub use image::{ImageGrammar, ImageRef, ImageRefError};
pub use quantity::{
    Quantity, QuantityError, canonical_quantity, canonical_resource_quantity, quantities_equal,
    size_in_bytes,
};
pub use selector::{FieldSelector, LabelSelector, Operator, Requirement, SelectorError};
