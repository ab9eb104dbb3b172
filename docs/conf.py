"""Sphinx's settings. The build uses no network."""

import doctest
import sys
from pathlib import Path

import probkit

sys.path.append(str(Path(__file__).with_name("_ext")))

project = "probkit"
release = probkit.__version__

extensions = [
    "myst_parser",
    "reference",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.doctest",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "probkit"
html_static_path = ["_static"]
html_css_files = ["style.css"]
html_show_copyright = False
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autosummary_generate = False
toc_object_entries_show_parents = "hide"

doctest_global_setup = "import numpy as np\nimport probkit as pk"
doctest_default_flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
doctest_test_doctest_blocks = ""  # pytest runs those in docstrings

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(^|[/\\])(?!plot_)[^/\\]*$",
    "show_signature": False,
    "download_all_examples": False,
    "write_computation_times": False,
}
