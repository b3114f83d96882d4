import assert from 'node:assert/strict';
import test from 'node:test';

import { request } from './celgate-sdk/testing.js';
import { noTypos } from './plugin.js';

test('finds a mistyped label', () => {
  const creation = request({ object: { metadata: { labels: { tem: 'a', app: 'b' } } } });
  assert.deepEqual(
    [...noTypos(creation, { labels: ['team'] })],
    [{ message: "the label 'tem' looks like a typo of 'team'", path: 'metadata.labels.tem' }],
  );
});
