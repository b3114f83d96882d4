// All that a plugin can reach outside itself. A lookup of a kind that the Plugin does not list under
// `lookups`, or one that cannot be answered, ends the call with an error.

import { imports } from './imports.js';

/**
 * Writes a line to celgate's log, as `console` also does. Lines are bounded in number and length, and
 * dropped once the call has seen a Secret.
 * @param {'debug' | 'info' | 'warn' | 'error'} level
 * @param {string} message
 */
export function log(level, message) {
  imports.log(level, String(message));
}

/** The request's time, which obeys `--now` and replay. In a plugin, `new Date()` gives the same. */
export function now() {
  return imports.now();
}

/**
 * The request's Namespace, or null for a cluster-scoped object. It needs no entry in `lookups`.
 * @returns {any}
 */
export function namespace() {
  return JSON.parse(imports.namespace() ?? 'null');
}

/**
 * The object of this name, or null.
 * @param {string} apiVersion
 * @param {string} kind
 * @param {string} namespace Empty for a cluster-scoped kind.
 * @param {string} name
 * @returns {any}
 */
export function get(apiVersion, kind, namespace, name) {
  return JSON.parse(imports.get(apiVersion, kind, namespace, name) ?? 'null');
}

/**
 * The objects of a kind.
 * @param {string} apiVersion
 * @param {string} kind
 * @param {string} [namespace] By default, all namespaces.
 * @returns {any[]}
 */
export function list(apiVersion, kind, namespace = '') {
  return JSON.parse(imports.list(apiVersion, kind, namespace));
}
