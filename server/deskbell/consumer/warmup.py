"""Work that would otherwise fall on the first visitor."""

import contextlib
from functools import partial

from deskbell.blocking import spawn
from deskbell.errors import DeskbellError
from deskbell.providers import apis
from deskbell.providers.step import Interrupt
from deskbell.records.conversation import Message
from deskbell.records.theme import Theme
from deskbell.runs import built_in
from deskbell.runs.calls import descriptions
from deskbell.runs.model.prompt import build_prompt
from deskbell.site import Site
from deskbell.tools.inspector import Inspector


def warm_up(site: Site, inspector: Inspector) -> None:
    for theme in site.themes_from_files() or [site.published_theme("")]:
        with contextlib.suppress(DeskbellError):  # a visitor's run would report it
            if not site.uses_local_model(theme):
                endpoint = site.endpoint(theme)
                site.tariff(theme)
                with site.servers.sdk_clients.lend(endpoint.base_url) as sdk:  # it imports each API on first use
                    _ = (sdk.responses if theme.api == "responses" else sdk.chat.completions).with_streaming_response
            elif theme.name == (site.themes.default_name() or ""):
                spawn(partial(_fill_prompt_cache, site, theme, inspector))


def _fill_prompt_cache(site: Site, theme: Theme, inspector: Inspector) -> None:
    """Have the local model read the tools now. That takes half a minute, and it then remembers them."""
    descriptions.look_up(site, inspector, theme, wait="fully")
    declared = built_in.all_tools(site, theme)
    tools = [tool for tool in declared.values() if tool.enabled and not tool.requires_identity]
    prompt = build_prompt(theme, tools, [Message("visitor", "Hello")], may_call=True, is_local=True)
    with contextlib.suppress(DeskbellError):
        client = site.servers.client(site.endpoint(theme), Interrupt(), 300)
        apis.provider(theme.api)(client).step(prompt, lambda _: None)
