//! Answers the questions about images: from the cache, from a fetch that is under way, or by a new one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use celgate::internal::{ImageAnswers, ImageLookup, ImageQuestion, ImageRequest, Signer, Trust};
use celgate::{LookupError, Object};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{timeout, timeout_at};

use super::cache::AnswerCache;
use super::login::{self, Login, SecretNames};
use super::tasks::{InFlight, Task, lock, wait_for_all};
use super::{GetSecret, Outbound, OutboundError, metadata};
#[cfg(feature = "signatures")]
use crate::signatures;
use crate::{AllowList, Client, Repository};

#[cfg(not(feature = "signatures"))]
pub(super) const NOT_BUILT: &str = "celgate was built without the Cargo feature `signatures`";

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FETCHES_PER_REGISTRY: usize = 16;
/// A request that waits holds one of the webhook's 64 threads. Beyond this many, a request waits only
/// until its fetch is [`BRIEF_WAIT`] old, so that a slow registry leaves threads for other requests.
const MAX_WAITING: usize = 32;
const BRIEF_WAIT: Duration = Duration::from_millis(500);
/// What parsed JSON takes in memory, for each byte of its text.
const BYTES_PER_JSON_BYTE: usize = 3;

/// The Secrets are part of it, so that a policy never gets an answer that its own would not get it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    reference: String,
    question: Question,
    secrets: SecretNames,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Question {
    Digest,
    Metadata,
    /// With a predicate type, attestations.
    Signatures(Arc<Trust>, Option<String>),
}

pub(super) struct Images {
    allow_list: AllowList,
    cache: AnswerCache<Key, Result<Object, String>>,
    answers: InFlight<Key, Object>,
    waiting: Semaphore,
    /// The permits to fetch, by registry.
    permits: Mutex<HashMap<String, Weak<Semaphore>>>,
    /// Allows larger answers, since an attestation may hold a whole SBOM.
    #[cfg(feature = "signatures")]
    signature_client: Client,
    /// One download serves every attestor.
    #[cfg(feature = "signatures")]
    downloads: InFlight<(signatures::Location, SecretNames), Arc<signatures::Stored>>,
}

impl Images {
    pub(super) fn new(allow_list: &AllowList) -> Images {
        Images {
            allow_list: allow_list.clone(),
            cache: AnswerCache::new(),
            answers: InFlight::default(),
            waiting: Semaphore::new(MAX_WAITING),
            permits: Mutex::default(),
            #[cfg(feature = "signatures")]
            signature_client: Client::for_lookups(allow_list.clone())
                .with_max_body_bytes(signatures::MAX_DOCUMENT_BYTES),
            #[cfg(feature = "signatures")]
            downloads: InFlight::default(),
        }
    }

    pub(super) fn afresh(&self) -> Images {
        Images::new(&self.allow_list)
    }

    /// Runs `read` on the repository of `reference`, once its registry has a permit to spare.
    async fn fetch<'c, T, F: Future<Output = Result<T, OutboundError>>>(
        &self,
        client: &'c Client,
        login: &Login,
        reference: &str,
        read: impl FnOnce(Repository<'c>) -> F,
    ) -> Result<T, OutboundError> {
        let permits = self.permits_for(login::parse(reference)?.registry());
        let fetch = async {
            let _permit = permits.acquire().await;
            login.with_repository(client, reference, read).await
        };
        timeout(TIMEOUT, fetch).await.unwrap_or(Err(OutboundError::Timeout))
    }

    fn permits_for(&self, registry: &str) -> Arc<Semaphore> {
        let mut all = lock(&self.permits);
        all.retain(|_, permits| permits.strong_count() > 0);
        let permits = all.get(registry).and_then(Weak::upgrade);
        let permits = permits.unwrap_or_else(|| Arc::new(Semaphore::new(MAX_FETCHES_PER_REGISTRY)));
        all.insert(registry.to_owned(), Arc::downgrade(&permits));
        permits
    }
}

impl Outbound {
    /// [`Remote::images`](celgate::internal::Remote::images), with Secrets read by `get_secret`.
    #[doc(hidden)]
    pub fn images_with(
        &self,
        request: &ImageRequest<'_>,
        get_secret: GetSecret<'_>,
    ) -> ImageAnswers {
        let mut secrets = SecretNames::default();
        if !request.secrets.is_empty() {
            secrets.names = request.secrets.to_vec();
            request.namespace.unwrap_or(&self.namespace).clone_into(&mut secrets.namespace);
        }
        let now = Instant::now();
        let keys = Vec::from_iter(request.lookups.iter().map(|it| Key::of(it, &secrets)));
        let cached = keys.iter().zip(request.lookups).map(|(key, lookup)| {
            self.images.cache.get(key, now).filter(|answer| self.keeps(signer(lookup), answer))
        });
        let mut answers = Vec::from_iter(cached);
        let missing = Vec::from_iter((0..answers.len()).filter(|index| answers[*index].is_none()));
        if !missing.is_empty() {
            let login = Login::read(&secrets, get_secret);
            let start = |index: &usize| self.start(&keys[*index], &request.lookups[*index], &login);
            let tasks = missing.iter().map(start).collect::<Result<_, _>>();
            match tasks.and_then(|tasks| self.wait(tasks, request.deadline)) {
                Ok(outputs) => {
                    missing.iter().zip(outputs).for_each(|(index, it)| answers[*index] = it)
                }
                Err(error) => {
                    missing.iter().for_each(|index| answers[*index] = Some(Err(error.to_string())))
                }
            }
        }
        let finish = |answer: Option<Result<_, _>>| {
            answer.ok_or(OutboundError::Timeout)?.map_err(LookupError::Failed)
        };
        answers.into_iter().map(finish).collect()
    }

