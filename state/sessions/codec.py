"""JSON back into dataclasses, checking each value, so that damage never passes for state."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from ..files import LATEST_MOMENT

Record = TypeVar("Record")


def decode(kind: type[Record], value: Any) -> Record:
    """Raises TypeError if `value` does not have the shape of `kind`."""
    return _decoder(kind)(value)


@functools.cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        return _dataclass_decoder(kind)
    if origin in (list, tuple):  # The only tuples in a record are `tuple[X, ...]`.
        item = _decoder(arguments[0])
        return lambda value: origin(map(item, _expect(value, list)))
    if origin is dict:
        item = _decoder(arguments[1])
        return lambda value: {key: item(each) for key, each in _expect(value, dict).items()}
    if origin in (types.UnionType, typing.Union):
        present = _decoder(arguments[0])  # The only unions in a record are `X | None`.
        return lambda value: None if value is None else present(value)
    if origin is typing.Literal:
        return lambda value: value if value in arguments else _reject(value)
    return _number if kind is float else lambda value: _expect(value, kind)


def _dataclass_decoder(kind: Any) -> Callable[[Any], Any]:
    fields = {field.name: field.type for field in dataclasses.fields(kind)}
    # Most values are still their field's default, and need no look.
    defaults = {
        field.name: [] if field.default_factory is list or field.default == () else field.default
        for field in dataclasses.fields(kind)
    }

    readers: dict[str, Callable[[Any], Any]] = {}  # Each is made when it is first needed.

    def read(value: Any) -> Any:
        stored, given = _expect(value, dict), {}
        for name, each in stored.items():
            if name in fields and each != defaults[name]:
                if name not in readers:
                    readers[name] = _decoder(fields[name])
                given[name] = readers[name](each)
        record = kind(**given)
        # A field that a later release added is no damage, and is written back as it was.
        for name in stored.keys() - fields.keys():
            if not hasattr(record, name):
                vars(record)[name] = stored[name]
        return record

    return read


def _number(value: Any) -> float:
    """JSON can spell infinity, and times that no clock can show."""
    return value if abs(_expect(value, (int, float))) < LATEST_MOMENT else _reject(value)


def _expect(value: Any, kind: Any) -> Any:
    return value if isinstance(value, kind) else _reject(value)


def _reject(value: Any) -> Any:
    raise TypeError(f"a value of type {type(value).__name__} is out of place")
