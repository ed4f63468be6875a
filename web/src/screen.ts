import RFB from "@novnc/novnc";
import { get, openSocket, sandboxPath } from "./api";
import type { Connect } from "./connection";

export function openScreen(isViewOnly: boolean): Connect {
  return async (frame, sandbox, onEnd) => {
    // A browser does not say why a WebSocket was refused. This call needs the same right.
    await get(`${sandboxPath(sandbox)}/console`, { after: Number.MAX_SAFE_INTEGER });
    const socket = openSocket(`${sandboxPath(sandbox)}/vnc`);
    socket.addEventListener("message", ({ data }: MessageEvent<ArrayBuffer>) => {
      if (data.byteLength === 0) socket.close();
    });
    const viewer = new RFB(frame, socket);
    viewer.viewOnly = isViewOnly;
    viewer.scaleViewport = true;
    viewer.background = "transparent";
    let isConnected = true;
    viewer.addEventListener("disconnect", () => {
      isConnected = false;
      onEnd("The connection has ended, as it does when the machine is paused or stopped.");
    });
    return () => void (isConnected && viewer.disconnect());
  };
}
