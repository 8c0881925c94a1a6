import { serve } from '../../mcp/server.ts';
import { flagsOf, type Options } from '../flags.ts';
import { stopSignal } from '../signals.ts';

export default function mcp(options: Options): Promise<void> {
  return serve(flagsOf(options), stopSignal());
}
