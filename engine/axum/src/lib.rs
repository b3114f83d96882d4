//! celgate's admission webhook as an axum router, to mount in an operator.
//!
//! ```
//! use axum::{Router, routing::get};
//! use celgate::{Engine, State};
//! use celgate_axum::Webhook;
//!
//! let webhook = Webhook::new(Engine::builder().pack("pod-security/baseline").build()?);
//! let app: Router = Router::new()
//!     .nest("/admission", webhook.router(State::default()))
//!     .route("/metrics", get(move || async move { webhook.metrics() }));
//! # Ok::<(), celgate::LoadError>(())
//! ```
//!
//! The router answers `POST /validate` and `POST /mutate` as `celgate serve` does, with the same limits
//! on the size of a body, on the memory of all bodies, on the reviews that run at once, and on time.
//! TLS, limits on connections and the webhook's registration are left to the program.
//!
//! Each review runs on tokio's blocking pool. So a [`Cluster`] can answer lookups from async code with
//! `Handle::block_on`; see [`Webhook::router_with`].

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use axum::Router;
use celgate::internal::Conversion;
use celgate::{Cluster, Engine};
use celgate_webhook::Config;
use celgate_webhook::components::{Endpoint, Metrics, Reviewer, WithDeadline, router};

/// The policies in force, and the metrics of their reviews. Clones share both.
#[derive(Clone)]
pub struct Webhook {
    engine: Arc<ArcSwap<Engine>>,
    metrics: Arc<Metrics>,
}

impl Webhook {
    /// A webhook that enforces the policies of `engine`.
    pub fn new(engine: impl Into<Arc<Engine>>) -> Webhook {
        let engine = engine.into();
        let metrics = Arc::new(Metrics::new(&Config::default(), |_| {}));
        metrics.set_active_policies(engine.policy_names());
        Webhook { engine: Arc::new(ArcSwap::new(engine)), metrics }
    }

    /// The engine in force.
    pub fn engine(&self) -> Arc<Engine> {
        self.engine.load_full()
    }

    /// Puts another engine in force. Reviews that are running finish with the old one.
    pub fn replace(&self, engine: impl Into<Arc<Engine>>) {
        let engine = engine.into();
        self.metrics.set_active_policies(engine.policy_names());
        self.engine.store(engine);
    }

    /// The routes, with `cluster` answering the lookups of every request.
    pub fn router<C: Cluster + 'static, S: Clone + Send + Sync + 'static>(
        &self,
        cluster: C,
    ) -> Router<S> {
        let cluster = Arc::new(cluster);
        self.routes::<C, _, _>(move |_| cluster.clone())
    }

    /// The routes, with a cluster for each request. `cluster` gets the time by which its lookups must
    /// end, which is 80% of the API server's timeout.
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use celgate::{Cluster, Collection, LookupError, Object};
    /// # async fn fetch(_: &Collection<'_>, _: &str) -> Result<Option<Object>, LookupError> { Ok(None) }
    /// use tokio::runtime::Handle;
    ///
    /// struct Lookups {
    ///     deadline: Instant,
    /// }
    ///
    /// impl Cluster for Lookups {
    ///     fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
    ///         let answer = tokio::time::timeout_at(self.deadline.into(), fetch(collection, name));
    ///         Handle::current().block_on(answer).map_err(|late| LookupError::Failed(late.to_string()))?
    ///     }
    /// }
    ///
    /// # let webhook = celgate_axum::Webhook::new(celgate::Engine::builder().build_leniently());
    /// let routes: axum::Router = webhook.router_with(|deadline| Lookups { deadline });
    /// ```
    pub fn router_with<C: Cluster, S: Clone + Send + Sync + 'static>(
        &self,
        cluster: impl Fn(Instant) -> C + Send + Sync + 'static,
    ) -> Router<S> {
        self.routes::<C, _, _>(cluster)
    }

    /// The webhook's metrics, in the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        // Writing to a string does not fail.
        self.metrics.to_text().unwrap_or_default()
    }

    fn routes<C: Cluster, Held: Borrow<C>, S: Clone + Send + Sync + 'static>(
        &self,
        cluster: impl Fn(Instant) -> Held + Send + Sync + 'static,
    ) -> Router<S> {
        let shared = Arc::new((cluster, Reviewer::new(self.metrics.clone(), &Config::default())));
        let endpoint = |path, mutates: bool| {
            let (shared, engine) = (shared.clone(), self.engine.clone());
            Endpoint::blocking(path, move |body, deadline| {
                let (cluster, reviewer) = &*shared;
                let held = cluster(deadline);
                let cluster = WithDeadline { cluster: held.borrow(), deadline };
                let engine = engine.load_full();
                match mutates {
                    true => Ok((&reviewer.mutate(&engine, &cluster, body)?).into()),
                    false => reviewer.review(&engine, &cluster, body, Conversion::ByCelgate),
                }
            })
        };
        router(self.metrics.clone(), vec![endpoint("/validate", false), endpoint("/mutate", true)])
    }
}
