// What happens when: restoring, sending, following an answer, stopping, starting over.
import { Answer } from "./answer.js";
import { follow } from "./events.js";
import { Handover } from "./handover.js";
import { Session, userOf } from "./session.js";

export class Chat {
  #session;
  #user; // the last that the page has named
  #handover;
  #run = null; // {id, stopWanted} from sending until the answer ends
  #unsent = null;
  #ready;
  #restored = false;

  constructor(api, context, view) {
    Object.assign(this, { api, context, view });
  }

  #identity = async () => {
    const { identity } = this.context;
    return typeof identity === "function" ? identity() : identity;
  };

  /** Shows the conversation of the page's current user, and nobody else's. */
  identify() {
    return (this.#ready = Promise.resolve(this.#ready).then(async () => {
      const user = await this.#identity().then(userOf, console.error);
      if (user === undefined) {
        // A throw is no logout: the conversation is hidden and kept until the page can say who this is.
        this.#begin(user);
        this.#restored = false;
        return this.#fail({ code: "bad_identity" }, () => this.identify());
      }
      if (this.#session?.user === user) return;
      if (this.#user !== undefined && this.#user !== user) {
        this.view.composer.clear();
        this.#unsent = null;
      }
      this.#begin((this.#user = user));
      await this.#restore();
    }));
  }

  #begin(user) {
    this.#session?.leave();
    this.#session = new Session(this.api, this.context.theme, user, this.#identity);
    this.#handover = new Handover(this.view, this.#session, (reply) => this.#addReply(reply));
    this.#restored = !this.#session.id;
    this.#setRun(null);
    this.view.clear();
  }

  restart() {
    if (this.#session.user === undefined) return this.identify();
    if (this.#run) this.stop();
    this.#session.forget();
    this.#unsent = null;
    this.#begin(this.#session.user);
  }

  async #restore() {
    const session = this.#session;
    if (!session.id) return;
    try {
      const transcript = await session.transcript();
      const { messages, active_run_id: activeRun } = transcript;
      if (session.signal.aborted) return;
      this.view.clear();
      let question;
      for (const [index, message] of messages.entries()) {
        if (message.role === "visitor") question = this.view.addVisitor(message.text, message.file_name);
        else this.#addAnswer(message.run_id, message.role).finish(message, this.#retry(index === messages.length - 1));
      }
      this.view.scroller.startAt(activeRun && question);
      this.#restored = true;
      this.#handover.restored(transcript);
      if (activeRun) this.#follow(this.#setRun({ id: activeRun }), this.#addAnswer(activeRun));
    } catch (problem) {
      if (session.signal.aborted) return;
      if (problem.code === "not_found") this.restart();
      else this.#fail(problem, () => this.#restore());
    }
  }

  /** Called as the visitor types, so that the first answer waits for one request less. */
  prepare() {
    const session = this.#session;
    if (session?.user === undefined || session.prepared) return;
    session.prepared = true;
    session.create().catch(() => {}); // sending tries again, and reports
  }

  /** Resolves to whether the server took the message. */
  async send(text, file) {
    await this.identify();
    if (!this.#restored) await this.#restore();
    if (this.#run || !this.#restored) {
      this.view.composer.restore(text, file);
      return false;
    }
    const session = this.#session;
    // The same message keeps its id until it is acknowledged, so it can never start two runs.
    if (this.#unsent?.text !== text || this.#unsent.file !== file) {
      this.#unsent = { text, file, client_id: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    }
    const message = this.#unsent;
    const run = this.#setRun({});
    const bubble = this.view.addVisitor(text, file?.name);
    const answer = this.#addAnswer();
    this.view.scroller.startAt(bubble);
    try {
      await session.create();
      answer.runId = run.id = (await session.post(message)).run_id;
    } catch (problem) {
      if (session.signal.aborted) return false;
      bubble.remove();
      answer.element.remove();
      await this.#notSent(problem, message);
      return false;
    }
    if (run.stopWanted) session.cancel(run.id).catch(console.error);
    if (this.#unsent === message) this.#unsent = null;
    if (session.signal.aborted) return true;
    this.context.emit("message", { text });
    this.#follow(run, answer);
    return true;
  }

  async #notSent(problem, { text, file }) {
    this.#setRun(null);
    if (problem.code === "not_found") this.restart();
    if (problem.code === "run_active") await this.#restore(); // begun in another tab
    const fileRefused = problem.code === "bad_file" || problem.code === "file_too_large";
    this.view.composer.restore(text === file?.name ? "" : text, fileRefused ? undefined : file);
    if (problem.code === "conversation_full") this.#fail(problem, () => this.restart(), this.view.strings.restart);
    else this.#fail(problem, () => this.view.composer.submit());
    if (!this.#run) this.view.scroller.toEnd(); // or the notice would cover the last answer
  }

  async #follow(run, answer) {
    const { token, signal } = this.#session;
    const onEvent = (name, data) => {
      if (name === "handover") return this.#handover.watch();
      if (name !== "done") return answer.update(name, data);
      if (data.status === "completed" && !data.text) return answer.element.remove(); // left to a person
      answer.finish(data, this.#retry(true));
      this.view.announce(answer.spoken());
      this.context.emit("answer", { text: data.text, status: data.status });
    };
    try {
      await follow(this.api, run.id, token, { signal, onEvent, onConnection: (up) => answer.connected(up) });
    } catch (problem) {
      if (signal.aborted) return;
      answer.settle();
      this.#fail(problem);
    }
    if (!signal.aborted) this.#setRun(null);
  }

  stop() {
    const run = this.#run;
    run.stopWanted = true;
    if (run.id) this.#session.cancel(run.id).catch((problem) => this.#fail(problem));
  }

  async erase() {
    if (this.#session.user === undefined) return this.identify();
    try {
      if (this.#session.id) await this.#session.erase();
    } catch (problem) {
      if (problem.code !== "not_found") return this.#fail(problem);
    }
    this.#setRun(null);
    this.restart();
    this.view.announce(this.view.strings.deleted);
  }

  async transcript() {
    try {
      return this.#session.id ? (await this.#session.transcript()).messages : [];
    } catch (problem) {
      this.#fail(problem);
    }
  }

  #retry(isLast) {
    const text = this.view.lastQuestion;
    return isLast && text ? () => this.send(text) : null;
  }

  #addAnswer(runId, role = "bot") {
    const answer = new Answer(this.view, this.#session, runId, role);
    this.view.add(answer.element);
    return answer;
  }

  #addReply(reply) {
    const answer = this.#addAnswer(null, reply.role);
    answer.finish(reply);
    return answer;
  }

  #setRun(run) {
    this.view.composer.setBusy(Boolean(run));
    return (this.#run = run);
  }

  #fail(problem, action, label) {
    this.view.showProblem(problem, action, label);
    this.context.emit("error", { code: problem.code });
  }
}
