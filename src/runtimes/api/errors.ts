import type { FatalCause } from '../../core/verdict.ts';
import type { Endpoint } from '../../models/providers.ts';
import type { RequestState } from './http.ts';

/** A fault says what went wrong with one request. */
export interface Fault {
  reason: string;
  /** It may have been billed, though no usage came back. */
  lost: boolean;
  /** A request that keeps failing like this is sent this many times. */
  attempts: number;
  fatal?: FatalCause;
  /** The provider is overloaded or throttling, so all its workers wait. */
  shared?: boolean;
  /** The provider asked for a wait of this many milliseconds. */
  wait?: number;
}

/** These are the fields of the SDK's errors, of providers' error events and of Node's network errors. */
interface Thrown {
  name?: string;
  message?: string;
  statusCode?: number;
  responseBody?: string;
  type?: string;
  code?: string | number;
  cause?: Thrown;
}

/** Not every provider gives these a status of their own. */
export const BAD_KEY = /API_KEY_INVALID|authentication_error|invalid_api_key/;
export const NO_QUOTA =
  /insufficient_quota|billing_(error|hard_limit)|credit balance is too low|API usage limits|PerDay/;
const TOO_LONG = /context[ _](length|size|window|limit)|(prompt|input) is too long|input token count.*exceeds/i;
const LONGEST_WAIT = 15 * 60_000;

function askedWait(headers: Headers, body: string): number | undefined {
  const after = headers.get('retry-after') ?? '';
  const waits = [
    Number.parseFloat(headers.get('retry-after-ms') ?? ''),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
  ];
  return waits.find(Number.isFinite);
}

/** Judges by the status and by the provider's error, never by what the model wrote. */
export function classify(thrown: unknown, { connected, response }: RequestState, endpoint: Endpoint): Fault {
  const { provider, baseUrl, keyVariable } = endpoint;
  const error: Thrown = typeof thrown === 'object' && thrown ? thrown : { message: String(thrown) };
  let root = error;
  while (root.cause) root = root.cause;

  if (!response) {
    const cause = root.message || root.code;
    if (connected) return { reason: `${provider} gave no reply (${cause})`, lost: true, attempts: 3 };
    const reason = `${provider} could not be reached at ${new URL(baseUrl).origin} (${cause}); check its address`;
    return { reason, lost: false, attempts: 3 };
  }

  const lost = response.ok;
  if (lost && error.name === 'AI_TypeValidationError') {
    const reason = `${provider} sent a reply that does not fit the ${endpoint.protocol} protocol`;
    return { reason: `${reason}; check providers.${provider}.protocol`, lost, attempts: 1 };
  }
  const status = lost ? Number(error.statusCode ?? error.code) : response.status;
  const body = error.responseBody ?? `${error.type} ${error.code}`;
  const message = (root.message || body).replace(/\s+/g, ' ').slice(0, 500);
  const said = `${provider} ${lost ? 'failed in mid-reply' : `answered HTTP ${status}`} (${message})`;
  const wait = askedWait(response.headers, body);
  const final = (advice: string, fatal?: FatalCause): Fault => ({ reason: said + advice, lost, attempts: 1, fatal });

  if (status === 401 || status === 403 || BAD_KEY.test(body)) {
    const fix = keyVariable
      ? `set ${keyVariable} to a valid key that may use ${endpoint.id}`
      : `name its key's variable in providers.${provider}.apiKeyEnv`;
    return final(`; ${fix}, then resume`, 'auth');
  }
  if (status === 402 || NO_QUOTA.test(body) || (wait ?? 0) > LONGEST_WAIT) {
    return final('; its quota is spent: add credit or wait until it renews, then resume', 'quota');
  }
  if (status === 413 || (status !== 429 && TOO_LONG.test(body + message))) {
    const way = 'split the task, pass it less, use a model with a larger context, or lower PANCODE_MAX_OUTPUT_TOKENS';
    return final(`; the conversation and its output cap do not fit the context of ${endpoint.id}: ${way}`);
  }
  if (status === 404) return final(`; check the model's name (${endpoint.id}) and the provider's address`);
  if (status >= 300 && status < 400) return final('; a key is never sent after a redirect, so use the final address');
  const throttled = status === 408 || status === 429 || status >= 500 || /overloaded|rate_limit/.test(body);
  if (!throttled && (status >= 400 || /invalid_request/.test(body))) return final('');
  // Each lost request costs its whole hold.
  return { reason: said, lost, attempts: lost ? 3 : 8, shared: throttled, wait };
}
