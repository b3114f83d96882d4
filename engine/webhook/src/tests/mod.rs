//! The server on real loopback sockets. Signals and logs are tested through the binary.

mod busy;
mod certificates;
mod client;
mod drain;
mod fixture;
mod mutual;
mod overload;
mod protocols;
mod refusals;
mod reloading;
mod timeouts;
