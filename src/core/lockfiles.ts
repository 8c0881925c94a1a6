/** The files that say which packages a project has, and the commands that install those. */
import { basename } from 'node:path';

interface Installer {
  /** What a person would type. */
  command: string;
  /** What pancode runs by itself. It changes no tracked file, and runs no script of a package that an agent chose. */
  automatic?: string;
}

const INSTALLERS = new Map<string, Installer>(
  Object.entries({
    'package-lock.json': {
      command: 'npm install',
      automatic: 'npm install --no-save --ignore-scripts --prefer-offline --no-audit --no-fund',
    },
    'pnpm-lock.yaml': {
      command: 'pnpm install',
      automatic: 'pnpm install --frozen-lockfile --ignore-scripts --ignore-pnpmfile --prefer-offline',
    },
    'yarn.lock': { command: 'yarn install' },
    'bun.lock': { command: 'bun install' },
    'uv.lock': { command: 'uv sync' },
    'poetry.lock': { command: 'poetry install' },
    'Pipfile.lock': { command: 'pipenv sync' },
    'requirements.txt': { command: 'pip install -r requirements.txt' },
    'Gemfile.lock': { command: 'bundle install' },
    'composer.lock': { command: 'composer install' },
    'mix.lock': { command: 'mix deps.get' },
  }),
);

export const installerOf = (file: string): Installer | undefined => INSTALLERS.get(basename(file));
