// The untyped check of src/lib.rs, in JavaScript.

import { Plugin, path } from './celgate-sdk/index.js';

export default new Plugin().check('js', { settings: { registry: 'string' } }, function* (request, { registry }) {
  for (const [index, { image }] of request.object.spec.containers.entries()) {
    if (!image.startsWith(registry)) {
      yield { message: `${image} is not from ${registry}`, path: path('spec', 'containers', index, 'image') };
    }
  }
});
