import { expect, test } from 'vitest';
import { scratchPod } from '../../support/scratch-pod.ts';

/** The kubelet gives a pod seven variables for each Service of its namespace. */
const SERVICE_LINKS = Object.fromEntries(
  Array.from({ length: 3500 }, (_, index) => [`SERVICE_${index}_PORT`, 'tcp://10.0.0.1:80']),
);
/** Prints the page faults of the command after it, which stand for the memory that it has touched. */
const COUNTED = ['sh', '-c', '"$@" && cut -d" " -f11 /proc/$$/stat', 'sh'];

test("the shim doesn't copy all variables to read one", async (t) => {
  async function faultsWith(env) {
    const pod = await scratchPod(t, {}, { env, init: false });
    const init = await pod.init({ prefix: COUNTED }).ended;
    const emissary = await pod.emissary(['true'], { prefix: COUNTED }).ended;
    return [init, emissary].map(({ stdout }) => parseInt(stdout));
  }
  const [few, many] = [await faultsWith({}), await faultsWith(SERVICE_LINKS)];
  for (const [index, count] of many.entries()) expect(count - few[index]).toBeLessThan(500);
});
