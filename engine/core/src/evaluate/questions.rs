//! Answers the CEL functions that make lookups.

use std::time::UNIX_EPOCH;

use celgate_cel::{AccessCheck, Arena, Error, Question, Timestamp, Value, json};
use celgate_types::{LabelSelector, Requirement};

use super::lookup_cache::{CachedAnswer, LookupCache};
use crate::document::{at, labels, text};
use crate::lookup::{
    Access, Collection, HttpRequest, ImageLookup, ImageQuestion, LookupError, Object,
};
use crate::policy::Policy;
use crate::request::service_account_groups;

const MAX_BODY_BYTES: usize = 3 << 20;

/// The request's user, and the policy that asks.
pub(super) struct Requester<'a> {
    pub(super) policy: &'a Policy,
    pub(super) user_info: Value<'a>,
    /// Where a namespaced policy's lookups go.
    pub(super) namespace: &'a str,
}

impl<'r> LookupCache<'r> {
    pub(super) fn answer(
        &self,
        question: &Question<'_>,
        requester: &Requester<'_>,
    ) -> Result<Value<'r>, Error> {
        self.look_up(question, requester).map_err(|error| match (error, question) {
            (LookupError::Unanswered, Question::Get { .. } | Question::List { .. }) => {
                Error::new(format!(
                    "{}: nobody answers it here, since no state was given",
                    question.function()
                ))
            }
            (error, _) => error.to_rule_error(format!("{}: {error}", question.function())),
        })
    }

    fn look_up(&self, question: &Question<'_>, requester: &Requester<'_>) -> CachedAnswer<'r> {
        match *question {
            Question::Access(check) => self.authorize(check, requester.user_info),
            Question::Get { collection, name } => {
                let found = self.get(&within(collection, requester), name)?;
                if matches!(found, Value::Null) {
                    self.found_nothing(question, collection.resource);
                }
                Ok(found)
            }
            Question::List { collection, labels } => {
                let collection = within(collection, requester);
                let wanted = labels.entries();
                let key = format!("select {collection:?} {}", as_json(Value::Map(labels))?);
                self.get_or_ask(key, || {
                    let all = self.list(&collection)?;
                    if all.is_empty() {
                        self.found_nothing(question, collection.plural);
                    }
                    Ok(with_labels(all, wanted, self.arena))
                })
            }
            Question::Post { collection, body } => {
                let collection = within(collection, requester);
                let body = as_json(body)?;
                self.get_or_ask(format!("post {collection:?} {body}"), || {
                    let body = Object::from_json(&body)
                        .map_err(|error| LookupError::Failed(error.message))?;
                    Ok(self.keep(self.cluster.create(&collection, &body)?))
                })
            }
            Question::Plural { api_version, kind } => match self.resource(api_version, kind)? {
                Some(resource) => self.get_or_ask(format!("plural {}", resource.plural), || {
                    Ok(self.string(&resource.plural))
                }),
                None => Err(LookupError::Failed(format!(
                    "no resource is known for {kind} in {api_version}"
                ))),
            },
            Question::Http { url, body, headers, ca_bundle } => {
                let body = body.map(as_json).transpose()?;
                let headers = headers
                    .entries()
                    .iter()
                    .filter_map(|(name, value)| Some((name.as_str()?, value.as_str()?)));
                let method = if body.is_some() { "POST" } else { "GET" };
                let request = HttpRequest {
                    method,
                    url,
                    headers: headers.collect(),
                    body: body.as_deref(),
                    ca_bundle,
                    deadline: self.deadline,
                };
                self.get_or_ask(
                    format!("http {url:?} {:?} {body:?} {ca_bundle:?}", request.headers),
                    || {
                        let (status, body) = self.cluster.http(&request)?;
                        Ok(self.map([
                            ("statusCode", Value::Int(status.into())),
                            ("body", self.keep(body)),
                        ]))
                    },
                )
            }
            Question::ImageMetadata(reference) => {
                let lookup = ImageLookup { reference, question: ImageQuestion::Metadata };
                self.image(requester.policy, lookup, Vec::new)
            }
            Question::GlobalContext { name, projection } => self
                .get_or_ask(format!("context {name:?} {projection:?}"), || {
                    Ok(self.keep(self.cluster.global_context(name, projection)?))
                }),
            Question::Roles { user_info, kind } => self.roles(user_info, kind),
            Question::Foreign { .. } | Question::Image(..) => Err(LookupError::Unanswered),
            Question::Now => {
                let nanos = self.now().duration_since(UNIX_EPOCH).map_or_else(
                    |before| -(before.duration().as_nanos() as i128),
                    |since| since.as_nanos() as i128,
                );
                let now = Timestamp::from_unix_nanos(nanos).map(Value::Timestamp);
                now.ok_or_else(|| LookupError::Failed("the clock is out of range".to_owned()))
            }
        }
    }

    /// The assumption leaves the object's name out, since a rule may have made it from a Secret's data.
    fn found_nothing(&self, question: &Question<'_>, plural: &str) {
        if self.is_offline() {
            self.assume(format!(
                "{} found nothing among the {plural} in the state, though a cluster may have more",
                question.function()
            ));
        }
    }

    fn authorize(&self, check: &AccessCheck<'_>, user_info: Value<'_>) -> CachedAnswer<'r> {
        if let (None, Err(unknown)) = (check.service_account, user_info.wholly_known()) {
            return Err(LookupError::Unknown(unknown.to_string()));
        }
        let mut access = Access {
            user: text(user_info, "username"),
            uid: text(user_info, "uid"),
            groups: strings(at(user_info, &["groups"])),
            extra: (at(user_info, &["extra"]).as_map().unwrap_or_default().entries().iter())
                .filter_map(|(key, values)| Some((key.as_str()?, strings(*values))))
                .collect(),
            verb: check.verb,
            path: check.path,
            group: check.group,
            resource: check.resource,
            subresource: check.subresource,
            namespace: check.namespace,
            name: check.name,
            field_selector: check.field_selector,
            label_selector: check.label_selector,
        };
        let account = check.service_account.map(|(namespace, name)| {
            (format!("system:serviceaccount:{namespace}:{name}"), service_account_groups(namespace))
        });
        if let Some((user, groups)) = &account {
            access = Access {
                user,
                uid: "",
                groups: groups.iter().map(String::as_str).collect(),
                extra: Vec::new(),
                ..access
            };
        }
        self.get_or_ask(format!("{access:?}"), || {
            let answer = self.cluster.authorize(&access)?;
            Ok(self.map([
                ("allowed", Value::Bool(answer.allowed)),
                ("reason", self.string(&answer.reason)),
                ("error", self.string(&answer.error)),
            ]))
        })
    }
}

