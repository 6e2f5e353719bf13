"""Builds the manual as a site: sphinx-build -W docs build/site."""

import re

import knncore

project, version = "knncore", knncore.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["_templates"]
myst_heading_anchors = 3
default_role = "py:obj"

autosummary_ignore_module_all = False  # The public names are those in each `__all__`.
autodoc_mock_imports = ["mpi4py"]  # It would need an MPI library.
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = "knncore"
html_static_path, html_css_files = ["_static"], ["site.css"]
html_show_copyright = html_show_sourcelink = False
html_sidebars = {"index": []}
html_theme_options = {"footer_start": [], "footer_end": []}


def is_foreign(app, what, name, member, skip, options):
    """Leave out what the drop-ins inherit from scikit-learn, and named tuples from tuple."""
    owner = getattr(getattr(member, "fget", member), "__module__", None) or ""
    is_request = name.startswith("set_") and name.endswith("_request")
    return skip or (what == "class" and (is_request or not owner.startswith("knncore")))


def trim_examples(app, page, source):
    """Doctest needs a blank line before a closing fence, but a reader does not."""
    source[0] = source[0].replace("\n\n```\n", "\n```\n")


def link_pages(app, what, name, member, options, lines):
    """Docstrings name a page by its file, as `help` must show it."""
    lines[:] = [re.sub(r"docs/([\w-]+)\.md", r":doc:`/\1`", line) for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", link_pages)
    app.connect("source-read", trim_examples)
    app.connect("autodoc-skip-member", is_foreign)
