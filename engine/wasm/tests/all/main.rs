//! The host, with guests written in WebAssembly's text format, so that no toolchain is needed.
#![cfg(test)]

mod abi;
mod cache;
mod core_modules;
mod faults;
mod kubewarden;
mod loading;
mod logs;
mod support;
mod wasi;
