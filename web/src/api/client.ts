import { signal } from "@preact/signals";

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 if the server was not reached. */
    readonly status: number,
    readonly code?: string,
    readonly field?: string,
  ) {
    super(message);
  }
}

export const isSignedOut = signal(false);

interface Refusal {
  detail?: string | { msg: string }[] | { message: string };
  code?: string;
  field?: string;
}

async function refusalOf(response: Response): Promise<ApiError> {
  // A proxy in front answers in its own way.
  const { detail, code, field } = (await response.json().catch(() => ({}))) as Refusal;
  const message = Array.isArray(detail)
    ? detail.map((each) => each.msg).join(". ")
    : typeof detail === "object"
      ? detail.message
      : detail;
  return new ApiError(
    message ?? `the server answered ${response.status}`,
    response.status,
    code,
    field,
  );
}

export async function request(
  method: string,
  path: string,
  body?: object,
  options: { accept?: string; signal?: AbortSignal } = {},
): Promise<Response> {
  const response = await fetch(`/v1${path}`, {
    method,
    body: body && JSON.stringify(body),
    headers: { accept: options.accept ?? "application/json", "content-type": "application/json" },
    signal: options.signal,
  }).catch(() => {
    throw new ApiError("the server cannot be reached. Check your connection, and try again", 0);
  });
  if (response.status === 401) isSignedOut.value = true;
  if (!response.ok) throw await refusalOf(response);
  return response;
}

export async function call<T = unknown>(method: string, path: string, body?: object): Promise<T> {
  const response = await request(method, path, body);
  return (response.status === 204 ? undefined : await response.json()) as T;
}

/** Starts work that the log will tell of, and hangs up: a browser has only six connections. */
export async function begin(path: string, body: object = {}): Promise<void> {
  const response = await request("POST", path, body, { accept: "text/event-stream" });
  await response.body?.cancel();
}

/** A template for paths, whose values stay one segment each. */
export function at(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}
