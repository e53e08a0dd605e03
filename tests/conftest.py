import os
import threading
from pathlib import Path

import pytest

from tests.doubles.model import ScriptedModel
from tests.support.site import SiteUnderTest, own_settings

pytest_plugins = [
    "tests.support.browser",
    "tests.support.checkout",
    "tests.support.desk",
    "tests.support.local",
    "tests.support.postgres",
]
# The files that run a real model, install packages or take long, longest first. Naming one runs it too.
SLOW = """
    local_model/test_demo knowledge/meaning/test_quality providers/test_ollama faults/test_billing faults/test_trial
    web/admin/test_forms test_main_job test_installing web/widget/test_random_walk docs/test_tutorial
    providers/test_real_server test_cluster web/widget/test_tabs faults/test_stalls web/admin/test_mcp_tools
    web/widget/test_accessibility web/widget/test_pages web/admin/test_uploads knowledge/meaning/test_vectors
    web/test_openapi web/widget/test_languages experiments/test_examples knowledge/meaning/test_rewordings
    knowledge/test_sites web/admin/test_editors_day faults/test_serve web/admin/test_settings_browser
    web/widget/test_other_browsers store/test_outages tools/mcp/test_real_servers tools/mcp/test_calls
"""
RANKS = {Path(__file__).parent / f"{name}.py": rank for rank, name in enumerate(SLOW.split())}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_settings_only():
    with pytest.MonkeyPatch.context() as patch:
        for name in own_settings():
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data."""
    folder = os.environ.get("DESKBELL_TEST_DATA")
    if not folder:
        pytest.skip("DESKBELL_TEST_DATA does not name the folder of public test data")
    return Path(folder)


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted
    assert not scripted.violations


@pytest.fixture
def site(tmp_path, model, database_url):
    """An empty site that talks to the scripted model. Add a theme and functions, then start what you need."""
    under_test = SiteUnderTest(tmp_path / "site", OPENAI_BASE_URL=model.url, OPENAI_API_KEY=model.api_key)
    under_test.set(DESKBELL_DATABASE_URL=database_url)
    yield under_test
    under_test.close()


@pytest.fixture
def hold():
    """Keeps the model silent in mid-answer until it is set."""
    event = threading.Event()
    yield event
    event.set()


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests, as CI does")


def is_slow(item):
    is_second_database = hasattr(item, "callspec") and item.callspec.params.get("database_url") == "postgres"
    is_browser_detail = "new_page" in item.fixturenames and item.path.stem != "test_chat"  # which has the main path
    return item.path in RANKS or is_browser_detail or (is_second_database and not item.config.getoption("postgres"))


def pytest_collection_modifyitems(config, items):
    """Leave the slow tests out, or start with them so that no worker is left alone with one at the end."""
    assert all(path.exists() for path in RANKS)
    if not (config.getoption("slow") or os.environ.get("CI") or config.args_source == config.ArgsSource.ARGS):
        config.hook.pytest_deselected(items=list(filter(is_slow, items)))
        items[:] = [item for item in items if not is_slow(item)]
    if not config.getoption("random_order_enabled"):
        items.sort(key=lambda item: RANKS.get(item.path, len(RANKS)))
