"""One row of a numeric episode that is still running, for the live monitor."""

from __future__ import annotations

import math
from typing import Any

from oat._data.readers.episodes.columns import has_usual
from oat._data.readers.episodes.grouping import episodes_in
from oat._data.readers.episodes.records import flattened, table_of_record
from oat._data.readers.jsontext import plain
from oat._data.series import Series
from oat._errors import OatError


def series_of_row(row: Any) -> tuple[Series, float]:
    """A row's channels, and its time or NaN. Its other fields are ignored."""
    fields = plain(row.to_dict() if hasattr(row, "to_dict") else row)
    if not isinstance(fields, dict) or not has_usual("observation", fields):
        raise OatError('the model is one of numeric episodes. Give a row, such as {"observation": [0.1, 0.2]}.')
    roles = "observation", "action", "time"
    columns = {name: [cell] for name, cell in flattened(fields) if any(has_usual(role, [name]) for role in roles)}
    table = table_of_record(columns, {})
    [found] = episodes_in(table, "")
    if isinstance(found.run, OatError):
        raise found.run
    assert found.run.series is not None
    return found.run.series, float(table.seconds(table.roles.time)[0]) if table.roles.time else math.nan
