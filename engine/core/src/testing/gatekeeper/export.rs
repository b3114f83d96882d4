//! The requests of the suite beside a template, for `celgate convert`.

use std::path::Path;

use super::review::is_review;
use super::{GROUP, document};
use crate::document::{Diagnostic, Manifest, Source};
use crate::request::Operation;
use crate::testing::ExportedCase;
use crate::testing::file::TestFile;

/// The cases for `constraint` whose object is no AdmissionReview.
pub(crate) fn export_suite_cases(
    template: &Manifest,
    constraint: &Manifest,
) -> Result<Vec<ExportedCase>, Diagnostic> {
    let path = Path::new(template.source().name()).with_file_name("suite.yaml");
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let mut cases = Vec::new();
    for suite in Source::read(&path)?.manifests() {
        let suite = TestFile::new(suite?, &path);
        for test in suite.parts("tests").iter().filter(|_| suite.document.group() == GROUP) {
            let own = document(test, "constraint", None)?;
            if own.is_none_or(|own| own.node().to_json() != constraint.node().to_json()) {
                continue;
            }
            for case in test.parts("cases") {
                let state = case.objects_at("inventory")?;
                let object = document(&case, "object", None)?.filter(|it| !is_review(it));
                cases.extend(object.map(|object| ExportedCase {
                    rule: String::new(),
                    object,
                    operation: Operation::Create,
                    user: None,
                    groups: Vec::new(),
                    state,
                }));
            }
        }
    }
    Ok(cases)
}