fn within<'a>(
    collection: celgate_cel::Collection<'a>,
    requester: &Requester<'a>,
) -> Collection<'a> {
    Collection::new(
        collection.api_version,
        collection.resource,
        collection.namespace.unwrap_or(requester.namespace),
    )
}

fn with_labels<'r, 'w>(
    objects: &'r [Value<'r>],
    wanted: &[(Value<'w>, Value<'w>)],
    arena: &'r Arena,
) -> Value<'r> {
    if wanted.is_empty() {
        return Value::List(objects);
    }
    let requirement = |(key, value): &(Value<'w>, Value<'w>)| {
        Some(Requirement::equals(key.as_str()?, value.as_str()?))
    };
    // No label has a key or a value that is not a string.
    let Some(selector) = wanted.iter().map(requirement).collect::<Option<LabelSelector<_>>>()
    else {
        return Value::List(&[]);
    };
    let selected = objects.iter().copied().filter(|object| selector.matches(labels(*object)));
    Value::List(arena.alloc_slice_copy(&Vec::from_iter(selected)))
}

fn strings(list: Value<'_>) -> Vec<&str> {
    list.as_list().unwrap_or_default().iter().filter_map(|item| item.as_str()).collect()
}

fn as_json(value: Value<'_>) -> Result<String, LookupError> {
    json::to_string(value, MAX_BODY_BYTES).ok_or_else(|| {
        LookupError::Failed("the argument is larger than the limit of 3 MiB".to_owned())
    })
}
