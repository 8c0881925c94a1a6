const PATH_FIELDS = ['file_path', 'filePath', 'notebook_path', 'path'];
const PATCH_HEADER = /^\*\*\* (?:Add File|Update File|Move to): (.+?)\r?$/gm;

/** Gives the files that the input of a CLI's writing tool names: a path, a list of changes, or a patch. */
export function writtenFiles(input: unknown): string[] {
  if (Array.isArray(input)) return input.flatMap(writtenFiles);
  if (typeof input === 'string') return [...input.matchAll(PATCH_HEADER)].map(([, path]) => path as string);
  if (typeof input !== 'object' || !input) return [];
  const named = PATH_FIELDS.map((field) => Reflect.get(input, field)).filter((path) => typeof path === 'string');
  return named.length > 0 ? named : Object.values(input).flatMap(writtenFiles);
}
