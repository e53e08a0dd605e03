// The messages, the composer under them, and what is said to screen readers.
import { Composer } from "./composer.js";
import { button, el, icon, link, unseen } from "./dom.js";
import { build } from "./markdown.js";
import { Scroller } from "./scroller.js";

const REWORDED = { busy: "offline", store_unavailable: "offline", theme_unavailable: "offline" };
const RETRY_IS_FUTILE = ["origin_not_allowed", "too_long", "bad_file", "file_too_large", "run_active", "cap_reached"];

export class View {
  #messages = el("div", { class: "messages" });
  #problem = el("div", { class: "alert", role: "alert" });
  #handover = el("p", { class: "handover note" });
  // The messages are no live region: a screen reader would stutter through every streamed word.
  #spoken = el("div", { class: "unseen", role: "status", "aria-atomic": "false" });

  constructor(description, handlers) {
    const { strings, greeting_blocks: greeting = [], starters = [], look = {}, demo } = description;
    this.strings = strings;
    this.scroller = new Scroller(this.#messages, strings);
    this.composer = new Composer(this, description.attachments, handlers);
    const starter = (text) => button(text, () => handlers.send(text), "pill");
    this.welcome = [
      demo && el("p", { class: "demo" }, strings.demo),
      greeting.length && el("div", { class: "greeting text", dir: "auto" }, greeting.map(build)),
      starters.length && el("div", { class: "starters" }, starters.map(starter)),
    ].filter(Boolean);
    const privacy = look.privacy_url && [" ", link(look.privacy_url, strings.privacy)];
    const notice = el("p", { class: "notice" }, el("span", {}, strings.ai_notice), privacy);
    this.elements = [this.scroller.element, this.#handover, this.#problem, this.composer.element, notice, this.#spoken];
  }

  clear() {
    this.lastQuestion = null;
    this.dismissProblem();
    this.showHandover();
    this.#spoken.replaceChildren();
    this.#messages.replaceChildren(...this.welcome);
    this.scroller.startAt(this.#messages);
  }

  add(element) {
    this.#messages.append(element);
  }

  addVisitor(text, fileName) {
    this.lastQuestion = text;
    if (this.#handover.dataset.state === "closed") this.showHandover();
    this.dismissProblem();
    for (const offer of this.#messages.querySelectorAll(".starters, .retry, .comment:has(:placeholder-shown)")) this.remove(offer);
    const file = fileName && el("small", {}, icon("attach"), fileName);
    const said = text !== fileName && el("p", { dir: "auto" }, text);
    const bubble = el("div", { class: "message visitor" }, unseen(this.strings.visitor), said, file);
    this.add(bubble);
    return bubble;
  }

  /** Removes an element without dropping the focus it may hold. */
  remove(element) {
    if (element?.contains(element.getRootNode().activeElement)) this.focus();
    element?.remove();
  }

  /** On a touch screen, focusing the field would cover the answer with the keyboard. */
  focus() {
    (matchMedia("(pointer: coarse)").matches ? this.scroller.log : this.composer.input).focus({ preventScroll: true });
  }

  /** What arrives unasked is added, so that it does not cut off what is being read out. */
  announce(text, unasked) {
    this.#spoken[unasked ? "append" : "replaceChildren"](el("p", {}, text));
  }

  showHandover(state) {
    this.#handover.dataset.state = state;
    this.#handover.textContent = this.strings[`handover_${state}`] ?? "";
  }

  explain(code) {
    return this.strings[`error_${REWORDED[code] ?? code}`] ?? this.strings.error;
  }

  mayRetry(code) {
    return !RETRY_IS_FUTILE.includes(code);
  }

  showProblem(problem, action, label = this.strings.retry) {
    if (problem.message) console.warn(`deskbell: ${problem.message}`);
    this.dismissProblem();
    const offer = action && this.mayRetry(problem.code) && button(label, action, "pill");
    this.#problem.append(el("div", { class: "problem" }, el("p", {}, this.explain(problem.code)), offer));
  }

  dismissProblem() {
    this.remove(this.#problem.firstChild);
  }
}
