/** Shows something live from a sandbox in `frame`. Gives what closes it again. */
export type Connect = (
  frame: HTMLElement,
  sandbox: string,
  onEnd: (why: string) => void,
) => Promise<() => void>;
