const ANCHORS: Record<string, string> = { A: '(?<![^])', Z: '(?![^])', z: '(?![^])' };

/** Without the `u` flag, a class such as `\p{L}` or `[[:alpha:]]` and an unknown escape are read as plain letters. */
const MISREAD_WITHOUT_U = /\\(?![bBcdDfknrsStuvwWx])[a-zA-Z]|\[:\w+:\]/;

/** Rewrites the forms of Python and Rust, and the needless escapes that the `u` flag forbids. */
function respell(token: string, escaped?: string): string {
  if (!escaped) return '(?<';
  if (/[ -/:-@[-`{-~]/.test(escaped)) return `\\x${escaped.charCodeAt(0).toString(16)}`;
  return ANCHORS[escaped] ?? token;
}

/** In Python and Rust these classes take in every script. `ID_Continue` is their `\w`, but for a few rare signs. */
const WORD = '\\p{ID_Continue}';
const UNICODE_CLASSES: Record<string, string> = {
  '\\w': WORD,
  '\\W': '\\P{ID_Continue}',
  '\\d': '\\p{Nd}',
  '\\D': '\\P{Nd}',
  '\\b': `(?:(?<=${WORD})(?!${WORD})|(?<!${WORD})(?=${WORD}))`,
  '\\B': `(?:(?<=${WORD})(?=${WORD})|(?<!${WORD})(?!${WORD}))`,
};

function withUnicodeClasses(source: string, flags: string): RegExp | undefined {
  try {
    return new RegExp(
      source.replace(/\\./gs, (sequence) => UNICODE_CLASSES[sequence] ?? sequence),
      `${flags}u`,
    );
  } catch {
    return undefined;
  }
}

/** Compiles a schema's `pattern`, or throws. Generators copy it from JavaScript or Python as it was written there. */
export function toRegExp(pattern: string, { fromPython = false } = {}): RegExp {
  const [prefix = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const source = pattern.slice(prefix.length).replace(/\\(.)|\(\?P</gs, respell);
  try {
    return (fromPython && withUnicodeClasses(source, flags)) || new RegExp(source, `${flags}u`);
  } catch (error) {
    if (MISREAD_WITHOUT_U.test(source)) throw error;
    return new RegExp(source, flags);
  }
}
