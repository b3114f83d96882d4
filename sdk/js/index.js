// Write celgate plugins as ordinary JavaScript functions.
//
// A plugin offers checks, which judge a request or patch its object, and functions, which CEL rules
// call. plugin.js exports it:
//
//     export default new Plugin()
//       .check('short-name', { settings: { longest: 'int' } }, shortName)
//       .function('upper', ['string'], 'string', (text) => text.toUpperCase());

export { Patch, path } from './answers.js';
export * as host from './host.js';
export { Plugin } from './plugin.js';

/** @typedef {import('./answers.js').Finding} Finding */
/** @typedef {import('./plugin.js').Request} Request */
