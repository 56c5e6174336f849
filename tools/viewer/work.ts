// Work that takes time: the page is marked busy while there is any, and failures are shown.
import { h } from "./dom";

export const alert = h("div.notice.failure", { role: "alert", hidden: true });
let pending = 0;

export function message(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function showFailure(text: string): void {
  alert.textContent = text;
  alert.hidden = !text;
}

export function start(work: Promise<unknown>): void {
  pending++;
  document.body.ariaBusy = "true";
  work
    .catch((error: unknown) => showFailure(message(error)))
    .finally(() => (document.body.ariaBusy = String(--pending > 0)));
}

/** Returns a function that has `draw` called once: before the next frame, or at once if `urgent`. */
export function eachFrame(draw: () => void, urgent: () => boolean): () => void {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    const turn = urgent() ? Promise.resolve() : new Promise(requestAnimationFrame);
    start(
      turn.then(() => {
        due = false;
        draw();
      }),
    );
  };
}

/** Runs one job at a time. Of those that wait only the last runs, and none runs twice in a row. */
export class Latest {
  private key = "";
  private next?: () => Promise<void>;
  private running = false;

  run(inputs: unknown[], job: () => Promise<void>): void {
    const key = JSON.stringify(inputs);
    if (key === this.key) return;
    this.key = key;
    this.next = job;
    if (!this.running) start(this.drain());
  }

  private async drain(): Promise<void> {
    this.running = true;
    for (let job; (job = this.next);) {
      this.next = undefined;
      await job().catch((error: unknown) => showFailure(message(error)));
    }
    this.running = false;
  }
}
