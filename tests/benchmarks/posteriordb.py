"""Data and reference draws from a clone of posteriordb, which the variable POSTERIORDB names."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np


def folder():
    return os.environ.get("POSTERIORDB")


def _read(*parts):
    path = Path(os.environ["POSTERIORDB"], "posterior_database", *parts)
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))


def data(name):
    values = _read("data", "data", f"{name}.json.zip")
    return {key: np.array(x) if isinstance(x, list) else x for key, x in values.items()}


def reference(name):
    """Return each scalar's reference draws as (chain, draw), by a name such as ``beta[1]``."""
    chains = _read("reference_posteriors", "draws", "draws", f"{name}.json.zip")
    return {key: np.array([chain[key] for chain in chains]) for key in chains[0]}
