"""Finds the model behind each variant and the grader. Only an experiment on a theme needs a site."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from deskbell import local_model
from deskbell.errors import DeskbellError
from deskbell.experiments.bot import model_keys, variant_themes
from deskbell.experiments.fields import ModelChoice, refuse
from deskbell.experiments.plan import KEY_FILE_SETTING, Plan
from deskbell.experiments.prompts import Model
from deskbell.model_servers import ModelServers
from deskbell.providers.endpoint import Endpoint, hosted_endpoint, is_hosted
from deskbell.providers.prices import UNKNOWN_PRICES, tariff
from deskbell.records.theme import Theme
from deskbell.settings import Settings
from deskbell.site import NO_MODEL, WAYS_TO_A_MODEL, Site
from deskbell.themes import parse_theme


class Models:
    """An experiment's models. Creating it checks themes and settings; only `open` may start the local model."""

    def __init__(self, plan: Plan, directory: Path, cleanup: ExitStack, note: Callable[[str], None]) -> None:
        self._plan, self._cleanup, self._note = plan, cleanup, note
        self._local: Endpoint | None = None
        setting = KEY_FILE_SETTING if plan.experiment.base_url else "OPENAI_API_KEY"
        key = {setting: plan.api_key} if plan.api_key else {}
        self.settings = Settings({**Settings.load(directory).environment, **key})
        self.settings.check()
        self.servers = ModelServers()
        self.site = self._open_site(directory) if plan.experiment.theme else None
        self.themes = variant_themes(plan, self.site) if self.site else list(map(self._theme_for_model, plan.variants))
        self._grader = self._grading_theme() if any(check.kind == "rubric" for check in plan.checks) else None

    @property
    def instructions(self) -> dict[str, str]:
        """Map each variant's name to its bot's instructions. Plain prompts have none."""
        variants = zip(self._plan.variants, self.themes, strict=True)
        return {str(variant.name): theme.instructions for variant, theme in variants if theme.instructions}

    def open(self) -> tuple[dict[str, Model], Model | None]:
        """Return the variants' models by variant name, and the grader's model if a rubric needs one."""
        plan, variants = self._plan, {}
        for variant, theme in zip(plan.variants, self.themes, strict=True):
            label = f'Variant "{variant.name}"' if len(plan.variants) > 1 else str(plan.file)
            variants[str(variant.name)] = self._model(label, theme, variant)
        grader = self._model("The grader", self._grader, plan.grader) if self._grader else None
        models = filter(None, [*variants.values(), grader])
        for name in {model.endpoint.model: None for model in models if not model.tariff.is_known}:
            assumed = f"${UNKNOWN_PRICES.input:g} in and ${UNKNOWN_PRICES.output:g} out per million tokens"
            self._note(f'No price is known for "{name}", so costs assume {assumed}. Set "prices" to correct that.')
        for model in filter(None, [grader, *(() if self.site else variants.values())]):
            if not model.tariff.is_known and not model.output_limit:
                self._note(
                    f"{model.label}: without an output limit, requests go one at a time, and the last could pass "
                    f'${plan.experiment.max_usd:g}. Set "max_completion_tokens" in "ai_config".'
                )
        return variants, grader

    def _open_site(self, directory: Path) -> Site:
        if not (directory / "themes").is_dir():
            fix = "Run this in your site, or name it: deskbell --site DIR experiment FILE."
            refuse(self._plan.file, "theme", f"{directory} has no themes.", fix)
        site = Site(directory)
        site.settings = self.settings
        self._cleanup.callback(site.local_model.close)
        return site

    def _theme_for_model(self, choice: ModelChoice) -> Theme:
        theme, faults = parse_theme("", model_keys(choice) | {"api": "chat"}, "")
        if theme is None:
            refuse(self._plan.file, faults[0].place.removeprefix("chatbot."), faults[0].problem, faults[0].fix)
        return theme

    def _grading_theme(self) -> Theme:
        choice = self._plan.grader
        if self.site is None or choice.base_url:
            return self._theme_for_model(choice)
        return replace(
            self.site.published_theme(str(self._plan.experiment.theme), model_keys(choice)), api="chat", params={}
        )

    def _model(self, label: str, theme: Theme, choice: ModelChoice) -> Model:
        endpoint = hosted_endpoint(theme, self.settings) if is_hosted(theme, self.settings) else self._local_endpoint()
        priced = replace(theme, params=theme.params | choice.ai_config)
        is_own = self.servers.own_model(endpoint) is not None
        return Model(label, endpoint, tariff(endpoint, priced, is_own), choice.ai_config)

    def _local_endpoint(self) -> Endpoint:
        if self._local is None:
            if not local_model.is_installed():
                raise DeskbellError(f"{NO_MODEL} {WAYS_TO_A_MODEL}")
            local_model.prepare(self.settings.local_model, self._note)
            address = (self.site.local_model if self.site else self._siteless_server()).address()
            self._local = Endpoint(address.base_url, address.api_key, address.model, is_local=True)
            self._note(f"There is no key, so {address.model} answers, a small demo model on this machine.")
        return self._local

    def _siteless_server(self) -> local_model.LocalModel:
        state = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="deskbell-")))
        server = local_model.LocalModel(state, self.settings.local_model)
        self._cleanup.callback(server.close)
        return server
