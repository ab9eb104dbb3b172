"""Writes the reference from ``__all__``, so that it cannot miss a public name."""

import functools
import inspect
import itertools
from pathlib import Path

import attrs
from sphinx.util.inspect import stringify_signature

import probkit as pk
import probkit.testing

#: Each page's title, the names that open it, and the base classes whose subclasses follow them.
PAGES = {
    "Running": ("sample Options PerChain Converged Run explain predict log_likelihood", ()),
    "Targets": ("Density Model Factor Conditionals from_scipy", ()),
    "Samplers": ("", (pk.Sampler, pk.Move)),
    "Proposals": ("", (pk.Proposal,)),
    "Families": ("Family", (pk.Family,)),
    "Supports": ("", (pk.Support,)),
    "Errors": ("ProbkitError", (Exception,)),
    "Base classes": (
        "Kernel State Window metropolis_accept Proposal Sampler Draws Population Move "
        "Distribution Support",
        (),
    ),
    "Tools for extensions": ("register", ()),  # and every name that no other page takes
}
#: A contract is stated once, on its base class. Other classes show only these members.
MEMBERS = {
    **dict.fromkeys([*PAGES["Base classes"][0].split(), "Options", "Run"], ""),
    **dict.fromkeys(["conjugacy.Prior", "conjugacy.Residual", "conjugacy.Rule"], ""),
    "Family": "log_prob, sample, mean, var, std",
    "Gibbs": "describe",
    "Model": "observe, label, prior, log_likelihood",
}
#: Pages whose entries are hardly longer than a table of them would be.
BRIEF = {"Families", "Supports", "Errors", "Testing"}


def lookup(name):
    return functools.reduce(getattr, name.split("."), pk)


def public_names():
    for name in pk.__all__:
        if inspect.ismodule(module := lookup(name)):
            inner = (n for n in module.__all__ if getattr(module, n) is not getattr(pk, n, None))
            yield from (f"{name}.{n}" for n in inner if callable(getattr(module, n)))
        else:
            yield name


def arrange():
    pages = {title: names.split() for title, (names, _) in PAGES.items()}
    rest = set(public_names()).difference(*pages.values())
    for title, (_, bases) in PAGES.items():
        for base, name in itertools.product(bases, sorted(rest, key=str.lower)):
            if name in rest and inspect.isclass(cls := lookup(name)) and issubclass(cls, base):
                pages[title].append(name)
                rest.remove(name)
    pages["Tools for extensions"] += sorted(rest, key=lambda name: ("." in name, name))
    pages["Testing"] = [f"testing.{name}" for name in probkit.testing.__all__]
    return pages


def entry(name):
    value = lookup(name)
    if not inspect.isclass(value):
        return f".. autofunction:: probkit.{name}\n"
    if issubclass(value, Exception):
        return f".. autoexception:: probkit.{name}\n   :show-inheritance:\n"
    members = f"   :members: {MEMBERS[name]}\n" if name in MEMBERS else ""
    if name in ("Kernel", "Population"):  # theirs only raises
        members += "   :exclude-members: draw\n"
    return f".. autoclass:: probkit.{name}\n{members}"


def write(app):
    folder = Path(app.srcdir, "reference", "generated")
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.rst"):
        stale.unlink()
    for title, names in arrange().items():
        summary = [".. autosummary::", "   :nosignatures:", "", *(f"   {name}" for name in names)]
        summary = [] if title in BRIEF else summary
        lines = [title, "=" * len(title), "", ".. currentmodule:: probkit", "", *summary, ""]
        text = "\n".join([*lines, *map(entry, names)])
        (folder / f"{title.split()[0].lower()}.rst").write_text(text)


def constructor(app, what, name, value, options, signature, annotation):
    """Give a class's own arguments, less the keywords that only hand tuning to a copy."""
    if not (inspect.isclass(value) and attrs.has(value)):
        return None
    fields = attrs.fields(value) if issubclass(value, pk.Sampler | pk.Proposal) else ()
    private = {field.alias for field in fields if field.kw_only and field.name.startswith("_")}
    whole = inspect.signature(value)
    shown = [parameter for key, parameter in whole.parameters.items() if key not in private]
    return stringify_signature(whole.replace(parameters=shown), show_annotation=False), None


def setup(app):
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("builder-inited", write)
    app.connect("autodoc-process-signature", constructor)
