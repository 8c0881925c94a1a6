/** Requests go through undici where a proxy is set. It is loaded only then. */
import { addAbortListener } from 'node:events';
import type { Dispatcher } from 'undici';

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
    const value = String(env[variable]).trim();
    const address = value.includes('://') ? value : `http://${value}`;
    if (!/^(https?|socks5?):/i.test(address) || !URL.canParse(address)) {
      throw new Error(`${variable} must be a URL such as http://proxy.example:3128`);
    }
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
export function proxyFor({ protocol }: URL, env: NodeJS.ProcessEnv): HttpProxy | undefined {
  const name = protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const variable = [name.toLowerCase(), name].find((spelling) => env[spelling]?.trim());
  return variable ? new HttpProxy(variable, env) : undefined;
}
