"""What stops an experiment early: its spending limit, a refusal by the provider, and Ctrl-C."""

import threading

from deskbell.experiments.fields import Experiment
from deskbell.providers.step import Interrupt, Interrupted
from deskbell.records.model_fault import THEME_TERMS, FaultDetails, Terms


class TrialFailed(Exception):
    """This trial has no answer to check. The others go on."""


class StopSignal:
    def __init__(self, experiment: Experiment) -> None:
        self.reason = ""  # why the experiment stopped early
        self.stopped = threading.Event()
        self.interrupts: list[Interrupt] = []  # one for each worker
        self.have_answered: set[str] = set()  # the askers whose model has answered
        key = f"the key in {experiment.api_key_file}" if experiment.api_key_file else THEME_TERMS.key
        self.terms = THEME_TERMS._replace(model='"model" in "ai_config"', key=key)
        if not experiment.theme:
            self.terms = Terms(self.terms.model, key, params="ai_config", other_api="")

    def stop(self, reason: str) -> None:
        """Send nothing new. What is under way is paid for, so it may finish."""
        self.reason = self.reason or reason
        self.stopped.set()

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise Interrupted

    def fail(self, label: str, fault: FaultDetails) -> TrialFailed:
        """Where a model has answered before, a bad request is one case's fault. Otherwise it is everyone's."""
        is_one_cases = label in self.have_answered and (
            fault.status in (0, 400, 413, 422) or fault.may_be_the_conversation
        )
        if (not fault.may_pass or fault.kind == "unreachable") and not is_one_cases:
            self.stop(f"{label}: {fault.explain(self.terms)}")
        return TrialFailed(fault.explain(self.terms))
