"""The real local model, in the size that CI can afford."""

import pytest

from deskbell import DeskbellError, local_model
from tests.support.site import SiteUnderTest

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def small_model():
    """Its GGUF file."""
    if not local_model.is_installed():
        pytest.skip('The "local" extra is not installed')
    try:
        return local_model.prepare(SMALL_MODEL, print)
    except DeskbellError as error:
        pytest.skip(f"The model cannot be had: {error}")


@pytest.fixture
def starter(tmp_path):
    """The starter site with no key, so on the local model."""
    small_model()
    site = SiteUnderTest(tmp_path / "starter", DESKBELL_LOCAL_MODEL=SMALL_MODEL)
    assert site.run("init", site.directory).returncode == 0
    yield site
    site.close()
