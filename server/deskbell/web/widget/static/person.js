// Who is at this browser. All tabs and all of a server's bots share one answer: whom a page has named most recently.

// Stored in place of the id of someone who has signed in, but has not agreed to anything being stored.
const SOMEONE = true;

/** Only tells users apart. The server is the one that checks the signature. */
function userOf(jwt) {
  if (!jwt) return null;
  try {
    return JSON.parse(atob(jwt.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub ?? jwt;
  } catch {
    return jwt;
  }
}

export class Person {
  /** The signed-in user, null for an anonymous one, or undefined if this page cannot speak for whoever it is. */
  user;
  /** The code of the reason why `user` is undefined. */
  problem;
  /** How often a signed-in person has left. */
  departures = 0;
  /** Called at once when `user` changes, with whether an earlier person has left. */
  onChange = () => {};
  #named; // by this page; undefined while it cannot say
  #inBrowser = null;

  /** `store` holds all that the browser keeps for this server. */
  constructor(page, store, mayStore) {
    Object.assign(this, { page, store, mayStore });
  }

  /** Asks the page who is signed in, and resolves to the identity that requests carry. */
  async identify() {
    const { page } = this;
    const { identity } = page;
    let jwt;
    try {
      if (identity === false && page.inTag === false) throw new Error("deskbell: the tag with data-identity has left the page.");
      jwt = typeof identity === "function" ? await identity() : identity;
    } catch (error) {
      // This is no logout: everything is hidden and kept until the page can say who this is.
      console.error(error);
      this.#named = undefined;
      return this.#become(undefined, "bad_identity");
    }
    if (page.identity !== identity) return this.identify();
    const named = userOf(jwt);
    // A page that the Back button takes from a cache may name someone who has logged out since.
    const [visit] = performance.getEntriesByType("navigation");
    page.isFromHistory ??= visit?.type === "back_forward" && !visit.transferSize;
    if (page.named !== undefined && page.named !== named) {
      page.at = Math.max(Date.now(), page.at + 1);
      // A logout is believed from any page, and a sign-in once the visitor has clicked on it.
      if (!named || page.wentBack === false) page.isFromHistory = false;
    }
    this.#named = page.named = named;
    this.#announce();
    this.followOtherTabs();
    return this.user ? jwt : undefined;
  }

  /** Tells all tabs whom this page has named, unless another page has done so since. */
  #announce() {
    const { store, page } = this;
    const [saved, named] = [store.get(" person"), this.#named];
    if (!saved && !this.mayStore()) return;
    page.at = Math.min(page.at, Date.now() + 500); // the clock may have been set back
    const isNews = !saved || (!page.isFromHistory && (saved.at < page.at || saved.at > Date.now() + 1000));
    const maySayWho = saved?.user === SOMEONE && saved.at === page.at && this.mayStore();
    if (!isNews && !maySayWho) return;
    if (saved && saved.user !== named) this.#forget(saved.user === SOMEONE ? !named : saved.user !== null);
    store.set(" person", { user: named && (saved?.user === named || this.mayStore() ? named : SOMEONE), at: page.at });
  }

  #forget(hasLeft) {
    const { store } = this;
    // A sign-in that the server never took must not cost the anonymous conversations.
    const forgetsAll = hasLeft && store.get(" sign-in") !== "refused";
    for (const name of store.names()) {
      if (forgetsAll ? name !== " person" : / (seen|sign-in)$/.test(name)) store.set(name, null);
    }
  }

  /** Notes what the server made of this user's identity. Once accepted, it stays so. */
  noteSignIn(user, outcome) {
    const { store } = this;
    if (store.get(" person")?.user === user && store.get(" sign-in") !== "accepted") store.set(" sign-in", outcome);
  }

  /** A page that still names someone who has logged out is anonymous. One that misses a sign-in shows nothing. */
  followOtherTabs() {
    if (this.#named === undefined) return;
    const saved = this.store.get(" person");
    const isOwn = !saved || (saved.user === SOMEONE && saved.at === this.page.at);
    const current = isOwn ? this.#named : saved.user;
    const hasLeft = ![null, SOMEONE, current].includes(this.#inBrowser);
    this.#inBrowser = current;
    if (hasLeft) this.departures++;
    this.#become(current === null || current === this.#named ? current : undefined, "other_user", hasLeft);
  }

  #become(user, problem, hasLeft) {
    const isChanged = hasLeft || user !== this.user;
    Object.assign(this, { user, problem });
    if (isChanged) this.onChange(hasLeft);
  }
}
