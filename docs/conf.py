"""The manual's site. Build it with `sphinx-build docs build/site`."""

import gpuboost

project, release = "gpuboost", gpuboost.__version__
# autodoc imports the package, so it sees the parts of docstrings that are assembled on import.
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_default_options = {"members": True}
napoleon_google_docstring = False
napoleon_use_ivar = True
default_role = "code"


def setup(app):
    """Leave out scikit-learn's routing methods, whose docstrings link into its own manual."""

    def is_skipped(app, what, name, *_):
        return name.endswith(("_request", "_routing")) or None

    app.connect("autodoc-skip-member", is_skipped)