    /// Whether an answer may be given again. A tag can move and an unsigned image be signed, so a
    /// webhook keeps only what it has verified.
    fn keeps(&self, signer: Option<&Signer>, answer: &Result<Object, String>) -> bool {
        self.is_for_one_run
            || signer.zip(answer.as_ref().ok()).is_some_and(|(signer, it)| signer.has_signed(it))
    }

    fn start(
        &self,
        key: &Key,
        lookup: &ImageLookup<'_>,
        login: &Login,
    ) -> Result<Task<Object>, OutboundError> {
        let (outbound, own, login) = (self.clone(), key.clone(), login.clone());
        let signer = signer(lookup).cloned();
        self.images.answers.join(key.clone(), async move {
            let json = outbound.answer(&own, login).await.map_err(|error| error.to_string());
            let bytes = json.as_ref().map_or(0, |it| it.to_string().len() * BYTES_PER_JSON_BYTE);
            let answer =
                json.and_then(|it| Object::deserialize(it).map_err(|error| error.to_string()));
            if outbound.keeps(signer.as_ref(), &answer) {
                outbound.images.cache.insert(own, answer.clone(), bytes);
            }
            answer
        })
    }

    fn wait(
        &self,
        tasks: Vec<Task<Object>>,
        deadline: Option<Instant>,
    ) -> Result<Vec<Option<Result<Object, String>>>, OutboundError> {
        let permit = self.images.waiting.try_acquire();
        let patience = if permit.is_ok() || self.is_for_one_run { 2 * TIMEOUT } else { BRIEF_WAIT };
        let each = tasks.into_iter().map(|Task { started, output }| async move {
            timeout_at((started + patience).into(), output).await.ok()
        });
        let outputs = wait_for_all(each.collect(), deadline.unwrap_or(Instant::now() + patience))?;
        Ok(outputs.into_iter().map(Option::flatten).collect())
    }

    async fn answer(&self, key: &Key, login: Login) -> Result<Value, OutboundError> {
        let Key { reference, question, .. } = key;
        let (images, client) = (&self.images, &self.client);
        match question {
            Question::Digest => {
                images.fetch(client, &login, reference, |it| metadata::digest(it, reference)).await
            }
            Question::Metadata => {
                images
                    .fetch(client, &login, reference, |it| metadata::metadata(it, reference))
                    .await
            }
            #[cfg(feature = "signatures")]
            Question::Signatures(trust, predicate_type) => {
                let location =
                    signatures::Location::of(reference, trust, predicate_type.as_deref())?;
                let stored = self.download(location, key, login).await?;
                let verified = stored.verify(trust, self.trusted_root.as_deref());
                verified.map_err(OutboundError::Other)
            }
            #[cfg(not(feature = "signatures"))]
            Question::Signatures(..) => Err(OutboundError::Other(NOT_BUILT.to_owned())),
        }
    }

    #[cfg(feature = "signatures")]
    async fn download(
        &self,
        location: signatures::Location,
        key: &Key,
        login: Login,
    ) -> Result<Arc<signatures::Stored>, OutboundError> {
        let images = self.images.clone();
        let task =
            self.images.downloads.join((location.clone(), key.secrets.clone()), async move {
                let read = |repository| location.download(repository);
                let stored =
                    images.fetch(&images.signature_client, &login, &location.repository, read);
                stored.await.map(Arc::new).map_err(|error| error.to_string())
            });
        task?.output.await.map_err(OutboundError::Other)
    }
}

fn signer<'l>(lookup: &ImageLookup<'l>) -> Option<&'l Signer> {
    if let ImageQuestion::Signatures { signer, .. } = lookup.question { Some(signer) } else { None }
}

impl Key {
    fn of(lookup: &ImageLookup<'_>, secrets: &SecretNames) -> Key {
        let question = match lookup.question {
            ImageQuestion::Digest => Question::Digest,
            ImageQuestion::Metadata => Question::Metadata,
            ImageQuestion::Signatures { signer, predicate_type } => {
                Question::Signatures(signer.trust.clone(), predicate_type.map(str::to_owned))
            }
        };
        Key { reference: lookup.reference.to_owned(), question, secrets: secrets.clone() }
    }
}
