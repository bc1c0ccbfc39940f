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
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..kernels.files import write_atomically
from ..kernels.layout import RULE_WORDS
from .forest import Forest
from .model import Model
from .schema import OF_COLUMN, OF_HALF
from .schema_file import SCHEMA_SHAPE, describe_schema, read_schema
from .shapes import ANYTHING, COUNT, DEEPEST, REAL, STRING, check_shape, is_shallow
from .validation import Damage, check_forest, checked_cuts, require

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
_HEADER_SHAPE = {
    "objective": STRING,
    "width": COUNT,
    "n_parallel": COUNT,
    "quantiles": [REAL],
    "correction": REAL,
    "details": ANYTHING,
    "schema": SCHEMA_SHAPE,
}
_EXPORTS = {
    ".json": "format 'xgboost'",
    ".ubj": "format 'xgboost' and a name that ends in .json",
    ".onnx": "format 'onnx'",
}
_TOO_DEEP = f"its header is nested more than {DEEPEST} deep"

Path = str | os.PathLike[str]


class ModelFileError(ValueError):
    """The file is not a sound gpuboost model that this version can read."""


class Contents(NamedTuple):
    model: Model
    details: dict[str, Any]  # the estimator's own, as JSON
    row_masks: np.ndarray  # the packed samples that a seed alone does not give


def check_model_name(path: Path) -> None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _EXPORTS:
        raise ValueError(
            f"{os.fspath(path)} would hold gpuboost's own format, which is not {suffix}. End the "
            f"name in .gpb; for another library, use `export` with {_EXPORTS[suffix]}."
        )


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
    if not is_shallow(header):
        raise ValueError(f"The model cannot be saved, since {_TOO_DEEP}. Flatten its metadata_.")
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
    except (ModelFileError, MemoryError):
        raise
    except Exception as error:
        raise ModelFileError(f"The model file {os.fspath(path)} is damaged: {error}.") from error


@contextmanager
def _opened(stream: BinaryIO) -> Iterator[zipfile.ZipFile]:
    """A wrong byte makes `zipfile` speak of passwords and versions, or say nothing at all."""
    try:
        with zipfile.ZipFile(stream) as archive:
            yield archive
    except (zipfile.BadZipFile, EOFError, RuntimeError, UnicodeError, OSError) as error:
        raise Damage(
            f"it cannot be read as a zip ({str(error) or 'a member ends early'})"
        ) from error


def _member(archive: zipfile.ZipFile, name: str, file_size: int) -> bytes:
    require(name in archive.namelist(), f"its member {name} is missing")
    entry = archive.getinfo(name)
    require(entry.compress_type == zipfile.ZIP_STORED, f"{name} is compressed")
    require(entry.file_size == entry.compress_size <= file_size, f"{name} has a wrong size")
    return archive.read(entry)


def _read_array(content: bytes, name: str) -> np.ndarray:
    kind = np.dtype(_TYPES[name])
    require(len(content) % kind.itemsize == 0, f"{name} is not an array of {kind}")
    return np.frombuffer(content, kind).copy()


def _read_header(content: bytes, path: Path) -> dict[str, Any]:
    try:
        header = json.loads(content)
    except RecursionError:
        raise Damage(_TOO_DEEP) from None
    except ValueError as error:
        raise Damage(f"its header is not JSON ({error})") from None
    require(is_shallow(header), _TOO_DEEP)
    check_shape(header, {"version": COUNT}, "header")
    if header["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{os.fspath(path)} has format version {header['version']}, newer than the "
            f"{FORMAT_VERSION} that this gpuboost reads. Upgrade gpuboost."
        )
    check_shape(header, _HEADER_SHAPE, "header")
    return header


def _assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    cuts = checked_cuts(arrays["cuts"], arrays["cut_counts"])
    schema, statistics = read_schema(header["schema"], cuts, arrays["statistics"])
    start, width = arrays["start"], header["width"]
    require(len(start) > 0 and width in (1, len(start)), "its leaves do not suit its outputs")
    for topic in statistics.outputs:
        is_known = topic < len(start) or OF_HALF <= topic < OF_COLUMN + schema.n_columns
        require(is_known, "a statistic is of no output")
    for name, row_size in ("sets", RULE_WORDS), ("value", width):
        require(len(arrays[name]) % row_size == 0, f"{name} ends in the middle of a node")
        arrays[name] = arrays[name].reshape(-1, row_size)
    forest = Forest(*(arrays[field.name] for field in fields(Forest)))
    quantiles, correction = tuple(map(float, header["quantiles"])), float(header["correction"])
    require(len(quantiles) in (0, len(start)), "its quantiles are miscounted")
    require(all(0 < each < 1 for each in quantiles), "a quantile is not between 0 and 1")
    require(np.isfinite([*start, correction]).all(), "a starting score is not finite")
    rest = header["n_parallel"], quantiles, correction
    model = Model(header["objective"], start, schema, statistics, forest, *rest)
    check_forest(forest, cuts, schema.few_levels, model.trees_per_round)
    return model


def read_model(path: Path) -> Contents:
    with open(os.path.expanduser(path), "rb") as stream, blaming(path):
        opening = stream.read(30 + len(HEADER))  # a zip entry's name starts at byte 30
        if not (opening.startswith(b"PK") and opening.endswith(HEADER.encode())):
            raise ModelFileError(
                f"{os.fspath(path)} is not a gpuboost model file, or is truncated to its first "
                "bytes. Only files written by save_model can be loaded."
            )
        require(zipfile.is_zipfile(stream), "it is truncated")
        size = os.fstat(stream.fileno()).st_size
        with _opened(stream) as archive:
            header = _read_header(_member(archive, HEADER, size), path)
            arrays = {name: _read_array(_member(archive, name, size), name) for name in _TYPES}
        return Contents(_assemble(header, arrays), header["details"], arrays["row_masks"])
