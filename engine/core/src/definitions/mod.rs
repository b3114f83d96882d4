//! Schemas of the `celgate.dev/v1` kinds, for clusters and for editors. Both are made from the types
//! that read those kinds.

mod crd;
mod json_schema;

pub use self::crd::custom_resource_definitions;
pub use self::json_schema::json_schemas;
