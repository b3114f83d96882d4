//! Builds a case's requests and its mock cluster.

use std::mem::take;
use std::time::SystemTime;

use super::spec::{self, Case};
use crate::apiserver::State;
use crate::document::{Diagnostic, Manifest};
use crate::engine::Engine;
use crate::request::{Operation, Request};
use crate::testing::file::TestFile;
use crate::testing::mock_cluster::MockCluster;
use crate::testing::mock_registry::MockRegistry;

/// Builds the mock cluster, moving the mock responses out of `case`.
pub(super) fn mock_cluster(part: &TestFile, case: &mut Case) -> Result<MockCluster, Diagnostic> {
    let mut state = State::default();
    if let Some(now) = &case.now {
        let now = now.parse::<jiff::Timestamp>().and_then(SystemTime::try_from);
        let problem = "must be an RFC 3339 time such as 2030-01-31T12:00:00Z";
        state = state.with_time(now.map_err(|_| part.error("now", problem))?);
    }
    for object in part.objects_at("state")? {
        state.add(&object);
    }
    Ok(MockCluster {
        state,
        is_complete: case.state.is_some(),
        unknown_is_null: false,
        authorizer: case.authorizer.take(),
        http: take(&mut case.http),
        images: take(&mut case.images),
        registry: MockRegistry(take(&mut case.registry)),
        global_context: take(&mut case.global_context),
    })
}

pub(super) fn request(
    part: &TestFile,
    case: &Case,
    engine: &Engine,
    object: &Manifest,
) -> Result<Request, Diagnostic> {
    if engine.judges_payloads() && !(object.is_object() && engine.judges_objects()) {
        return Ok(Request::payload(object));
    }
    let request = Request::new(object);
    let request = match (&part.objects_at("oldObject")?[..], case.operation) {
        ([], _) if !part.parts("oldObject").is_empty() => {
            return Err(part.error("oldObject", "must be one object"));
        }
        ([], None | Some(spec::Operation::Create)) => request,
        ([], Some(spec::Operation::Update)) => request.operation(Operation::Update),
        ([], Some(spec::Operation::Delete)) => request.operation(Operation::Delete),
        ([], Some(spec::Operation::Connect)) => request.operation(Operation::Connect),
        ([old], None | Some(spec::Operation::Update)) => request.replacing(old),
        ([_], Some(_)) => {
            return Err(part.error("oldObject", "is only for an UPDATE; a DELETE deletes `object`"));
        }
        _ => return Err(part.error("oldObject", "must be one object")),
    };
    let request = case.user.iter().fold(request, Request::user);
    let request = case.groups.iter().fold(request, Request::group);
    let request = case.subresource.iter().fold(request, Request::subresource);
    Ok(Request { parent: parent(part, case)?, ..request })
}

fn parent(part: &TestFile, case: &Case) -> Result<Option<(String, String)>, Diagnostic> {
    if case.subresource.as_ref().is_some_and(|name| name.contains('/')) {
        return Err(part.error("subresource", "must be the part after the slash, such as exec"));
    }
    let Some(resource) = &case.resource else { return Ok(None) };
    let (api_version, plural) = resource
        .rsplit_once('/')
        .ok_or_else(|| part.error("resource", "must be APIVERSION/PLURAL, such as v1/pods"))?;
    Ok(Some((api_version.to_owned(), plural.to_owned())))
}
