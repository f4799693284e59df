import { signal } from "@preact/signals";

export const address = signal(new URL(location.href));

export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  address.value = new URL(location.href);
}

export function query(name: string): string | null {
  return address.value.searchParams.get(name);
}

/** The present address, with those parts of its query changed or taken out. */
export function withQuery(changes: Record<string, string | null>): string {
  const url = new URL(address.value);
  for (const [name, value] of Object.entries(changes))
    if (value === null) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  return url.pathname + url.search;
}

export function watchLinks(): void {
  addEventListener("popstate", () => (address.value = new URL(location.href)));
  document.addEventListener("click", (event) => {
    const link = (event.target as Element).closest("a");
    const isPlain = !event.ctrlKey && !event.metaKey && !event.shiftKey && !event.altKey;
    if (!link || !isPlain || event.defaultPrevented || link.target || link.download) return;
    if (link.origin !== location.origin || link.hash) return;
    event.preventDefault();
    navigate(link.href, { replace: link.href === location.href });
  });
}
