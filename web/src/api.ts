// The token is kept for this tab and origin alone. A cookie would also go to the host's other ports,
// where sandboxes' pages are served.

const tokenKey = "dsec.token";

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export function token(): string | null {
  return sessionStorage.getItem(tokenKey);
}

export function setToken(value: string | null): void {
  if (value === null) sessionStorage.removeItem(tokenKey);
  else sessionStorage.setItem(tokenKey, value);
}

/** A token acts in the project that follows its "@". */
export function actIn(project: string): void {
  setToken(`${token()?.replace(/@[^@]*$/, "")}@${project}`);
}

export type Query = Record<string, string | number | undefined>;

export function queryText(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

export function sandboxPath(id: string): string {
  return `/sandboxes/${encodeURIComponent(id)}`;
}

export async function call<T>(
  method: string,
  path: string,
  body?: object,
  bearer: string | null = token(),
): Promise<T> {
  const reply = await fetch(`/v1${path}`, {
    method,
    headers: { Authorization: `Bearer ${bearer}` },
    body: body && JSON.stringify(body),
    cache: "no-store",
    // So that a terminal is closed even as its tab is.
    keepalive: method === "DELETE",
  }).catch(() => {
    throw new ApiError("The server does not answer.", 0);
  });
  const content = await reply.json().catch(() => undefined);
  if (reply.ok && (content || reply.status === 204)) return content;
  throw new ApiError(content?.error?.message ?? `HTTP ${reply.status}`, reply.status);
}

export function get<T>(path: string, query: Query = {}): Promise<T> {
  return call("GET", path + queryText(query));
}

/** A page can set no header of a WebSocket but its protocols, so the token is one of those. */
export function openSocket(path: string): WebSocket {
  const bytes = new TextEncoder().encode(token() ?? "");
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const url = `${location.origin.replace(/^http/, "ws")}/v1${path}`;
  const socket = new WebSocket(url, ["dsec", `token.${hex}`]);
  socket.binaryType = "arraybuffer";
  return socket;
}
