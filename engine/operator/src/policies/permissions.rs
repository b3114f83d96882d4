//! Whether celgate may make the lookups that a document needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use celgate::{Named, Need};

use crate::client::authorization;
use crate::client::dynamic as api;
use crate::lookups::cache::LiveState;
use crate::policies::compiler::Problem;

const AGGREGATION_LABEL: &str = "celgate.dev/aggregate-to-lookups";
/// How long an answer is kept. Someone is usually waiting to see that a cure has worked.
const KEEP_GOOD: Duration = Duration::from_secs(30);
const KEEP_BAD: Duration = Duration::from_secs(1);

pub(crate) struct Permissions {
    state: Arc<LiveState>,
    /// By a need's `Debug` text: what is wrong, and until when that is taken to hold.
    answers: HashMap<String, (Option<Problem>, Instant)>,
}

impl Permissions {
    pub(crate) fn new(state: Arc<LiveState>) -> Self {
        Permissions { state, answers: HashMap::new() }
    }

    /// Fails if there was no telling.
    pub(crate) async fn problem(&mut self, needs: &[Need]) -> Result<Option<Problem>, String> {
        self.answers.retain(|_, (_, until)| Instant::now() < *until);
        let mut problems: Vec<Problem> = Vec::new();
        for need in needs {
            let key = format!("{need:?}");
            if !self.answers.contains_key(&key) {
                let problem = self.ask(need).await?;
                let until = Instant::now() + if problem.is_some() { KEEP_BAD } else { KEEP_GOOD };
                self.answers.insert(key.clone(), (problem, until));
            }
            let problem = self.answers.get(&key).and_then(|(problem, _)| problem.clone());
            problems.extend(problem.filter(|problem| !problems.contains(problem)));
        }
        Ok(problems.into_iter().reduce(|first, next| Problem {
            message: format!("{}; {}", first.message, next.message),
            ..first
        }))
    }

    /// A lookup works with its own verb alone, by asking the API server each time. If that verb
    /// is missing, those for a watch are named too, so that one change grants them all.
    async fn ask(&self, need: &Need) -> Result<Option<Problem>, String> {
        let Some(found) = self.state.discovery.find(&need.api_version, &need.resource).await?
        else {
            let (Named::Plural(name) | Named::Kind(name)) = &need.resource;
            let message = format!("the cluster serves no {name} in {}", need.api_version);
            return Ok(Some(Problem { reason: "UnknownResource", message }));
        };
        let verbs = if need.verb == "create" { &["create"][..] } else { &["get", "list", "watch"] };
        for scope in self.state.scopes(&found, need.namespace.as_ref()) {
            let may =
                |verb| authorization::may_self(&self.state.client, verb, &found.resource, &scope);
            if may(need.verb).await? {
                continue;
            }
            let mut missing = Vec::new();
            for &verb in verbs {
                if verb == need.verb || !may(verb).await? {
                    missing.push(verb);
                }
            }
            let place = if scope.is_empty() { String::new() } else { format!(" in {scope}") };
            let message = format!(
                "celgate may not {} {}{place}: grant that in a ClusterRole with the label \
                 {AGGREGATION_LABEL}: \"true\"",
                missing.join(", "),
                api::qualified_name(&found.resource),
            );
            return Ok(Some(Problem { reason: "MissingPermissions", message }));
        }
        Ok(None)
    }
}
