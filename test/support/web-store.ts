import { buffer } from 'node:stream/consumers';
import { serve } from './stores/proxy.ts';

/** The least that `http` artifacts need: it keeps what is PUT in `objects`, by name. */
export async function webStore(t, { host, objects = {} } = {}) {
  const handle = async (request, response) => {
    const name = request.url.slice(1);
    if (request.method === 'PUT') objects[name] = await buffer(request);
    response.statusCode = objects[name] ? 200 : 404;
    response.end(request.method === 'GET' ? objects[name] : undefined);
  };
  const { url } = await serve(t, handle, { host });
  return { objects, at: (name) => ({ http: { url: `${url}/${name}` } }) };
}
