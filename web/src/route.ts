import { useEffect, useState } from "preact/hooks";
import { type Query, queryText } from "./api";

export type Route = { parts: string[]; query: Record<string, string> };

export function link(path: string, query: Query = {}): string {
  return `#${path}${queryText(query)}`;
}

function currentRoute(): Route {
  const url = new URL(`x:/${location.hash.replace(/^#\/*/, "")}`);
  return { parts: url.pathname.slice(1).split("/"), query: Object.fromEntries(url.searchParams) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
