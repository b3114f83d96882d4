// Gives QuickJS a `console`, and a `Math.random` that differs between calls. A plugin's top level runs
// when it is built, and each call starts from that snapshot.

import { imports } from './imports.js';

/** @type {number | undefined} */
let randomState;

/** Lets the next random number start from a new seed. Otherwise every call would get the same ones. */
export function reseed() {
  randomState = undefined;
}

// SplitMix32, seeded by the nanoseconds of the monotonic clock. Like any Math.random, it is not for secrets.
Math.random = () => {
  randomState = ((randomState ?? (performance.now() * 1e6) % 2 ** 32) + 0x9e3779b9) | 0;
  let mixed = Math.imul(randomState ^ (randomState >>> 16), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
};

/** @param {unknown} value */
function show(value) {
  return typeof value === 'object' && !(value instanceof Error) ? JSON.stringify(value) : String(value);
}

/** @param {'debug' | 'info' | 'warn' | 'error'} level */
function logger(level) {
  return (/** @type {unknown[]} */ ...values) => imports.log(level, values.map(show).join(' '));
}

// While the plugin is built there is no log to write to.
imports.log = () => {};

Object.assign(globalThis, {
  console: { debug: logger('debug'), log: logger('info'), info: logger('info'), warn: logger('warn'), error: logger('error') },
});
