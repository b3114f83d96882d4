//! What celgate's own crates share. It is no part of the library's API, and may change in any release.

mod findings;
pub mod lock;
mod methods;

pub use crate::apiserver::FUNDAMENTAL_KINDS;
pub use crate::convert::{ConvertedPolicies, ConvertedPolicy, convert};
pub use crate::document::{parse_yaml_value, walk_files, walk_files_where};
pub use crate::engine::{Evaluated, KINDS, NeverSent};
pub use crate::evaluate::Conversion;
pub use crate::formats::{Kind, Role};
pub use crate::lint::describe_check;
pub use crate::lookup::{
    Answer, ImageAnswers, ImageLookup, ImageQuestion, ImageRequest, PluginFailure, Query, RegoCall,
    RegoCompiler, RegoError, RegoErrorKind, RegoProgram, RegoRead, RegoVersion, Remote, Resolver,
    Signer, Trust, pem_blocks,
};
pub use crate::policy::{Namespaces, REVIEW_GROUPS, ScopedInterest};
pub use crate::request::API_SERVER_USER;
