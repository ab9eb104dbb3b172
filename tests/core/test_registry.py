"""Finding classes by name, built in or from installed packages."""

import sys
import textwrap

import attrs
import pytest

import probkit as pk
from probkit.core import registry


@pytest.fixture
def samplers(monkeypatch):
    """The built-in samplers, in a registry that has not yet looked for plugins."""
    fresh = registry.Registry(pk.Sampler, "sampler")
    fresh._classes.update(registry.samplers._classes)
    monkeypatch.setattr(registry, "samplers", fresh)
    return fresh


@pytest.fixture
def installed(samplers, tmp_path, monkeypatch):
    """Put a package with good and bad entry points on the path."""
    source = """
        import probkit as pk

        class Mine(pk.IID):
            pass

        @pk.register("decorated")
        class Decorated(pk.IID):
            pass
    """
    (tmp_path / "some_plugin.py").write_text(textwrap.dedent(source))
    (tmp_path / "broken_plugin.py").write_text("raise RuntimeError('no licence')")
    metadata = tmp_path / "some_plugin-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: some-plugin\nVersion: 1.0\n")
    entries = """
        [probkit.samplers]
        mine = some_plugin:Mine
        decorated = some_plugin:Decorated
        broken = broken_plugin:Anything
        no_sampler = math:pi
        iid = some_plugin:Mine
    """
    (metadata / "entry_points.txt").write_text(textwrap.dedent(entries))
    monkeypatch.syspath_prepend(tmp_path)
    yield samplers
    sys.modules.pop("some_plugin", None)


def test_every_public_sampler_and_proposal_is_registered():
    known = {*pk.registry.samplers.values(), *pk.registry.proposals.values()}
    for cls in (getattr(pk, name) for name in pk.__all__):
        if isinstance(cls, type) and issubclass(cls, pk.Sampler | pk.Proposal):
            assert cls in known or cls.__abstractmethods__
    assert pk.registry.samplers["latin_hypercube"] is pk.LatinHypercube
    assert pk.registry.distributions["normal"] is pk.Normal


def test_the_mappings_are_read_only():
    with pytest.raises(TypeError):
        pk.registry.samplers["mine"] = pk.IID


def test_an_unknown_name_lists_the_near_ones():
    with pytest.raises(KeyError, match="Did you mean 'metropolis_hastings'"):
        pk.sample(pk.Normal(0, 1), "MetropolisHasting")
    with pytest.raises(pk.ProbkitError, match="Did you mean 'metropolis_hastings'"):
        pk.sample(pk.Normal(0, 1), "metro")
    assert pk.registry.samplers.get("nothing") is None


def test_a_cell_may_run_again_but_a_name_cannot_be_taken(samplers):
    for _ in range(2):

        @pk.register("mine")
        @attrs.frozen
        class Mine(pk.IID):
            pass

    assert samplers["mine"] is Mine
    assert pk.sample(pk.Normal(0, 1), "mine").posterior.attrs["sampler"] == "mine"
    with pytest.raises(ValueError, match=r"'iid' is taken by probkit\.samplers"):
        pk.register("iid")(Mine)


def test_only_named_subclasses_can_be_registered():
    with pytest.raises(TypeError, match="takes a name"):
        pk.register(pk.IID)
    with pytest.raises(TypeError, match="Only a subclass"):
        pk.register("mine")(dict)


def test_a_plugin_is_listed_at_once_and_loaded_on_first_use(installed):
    assert {"mine", "decorated"} <= set(installed)
    assert "some_plugin" not in sys.modules
    for name in ("mine", "decorated"):
        assert pk.sample(pk.Normal(0, 1), name).posterior.attrs["sampler"] == name


def test_a_broken_plugin_affects_only_its_own_look_up(installed):
    with pytest.raises(ImportError, match=r"'broken'.*no licence"):
        installed["broken"]
    with pytest.raises(pk.ProbkitError, match="not a subclass of Sampler"):
        installed["no_sampler"]
    assert installed["mine"].__name__ == "Mine"
    assert installed["iid"] is pk.IID
    assert set(dict(installed.items())) == set(installed) - {"broken", "no_sampler"}
    assert installed["mine"] in list(installed.values())
