//! The host, with guests written in WebAssembly's text format, so that no toolchain is needed.
#![cfg(test)]

mod abi;
mod cache;
mod faults;
mod kubewarden;
mod loading;
mod logs;
mod support;
