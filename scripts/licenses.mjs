import { readdirSync, readFileSync } from 'node:fs';

/** The licence of every package that has code in the bundle, from esbuild's metafiles. */
export function licenses(metafiles) {
  const files = metafiles.flatMap(({ outputs }) => Object.values(outputs)).flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(files.map((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0]).filter(Boolean));
  const entries = [...folders].map((folder) => {
    const { name, version, license, author } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
      .map((file) => readFileSync(`${folder}/${file}`, 'utf8').trim());
    if (!license && !texts.length) throw new Error(`${name} states no licence, and cannot be bundled`);
    const by = author ? ` Its author: ${author.name ?? author}.` : '';
    return `${name} ${version} (${license})\n\n${texts.join('\n\n') || `The package holds no licence file.${by}`}\n`;
  });
  return ['pancode is bundled with these packages.\n', ...[...new Set(entries)].sort()].join(`\n${'='.repeat(80)}\n`);
}
