// One conversation's id and token, kept across pages, and the requests that need them.

/** Only tells users apart. The server is the one that checks the signature. */
export function userOf(jwt) {
  if (!jwt) return null;
  try {
    return JSON.parse(atob(jwt.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub ?? jwt;
  } catch {
    return jwt;
  }
}

function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null; // blocked or full: the conversation lasts as long as the page
  }
}

export class Session {
  #key;
  #creating;
  #ending = new AbortController();
  signal = this.#ending.signal;

  constructor(api, theme, user, identity) {
    Object.assign(this, { api, theme, user, identity });
    this.#key = `deskbell:${api.base}${theme}`;
    if (user === undefined) return; // not known, whereas null is nobody
    const saved = withStorage((storage) => JSON.parse(storage.getItem(this.#key)));
    if (saved?.user === user) Object.assign(this, { id: saved.id, token: saved.token });
    else withStorage((storage) => storage.removeItem(this.#key));
  }

  async create() {
    if (this.id) return;
    this.#creating ??= this.#create().finally(() => (this.#creating = null));
    await this.#creating;
  }

  async #create() {
    const path = `themes/${encodeURIComponent(this.theme)}/conversations`;
    const { id, token } = await this.api.call("POST", path, null, await this.#signed({}));
    this.signal.throwIfAborted();
    Object.assign(this, { id, token });
    withStorage((storage) => storage.setItem(this.#key, JSON.stringify({ id, token, user: this.user })));
  }

  /** Stops whatever is still under way for this conversation from reaching the page. */
  leave() {
    this.#ending.abort();
  }

  forget() {
    withStorage((storage) => storage.removeItem(this.#key));
  }

  async #signed(body) {
    return { ...body, identity: (await this.identity()) || undefined };
  }

  #call = (method, path, body) => this.api.call(method, path, this.token, body);
  transcript = () => this.#call("GET", `conversations/${this.id}`);
  replies = (seen) => this.#call("GET", `conversations/${this.id}?replies_after=${seen}`);
  erase = () => this.#call("DELETE", `conversations/${this.id}`);
  post = async (message) => this.#call("POST", `conversations/${this.id}/messages`, await this.#signed(message));
  decide = async (callId, approve) => this.#call("POST", `calls/${callId}/decision`, await this.#signed({ approve }));
  cancel = (runId) => this.#call("POST", `runs/${runId}/cancel`);
  rate = (runId, rating) => this.#call("PUT", `runs/${runId}/rating`, rating);
}
