//! The SDK as celgate drives it, run natively.

#[cfg(test)]
mod checks;
#[cfg(test)]
mod functions;
#[cfg(test)]
mod host;
