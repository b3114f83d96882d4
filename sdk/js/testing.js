// Stand-ins for celgate, so that `node --test` needs no WebAssembly.

import { withImports } from './imports.js';
import { withDefaults } from './plugin.js';

/** Answers the calls of `host` from a list of objects, and keeps what is logged. */
export class FakeHost {
  /** @type {string[]} */
  logs = [];

  /** @param {{objects?: any[], namespace?: object, now?: Date}} [state] `namespace` is the request's. */
  constructor({ objects = [], namespace, now = new Date() } = {}) {
    this.state = { objects, namespace, now };
  }

  /**
   * Runs `body` with this as the host. Spread a generator inside it, since that runs only when read.
   * @template T
   * @param {() => T} body
   */
  run(body) {
    const { objects, namespace: own, now } = this.state;
    /** @type {(apiVersion: string, kind: string, isWanted: (namespace: string) => boolean) => any[]} */
    const find = (apiVersion, kind, isWanted) =>
      objects.filter((it) => it.apiVersion === apiVersion && it.kind === kind && isWanted(it.metadata.namespace ?? ''));
    return withImports(
      {
        log: (_, message) => this.logs.push(message),
        now: () => now,
        namespace: () => JSON.stringify(own ?? null),
        get: (apiVersion, kind, namespace, name) =>
          JSON.stringify(find(apiVersion, kind, (it) => it === namespace).find((it) => it.metadata.name === name) ?? null),
        list: (apiVersion, kind, namespace) => JSON.stringify(find(apiVersion, kind, (it) => !namespace || it === namespace)),
      },
      body,
    );
  }
}

/**
 * A request for a test. Without `oldObject` it is a creation, and without `object` a deletion. The
 * kind, name and namespace are the object's.
 * @param {{object?: any, oldObject?: any} & Partial<import('./plugin.js').Request>} fields
 */
export function request(fields) {
  const { apiVersion = '', kind = '', metadata = {} } = fields.object ?? fields.oldObject;
  const [version, group = ''] = apiVersion.split('/').reverse();
  return withDefaults({
    operation: fields.object ? (fields.oldObject ? 'UPDATE' : 'CREATE') : 'DELETE',
    kind: { group, version, kind },
    name: metadata.name ?? '',
    namespace: metadata.namespace ?? '',
    ...fields,
  });
}
