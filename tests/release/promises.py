"""Compare two records of the public surface, as `freeze.surface` writes them, and name what would break a program."""

import ast
import re
from typing import NamedTuple

REQUIRED = "(required)"
_OPTION = re.compile(r"(oat(?: [a-z][\w-]*)*)((?: -\S+)+)(?: = ?(.*)| (\(required\)))?")


class Entry(NamedTuple):
    """A function, a class, an attribute or a command."""

    positional: list[str]
    defaults: dict[str, str | None]
    """For each parameter or flag, its default as text, or REQUIRED."""


def _python_entry(signature):
    parameters = ast.parse(f"def _{signature.replace('<factory>', 'factory') or '()'}: ...").body[0].args
    positional = [parameter.arg for parameter in parameters.posonlyargs + parameters.args]
    names = positional + [parameter.arg for parameter in parameters.kwonlyargs]
    values = [None] * (len(positional) - len(parameters.defaults)) + parameters.defaults + parameters.kw_defaults
    defaults = {name: ast.unparse(value) if value else REQUIRED for name, value in zip(names, values, strict=True)}
    if parameters.vararg:
        positional.append("*")
    return Entry(positional, defaults)


def _entries(lines):
    entries = {}
    for line in lines:
        if line.startswith("oat."):
            name, bracket, rest = line.partition("(")
            entries[name] = _python_entry(bracket + rest)
            for field in entries[name].defaults:
                entries.setdefault(f"{name}.{field}", Entry([], {}))
        elif option := _OPTION.fullmatch(line):
            command, flags, default, required = option.groups()
            defaults = entries.setdefault(command, Entry([], {})).defaults
            defaults.update(dict.fromkeys(flags.split(), required or default))
        else:
            command = " ".join(word for word in line.split() if word.islower())
            arguments = [word for word in line.split() if not word.islower()]
            entry = entries.setdefault(command, Entry([], {}))
            # An argument of a command has a place and no name. One that may be left out is in brackets.
            for place, argument in enumerate(arguments, 1):
                entry.defaults[f"argument {place}"] = None if argument.startswith("[") else REQUIRED
            entry.positional.extend(argument.strip("[]") for argument in arguments)
    return entries


def broken_promises(released, current):
    """Optional additions are allowed, and so is making something optional."""
    entries = _entries(current)
    for name, old in _entries(released).items():
        if (new := entries.get(name)) is None:
            yield f"{name} is gone"
            continue
        if new.positional[: len(old.positional)] != old.positional:
            yield f"{name} no longer takes {', '.join(old.positional)} in that order"
        for parameter, default in old.defaults.items():
            if parameter not in new.defaults:
                yield f"{name} has lost {parameter}"
            elif default not in (REQUIRED, new.defaults[parameter]):
                yield f"{name} has changed the default of {parameter} from {default} to {new.defaults[parameter]}"
        for parameter in new.defaults.keys() - old.defaults.keys():
            if new.defaults[parameter] == REQUIRED:
                yield f"{name} now requires {parameter}"
