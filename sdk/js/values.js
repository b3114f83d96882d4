// The JavaScript values that stand for CEL's. A duration is a number of milliseconds.

/**
 * @typedef {{bool: boolean, int: number, uint: number, double: number, string: string,
 *   bytes: Uint8Array, duration: number, timestamp: Date, dyn: any}} Scalars
 */

/**
 * The value for a CEL type such as `list(string)`.
 * @template {string} T
 * @typedef {T extends keyof Scalars ? Scalars[T]
 *   : T extends `list(${infer Item})` ? Value<Item>[]
 *   : T extends `map(string, ${infer Item})` ? {[key: string]: Value<Item>}
 *   : never} Value
 */

/**
 * @typedef {object} Conversion
 * @property {(value: any) => boolean} accepts Whether a JavaScript value has the type.
 * @property {(json: any) => unknown} [read]
 * @property {(value: any) => unknown} [write]
 */

/** @type {Record<string, Conversion>} */
const SCALARS = {
  bool: { accepts: (value) => typeof value === 'boolean' },
  // A larger integer has already been rounded, so it is an error.
  int: { accepts: Number.isSafeInteger },
  uint: { accepts: (value) => Number.isSafeInteger(value) && value >= 0 },
  double: { accepts: Number.isFinite },
  string: { accepts: (value) => typeof value === 'string' },
  bytes: {
    accepts: (value) => value instanceof Uint8Array,
    read: (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0)),
    write: (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join('')),
  },
  duration: {
    accepts: Number.isFinite,
    read: (text) => Number(/^(-?[\d.]+)s$/.exec(text)?.[1]) * 1000,
    write: (milliseconds) => `${(milliseconds / 1000).toFixed(9)}s`,
  },
  timestamp: {
    accepts: (value) => value instanceof Date && !Number.isNaN(value.getTime()),
    read: (text) => new Date(text),
  },
  dyn: { accepts: (value) => value !== undefined && !(value instanceof Promise) },
};

/**
 * Converts from JSON (`read`) or to it (`write`), and throws if the value has another type.
 * @param {'read' | 'write'} direction
 * @param {string} type
 * @param {any} value
 * @param {string} name What the value is, for the error.
 * @returns {any}
 */
export function convert(direction, type, value, name) {
  const [, container, item] = /^(list\(|map\(string, )(.+)\)$/.exec(type) ?? [];
  if (container === 'list(' && Array.isArray(value)) {
    return value.map((member, index) => convert(direction, item, member, `${name}[${index}]`));
  }
  if (container === 'map(string, ' && value && Object.getPrototypeOf(value) === Object.prototype) {
    const entries = Object.entries(value);
    return Object.fromEntries(entries.map(([key, member]) => [key, convert(direction, item, member, `${name}.${key}`)]));
  }
  if (!container && !Object.hasOwn(SCALARS, type)) throw new TypeError(`there is no type '${type}'`);
  const scalar = container ? undefined : SCALARS[type];
  const native = direction === 'read' && scalar?.read ? scalar.read(value) : value;
  if (!scalar?.accepts(native)) throw new TypeError(`${name} must be of the type ${type}`);
  return direction === 'write' && scalar.write ? scalar.write(native) : native;
}
