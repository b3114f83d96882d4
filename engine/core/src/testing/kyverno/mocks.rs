//! The mock responses of a Kyverno test: `apiCallResponses` and `globalContextEntries`.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::spec::{ApiCall, GlobalContextEntry};
use crate::document::Diagnostic;
use crate::testing::file::TestFile;
use crate::testing::mock_cluster::{HttpAnswer, Method};

/// The JMESPath parser recurses, so limiting a path's length also limits the stack that it uses.
const MAX_PATH_BYTES: usize = 500;

pub(super) fn http(file: &TestFile) -> Result<Vec<HttpAnswer>, Diagnostic> {
    file.parts("apiCallResponses").iter().map(http_answer).collect()
}

/// In Kyverno's tests a response's body is under `body`, while in a cluster its fields are at the
/// top level. The mock response has both.
fn http_answer(part: &TestFile) -> Result<HttpAnswer, Diagnostic> {
    let ApiCall { url, method, response } = part.decode()?;
    let method = match method.trim().to_ascii_uppercase().as_str() {
        "" => None,
        "GET" => Some(Method::Get),
        "POST" => Some(Method::Post),
        _ => return Err(part.error("method", "must be GET or POST")),
    };
    let mut body = response.body.as_object().cloned().unwrap_or_default();
    body.insert("body".to_owned(), response.body);
    let status = Some(response.status_code).filter(|code| *code != 0);
    Ok(HttpAnswer { url: url.trim().to_owned(), method, status, body: body.into() })
}

pub(super) fn global_context(file: &TestFile) -> Result<BTreeMap<String, Value>, Diagnostic> {
    file.parts("globalContextEntries").iter().map(entry).collect()
}

fn entry(part: &TestFile) -> Result<(String, Value), Diagnostic> {
    let entry: GlobalContextEntry = part.decode()?;
    let objects = |key| -> Result<Value, Diagnostic> {
        part.documents_at(key)?.iter().map(TestFile::decode::<Value>).collect()
    };
    let root = match (entry.data, entry.resources, entry.resource_files) {
        (Some(data), None, None) => data,
        (None, Some(_), None) => objects("resources")?,
        (None, None, Some(_)) => objects("resourceFiles")?,
        _ => {
            return Err(
                part.error("name", "needs exactly one of `data`, `resources` and `resourceFiles`")
            );
        }
    };
    let root = select(part, "fieldPath", &root)?;
    let mut projections = Map::new();
    for projection in part.parts("projections") {
        let name = projection.document.node().text_at(&["name"]);
        projections.insert(name.to_owned(), select(&projection, "path", &root)?);
    }
    Ok((entry.name, if projections.is_empty() { root } else { projections.into() }))
}

/// Applies the JMESPath under `key`, if there is one. Errors do not quote the data.
fn select(part: &TestFile, key: &str, root: &Value) -> Result<Value, Diagnostic> {
    let path = part.document.node().text_at(&[key]).trim();
    if path.is_empty() {
        return Ok(root.clone());
    } else if path.len() > MAX_PATH_BYTES {
        return Err(part.error(key, "is longer than the limit of 500 bytes"));
    }
    let expression = jmespath::compile(path)
        .map_err(|error| part.error(key, &format!("is not valid JMESPath: {}", error.reason)))?;
    let found = expression.search(root).ok().and_then(|found| serde_json::to_value(&*found).ok());
    found.ok_or_else(|| part.error(key, "cannot be applied to the entry's data"))
}
