import { Cluster } from '../../control/cluster.ts';
import type { DoctorRequest } from '../../control/doctor/doctor.ts';
import { examine } from '../../control/doctor/doctor.ts';
import { formatTable } from '../../control/table.ts';
import { Client } from '../../net/client.ts';
import { readNetworkSettings } from '../../net/settings.ts';
import { openApi } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { EXIT_PARTLY_FAILED, readPrinter } from '../report.ts';

export async function doctor(
  context: Context,
  options: DoctorRequest & { output: string },
): Promise<void> {
  const { env, log } = context;
  const print = readPrinter(options.output);
  const cluster = new Cluster(await openApi(context), log);
  const checks = await examine(
    cluster,
    new Client({ network: readNetworkSettings(env), log }),
    options,
  );
  const lines = checks.map(({ check, status, message, fix }) => ({
    check,
    status,
    message: fix ? `${message}; fix: ${fix}` : message,
  }));
  await print(checks, formatTable(['check', 'status', 'message'], lines));
  if (checks.some(({ status }) => status === 'fail')) process.exitCode = EXIT_PARTLY_FAILED;
}
