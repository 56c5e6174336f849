// Following what the server has opened, giving it files, and saying how far to trust the picture.
import { button, type Child, fill, h } from "./dom";
import type { Source, Status } from "./protocol";
import { Server } from "./server";
import { reset, update } from "./state";
import { Trace } from "./trace";
import { plural, showCount, showTime } from "./units";
import { showFailure, start } from "./work";

const POLL_MS = [10, 250]; // until there is a picture, and after

function progressOf(status: Status): string {
  if (status.imported >= 0) return `Importing… ${status.imported}%`;
  const indexing = status.indexed
    ? `Indexing… ${plural(status.indexed, "event")} so far.`
    : "Indexing…";
  const part = `${status.previewed} of the trace's ${showCount(status.chunks)} parts`;
  return status.previewed
    ? `Preview of ${part}: what looks empty may not be. ${indexing}`
    : indexing;
}

export class Opener {
  trace?: Trace;
  private following = 0;
  readonly progress = h("div.notice", { role: "status", hidden: true });
  readonly notices = h("div");
  readonly completeness = h("span.completeness");
  readonly picker = h("input", { type: "file", multiple: true, hidden: true });

  constructor(
    private readonly source: Source,
    private readonly redraw: () => void,
  ) {
    if (source instanceof Server) source.onStale = () => this.following || start(this.follow());
    this.picker.onchange = () => start(this.open([...(this.picker.files ?? [])]));
    document.ondragover = (event) => event.preventDefault();
    document.ondrop = (event) => {
      event.preventDefault();
      start(this.open([...(event.dataTransfer?.files ?? [])]));
    };
  }

  private say(text: string): void {
    this.progress.textContent = text;
    this.progress.hidden = !text;
  }

  private describe({ source, overview: { totals, events } }: Trace): void {
    const notice = (text: string, more?: Child): HTMLElement => h("div.notice", {}, [text, more]);
    const notes = totals?.notes ?? [];
    const warned = notes.some(([severity]) => severity > 0);
    const folded = h("details.notice", { open: warned && notes.length <= 3 }, [
      h("summary", {}, [`${plural(notes.length, "note")} on this trace`]),
      ...notes.map(([, text]) => h("div", {}, [text])),
    ]);
    folded.classList.toggle("warning", warned);
    fill(this.notices, [
      totals?.live &&
        source instanceof Server &&
        notice(
          "The trace is still being written.",
          button("Refresh", () => start(this.refresh(source))),
        ),
      source.resolution > 0 &&
        notice(
          `Of ${plural(events, "event")}, this file keeps those of ${showTime(source.resolution)} or ` +
            "more, and summaries of the rest. Tables cover every event; `nvtxlite view` shows each one.",
        ),
      notes.length > 0 && folded,
    ]);
    this.completeness.textContent = totals?.line ?? "";
    this.completeness.classList.toggle("incomplete", totals?.whole === false);
  }

  /** Shows each new picture until the server has finished. `fresh` is called before the first. */
  async follow(fresh?: () => void): Promise<void> {
    this.following++;
    await this.poll(fresh).finally(() => this.following--);
  }

  private async poll(fresh?: () => void): Promise<void> {
    for (;;) {
      const status = await this.source.status();
      if (status.generation && status.generation !== this.trace?.status.generation) {
        if (this.source instanceof Server) this.source.generation = status.generation;
        const overview = await this.source.overview();
        if (!overview) continue;
        fresh?.();
        fresh = undefined;
        this.describe((this.trace = new Trace(this.source, status, overview)));
      }
      this.say(status.busy ? progressOf(status) : "");
      this.redraw();
      if (!status.busy) return showFailure(status.failure);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS[Number(Boolean(this.trace))]));
    }
  }

  private async refresh(server: Server): Promise<void> {
    await server.refresh();
    await this.follow(() => update({ event: "", toggled: "" }));
  }

  private async open(files: File[]): Promise<void> {
    this.picker.value = "";
    if (!files.length) return;
    if (!(this.source instanceof Server))
      throw new Error("this file shows only the trace inside it; open others with `nvtxlite view`");
    showFailure("");
    await this.source
      .open(files, (file, part) => this.say(`Reading ${file.name}… ${Math.round(100 * part)}%`))
      .finally(() => this.say(""));
    await this.follow(reset);
  }
}
