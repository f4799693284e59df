import { type Signal, signal } from "@preact/signals";

const known = new Map<string, Signal<unknown>>();

/**
 * A value that outlasts a reload, and is the same in every tab. It is for what a person has typed
 * and not yet sent, and for their choices of view.
 */
export function stored<T>(key: string, initial: T): Signal<T> {
  const found = known.get(key);
  if (found) return found as Signal<T>;
  const blank = JSON.stringify(initial);
  const value = signal(JSON.parse(localStorage.getItem(key) ?? blank) as T);
  value.subscribe((now) => {
    const text = JSON.stringify(now);
    try {
      if (text === blank) localStorage.removeItem(key);
      else localStorage.setItem(key, text);
    } catch {
      // It is too large to keep. The page still has it.
    }
  });
  addEventListener("storage", (event) => {
    if (event.key === key) value.value = JSON.parse(event.newValue ?? blank) as T;
  });
  known.set(key, value);
  return value;
}
