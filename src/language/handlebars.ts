import type Handlebars from 'handlebars';
import { asText } from './answers.ts';
import type { StepView } from './types.ts';

/** Replaces each `${NAME}`. One that is not set is empty. */
export const expandEnv = (text: string, env: NodeJS.ProcessEnv): string =>
  text.replace(/\$\{([A-Za-z_]\w*)\}/g, (_, name: string) => (Object.hasOwn(env, name) && env[name]) || '');

const truthy = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

/** A template may call these helpers, besides the blocks of Handlebars itself and `lookup`. */
const helpers: Record<string, (...args: unknown[]) => unknown> = {
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  not: (value) => !truthy(value),
  and: (...values) => values.every(truthy),
  or: (...values) => values.some(truthy),
  json: (value) => JSON.stringify(value ?? null),
  join: (list, separator = ', ') => (Array.isArray(list) ? list.map(asText).join(asText(separator)) : list),
  // Patterns pass this pairs of a label and a step, and get the answers of the steps that succeeded.
  $answers: (...pairs) =>
    (pairs as StepView[])
      .flatMap((step, i) => (i % 2 && step.ok ? decodeURIComponent(String(pairs[i - 1])) + asText(step.output) : []))
      .join('\n\n'),
  $decode: (text) => decodeURIComponent(String(text)),
  $print: asText,
};

/** Gives text that can stand between the quotes of an argument to `$decode` or `$answers`. */
export const escaped = (text: string): string => text.replace(/[%"\\{}]/g, encodeURIComponent);

/** Gives a template that renders as exactly `text`. */
export const quote = (text: string): string => text.replace(/[\\{}]+/g, (marks) => `{{$decode "${escaped(marks)}"}}`);

let instance: typeof Handlebars | undefined;

/** The library is loaded on first use, since many teams have no template. */
function handlebars(): typeof Handlebars {
  if (instance) return instance;
  instance = (require('handlebars/dist/cjs/handlebars.js') as typeof Handlebars).create();
  for (const [name, helper] of Object.entries(helpers)) {
    instance.registerHelper(name, (...args: unknown[]) => helper(...args.slice(0, -1)));
  }
  instance.registerHelper('$written', (text: string, { data }: Handlebars.HelperOptions) =>
    data.env ? expandEnv(text, data.env) : text,
  );
  return instance;
}

export const parseTemplate = (template: string): hbs.AST.Program => handlebars().parse(template);

function call(helper: string, argument: object, loc: hbs.AST.SourceLocation): hbs.AST.Statement {
  const path = { type: 'PathExpression', data: false, depth: 0, parts: [helper], original: helper, loc };
  return { type: 'MustacheStatement', path, params: [argument], escaped: false, strip: {}, loc } as hbs.AST.Statement;
}

/** Sends each printed value through `asText`, and the author's own text, and only that, through `expandEnv`. */
function rewrite(program: hbs.AST.Program | undefined): void {
  program?.body.forEach((node, i) => {
    if (node.type === 'MustacheStatement') {
      const { path, params } = node as hbs.AST.MustacheStatement;
      program.body[i] = call('$print', params.length ? { ...node, type: 'SubExpression' } : path, node.loc);
    } else if (node.type === 'ContentStatement') {
      const { value } = node as hbs.AST.ContentStatement;
      if (value.includes('${')) program.body[i] = call('$written', { type: 'StringLiteral', value }, node.loc);
    } else {
      rewrite((node as hbs.AST.BlockStatement).program);
      rewrite((node as hbs.AST.BlockStatement).inverse);
    }
  });
}

const compiled = new Map<string, Handlebars.TemplateDelegate>();

function compile(template: string): Handlebars.TemplateDelegate {
  let result = compiled.get(template);
  if (!result) {
    const program = parseTemplate(template);
    rewrite(program);
    // `compat` keeps outer names in reach inside blocks. Parsing has already trimmed lines that hold only a tag.
    result = handlebars().compile(program, { compat: true, ignoreStandalone: true, preventIndent: true });
    compiled.set(template, result);
  }
  return result;
}

export function fill(
  template: string,
  data: object,
  partials: Record<string, string> = {},
  env?: NodeJS.ProcessEnv,
): string {
  const lazy = (source: string) => (context: unknown, options: object) => compile(source)(context, options);
  return compile(template)(data, {
    partials: Object.fromEntries(Object.entries(partials).map(([name, source]) => [name, lazy(source)])) as never,
    data: { env },
    allowProtoMethodsByDefault: false,
    allowProtoPropertiesByDefault: false,
  });
}
