declare module "*.css";

// noVNC has no types of its own.
declare module "@novnc/novnc" {
  export default class RFB extends EventTarget {
    constructor(target: HTMLElement, channel: WebSocket);
    viewOnly: boolean;
    scaleViewport: boolean;
    background: string;
    disconnect(): void;
  }
}

// Bundles of their own, which app.js loads on demand.
declare module "*/terminal.js" {
  export const openTerminal: typeof import("./terminal").openTerminal;
}
declare module "*/screen.js" {
  export const openScreen: typeof import("./screen").openScreen;
}
