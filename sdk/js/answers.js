// What checks and mutations give.

/**
 * One way in which an object breaks a rule.
 * @typedef {object} Finding
 * @property {string} message What is wrong, for the person who wrote the object.
 * @property {string} [path] The offending field. By default the object as a whole.
 * @property {boolean} [sensitive] Keeps the field's value and source line out of reports.
 */

/**
 * The path from an object's root to a field: `path('data', 'app.conf')` is `data['app.conf']`.
 * @param {...(string | number)} segments Keys and list indexes.
 * @returns {string}
 */
export function path(...segments) {
  const parts = segments.map((segment) => {
    if (typeof segment === 'number') return `[${segment}]`;
    return /^[A-Za-z_]\w*$/.test(segment) ? `.${segment}` : `['${segment.replace(/['\\]/g, '\\$&')}']`;
  });
  return parts.join('').replace(/^\./, '');
}

/** A JSON patch for the request's object. Its operations are applied in order. */
export class Patch {
  /** @type {{op: string, path: string, value?: unknown}[]} */
  operations = [];

  /**
   * Sets a field or inserts an item, and creates missing parents. A path that ends in `/-` appends.
   * @param {string} path
   * @param {unknown} value
   */
  add(path, value) {
    this.operations.push({ op: 'add', path, value });
    return this;
  }

  /**
   * Replaces a field or an item.
   * @param {string} path
   * @param {unknown} value
   */
  replace(path, value) {
    this.operations.push({ op: 'replace', path, value });
    return this;
  }

  /**
   * Removes a field or an item, if it is there.
   * @param {string} path
   */
  remove(path) {
    this.operations.push({ op: 'remove', path });
    return this;
  }

  /**
   * A key as one segment of a path.
   * @param {string} key
   */
  static escapeKey(key) {
    return key.replaceAll('~', '~0').replaceAll('/', '~1');
  }
}
