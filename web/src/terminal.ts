import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { call, openSocket, sandboxPath, token } from "./api";
import type { Connect } from "./connection";
import type { CommandResult, Failure } from "./types";

const shell = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"];
const chunkHeadBytes = 9;
// A page cannot slow a WebSocket down, so output that the terminal is this far behind is dropped.
const mostUndrawnBytes = 4 << 20;

function describeEnd(message: string): string {
  const end: { result?: CommandResult; error?: Failure } = JSON.parse(message);
  return end.error?.message ?? `The shell has ended, with ${end.result?.exit_code}.`;
}

export const openTerminal: Connect = async (frame, sandbox, onEnd) => {
  // No link that the sandbox prints is followed.
  const terminal = new Terminal({ fontSize: 13, linkHandler: { activate: () => {} } });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(frame);
  fit.fit();

  const request = {
    argv: shell,
    env: { TERM: "xterm-256color" },
    terminal: { rows: terminal.rows, cols: terminal.cols },
  };
  const processes = `${sandboxPath(sandbox)}/processes`;
  const process = await call<{ id: string }>("POST", processes, request).catch((error) => {
    terminal.dispose();
    throw error;
  });
  const path = `${processes}/${encodeURIComponent(process.id)}`;
  const socket = openSocket(`${path}/stream`);
  const send = (data: string | BufferSource): void => {
    if (socket.readyState === WebSocket.OPEN) socket.send(data);
  };

  let ending = "The connection was lost.";
  let undrawn = 0;
  socket.onopen = () => terminal.focus();
  socket.onclose = () => onEnd(ending);
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data === "string") {
      ending = describeEnd(data);
    } else if (undrawn < mostUndrawnBytes) {
      undrawn += data.byteLength;
      terminal.write(new Uint8Array(data, chunkHeadBytes), () => {
        undrawn -= data.byteLength;
      });
    }
  };
  terminal.onData((typed) => send(new TextEncoder().encode(typed)));
  terminal.onResize(({ rows, cols }) => send(JSON.stringify({ resize: { rows, cols } })));
  const watcher = new ResizeObserver(() => fit.fit());
  watcher.observe(frame);

  // A shell that was left would keep the sandbox from ever being idle. Signing out ends it too.
  const bearer = token();
  const kill = (): void => void call("DELETE", path, undefined, bearer).catch(() => {});
  addEventListener("pagehide", kill);
  return () => {
    removeEventListener("pagehide", kill);
    kill();
    watcher.disconnect();
    socket.close();
    terminal.dispose();
  };
};
