"""What earlier releases stored opens whole."""

import json
import os
import sys

import pytest
from harness import ROOT

sys.path.insert(0, str(ROOT / "tests" / "stored"))
import samples  # noqa: E402

FOLDERS = sorted(path.parent for path in ROOT.glob("tests/stored/*/expected.json"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", ["history", "recording"])
def test_a_stored_sample_opens_whole(folder, kind):
    if kind == "history" and os.geteuid() != 0:
        pytest.skip("a perfd with history samples, which needs root")
    expected = json.loads((folder / "expected.json").read_text())[kind]
    with getattr(samples, f"{kind}_of")(folder) as daemon:
        assert samples.content(daemon) == expected
    assert any('"generated", true' in row for row in expected["functions"])
