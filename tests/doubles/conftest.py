import time

import openai
import pytest

from tests.doubles.model import ScriptedModel


@pytest.fixture
def double():
    """A scripted model whose own replies must meet the specification; requests may break rules."""
    with ScriptedModel() as model:
        yield model
    assert set(model.violations) <= set(model.refused)
    assert not [text for text in model.violations if "Traceback" in text]


@pytest.fixture
def sdk(double):
    with openai.OpenAI(base_url=double.url, api_key=double.api_key, max_retries=0, timeout=10) as client:
        yield client


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 10
        while not (result := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.005)
        return result

    return wait
