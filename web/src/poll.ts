import { useEffect, useMemo, useState } from "preact/hooks";
import { type ApiError, get, type Query, queryText } from "./api";

const pauseMilliseconds = 2000;

export type Polled<T> = { value?: T; error?: ApiError };
/** Gets the last value, so that it can ask only for what is new. */
export type Loader<T> = (before?: T) => Promise<T>;

/**
 * Loads again and again while the tab is shown, and keeps the last value through errors. A slow
 * server is asked less often.
 */
export function usePoll<T>(load: Loader<T>): Polled<T> {
  const [polled, setPolled] = useState<Polled<T> & { by?: Loader<T> }>({});
  useEffect(() => {
    let value: T | undefined;
    let timer = 0;
    let isWanted = true;
    const round = async (): Promise<void> => {
      const began = performance.now();
      let error: ApiError | undefined;
      if (!document.hidden || value === undefined) {
        try {
          value = await load(value);
        } catch (thrown) {
          error = thrown as ApiError;
        }
        if (!isWanted) return;
        setPolled({ value, error, by: load });
      }
      const isRefused = error?.status === 401 || error?.status === 403;
      const pause = Math.max(pauseMilliseconds, 4 * (performance.now() - began));
      if (!isRefused) timer = setTimeout(round, Math.min(pause, 30_000));
    };
    round();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [load]);
  return polled.by === load ? polled : {};
}

export function useGet<T>(path: string, query: Query = {}): Polled<T> {
  const target = path + queryText(query);
  return usePoll(useMemo(() => () => get<T>(target), [target]));
}
