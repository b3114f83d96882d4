import assert from 'node:assert/strict';
import test from 'node:test';

import { Plugin, host } from './celgate-sdk/index.js';
import { FakeHost, request } from './celgate-sdk/testing.js';

test('a fake host answers lookups and keeps the log', () => {
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { namespace: 'a', name: 'b' } };
  const fake = new FakeHost({ objects: [pod], namespace: { kind: 'Namespace' }, now: new Date(7) });
  fake.run(() => {
    assert.deepEqual([host.get('v1', 'Pod', 'a', 'b'), host.get('v1', 'Pod', '', 'b')], [pod, null]);
    assert.deepEqual([host.list('v1', 'Pod'), host.list('v1', 'Pod', 'other')], [[pod], []]);
    host.log('info', `${host.namespace().kind} ${host.now().getTime()}`);
  });
  assert.deepEqual(fake.logs, ['Namespace 7']);
  assert.throws(() => host.namespace(), /inside FakeHost.run/);
  assert.equal(request({ oldObject: pod }).operation, 'DELETE');
});

test('settings are held to their types', () => {
  const validate = ({ most }) => assert.ok(most > 0, 'most must be positive');
  const options = { settings: { names: 'list(string)', most: 'int' }, defaults: { most: 1 }, validate };
  const plugin = new Plugin().check('a', options, () => []);
  plugin.validateSettings('a', '{"names": []}');
  assert.throws(() => plugin.validateSettings('a', '{}'), /missing field `names`/);
  assert.throws(() => plugin.validateSettings('a', '{"names": [1]}'), /names\[0\] must be of the type string/);
  assert.throws(() => plugin.validateSettings('a', '{"names": [], "most": 0}'), /most must be positive/);
});

test('an integer that a number cannot hold is an error', () => {
  const plugin = new Plugin().function('same', ['int'], 'int', (number) => number);
  assert.equal(plugin.runFunction('same', '[9007199254740991]'), '9007199254740991');
  assert.throws(() => plugin.runFunction('same', '[9007199254740993]'), /argument 1 must be of the type int/);
});
