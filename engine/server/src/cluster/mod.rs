//! The webhook inside a cluster: policies, state and its own registration through the API server.

mod certificates;
mod lease;
mod outbound;
