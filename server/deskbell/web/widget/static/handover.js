// Shows a person's replies, each once. It asks the server only while a handover is open and the tab is in view.
import { pause } from "./api.js";

const POLL_MS = 2500;
const AFTER_FAILURE_MS = 10_000;

export class Handover {
  #state = null;
  #seen = 0;
  #polling = false;
  #due = false;

  constructor(view, session, addReply) {
    Object.assign(this, { view, session, addReply });
  }

  /** Carries on from a transcript that has just been drawn. */
  restored({ handover, messages }) {
    this.#seen = messages.filter(({ role }) => role === "staff").length;
    this.#state = handover;
    this.view.showHandover(this.#isOpen && handover);
    if (this.#isOpen) this.watch();
  }

  get #isOpen() {
    return this.#state === "waiting" || this.#state === "held";
  }

  /** Asks at least once more, and on until the handover is closed. */
  async watch() {
    this.#due = true;
    if (this.#polling) return;
    this.#polling = true;
    while ((this.#due || this.#isOpen) && !this.session.signal.aborted) {
      try {
        if (!document.hidden) await this.#poll();
      } catch (problem) {
        if (problem.code === "not_found") break;
        this.#due = true;
        await pause(AFTER_FAILURE_MS);
      }
      await pause(POLL_MS);
    }
    this.#polling = false;
  }

  async #poll() {
    const { view } = this;
    const seen = this.#seen;
    this.#due = false;
    const { handover, messages } = await this.session.replies(seen);
    if (this.session.signal.aborted || seen !== this.#seen) return;
    this.#seen += messages.length;
    for (const message of messages) view.announce(`${view.strings.staff}: ${this.addReply(message).spoken()}`, true);
    if (handover === this.#state) return;
    this.#state = handover;
    view.showHandover(handover);
    view.announce(view.strings[`handover_${handover}`], true);
  }
}
