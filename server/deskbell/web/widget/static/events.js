// Reads a run's events to the end, each exactly once, however often the connection breaks.
import { pause } from "./api.js";

const SILENCE_MS = 40_000; // the server sends a heartbeat every 15 s
const HEALTHY_MS = 20_000;
const FIRST_PAUSE_MS = 400;
const LONGEST_PAUSE_MS = 20_000;

/** `stream` is the response that the message itself has opened, if any. */
export async function follow(session, runId, { stream, onEvent, onConnection }) {
  const { signal } = session;
  let lastId = null;
  let failures = 0;
  while (!signal.aborted) {
    const opened = Date.now();
    let retryAfter = 0;
    try {
      const connection = stream?.connection ?? new AbortController();
      const response = stream?.response ?? resume(session, runId, lastId, connection);
      stream = null;
      for await (const { id, event, data } of read(response, connection, signal, onConnection)) {
        if (signal.aborted) return;
        if (lastId !== null && Number(id) <= lastId) continue;
        onEvent(event, JSON.parse(data));
        if (event === "done") return;
        lastId = Number(id);
        failures = 0;
      }
    } catch (problem) {
      if (signal.aborted || ["not_found", "origin_not_allowed", "bad_identity"].includes(problem.code)) throw problem;
      retryAfter = problem.retryAfter ?? 0;
    }
    if (Date.now() - opened > HEALTHY_MS) failures = 0;
    if (failures && !signal.aborted) onConnection(false);
    const backoff = Math.min(FIRST_PAUSE_MS * 2 ** failures++, LONGEST_PAUSE_MS);
    await pause(Math.max(backoff, retryAfter * 1000) * (1 + Math.random() / 4));
  }
}

async function resume(session, runId, lastId, { signal }) {
  const headers = lastId === null ? {} : { "Last-Event-ID": lastId };
  return session.api.open("GET", `runs/${runId}/events`, { ...(await session.credentials()), headers, signal });
}

async function* read(opening, connection, signal, onConnection) {
  const hangUp = () => connection.abort();
  signal.addEventListener("abort", hangUp);
  let watchdog = setTimeout(hangUp, SILENCE_MS);
  try {
    const response = await opening;
    if (!response.headers.get("Content-Type")?.startsWith("text/event-stream")) return;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      onConnection(true);
      clearTimeout(watchdog);
      watchdog = setTimeout(hangUp, SILENCE_MS);
      const frames = (rest + chunk.value).split(/\r?\n\r?\n/);
      rest = frames.pop();
      yield* frames.map(fieldsOf).filter((fields) => fields.id && fields.data);
    }
  } finally {
    clearTimeout(watchdog);
    signal.removeEventListener("abort", hangUp);
    setTimeout(hangUp, 1000); // a stream left to end by itself keeps its connection for the next request
  }
}

const fieldsOf = (frame) =>
  Object.fromEntries(frame.split(/\r?\n/).map((line) => line.match(/^([^:]*):? ?(.*)$/s).slice(1)));
