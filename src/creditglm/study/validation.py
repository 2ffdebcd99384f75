"""Turn pydantic's findings into one message that names the key, the cause and the cure."""

import re
import types
import typing
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from creditglm.errors import StudyError, suggestion

# pydantic names the form of a value that it tried.
_FORM_OF_A_KEY = re.compile(r"str|ReasonWording|Labels|AtLeast|(tuple|function-\w+)\[.*")


def validated[Document: BaseModel](schema: type[Document], content: object, place: str = "") -> Document:
    try:
        return schema.model_validate(content)
    except ValidationError as invalid:
        # A misspelt key is also a missing one, and the first says more.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise StudyError(f"{place}{': ' if place else ''}{_explained(schema, error)}") from None


def _explained(schema: type[BaseModel], error: ErrorDetails) -> str:
    path = [str(step) for step in error["loc"] if not _FORM_OF_A_KEY.fullmatch(str(step))]
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        return f'unknown key "{key}". {suggestion(path[-1], _keys_at(schema, path[:-1]))}'
    if error["type"] == "missing":
        return f'the key "{key}" is missing. Add it.'
    if error["type"] == "value_error":
        return f"{key}{': ' if key else ''}{error['ctx']['error']}"
    if error["type"] in ("model_type", "dict_type"):
        return f"{key or 'the file'} should hold keys with values, as in key: value."
    found = f", not {error['input']!r}" if isinstance(error["input"], str | int | float) else ""
    return f"{key} {error['msg'].removeprefix('Input ').replace('valid tuple', 'list')}{found}."


def _keys_at(annotation: Any, path: Sequence[str]) -> Iterator[str]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType, typing.Annotated):
        for argument in arguments:
            yield from _keys_at(argument, path)
    elif origin in (dict, tuple) and path:
        yield from _keys_at(arguments[origin is dict], path[1:])
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        if not path:
            yield from fields
        elif path[0] in fields:
            yield from _keys_at(fields[path[0]].annotation, path[1:])
