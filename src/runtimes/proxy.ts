/** Requests go through undici where a proxy is set. It is loaded only then. */
import { addAbortListener } from 'node:events';
import type { Dispatcher } from 'undici';

export const isLoopback = ({ hostname }: URL): boolean =>
  /^((.+\.)?localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])$/.test(hostname);

/** A proxy's address may be written without its scheme. Gives nothing if it is no address. */
function addressIn(value = ''): URL | undefined {
  const address = value.includes('://') ? value.trim() : `http://${value.trim()}`;
  return /^(https?|socks5?):/i.test(address) && URL.canParse(address) ? new URL(address) : undefined;
}

/** This is one job's way through a proxy. */
export class HttpProxy {
  #dispatcher?: Promise<Dispatcher>;

  constructor(
    /** This variable holds its address. The address may hold a password, so messages give only the name. */
    readonly variable: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  async #open(): Promise<Dispatcher> {
    const { env, variable } = this;
    const address = addressIn(env[variable])?.href;
    if (!address) throw new Error(`${variable} must be a URL such as http://proxy.example:3128`);
    const { EnvHttpProxyAgent } = await import('undici');
    return new EnvHttpProxyAgent({
      httpProxy: address,
      httpsProxy: address,
      noProxy: env.no_proxy || env.NO_PROXY || '',
      // Most proxies give a tunnel only to port 443, so plain HTTP is forwarded instead.
      proxyTunnel: false,
    });
  }

  /** Sends one request. Once `signal` has ended it, no other can follow. */
  async send<T>(signal: AbortSignal | null | undefined, request: (dispatcher: Dispatcher) => Promise<T>): Promise<T> {
    this.#dispatcher ??= this.#open();
    const dispatcher = await this.#dispatcher;
    // undici does not heed a signal while it waits for a tunnel, and the socket would keep the process alive.
    const listener = signal && addAbortListener(signal, () => dispatcher.destroy());
    return request(dispatcher).finally(() => listener?.[Symbol.dispose]());
  }

  readonly fetch = async (url: string | URL, init?: RequestInit): Promise<Response> => {
    const { fetch } = await import('undici');
    // undici's types of requests and responses are copies of Node's own.
    const response = this.send(init?.signal, (dispatcher) => fetch(url, { ...(init as object), dispatcher }));
    return response as Promise<unknown> as Promise<Response>;
  };
}

/** Gives the proxy that is set for this URL's scheme. It applies `NO_PROXY` itself. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): HttpProxy | undefined {
  const name = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const variable = [name.toLowerCase(), name].find((spelling) => env[spelling]?.trim());
  if (!variable) return undefined;
  const address = addressIn(env[variable]);
  // A proxy on another machine would take the request, key and all, to its own loopback.
  return address && isLoopback(url) && !isLoopback(address) ? undefined : new HttpProxy(variable, env);
}
