"""A theme as the target: each case is a conversation with the real bot, in which nothing is really booked."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from deskbell.consumer.inline import InlineConsumer
from deskbell.consumer.reaper import reap
from deskbell.experiments.brakes import Brakes, TrialFailed
from deskbell.experiments.fields import Experiment, ModelChoice, Variant, refuse, unknown
from deskbell.experiments.folder import Exchange, Folder, Step
from deskbell.experiments.plan import Plan, Trial
from deskbell.experiments.prompts import Model, in_own_terms, seen_call
from deskbell.experiments.text import as_text, fill
from deskbell.providers.step import Interrupt, Interrupted
from deskbell.records import Json
from deskbell.records.conversation import Conversation, Message
from deskbell.records.run import Run, RunOptions, Usage
from deskbell.records.theme import Theme
from deskbell.runs import built_in
from deskbell.runs.calls.rehearsal import outputs_left
from deskbell.runs.grounding.report import report
from deskbell.service.archive.erasure import erase_conversation
from deskbell.service.chat import control
from deskbell.service.chat.conversations import open_conversation, start_run
from deskbell.service.operations.check import theme_faults
from deskbell.site import Site
from deskbell.themes import parse_theme

LARGE_TURN = Usage(60_000, 12_000)  # the least to set aside for a message, while the limit allows it


def model_keys(choice: ModelChoice) -> Json:
    """The choice of a model, as conf.json spells it."""
    keys = choice.model_dump(include={"base_url", "api_key_env", "prices"}) | {"model": choice.ai_config.get("model")}
    return {key: value for key, value in keys.items() if value}


def overrides_of(variant: Variant) -> Json:
    params = {key: value for key, value in variant.ai_config.items() if key != "model"}
    params = variant.overrides.get("params", {}) | params if params else {}
    return variant.overrides | model_keys(variant) | ({"params": params} if params else {})


def variant_themes(plan: Plan, site: Site) -> list[Theme]:
    """Refuses a broken theme: its last good version, which visitors get, is not the one to test."""
    name, names = str(plan.experiment.theme), site.themes.names()
    if name not in names:
        refuse(plan.file, "theme", unknown("theme", name, names), "")
    for fault in theme_faults(site, name):
        if fault.severity == "error":
            refuse(plan.file, "theme", "The theme has a fault.", str(fault))
    themes = []
    for variant in plan.variants:
        _check_keys(plan, "overrides", variant.overrides)
        _check_keys(plan, "", overrides_of(variant))
        _check_key_stays(plan, site.theme(name), overrides_of(variant))
        themes.append(site.theme(name, overrides_of(variant)))
    tools = sorted({tool for theme in themes for tool in built_in.all_tools(site, theme)})
    fixed = [tool for case in plan.cases for tool in case.tool_outputs]
    for tool in (*plan.experiment.really_run, *fixed, *(tool for check in plan.checks for tool in check.tools)):
        if tool not in tools and "${" not in tool:
            refuse(plan.file, "", unknown("tool", tool, tools), "")
    return themes


def _check_key_stays(plan: Plan, theme: Theme, overrides: Json) -> None:
    url = (overrides.get("base_url") or "").rstrip("/")
    if theme.api_key_env and url not in ("", theme.base_url) and not overrides.get("api_key_env"):
        problem = f"The theme's key, {theme.api_key_env}, would go to another server."
        refuse(plan.file, "base_url", problem, 'Name the setting with that server\'s key in "api_key_env".')


def _check_keys(plan: Plan, field: str, keys: Json) -> None:
    """An unknown key is only a warning in a theme, but here it would make two variants the same."""
    for fault in parse_theme(str(plan.experiment.theme), keys, "")[1]:
        if fault.severity == "error" or "is unknown" in fault.problem:
            refuse(plan.file, fault.place.replace("chatbot", field, 1).lstrip("."), fault.problem, fault.fix)


@dataclass(frozen=True)
class Talker:
    """One worker's conversations."""

    experiment: Experiment
    folder: Folder
    brakes: Brakes
    consumer: InlineConsumer
    interrupt: Interrupt

    def play(self, trial: Trial, model: Model) -> Iterator[Exchange]:
        """A conversation that is stopped between two messages stays in the database, for a resume to go on with."""
        site, count = self.consumer.site, len(trial.turns)
        steps = [Step(trial.id, f"turn-{number}" if count > 1 else "") for number in range(1, count + 1)]
        conversation = site.store.conversations.get(self.folder.conversations.get(trial.id, ""))
        if conversation is None and not all(map(self.folder.paid_for, steps)):
            conversation, _ = open_conversation(site, str(self.experiment.theme), "experiment", trial.case.visitor)
            self.folder.note_conversation(trial.id, conversation.id)
        called: Counter[str] = Counter()
        for step, turn in zip(steps, trial.turns, strict=True):
            if (exchange := self.folder.paid_for(step)) is None:
                assert conversation
                exchange = self._say(conversation, step, trial, model, fill(turn.message, trial.values), called)
            called.update(call["name"] for call in exchange.calls)
            yield exchange
        if conversation:
            erase_conversation(site, conversation.id)

    def _say(
        self, conversation: Conversation, step: Step, trial: Trial, model: Model, text: str, called: Counter[str]
    ) -> Exchange:
        experiment, site = self.experiment, self.consumer.site
        share = max(model.tariff.worst_cost(LARGE_TURN), experiment.max_usd / experiment.concurrency / 4)
        with self.brakes.spending(share, at_least=0) as usd:
            options = RunOptions(
                overrides=overrides_of(trial.variant),
                attended=False,
                max_retries=experiment.max_retries,
                max_usd=usd,
                really_run=experiment.really_run,
                fixed_outputs={name: _rest(given, called[name]) for name, given in trial.case.tool_outputs.items()},
            )
            # Under the same client id, a resume finds the run that a crash left.
            message = Message("visitor", text)
            run = start_run(site, conversation, message, options, self.consumer.queue, step.name or "turn")
            run = self._finished(run)
            exchange = self._record(step, run, text)
        if not exchange.error:
            self.brakes.note_answer(model.asker)
            return exchange
        erase_conversation(site, conversation.id)
        if run.error_code == "cap_reached" and usd < share:
            self.brakes.stop_at_limit("the next request could pass it")
        if run.status == "cancelled" or (run.error_code == "cap_reached" and usd < share):
            raise Interrupted
        if refusal := re.match(r"The model's server answered (4\d\d)|Cannot reach", exchange.error):
            self.brakes.note_refusal(model.asker, int(refusal[1] or 0), f"{model.asker}: {exchange.error}")
        raise TrialFailed(exchange.error)

    def _finished(self, run: Run) -> Run:
        site = self.consumer.site
        with self.interrupt.by(lambda: control.cancel(site, run.id)):
            if run.queue != self.consumer.queue:
                self._take_over(run)
            for _ in self.consumer.events(run):
                pass
        ended = site.store.runs.get(run.id)
        if ended is None:
            raise TrialFailed("The conversation was erased while it ran.")
        return ended

    def _take_over(self, run: Run) -> None:
        """Its queue died with the process that started it."""
        site = self.consumer.site
        while (current := site.store.runs.get(run.id)) and current.status == "running":
            reap(site, [run.queue])
            time.sleep(0.2)
        site.queues.send(self.consumer.queue, run.id)

    def _record(self, step: Step, run: Run, text: str) -> Exchange:
        history = self.consumer.site.store.conversations.messages(run.conversation_id)
        own = [message for message in history if message.run_id == run.id and message.role == "bot"]
        exchange = Exchange(
            text,
            run.text,
            [call for message in own for call in _calls(message)],
            ((run.ended_at or 0) - run.created_at) * 1000,
            run.input_tokens,
            run.output_tokens,
            run.cost_usd,
            error="" if run.status == "completed" else in_own_terms(run.failure, self.experiment),
            grounding=report(self.consumer.site, run),
        )
        said = [_plain(message) for message in history[: len(history) - len(own)]]
        request = {"theme": self.experiment.theme, "overrides": run.options.overrides, "messages": said}
        usage = {"input_tokens": run.input_tokens, "output_tokens": run.output_tokens, "cost_usd": run.cost_usd}
        response = {"status": run.status, "error": run.error, "steps": list(map(_plain, own)), "usage": usage}
        self.folder.record(step, request, response, exchange)
        return exchange


def _rest(given: object, used: int) -> list[str]:
    outputs = [as_text(output) for output in (given if isinstance(given, list) and given else [given])]
    return outputs_left(outputs, used)


def _calls(message: Message) -> list[Json]:
    return [seen_call(call.name, call.arguments, call.state, call.output) for call in message.calls]


def _plain(message: Message) -> Json:
    return {"role": message.role, "text": message.text} | ({"calls": _calls(message)} if message.calls else {})
