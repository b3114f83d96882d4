//! What Kyverno offers on top of Kubernetes' functions.

mod encoding;
mod extract;
mod helpers;
pub(crate) mod image;
mod json;
pub(crate) mod lookups;
mod math;
mod random;
mod x509;
pub(super) mod yaml;

use super::Library;

pub(super) fn declare(library: &mut Library, namespaced: bool) {
    for declare in [
        encoding::declare,
        extract::declare,
        helpers::declare,
        image::declare,
        json::declare,
        math::declare,
        random::declare,
        x509::declare,
    ] {
        declare(library);
    }
    lookups::declare(library, namespaced);
}
