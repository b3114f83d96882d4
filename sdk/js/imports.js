// Whoever answers host.js: celgate in a plugin, and a FakeHost in a test.

/**
 * Objects are JSON, and null stands for none.
 * @typedef {object} Imports
 * @property {(level: 'debug' | 'info' | 'warn' | 'error', message: string) => void} log
 * @property {() => Date} now
 * @property {() => string | null} namespace
 * @property {(apiVersion: string, kind: string, namespace: string, name: string) => string | null} get
 * @property {(apiVersion: string, kind: string, namespace: string) => string} list
 */

/** @returns {never} */
function refuse() {
  throw new Error('a lookup must be made by a check or a function, or in a test inside FakeHost.run');
}

/** @type {Imports} */
export let imports = {
  log: (level, message) => console[level](message),
  now: () => new Date(),
  namespace: refuse,
  get: refuse,
  list: refuse,
};

/**
 * Runs `body` with `replacement` as the imports.
 * @template T
 * @param {Imports} replacement
 * @param {() => T} body
 */
export function withImports(replacement, body) {
  const earlier = imports;
  imports = replacement;
  try {
    return body();
  } finally {
    imports = earlier;
  }
}
