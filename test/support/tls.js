import { once } from 'node:events';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import which from 'which';

export const hasOpenssl = Boolean(which.sync('openssl', { nothrow: true }));

/**
 * Puts a TLS server between an api project and its model, with the certificate `cert.pem`. It drops the first `drops`
 * requests once it has read them.
 */
export async function behindTls(p, { drops = 0 } = {}) {
  p.sh(`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem \
    -subj /CN=test -addext subjectAltName=IP:127.0.0.1`);
  const front = { requests: 0, trust: { NODE_EXTRA_CA_CERTS: p.path('cert.pem') } };
  const server = createServer({ key: p.read('key.pem'), cert: p.read('cert.pem') }, async (request, response) => {
    const body = await text(request);
    if (++front.requests <= drops) return response.destroy();
    response.end(await (await fetch(p.server.url + request.url, { method: 'POST', body })).text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  front.host = `127.0.0.1:${server.address().port}`;
  p.write({ 'team.yaml': p.read('team.yaml').replace(p.server.url, `https://${front.host}`) });
  return front;
}
