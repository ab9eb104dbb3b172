"""Draws on disk, as a Zarr hierarchy that xarray opens.

Zarr writes each file by rename, but an append touches many. So draws are written first, and then
the consolidated metadata, which is all that xarray reads, is replaced in one rename. Format 2 is
used because consolidated metadata is no part of format 3.
"""

import contextlib
import json
import math
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr
import zarr

from probkit.core.distribution import Annotations
from probkit.core.errors import ArgumentTypeError
from probkit.engine import Array
from probkit.run import inference_data
from probkit.run.runner import Groups

_CHUNK_BYTES = 2**20


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that takes the place of ``path`` only once it is whole."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _on_disk(groups: Groups) -> Groups:
    """Keep raw weighted draws out of ``posterior``, where a reader would take them as they are."""
    if "weighted" not in groups:
        return groups
    others = {name: arrays for name, arrays in groups.items() if name != "posterior"}
    return {**others, "weighted": {**groups["posterior"], **groups["weighted"]}}


class Storage:
    """Groups of (chain, draw, ...) arrays that grow.

    Args:
        root: The folder.
        names: The arrays that it holds, by group.
    """

    def __init__(self, root: Path, names: Mapping[str, list[str]]) -> None:
        self._root, self.names = root, dict(names)
        self._arrays: dict[tuple[str, str], Any] = {}

    def _array(self, group: str, name: str) -> Any:
        if (group, name) not in self._arrays:
            array = zarr.open_array(self._root / group / name, mode="r+", zarr_format=2)
            self._arrays[group, name] = array.with_config({"write_empty_chunks": True})
        return self._arrays[group, name]

    def create(self, groups: Groups, notes: Annotations, expected: int) -> None:
        """Make empty arrays like those of ``groups``, with the labels and the fixed data."""
        groups = {name: arrays for name, arrays in _on_disk(groups).items() if arrays}
        idata = inference_data.build(groups, notes, {})
        self._arrays.clear()
        for group in [*groups, *(name for name, arrays in notes.groups.items() if arrays)]:
            data = idata[group]
            data = data.to_dataset() if isinstance(data, xr.DataTree) else data
            growing = [name for name, x in data.variables.items() if "draw" in x.dims]
            shutil.rmtree(self._root / group, ignore_errors=True)  # left by a save that was killed
            fixed = _with_plain_labels(data.drop_vars(growing))
            # The default compressor's lock would fix multiprocessing's start method.
            plain = {name: {"compressors": None} for name in fixed.variables}
            fixed.to_zarr(self._root / group, zarr_format=2, consolidated=False, encoding=plain)
            for name in growing:
                self._create_array(self._root / group / str(name), data[name], expected)
        self.names = {group: list(arrays) for group, arrays in groups.items()}

    @staticmethod
    def _create_array(path: Path, like: Any, expected: int) -> None:
        each = like.dtype.itemsize * like.size // like.sizes["draw"]
        length = min(max(_CHUNK_BYTES // max(each, 1), 1), max(expected, 1000))
        zarr.create_array(
            path,
            shape=[0 if dim == "draw" else n for dim, n in like.sizes.items()],
            chunks=tuple(length if dim == "draw" else max(n, 1) for dim, n in like.sizes.items()),
            dtype=like.dtype,
            fill_value=np.nan if like.dtype.kind == "f" else None,  # xarray masks this value
            compressors=None,  # draws are noise, which does not shrink
            zarr_format=2,
            attributes={"_ARRAY_DIMENSIONS": list(like.dims)},
        )

    def write(self, groups: Groups, start: int, end: int) -> None:
        """Store the draws from ``start`` to ``end``. Readers see them after :meth:`publish`."""
        groups = _on_disk(groups)
        for group in {**self.names, **groups}:
            arrays = groups.get(group, {})
            for name in arrays.keys() ^ self.names.get(group, ()):
                raise ArgumentTypeError(f"A checkpoint needs {name!r} at every step or at none.")
            for name, values in {**arrays, "draw": np.arange(start, end)}.items() if arrays else ():
                array = self._array(group, name)
                if not np.can_cast(values.dtype, array.dtype):
                    raise ArgumentTypeError(
                        f"{name!r} was stored as {array.dtype}, but is now {values.dtype}. A "
                        "checkpoint needs one type at every step."
                    )
                chains = values.shape[: name != "draw"]
                array.resize((*chains, end, *values.shape[2:]))
                array[(*map(slice, chains), slice(start, end))] = values

    def publish(self, count: int, attributes: Mapping[str, Any]) -> None:
        """Show readers ``count`` draws, with these attributes on the first group."""
        files: dict[str, Any] = {".zgroup": {"zarr_format": 2}, ".zattrs": dict(attributes)}
        if self.names:
            first = "posterior" if "posterior" in self.names else "weighted"
            files[f"{first}/.zattrs"] = dict(attributes)
        for name, content in files.items():
            with replacing(self._root / name) as file:
                file.write(json.dumps(content).encode())
        # zarr.consolidate_metadata would warn of every file that is not Zarr's own.
        patterns = ("*/.zgroup", "*/.zattrs", "*/*/.zarray", "*/*/.zattrs") if self.names else ()
        for path in (path for pattern in patterns for path in self._root.glob(pattern)):
            files[path.relative_to(self._root).as_posix()] = json.loads(path.read_bytes())
        for group, names in self.names.items():  # a save that was killed leaves some arrays longer
            for name in [*names, "draw"]:
                files[f"{group}/{name}/.zarray"]["shape"][name != "draw"] = count
        with replacing(self._root / ".zmetadata") as file:
            file.write(json.dumps({"zarr_consolidated_format": 1, "metadata": files}).encode())

    def _each(self) -> Iterator[tuple[str, str, str]]:
        """Yield each array's group on disk, its group for a runner, and its name."""
        for group, names in self.names.items():
            for name in names:
                raw = group == "weighted" and name != "log_weight"
                yield group, "posterior" if raw else group, name

    def size(self, count: int) -> int:
        """Return the bytes of ``count`` draws."""
        arrays = [self._array(group, name) for group, _, name in self._each()]
        return count * sum(a.dtype.itemsize * a.shape[0] * math.prod(a.shape[2:]) for a in arrays)

    def missing(self, count: int) -> str | None:
        """Name a file that the first ``count`` draws need, but is lost or cut short."""
        for group, _, name in self._each():
            array = self._array(group, name)
            for i in range(-(-count // array.chunks[1])):
                key = array.metadata.encode_chunk_key((0, i, *[0] * (array.ndim - 2)))
                path, size = self._root / group / name / key, math.prod(array.chunks)
                whole = path.exists() and path.stat().st_size == size * array.dtype.itemsize
                if array.size and not whole:
                    return f"{group}/{name}/{key}"
        return None

    def read(self, draws: slice, only: str | None = None) -> Groups:
        """Return some of the draws, of all groups or ``only`` one."""
        groups: Groups = {"posterior": {}, "sample_stats": {}}
        for stored, group, name in self._each():
            if only in (None, group):
                groups.setdefault(group, {})[name] = self._array(stored, name)[:, draws]
        return groups

    def lazy(self, draws: slice) -> Groups:
        """Like :meth:`read`, but as xarray variables that load what is asked of them."""
        groups: Groups = {"posterior": {}, "sample_stats": {}}
        options: dict[str, Any] = {"engine": "zarr", "cache": False, "decode_cf": False}
        data = {
            group: xr.open_dataset(self._root, group=group, drop_variables="draw", **options)
            for group in self.names
        }
        for stored, group, name in self._each():
            groups.setdefault(group, {})[name] = data[stored].variables[name][:, draws]
        return groups


def _with_plain_labels(data: Any) -> Any:
    """Turn labels that Zarr cannot hold, such as categories or tuples, into text."""
    labels: dict[str, Array] = {
        name: [str(label) for label in data.indexes[name]]
        for name in data.dims
        if name in data.indexes and np.asarray(data.indexes[name]).dtype.kind == "O"
    }
    return data.drop_vars([c for c in data.coords if {*data[c].dims} & {*labels}]).assign_coords(
        labels
    )
