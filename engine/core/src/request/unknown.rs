//! Marks parts of a request as unknown.

use celgate_cel::{Arena, Segment};

use super::{AdmissionRequest, RequestError};
use crate::document::{at, with_unknown};

/// The parts of a request that may be unknown as a whole, and the only ones that may hold unknowns.
const PARTS: [&str; 6] = ["object", "oldObject", "userInfo", "options", "kind", "requestKind"];

impl<'a> AdmissionRequest<'a> {
    /// The same request, with the fields at `paths` unknown.
    pub(crate) fn with_unknown(
        self,
        paths: &[String],
        arena: &'a Arena,
    ) -> Result<Self, RequestError> {
        if paths.is_empty() {
            return Ok(self);
        }
        let request = with_unknown(self.request, paths, arena, |path, is_string| {
            let prefix = match path.0.first()? {
                Segment::Key(part) if part == "object" || part == "oldObject" => "",
                Segment::Key(part) if PARTS.contains(&part.as_str()) => "request.",
                _ => return None,
            };
            (is_string || path.0.len() == 1).then(|| format!("{prefix}{path}"))
        })?;
        let (object, old_object) = (at(request, &["object"]), at(request, &["oldObject"]));
        let is_from_api_server =
            self.is_from_api_server && at(request, &["userInfo"]).known().is_ok();
        Ok(AdmissionRequest {
            request,
            object,
            old_object,
            is_from_api_server,
            is_partial: true,
            ..self
        })
    }
}
