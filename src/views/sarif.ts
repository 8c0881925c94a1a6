import manifest from '../../package.json' with { type: 'json' };
import type { RunState } from '../journal/records.ts';
import { type Finding, findingsOf } from './findings.ts';
import { json } from './table.ts';
import { printable, SCRIPTED } from './text.ts';

const LEVELS = { high: 'error', medium: 'warning', low: 'note' };

function locationsOf({ file, line }: Finding): object[] | undefined {
  if (!file) return undefined;
  const uri = printable(file).split('/').map(encodeURIComponent).join('/');
  const region = line && { startLine: line };
  return [{ physicalLocation: { artifactLocation: { uri, uriBaseId: '%SRCROOT%' }, region } }];
}

/** The run's findings as SARIF 2.1.0, with a rule for each step that has any. */
export function sarif(state: RunState): string {
  const findings = findingsOf(state);
  const rules = [...new Set(findings.map(({ rule }) => rule))].map((id) => ({
    id,
    shortDescription: { text: `A finding of the step ${id} in ${state.team}` },
  }));
  const run = {
    tool: { driver: { name: 'pancode', version: manifest.version, rules } },
    // A rejection is a review that was carried out.
    invocations: [{ executionSuccessful: state.status === 'succeeded' || state.status === 'rejected' }],
    results: findings.map((finding) => ({
      ruleId: finding.rule,
      level: LEVELS[finding.severity],
      message: { text: printable(finding.message) || `A ${finding.severity} finding` },
      locations: locationsOf(finding),
      properties: { severity: finding.severity, step: finding.step.path, agent: finding.step.agent },
    })),
    properties: {
      id: state.id,
      team: state.team,
      status: state.status,
      scripted: state.scripted ? SCRIPTED : undefined,
    },
  };
  return json({ $schema: 'https://json.schemastore.org/sarif-2.1.0.json', version: '2.1.0', runs: [run] });
}
