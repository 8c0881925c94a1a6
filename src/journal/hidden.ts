/** Masks the secrets in a value that is to be stored or sent, and puts them back for whoever knows them too. */

/** For each mask: which text of the value holds it, where in that text, and a check that tells its secret from others. */
export type Hidden = [text: number, offset: number, check: string][];

export type Concealed<T> = T & { hidden?: Hidden };

/** `onMask` is told where each mask begins in the result. */
export type Mask = (text: string, onMask?: (offset: number, check: () => string) => void) => string;

/** Hashes and tags that pancode makes itself. One that happened to equal a secret (`CACHE_KEY`) must still work. */
const OWN = new Set(['type', 'status', 'cause', 'state', 'kind', 'key', 'base', 'tree', 'identity', 'check']);
/** What steps and users give. In it, the name of a field or a number may be a secret too. */
const FOREIGN = new Set(['output', 'items', 'inputs', 'team', 'env', 'job']);

/** Changes each text, in an order that masking and JSON leave as it is. What does not change is shared, not copied. */
function mapTexts(value: unknown, change: (text: string) => string, foreign = false): unknown {
  if (typeof value === 'string') return change(value);
  if (foreign && Number.isFinite(value)) {
    const text = change(String(value));
    return text === String(value) ? value : text;
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => mapTexts(item, change, foreign));
    return items.every((item, at) => item === value[at]) ? value : items;
  }
  let changed = false;
  const fields = Object.entries(value).map(([name, inner]) => {
    if (inner === undefined || (!foreign && typeof inner === 'string' && OWN.has(name))) return [name, inner];
    const field = [foreign ? change(name) : name, mapTexts(inner, change, foreign || FOREIGN.has(name))];
    changed ||= field[0] !== name || field[1] !== inner;
    return field;
  });
  return changed ? Object.fromEntries(fields) : value;
}

export const masked = <T>(value: T, mask: Mask): T => mapTexts(value, (text) => mask(text)) as T;

/** Works as `masked` does, on a value that is all a step's or a user's. */
export const maskedData = <T>(value: T, mask: Mask): T => mapTexts(value, (text) => mask(text), true) as T;

/** Masks `value` so that `restore` can undo it. */
export function conceal<T extends object>(value: T, mask: Mask): Concealed<T> {
  const hidden: Hidden = [];
  let count = 0;
  const result = mapTexts(value, (text) => {
    const index = count++;
    return mask(text, (offset, check) => hidden.push([index, offset, check()]));
  }) as T;
  return hidden.length > 0 ? { ...result, hidden } : result;
}

/** `secretOf` gives what is to stand in the place of a mask. */
export function restore<T extends object>(value: Concealed<T>, secretOf: (mask: string, check: string) => string): T {
  if (!value.hidden) return value;
  const { hidden, ...rest } = value;
  let count = 0;
  let next = 0;
  return mapTexts(rest, (text) => {
    const index = count++;
    let result = '';
    let end = 0;
    for (let place = hidden[next]; place?.[0] === index; place = hidden[++next]) {
      const [, offset, check] = place;
      result += text.slice(end, offset);
      end = text.indexOf(']', offset) + 1;
      result += secretOf(text.slice(offset, end), check);
    }
    return result + text.slice(end);
  }) as T;
}
