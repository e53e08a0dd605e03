// Who is at this browser, what they have agreed to, and which anonymous conversations they hold.
// All tabs share one answer: the person whom a page has named most recently.
import { Store } from "./storage.js";

const TOKEN = "token ";
const MOST_TOKENS = 100;

/** Only tells users apart. The server is the one that checks the signature. */
function userOf(jwt) {
  if (!jwt) return null;
  try {
    return JSON.parse(atob(jwt.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub ?? jwt;
  } catch {
    return jwt;
  }
}

export class Visitor {
  /** The signed-in user, null for an anonymous one, or undefined if this page cannot speak for whoever it is. */
  user;
  /** The code of the reason why `user` is undefined. */
  problem;
  /** The version of the consent text, null if none is needed, or undefined until the server has said. */
  consentVersion;
  /** Called at once when `user` changes, with whether an earlier person has left. */
  onChange = () => {};
  /** How often a signed-in person has left. */
  departures = 0;
  /** What was typed, while the chat is being built anew. */
  draft = "";
  #named;
  #jwt;
  #hasThrown;
  #person = null;

  constructor(context, key) {
    const area = context.preview ? "" : "localStorage";
    this.context = context;
    this.store = new Store(`${key} `, area);
    // A page that the Back button took from the cache may name someone who has logged out since.
    const [visit] = performance.getEntriesByType("navigation");
    context.identifiedAt ??= visit?.type === "back_forward" && !visit.transferSize ? 0 : (context.loadedAt ?? Date.now());
    this.#upgrade(new Store(key, area));
  }

  /** Takes over the single key in which earlier releases kept one conversation. */
  #upgrade(earlier) {
    const { id, token, user = null } = earlier.get("") ?? {};
    if (!id) return;
    if (!this.store.get("person")) this.store.set("person", { user, at: 0 });
    if (user === null) this.keepToken(id, token);
    this.store.set("current", id);
    earlier.set("", null);
  }

  /** Asks the page who is signed in, and resolves to the identity that requests carry. */
  async identify() {
    const { context } = this;
    const { identity } = context;
    try {
      this.#jwt = typeof identity === "function" ? await identity() : identity;
    } catch (error) {
      // A throw is no logout: everything is hidden and kept until the page can say who this is.
      console.error(error);
      this.#hasThrown = true;
      return this.#become(undefined, "bad_identity");
    }
    this.#hasThrown = false;
    if (context.identity !== identity) return this.identify();
    const named = userOf(this.#jwt);
    const hasChanged = this.#named !== undefined && named !== this.#named;
    if (hasChanged) context.identifiedAt &&= Math.max(Date.now(), context.identifiedAt + 1);
    this.#named = named;
    this.#announce();
    this.followOtherTabs();
    return this.user ? this.#jwt : undefined;
  }

  /** Tells all tabs whom this page has named, unless another page has done so since. */
  #announce() {
    const { store } = this;
    const [saved, user, at] = [store.get("person"), this.#named, this.context.identifiedAt];
    const clockWasSetBack = saved?.at > Date.now() + 1000;
    if (saved ? saved.at >= at && !clockWasSetBack : !this.hasAgreed) return;
    if (saved && saved.user !== user) {
      const outdated = saved.user === null ? ["seen"] : store.names().filter((name) => name !== "person");
      for (const name of outdated) store.set(name, null);
    }
    store.set("person", { user, at: Math.min(at, Date.now() + 500) });
  }

  /** A page that still names someone who has logged out is anonymous. One that misses a sign-in shows nothing. */
  followOtherTabs() {
    if (this.#named === undefined || this.#hasThrown) return;
    const { user: person } = this.store.get("person") ?? { user: this.#named };
    const hasLeft = this.#person !== null && this.#person !== person;
    this.#person = person;
    if (hasLeft) Object.assign(this, { departures: this.departures + 1, draft: "" });
    this.#become(person === null || person === this.#named ? person : undefined, "other_user", hasLeft);
  }

  #become(user, problem, hasLeft) {
    const isChanged = hasLeft || user !== this.user;
    Object.assign(this, { user, problem });
    if (isChanged) this.onChange(hasLeft);
  }

  get hasAgreed() {
    const version = this.consentVersion;
    return version === null || (Boolean(version) && this.store.get("consent")?.version === version);
  }

  agree(language) {
    this.store.set("consent", { version: this.consentVersion, language, at: Date.now() });
  }

  /** The agreement as requests carry it. An age is right even where the browser's clock is not. */
  get consent() {
    const { at, ...agreement } = this.store.get("consent") ?? {};
    return at && { ...agreement, seconds_ago: Math.max(0, Math.round((Date.now() - at) / 1000)) };
  }

  token(id) {
    return this.store.get(TOKEN + id);
  }

  /** Null forgets it. */
  keepToken(id, token) {
    this.store.set(TOKEN + id, token);
  }

  /** The newest ones by id. Ids sort by time. */
  tokens() {
    const ids = this.store.names().filter((name) => name.startsWith(TOKEN)).map((name) => name.slice(TOKEN.length));
    return Object.fromEntries(ids.sort().slice(-MOST_TOKENS).map((id) => [id, this.token(id) ?? ""]));
  }

  /** Makes the other tabs ask the server what is new. */
  notifyOtherTabs() {
    if (this.store.get("person")) this.store.set("changed", Math.random());
  }
}
