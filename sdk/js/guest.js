// The WebAssembly side of the ABI. `celgate plugin build` starts from this file.

import cluster from 'celgate:plugin/cluster@1.0.0';
import report from 'celgate:plugin/report@1.0.0';
import context from 'celgate:request/context@1.0.0';

import { reseed } from './globals.js';
import { withImports } from './imports.js';
import { Plugin } from './plugin.js';
import plugin from '../plugin.js';

if (!(plugin instanceof Plugin)) throw new TypeError('the default export of plugin.js must be a Plugin');

/** @type {import('./imports.js').Imports} */
const celgate = {
  log: (level, message) => report.log(level, message.toWellFormed()),
  now: () => new Date(),
  namespace: () => context.namespace(),
  get: (apiVersion, kind, namespace, name) => cluster.get(apiVersion, kind, namespace, name),
  list: (apiVersion, kind, namespace) => cluster.list(apiVersion, kind, namespace),
};

/**
 * An exception's message, after the innermost line that is neither the SDK's nor a dependency's.
 * @param {any} thrown
 */
function describe(thrown) {
  const places = [...String(thrown?.stack).matchAll(/\/([^\s()]+:\d+):\d+\)?$/gm)].map((match) => match[1]);
  const own = places.find((place) => !/^celgate-sdk\/|node_modules\//.test(place));
  return own ? `at ${own}: ${thrown}` : String(thrown);
}

/**
 * The bindings turn a thrown string into the ABI's error.
 * @template T
 * @param {() => T} body
 * @param {(thrown: any) => string} toMessage
 */
function respond(body, toMessage = describe) {
  reseed();
  try {
    return withImports(celgate, body);
  } catch (thrown) {
    throw toMessage(thrown).toWellFormed();
  }
}

export const guest = {
  describe: () => plugin.describe(),
  /** @type {(check: string, settings: string) => void} */
  validateSettings: (check, settings) =>
    respond(() => plugin.validateSettings(check, settings), (thrown) => String(thrown?.message ?? thrown)),
  /** @type {(check: string, request: string, settings: string) => string} */
  check: (check, request, settings) => respond(() => plugin.runCheck(check, request, settings)),
  /** @type {(name: string, values: string) => string} */
  call: (name, values) => respond(() => plugin.runFunction(name, values)),
};
