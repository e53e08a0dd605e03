"""Plain prompts: one request to Chat Completions for each, as written."""

import itertools
import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from deskbell.experiments.brakes import Brakes, TrialFailed
from deskbell.experiments.fields import Experiment
from deskbell.experiments.folder import Exchange, Folder, Step
from deskbell.experiments.plan import Trial
from deskbell.experiments.text import fill, json_in
from deskbell.providers.apis.chat import PATH, read_reply
from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import ModelFault, backoff
from deskbell.providers.prices import Tariff
from deskbell.providers.step import Interrupt, Interrupted
from deskbell.providers.wire import Lines, Wire
from deskbell.records import Json
from deskbell.records.run import Usage
from deskbell.themes.report import quote

# Where ai_config has no output limit:
LONGEST_ANSWER_TOKENS = 128_000
LONG_ANSWER_TOKENS = 4096
LONGEST_PAUSE_SECONDS = 120


@dataclass(frozen=True)
class Model:
    asker: str  # a variant or the grader, as messages name it
    endpoint: Endpoint
    tariff: Tariff
    ai_config: Json

    def request(self, prompt: str) -> Json:
        messages = [*(self.ai_config.get("messages") or ()), {"role": "user", "content": prompt}]
        return {"model": self.endpoint.model, **self.ai_config, "messages": messages}

    def highest_cost(self, prompt: str, tokens_if_unlimited: int = LONGEST_ANSWER_TOKENS) -> float:
        """A token is at least a byte. To some servers, a limit of -1 means none."""
        config = self.ai_config
        limit = config.get("max_completion_tokens") or config.get("max_tokens") or 0
        longest = min(tokens_if_unlimited, self.tariff.context_tokens or tokens_if_unlimited)
        output = (limit if limit > 0 else longest) * max(config.get("n") or 1, 1)
        return self.tariff.worst_cost(Usage(_size(self.request(prompt)), output))

    def cost_to_allow(self, prompt: str, max_usd: float) -> float:
        """The highest cost, unless a price that is only assumed would keep a small experiment from running."""
        if self.tariff.is_known:
            return self.highest_cost(prompt)
        return min(self.highest_cost(prompt), max(self.highest_cost(prompt, LONG_ANSWER_TOKENS), max_usd / 2))


def in_own_terms(advice: str, experiment: Experiment) -> str:
    """The providers' advice is worded for a theme."""
    advice = advice.replace('"model" in the configuration, or DESKBELL_MODEL', '"model" in "ai_config"')
    if experiment.api_key_file:
        advice = advice.replace("Check OPENAI_API_KEY", f"Check the key in {experiment.api_key_file}")
    return advice if experiment.theme else advice.replace('"params"', '"ai_config"')


def json_fields(answer: str, is_cut_off: bool) -> Json:
    with suppress(ValueError):
        if isinstance(fields := json_in(answer), dict):
            return fields
    fix = "It was cut off: raise the output limit." if is_cut_off else "Ask for one in the prompt."
    raise TrialFailed(f'"response_format" is "json", but the answer is no JSON object: {quote(answer)}. {fix}')


@dataclass(frozen=True)
class Prompter:
    """One worker's requests."""

    experiment: Experiment
    folder: Folder
    brakes: Brakes
    lines: Lines
    interrupt: Interrupt

    def play(self, trial: Trial, model: Model) -> Iterator[Exchange]:
        values, depth = trial.values, self.experiment.run_depth
        for number in range(1, depth + 2):
            step = Step(trial.id, f"step-{number}" if depth else "")
            exchange = self.ask(step, model, fill(trial.turns[0].message, values))
            yield exchange
            if number <= depth:
                values |= json_fields(exchange.text, exchange.is_cut_off)

    def ask(self, step: Step, model: Model, prompt: str) -> Exchange:
        attempts = itertools.count()
        while True:
            try:
                exchange = self.folder.paid_for(step) or self._attempt(step, model, prompt)
            except ModelFault as fault:
                self._retry_or_give_up(model, fault, next(attempts))
            else:
                self.brakes.note_answer(model.asker)
                return exchange

    def _retry_or_give_up(self, model: Model, fault: ModelFault, retries: int) -> None:
        if fault.curable and retries < self.experiment.max_retries and fault.retry_after <= LONGEST_PAUSE_SECONDS:
            return self.brakes.sleep(max(fault.retry_after, backoff(retries)))
        message = in_own_terms(str(fault), self.experiment)
        is_unreachable = not fault.billable and not fault.status
        if not fault.curable or is_unreachable or fault.retry_after > LONGEST_PAUSE_SECONDS:
            self.brakes.note_refusal(model.asker, fault.status, f"{model.asker}: {message}")
        raise TrialFailed(f"{message} Gave up after {retries + 1} tries." if retries else message)

    def _attempt(self, step: Step, model: Model, prompt: str) -> Exchange:
        request = model.request(prompt)
        allowed = model.cost_to_allow(prompt, self.experiment.max_usd)
        response: Json = {}
        with self.brakes.spending(model.highest_cost(prompt), at_least=allowed):
            started = time.monotonic()
            try:
                response = self._send(model.endpoint, request)
                exchange = _read(model, prompt, response, (time.monotonic() - started) * 1000)
            except (ModelFault, Interrupted) as fault:
                error = in_own_terms(str(fault), self.experiment) or "Stopped before the answer came."
                if isinstance(fault, ModelFault) and fault.status:
                    response = {"status": fault.status, "error": fault.body}
                response = response or {"error": {"message": error}}
                cost = allowed if getattr(fault, "billable", True) else 0
                self.folder.record(step, request, response, Exchange(prompt, cost_usd=cost, error=error))
                raise
            self.folder.record(step, request, response, exchange)
        return exchange

    def _send(self, endpoint: Endpoint, request: Json) -> Json:
        wire = Wire(self.lines, endpoint, self.interrupt, self.experiment.timeout_seconds)
        if request.get("stream"):
            return {"chunks": list(wire.stream(PATH, request))}
        return wire.send("post", PATH, json=request)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _read(model: Model, prompt: str, response: Json, latency_ms: float) -> Exchange:
    is_answer = response.keys() & {"chunks", "choices", "error"}
    try:
        step = read_reply(model.endpoint, response.get("chunks", [response]), lambda _: None) if is_answer else None
    except (TypeError, AttributeError):
        step = None
    if not step:
        raise ModelFault("The model's server sent something other than an answer. Check the base URL.")
    requested = [seen_call(call.name, call.arguments, "requested", "") for call in step.calls]
    if usage := step.usage:
        tokens, cost = (usage.input_tokens, usage.output_tokens), model.tariff.cost(usage)
    else:  # its reasoning is unseen
        tokens, cost = (0, 0), model.highest_cost(prompt, LONG_ANSWER_TOKENS + _size([step.text, requested]))
    return Exchange(prompt, step.text, requested, latency_ms, *tokens, cost, is_cut_off=step.ending == "cut_off")


def seen_call(name: str, arguments: str, state: str, output: str) -> Json:
    call: Json = {"name": name, "arguments": arguments, "state": state, "output": output}
    with suppress(ValueError):
        call["arguments"] = json_in(arguments or "{}")
    return call
