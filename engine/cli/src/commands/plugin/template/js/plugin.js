// @ts-check
// A celgate plugin with one check and one function.

import { Plugin, path } from './celgate-sdk/index.js';

/** @import { Finding, Request } from './celgate-sdk/index.js' */

export default new Plugin()
  .check('no-typos', { settings: { labels: 'list(string)' } }, noTypos)
  .function('distance', ['string', 'string'], 'uint', distance);

/**
 * A check: finds the labels that are one typo away from a known one.
 * @param {Request} request
 * @param {{labels: string[]}} settings The `settings` in policy.yaml.
 * @returns {Iterable<Finding>}
 */
export function* noTypos(request, settings) {
  for (const key of Object.keys(request.object?.metadata.labels ?? {})) {
    const known = settings.labels.find((label) => distance(key, label) === 1);
    if (known && !settings.labels.includes(key)) {
      yield { message: `the label '${key}' looks like a typo of '${known}'`, path: path('metadata', 'labels', key) };
    }
  }
}

/**
 * A function: how many characters must be added, removed or changed to turn one text into the other.
 * @param {string} from
 * @param {string} to
 */
export function distance(from, to) {
  const target = [...to];
  const row = [...Array(target.length + 1).keys()];
  for (const old of from) {
    let diagonal = row[0]++;
    target.forEach((wanted, column) => {
      const changed = diagonal + Number(old !== wanted);
      diagonal = row[column + 1];
      row[column + 1] = Math.min(changed, diagonal + 1, row[column] + 1);
    });
  }
  return row[target.length];
}
