import ms from 'ms';

/** Gives milliseconds for `500ms`, `90s`, `10m`, `1h30m` or a bare number of seconds, and otherwise undefined. */
export function parseDuration(value: string | number): number | undefined {
  const text = String(value).trim();
  if (/^\d*\.?\d+$/.test(text)) return Math.round(Number(text) * 1000);
  const parts = text.split(/(?<=[a-z])\s*(?=\d)/i);
  const total = parts.reduce((sum, part) => sum + (/^[\d.].*[a-z]$/i.test(part) ? ms(part as ms.StringValue) : NaN), 0);
  return Number.isNaN(total) ? undefined : Math.round(total);
}
