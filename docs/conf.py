"""Sphinx's settings. The build uses no network."""

import doctest
from pathlib import Path

import probkit
import probkit.testing

project = "probkit"
release = probkit.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.doctest",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "probkit"
html_show_copyright = False
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"

doctest_global_setup = "import numpy as np\nimport probkit as pk"
doctest_default_flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
doctest_test_doctest_blocks = ""  # pytest runs those in docstrings

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(^|[/\\])(?!plot_)[^/\\]*$",
    "download_all_examples": False,
    "write_computation_times": False,
}

#: The reference's pages: each public name goes on the first whose test it passes.
PAGES = {
    "Samplers": lambda value: extends(value, probkit.Sampler, but=probkit.Kernel),
    "Proposals": lambda value: extends(value, probkit.Proposal),
    "Distributions": lambda value: extends(value, probkit.Distribution),
    "Supports": lambda value: extends(value, probkit.Support),
    "Errors": lambda value: extends(value, Exception),
    "Running": lambda value: home(value) in ("api", "run", "core.options"),
    "Modelling": lambda value: home(value) in ("distributions", "samplers", "proposals"),
    "Extending": lambda value: True,
}


def extends(value, base, but=None):
    return isinstance(value, type) and issubclass(value, base) and value not in (base, but)


def home(value):
    module = getattr(value, "__module__", "").removeprefix("probkit.")
    return module if module.startswith("core") else module.partition(".")[0]


def entry(module, name):
    value, path = getattr(module, name), f"{module.__name__}.{name}"
    if isinstance(value, type):
        return f".. autoclass:: {path}\n   :members:\n   :show-inheritance:\n"
    return f".. autofunction:: {path}\n" if callable(value) else f".. automodule:: {path}\n"


def write_reference(app):
    """Write the reference from ``__all__``, so that it cannot miss a name."""
    pages = {title: [] for title in PAGES}
    for name in sorted(probkit.__all__, key=str.lower):
        title = next(title for title, test in PAGES.items() if test(getattr(probkit, name)))
        pages[title].append(entry(probkit, name))
    pages["Testing"] = [entry(probkit.testing, name) for name in probkit.testing.__all__]
    folder = Path(app.srcdir, "reference", "generated")
    folder.mkdir(exist_ok=True)
    for title, entries in pages.items():
        text = "\n".join([title, "=" * len(title), "", ".. currentmodule:: probkit", "", *entries])
        (folder / f"{title.lower()}.rst").write_text(text)


def setup(app):
    app.connect("builder-inited", write_reference)
