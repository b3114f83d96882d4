//! An operator that embeds celgate. It runs a Pod for each ConfigMap with the label `example.com/worker`,
//! but first asks its policies, and it serves the same policies as an admission webhook.
//!
//! ```sh
//! cargo run -p celgate-example-operator --example operator -- examples/operator/policies.yaml tls.crt tls.key 127.0.0.1:8443
//! ```
//!
//! It writes to the cluster of the current kubeconfig.

mod lookups;
mod tls;
mod workers;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use celgate::Engine;
use celgate_axum::Webhook;

use crate::lookups::Lookups;
use crate::tls::TlsListener;

type Error = Box<dyn std::error::Error + Send + Sync>;

const TEAMS: [&str; 2] = ["payments", "search"];

#[tokio::main]
async fn main() -> Result<(), Error> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [policies, certificate, key, address] = &arguments[..] else {
        return Err("usage: operator POLICIES CERTIFICATE KEY ADDRESS".into());
    };
    let engine = Engine::builder()
        .path(policies)
        .function("acme.isTeam", |name: String| Ok(TEAMS.contains(&name.as_str())))
        .plugins(Arc::new(celgate_wasm::Loader::new()))
        .build()?;
    let webhook = Webhook::new(engine);
    let client = kube::Client::try_default().await?;
    tokio::spawn(workers::run(client.clone(), webhook.clone()));

    let admission = webhook.router_with(move |deadline| Lookups::new(&client, deadline));
    let app = Router::new()
        .nest("/admission", admission)
        .route("/metrics", get(move || async move { webhook.metrics() }));
    let listener = TlsListener::bind(address, certificate, key).await?;
    println!("listening on https://{}", axum::serve::Listener::local_addr(&listener)?);
    Ok(axum::serve(listener, app).await?)
}
