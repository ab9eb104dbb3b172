"""The example service, over real sockets on loopback."""

import runpy
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


def test_concurrent_fits_are_watched_and_cancelled():
    service = runpy.run_path(Path(__file__).parents[2] / "examples" / "service.py")
    with service["serving"](0) as url, ThreadPoolExecutor(3) as clients:
        reports = list(clients.map(service["client"], [url] * 3, [1, -2, 3], [1, 1, 5000]))
        with pytest.raises(urllib.error.HTTPError, match="400"):
            service["call"]("POST", url, {"x": [1, 2], "y": [1, 2], "draws": -1})
        with pytest.raises(urllib.error.HTTPError, match="404"):
            service["call"]("GET", url + "/99")
    assert [report["status"] for report in reports] == ["complete", "complete", "cancelled"]
    assert [round(report["means"]["slope"]) for report in reports] == [1, -2, 3]
    assert reports[0]["problems"] == []
    assert 0 < reports[2]["progress"] < 1
