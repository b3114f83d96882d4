// A plugin's checks and functions, and the ABI's four calls on them.

import { Patch } from './answers.js';
import { convert } from './values.js';

/** @import { Finding } from './answers.js' */
/** @import { Value } from './values.js' */

/**
 * An admission request. Where a Pod rule covers a controller, the objects are its template,
 * presented as a Pod.
 * @typedef {object} Request
 * @property {'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT'} operation
 * @property {{group: string, version: string, kind: string}} kind
 * @property {{group: string, version: string, resource: string}} resource
 * @property {string} subResource
 * @property {string} name Empty while the name is yet to be generated.
 * @property {string} namespace
 * @property {{username: string, uid: string, groups: string[], extra: Record<string, string[]>}} userInfo
 * @property {boolean} dryRun Whether the API server will store nothing.
 * @property {any} object Null on a deletion.
 * @property {any} oldObject Null on a creation.
 */

/**
 * @template {Record<string, string>} Types
 * @typedef {{-readonly [Key in keyof Types]: Value<Types[Key]>}} Settings
 */

/**
 * A check's settings. They are read when a policy loads, where a missing, mistyped or unknown one is
 * an error.
 * @template {Record<string, string>} Types
 * @typedef {object} Options
 * @property {Types} [settings] The CEL type of each, such as `{labels: 'list(string)'}`.
 * @property {Partial<Settings<Types>>} [defaults] Values for those that a policy may leave out.
 * @property {(settings: Settings<Types>) => void} [validate] Throws if they make no sense.
 */

/** The checks and functions that a module offers. plugin.js exports one as its default. */
export class Plugin {
  /** @type {{name: string, options: Options<any>, run: (request: Request, settings: any) => object}[]} */
  #checks = [];
  /** @type {{name: string, parameters: readonly string[], result: string, run: Function}[]} */
  #functions = [];

  /**
   * Adds a check, which a policy uses as `plugin: {name: PLUGIN, check: NAME}`. It returns or yields
   * findings, and none means a pass. If it throws, the policy's `failurePolicy` decides.
   * @template {Record<string, string>} const Types
   * @param {string} name
   * @param {Options<Types>} options
   * @param {(request: Request, settings: Settings<Types>) => Iterable<Finding>} check
   */
  check(name, options, check) {
    return this.#add(name, options, check, (findings) => {
      // A forgotten `return`, or a Promise, must not count as a pass.
      if (typeof findings !== 'object' || !findings?.[Symbol.iterator]) {
        throw new TypeError(`the check '${name}' must return or yield findings, and cannot be async`);
      }
      return { findings: [...findings] };
    });
  }

  /**
   * Adds a check that changes the object, for the `mutations` of a MutatingPolicy. It may be called
   * on its own output, and must then change nothing.
   * @template {Record<string, string>} const Types
   * @param {string} name
   * @param {Options<Types>} options
   * @param {(request: Request, settings: Settings<Types>) => Patch} mutation
   */
  mutation(name, options, mutation) {
    return this.#add(name, options, mutation, (patch) => {
      if (!(patch instanceof Patch)) throw new TypeError(`the mutation '${name}' must return a Patch`);
      return { findings: [], patch: patch.operations };
    });
  }

  /**
   * Adds a function, which a rule calls as `plugins.PLUGIN.NAME(…)`.
   * @template {readonly string[]} const Parameters
   * @template {string} const Result
   * @param {string} name
   * @param {Parameters} parameters CEL types, such as `['string', 'list(int)']`.
   * @param {Result} result
   * @param {(...values: {[Index in keyof Parameters]: Value<Parameters[Index]>}) => Value<Result>} run
   */
  function(name, parameters, result, run) {
    this.#functions.push({ name, parameters, result, run });
    return this;
  }

  /**
   * @param {string} name
   * @param {Options<any>} options
   * @param {Function} body
   * @param {(returned: any) => object} toVerdict
   */
  #add(name, options, body, toVerdict) {
    if (typeof body !== 'function') throw new TypeError(`'${name}' needs its options and then its function`);
    this.#checks.push({ name, options, run: (request, settings) => toVerdict(body(request, settings)) });
    return this;
  }

  // The ABI's calls, JSON in and out, for tests that want just what celgate would get.

  describe() {
    return JSON.stringify({ checks: this.#checks.map(({ name }) => ({ name })), functions: this.#functions });
  }

  /**
   * @param {string} check
   * @param {string} settings
   */
  validateSettings(check, settings) {
    const { options } = named(this.#checks, check);
    const read = readSettings(options, JSON.parse(settings));
    options.validate?.(read);
  }

  /**
   * @param {string} check
   * @param {string} request
   * @param {string} settings
   */
  runCheck(check, request, settings) {
    const { options, run } = named(this.#checks, check);
    return JSON.stringify(run(withDefaults(JSON.parse(request)), readSettings(options, JSON.parse(settings))));
  }

  /**
   * @param {string} name
   * @param {string} values
   */
  runFunction(name, values) {
    const { parameters, result, run } = named(this.#functions, name);
    const given = JSON.parse(values);
    const read = parameters.map((type, index) => convert('read', type, given[index], `argument ${index + 1}`));
    return JSON.stringify(convert('write', result, run(...read), 'the result'));
  }
}

/**
 * Fills in what Kubernetes leaves out of a request when it is empty.
 * @param {any} request
 * @returns {Request}
 */
export function withDefaults(request) {
  return {
    subResource: '',
    name: '',
    namespace: '',
    object: null,
    oldObject: null,
    ...request,
    kind: { group: '', version: '', kind: '', ...request.kind },
    resource: { group: '', version: '', resource: '', ...request.resource },
    userInfo: { username: '', uid: '', groups: [], extra: {}, ...request.userInfo },
    dryRun: request.dryRun ?? false,
  };
}

/**
 * @param {Options<any>} options
 * @param {Record<string, unknown>} given
 */
function readSettings({ settings: types = {}, defaults = {} }, given) {
  const unknown = Object.keys(given).find((key) => !Object.hasOwn(types, key));
  if (unknown !== undefined) throw new TypeError(`unknown field \`${unknown}\``);
  const entries = Object.entries(types).map(([key, type]) => {
    if (Object.hasOwn(given, key)) return [key, convert('read', type, given[key], key)];
    if (Object.hasOwn(defaults, key)) return [key, defaults[key]];
    throw new TypeError(`missing field \`${key}\``);
  });
  return Object.fromEntries(entries);
}

/**
 * @template {{name: string}} Entry
 * @param {Entry[]} entries
 * @param {string} name
 */
function named(entries, name) {
  const found = entries.find((entry) => entry.name === name);
  if (!found) throw new Error(`the plugin has no '${name}'`);
  return found;
}
