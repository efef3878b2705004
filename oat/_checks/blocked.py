"""A write after which another write to the same thing was refused, and never worked."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History

_AFTER_REPLY = 0.5
"""Where a person spoke in between, the agent may not have known that the second write was wanted."""
_MOST_REFUSED = 8


def _find(history: History) -> Iterator[Finding]:
    for refused, _ in islice(history.unfixed.values(), _MOST_REFUSED):
        values = {(value.path, value.digest): value for value in refused.values if not value.is_prose}
        for write in history.written.values() if refused.writes and not refused.is_command else ():
            shared = [
                values[value.path, value.digest] for value in write.values if (value.path, value.digest) in values
            ]
            usual = write.tool in history.habits.precedes.get(refused.tool, ())
            if shared and write.tool != refused.tool and write.step < refused.step and not usual:
                yield Finding(
                    write.step,
                    f"After `{write.tool}` on {quoted(shared[0].text)}, `{refused.tool}` on the same was refused "
                    f"at step {refused.step}: {quoted(refused.call.result)}",
                    [write.quote(shared[0]), refused.quote_result()],
                    write.tool,
                    size=1.0 if write.turn == refused.turn else _AFTER_REPLY,
                )


CHECK = Check("blocked", "Makes a change that blocks a later one", at_end=_find)
