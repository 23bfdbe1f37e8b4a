import { request as plainRequest } from 'node:http';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { RequestOptions } from 'node:https';
import { timerDelay } from '../base/timers.ts';
import { networkError, TIMED_OUT } from './network-error.ts';

export interface Answer {
  status: number;
  headers: IncomingMessage['headers'];
  body: string;
}

export function openRequest(url: URL, options: RequestOptions): ClientRequest {
  return (url.protocol === 'https:' ? secureRequest : plainRequest)(url, options);
}

/** One small request and its whole answer, within a time limit. */
export async function exchange(
  url: URL,
  options: RequestOptions,
  body: string | undefined,
  limitMs: number,
): Promise<Answer> {
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Answer>((resolve, reject) => {
      const request = openRequest(url, options).on('error', reject);
      timer = setTimeout(() => {
        reject(new Error(`tcp ${url.host}: ${TIMED_OUT}`));
        request.destroy();
      }, timerDelay(limitMs));
      request.on('response', (response) => {
        const chunks: Buffer[] = [];
        response.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
        response.on('end', () => {
          const { statusCode: status = 0, headers } = response;
          resolve({ status, headers, body: Buffer.concat(chunks).toString() });
        });
      });
      request.end(body);
    });
  } catch (error) {
    throw networkError(options.method ?? 'GET', url, error);
  } finally {
    clearTimeout(timer);
  }
}

/** The header's delay, given in seconds or as a date. 0 if there is none. */
export function retryAfterMs(header: string | undefined): number {
  if (header === undefined) return 0;
  const delay = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return delay > 0 ? delay : 0;
}
