// What the browser keeps for one bot. Each fact has its own key, so two tabs never overwrite each other's news.

function attempt(action) {
  try {
    return action();
  } catch {
    return null; // blocked, full or damaged
  }
}

export class Store {
  #memory = {}; // where storage is blocked, facts last as long as the page

  /** `area` is "localStorage" or "sessionStorage". Without one, nothing outlasts the page. */
  constructor(prefix, area) {
    this.prefix = prefix;
    this.area = attempt(() => window[area]) ?? {};
  }

  get(name) {
    return attempt(() => JSON.parse(this.#memory[this.prefix + name] ?? this.area[this.prefix + name]));
  }

  /** Null removes the fact. */
  set(name, value) {
    const key = this.prefix + name;
    delete this.#memory[key];
    if (value === null) attempt(() => delete this.area[key]);
    else if (!attempt(() => (this.area[key] = JSON.stringify(value)))) this.#memory[key] = JSON.stringify(value);
  }

  names() {
    const keys = new Set([...Object.keys(this.area), ...Object.keys(this.#memory)]);
    return [...keys].filter((key) => key.startsWith(this.prefix)).map((key) => key.slice(this.prefix.length));
  }
}
