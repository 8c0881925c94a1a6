#!/usr/bin/env node
import { bundle, saveCache } from './load.ts';

// A run compiles most of what any command needs.
if (process.argv[2] === 'run') process.on('exit', (code) => code === 0 && saveCache());
void bundle.cli().main();
