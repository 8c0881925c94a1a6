import type { Provider } from '../plan/types.ts';

export type Protocol = NonNullable<Provider['protocol']>;

interface BuiltIn {
  protocol: Protocol;
  baseUrl: string;
  /** Of each list of variables, the first that is set wins. */
  urlVariables: string[];
  keyVariables: string[];
  /** A run that names no model gets this one. */
  defaultModel?: string;
}

export const PROVIDERS: Record<string, BuiltIn> = {
  anthropic: {
    protocol: 'anthropic',
    baseUrl: 'https://api.anthropic.com/v1',
    urlVariables: ['ANTHROPIC_BASE_URL'],
    keyVariables: ['ANTHROPIC_API_KEY'],
    defaultModel: 'claude-sonnet-5-5',
  },
  openai: {
    protocol: 'responses',
    baseUrl: 'https://api.openai.com/v1',
    urlVariables: ['OPENAI_BASE_URL'],
    keyVariables: ['OPENAI_API_KEY'],
    defaultModel: 'gpt-5.5',
  },
  google: {
    protocol: 'google',
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta',
    urlVariables: ['GOOGLE_GEMINI_BASE_URL', 'GEMINI_BASE_URL', 'GOOGLE_BASE_URL'],
    keyVariables: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
    defaultModel: 'gemini-3.8-flash',
  },
  openrouter: {
    protocol: 'openai',
    baseUrl: 'https://openrouter.ai/api/v1',
    urlVariables: ['OPENROUTER_BASE_URL'],
    keyVariables: ['OPENROUTER_API_KEY'],
    defaultModel: 'anthropic/claude-sonnet-5.5',
  },
  ollama: {
    protocol: 'openai',
    baseUrl: 'http://127.0.0.1:11434/v1',
    urlVariables: ['OLLAMA_BASE_URL'],
    keyVariables: [],
  },
};

/** An endpoint is a model, and all that is needed to call it. */
export interface Endpoint {
  provider: string;
  id: string;
  protocol: Protocol;
  baseUrl: string;
  keyVariable?: string;
  apiKey?: string;
  price?: Provider['price'];
}

export const isOllama = ({ provider, baseUrl }: Endpoint): boolean =>
  provider === 'ollama' || new URL(baseUrl).port === '11434';

/** Gives the parts of `PROVIDER/ID`, if the first is a built-in provider or one of the team's. */
export function splitModel(model: string | undefined, providers: Record<string, Provider> = {}) {
  const [, provider = '', id = ''] = /^([^/]+)\/(.+)$/.exec(model ?? '') ?? [];
  return Object.hasOwn(providers, provider) || Object.hasOwn(PROVIDERS, provider) ? { provider, id } : undefined;
}

/** Gives the variables that may hold a provider's key, and the first of them that does. */
export function keyOf(provider: string, providers: Record<string, Provider>, env: NodeJS.ProcessEnv) {
  const own = providers[provider]?.apiKeyEnv;
  const keyVariables = own ? [own] : (PROVIDERS[provider]?.keyVariables ?? []);
  return { keyVariables, keyVariable: keyVariables.find((name) => env[name]?.trim()) };
}

/** Gives a provider's address as it was written, in the team or in a variable. */
export function addressOf(provider: string, providers: Record<string, Provider>, env: NodeJS.ProcessEnv) {
  const builtIn = PROVIDERS[provider];
  return (
    providers[provider]?.baseUrl ?? builtIn?.urlVariables.map((name) => env[name]).find(Boolean) ?? builtIn?.baseUrl
  );
}

/** Gives the default model of the first built-in provider whose key is set, as `PROVIDER/ID`. */
export function defaultModel(env: NodeJS.ProcessEnv, providers: Record<string, Provider> = {}): string | undefined {
  const found = Object.entries(PROVIDERS).find(
    ([name, builtIn]) => builtIn.defaultModel && keyOf(name, providers, env).keyVariable,
  );
  return found && `${found[0]}/${found[1].defaultModel}`;
}

/** Looks up `PROVIDER/ID`. A team's provider with a built-in name changes only the fields that it sets. */
export function findEndpoint(
  model: string | undefined,
  providers: Record<string, Provider>,
  env: NodeJS.ProcessEnv,
): Endpoint | { reason: string } {
  const parts = splitModel(model, providers);
  if (!parts) {
    const known = Object.keys({ ...PROVIDERS, ...providers }).join(', ');
    const problem = model ? `model "${model}" names no provider` : 'no model is set';
    return { reason: `${problem}: write it as PROVIDER/ID, with one of ${known}` };
  }
  const { provider } = parts;
  const own = providers[provider];
  const builtIn = PROVIDERS[provider];

  const url = addressOf(provider, providers, env);
  if (!url || !/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    const source = own?.baseUrl || !builtIn ? `providers.${provider}.baseUrl` : builtIn.urlVariables.join(' or ');
    return { reason: `provider "${provider}" has no address: set ${source} to an http:// or https:// URL` };
  }

  const { keyVariables, keyVariable } = keyOf(provider, providers, env);
  if (keyVariables.length && !keyVariable) {
    return { reason: `provider "${provider}" has no key: set ${keyVariables[0]}` };
  }

  // Most servers that stand in for OpenAI speak only Chat Completions.
  const standIn = provider === 'openai' && !new URL(url).hostname.endsWith('api.openai.com');
  const protocol = own?.protocol ?? (standIn || !builtIn ? 'openai' : builtIn.protocol);
  const version = protocol === 'google' ? '/v1beta' : protocol === 'anthropic' || provider === 'ollama' ? '/v1' : '';
  const baseUrl = url.replace(/\/+$/, '');
  return {
    ...parts,
    protocol,
    // Tools disagree on whether these addresses hold the version, so both forms work.
    baseUrl: /\/v\d\w*$/.test(baseUrl) ? baseUrl : baseUrl + version,
    keyVariable,
    apiKey: keyVariable && env[keyVariable]?.trim(),
    price: own?.price,
  };
}
