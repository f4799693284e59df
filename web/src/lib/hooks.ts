import { useCallback, useEffect, useRef, useState } from "preact/hooks";

import { call } from "../api/client";

export interface Resource<T> {
  data?: T;
  error?: Error;
  reload: () => void;
}

/** Loads again when `load` changes, and shows the earlier data meanwhile. */
export function useLoaded<T>(load: () => Promise<T>): Resource<T> {
  const [state, setState] = useState<{ data?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let isLatest = true;
    load().then(
      (data) => isLatest && setState({ data }),
      (error: Error) => isLatest && setState({ error }),
    );
    return () => {
      isLatest = false;
    };
  }, [load, round]);
  return { ...state, reload: () => setRound((last) => last + 1) };
}

export function useResource<T>(path: string): Resource<T> {
  return useLoaded(useCallback(() => call<T>("GET", path), [path]));
}

interface Task {
  isBusy: boolean;
  error?: Error;
  /** Does nothing while the last is under way, so a double click counts once. */
  run: (work: () => Promise<unknown>) => void;
}

export function useTask(): Task {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  const isRunning = useRef(false);
  function finish(error?: Error): void {
    isRunning.current = false;
    setState({ isBusy: false, error });
  }
  function run(work: () => Promise<unknown>): void {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    work().then(() => finish(), finish);
  }
  return { ...state, run };
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Paddock`;
  }, [title]);
}

/** The time, afresh at that interval. */
export function useNow(everyMs: number): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick((tick) => tick + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}
