// Follows a growing answer only until its question reaches the top, and not at all once the visitor
// has scrolled up: what is being read stays where it is.
import { el, iconButton } from "./dom.js";

const NEAR_PX = 24;

export class Scroller {
  #following = true;
  #anchor = null;
  #top = 0;

  constructor(content, strings) {
    const attributes = { class: "log", role: "region", "aria-label": strings.conversation, tabindex: 0 };
    this.log = el("div", { ...attributes, onscroll: () => this.#update() }, content);
    this.jump = iconButton("down", strings.latest, () => {
      this.log.focus();
      this.toEnd();
    });
    this.element = el("div", { class: "scroller" }, this.log, this.jump);
    const observer = new ResizeObserver(() => this.#update());
    observer.observe(content);
    observer.observe(this.log);
  }

  toEnd() {
    this.startAt(null);
  }

  startAt(anchor) {
    this.#anchor = anchor;
    this.#following = true;
    this.#top = this.log.scrollTop;
    this.#update();
  }

  #update() {
    const { log } = this;
    if (!log.clientHeight) return;
    const end = log.scrollHeight - log.clientHeight;
    const moved = log.scrollTop - Math.min(this.#top, end);
    if (Math.abs(moved) > 1) {
      this.#following = moved > 0 && end - log.scrollTop < NEAR_PX;
      this.#anchor = null;
    }
    if (this.#following) log.scrollTop = this.#anchor?.isConnected ? Math.min(end, this.#anchor.offsetTop - 12) : end;
    this.#top = log.scrollTop;
    this.jump.hidden = end - log.scrollTop < NEAR_PX;
  }
}
