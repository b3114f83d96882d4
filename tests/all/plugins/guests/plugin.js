// The plugin of lib.rs, in JavaScript.

import { Patch, Plugin, host, path } from './celgate-sdk/index.js';
import { half } from 'halving';

console.log('this is dropped, since it runs during the build');

export default new Plugin()
  .check('by-name', {}, byName)
  .mutation('add-team', { settings: { team: 'string' } }, (_, { team }) =>
    new Patch().add(`/metadata/labels/${Patch.escapeKey('example.com/team')}`, team),
  )
  .function('count', ['string'], 'int', (kind) => host.list('v1', kind).length)
  .function('later', ['timestamp', 'duration'], 'timestamp', (time, wait) => new Date(time.getTime() + wait))
  .function('half', ['duration'], 'duration', half)
  .function('reversed', ['bytes'], 'bytes', (bytes) => bytes.reverse())
  .function('numbers', ['int', 'uint', 'double'], 'double', (a, b, c) => a + b + c)
  .function('keys', ['map(string, dyn)'], 'list(string)', (all) => Object.keys(all).sort())
  .function('known', ['string'], 'bool', (name) => host.get('v1', 'Namespace', '', name) !== null)
  .function('random', [], 'double', () => Math.random());

function byName(request) {
  switch (request.name) {
    case 'panic':
      throw new RangeError(`the ${request.name} was deliberate`);
    case 'error':
      throw 'there is no answer';
    case 'loop':
      for (;;);
    case 'hog':
      new Uint8Array(100 << 20);
      break;
    case 'recursion':
      recurse();
      break;
    case 'flood':
      return Array(2000).fill({ message: 'x'.repeat(1000) });
    case 'leak':
      return [{ message: 'a leak', path: path('metadata', 'labels', "it's.secret"), sensitive: true }];
    case 'file':
      require('node:fs');
      break;
    case 'context':
      return [{ message: `${Date.now() / 1000} ${request.dryRun} ${host.namespace().metadata.labels.tier}` }];
    case 'secret':
      throw new Error(`it saw ${JSON.stringify(host.get('v1', 'Secret', 'default', 'key'))}`);
    case 'forgotten':
      return;
    case 'async':
      return Promise.resolve([]);
    case 'print':
      console.log('it was', 'printed');
      break;
    default:
      host.log('info', 'all is well');
  }
  return [];
}

function recurse() {
  return recurse() + 1;
}
