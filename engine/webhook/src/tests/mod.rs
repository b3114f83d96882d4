//! The server on real loopback sockets. Signals and logs are tested through the binary.

mod bad_requests;
mod certificates;
mod client;
mod client_auth;
mod drain;
mod fixture;
mod overload;
mod protocols;
mod reloading;
mod slow_reviews;
mod timeouts;
