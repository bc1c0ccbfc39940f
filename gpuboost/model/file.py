"""The model file: an uncompressed zip of a JSON header and raw little-endian arrays.

It holds no pickle and no code. Since nothing is compressed, reading a file cannot take much more
memory than the file's own size.
"""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from ..kernels.files import write_atomically
from ..kernels.layout import RULE_WORDS
from .forest import Forest
from .model import Model
from .schema_file import describe_schema, read_schema
from .validation import check_forest, checked_cuts, require

FORMAT_VERSION = 1
HEADER = "gpuboost.json"
_TYPES = {
    "start": "<f8",
    "cuts": "<f8",
    "cut_counts": "<i8",
    "sizes": "<i8",
    "column": "<i4",
    "rule": "<i4",
    "value": "<f8",
    "gain": "<f8",
    "cover": "<f8",
    "sets": "<u4",
    "statistics": "<f8",
    "row_masks": "u1",
}

Path = str | os.PathLike[str]


class ModelFileError(ValueError):
    """The file is not a sound gpuboost model that this version can read."""


class Contents(NamedTuple):
    model: Model
    details: dict[str, Any]  # the estimator's own, as JSON
    row_masks: np.ndarray  # the packed samples that a seed alone does not give


def write_model(path: Path, contents: Contents) -> None:
    model = contents.model
    header = {
        "version": FORMAT_VERSION,
        "objective": model.objective,
        "width": model.forest.width,
        "n_parallel": model.n_parallel,
        "quantiles": model.quantiles,
        "correction": model.correction,
        "details": contents.details,
        "schema": describe_schema(model.schema, model.statistics),
    }
    arrays = {
        "start": model.start,
        "statistics": np.concatenate([np.empty(0), *model.statistics.tables]),
        "cuts": model.cuts.values,
        "cut_counts": model.cuts.counts,
        "row_masks": contents.row_masks,
        **{field.name: getattr(model.forest, field.name) for field in fields(Forest)},
    }
    with write_atomically(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal models make equal files.
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header))
        for name, kind in _TYPES.items():
            archive.writestr(zipfile.ZipInfo(name), arrays[name].astype(kind).tobytes())


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report whatever goes wrong while making sense of a file as damage to that file."""
    try:
        yield
    except ModelFileError:
        raise
    except Exception as error:
        raise ModelFileError(f"The model file {os.fspath(path)} is damaged: {error}.") from error


def _member(archive: zipfile.ZipFile, name: str, file_size: int) -> bytes:
    entry = archive.getinfo(name)
    require(entry.compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
    require(entry.file_size == entry.compress_size <= file_size, f"{name} has a wrong size")
    return archive.read(entry)


def read_model(path: Path) -> Contents:
    with open(path, "rb") as stream, blaming(path):
        opening = stream.read(30 + len(HEADER))  # a zip entry's name starts at byte 30
        if not (opening.startswith(b"PK") and opening.endswith(HEADER.encode())):
            raise ModelFileError(
                f"{os.fspath(path)} is not a gpuboost model file, or is truncated to its first "
                "bytes. Only files written by save_model can be loaded."
            )
        require(zipfile.is_zipfile(stream), "it is truncated")
        size = os.fstat(stream.fileno()).st_size
        with zipfile.ZipFile(stream) as archive:
            header = json.loads(_member(archive, HEADER, size))
            if header["version"] > FORMAT_VERSION:
                raise ModelFileError(
                    f"{os.fspath(path)} has format version {header['version']}, newer than the "
                    f"{FORMAT_VERSION} that this gpuboost reads. Upgrade gpuboost."
                )
            arrays: dict[str, np.ndarray] = {
                name: np.frombuffer(_member(archive, name, size), kind).copy()
                for name, kind in _TYPES.items()
            }
        cuts = checked_cuts(arrays["cuts"], arrays["cut_counts"])
        schema, statistics = read_schema(header["schema"], cuts, arrays["statistics"])
        arrays["sets"] = arrays["sets"].reshape(-1, RULE_WORDS)
        start, width = arrays["start"], int(header["width"])
        require(len(start) > 0 and width in (1, len(start)), "its leaves do not suit its outputs")
        arrays["value"] = arrays["value"].reshape(-1, width)
        forest = Forest(*(arrays[field.name] for field in fields(Forest)))
        quantiles, correction = tuple(map(float, header["quantiles"])), float(header["correction"])
        require(len(quantiles) in (0, len(start)), "its quantiles are miscounted")
        require(np.isfinite([*start, correction]).all(), "a starting score is not finite")
        rest = int(header["n_parallel"]), quantiles, correction
        model = Model(header["objective"], start, schema, statistics, forest, *rest)
        check_forest(forest, cuts, schema.few_levels, model.trees_per_round)
        return Contents(model, header["details"], arrays["row_masks"])
