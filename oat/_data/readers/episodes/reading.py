"""Reading a whole table as episodes. Each function gives None for a table that holds something else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from oat._data.readers.bytestream import joined
from oat._data.readers.episodes import lerobot
from oat._data.readers.episodes.columns import Columns, Roles, has_usual, header_of, roles_of
from oat._data.readers.options import ReadOptions
from oat._data.readers.sources import InputFile, is_delimited_name
from oat._data.readers.values import identifier
from oat._errors import OatError

if TYPE_CHECKING:
    from oat._data.readers.episodes.grouping import Episode
    from oat._data.readers.episodes.table import Table

_ROWS_A_CHUNK = 6_000


def in_text(
    file: InputFile, head: bytes, blocks: Iterable[bytes], options: ReadOptions
) -> Iterator[list[Episode]] | None:
    header = header_of(head, options.columns)
    names = header.names
    has_channels = len(names) > 1 and has_usual("observation", names)
    if not names or not (has_channels or options.wants_episodes or is_delimited_name(file.name)):
        return None
    roles = _roles(names, file, options)
    from oat._data.readers.episodes.delimited import table_of_text

    data = joined(blocks, options.limits)
    if data.count(b"\n") * 8 * len(roles.channels) > options.limits.file_bytes:
        raise options.limits.exceeded("file_mb", "the size of its numbers")
    table = table_of_text(data, header, roles, _fields(names, roles, options))
    return _batches([table], file)


def in_parquet(file: InputFile, source: Path | BinaryIO, options: ReadOptions) -> Iterator[list[Episode]] | None:
    import pyarrow
    import pyarrow.parquet

    from oat._data.readers.episodes.arrow import table_of_arrow

    data_set = lerobot.around(file.path) if file.path else None
    schema = None
    try:
        with pyarrow.parquet.ParquetFile(source) as read:
            schema = read.schema_arrow
            if not (names := _names_if_episodes(schema, options.wants_episodes or data_set is not None)):
                return None
            numeric = [name for name in names if data_set is None or data_set.holds_numbers(name)]
            roles = _roles(
                numeric, file, options, data_set.columns(numeric, options.columns or {}) if data_set else None
            )
            fields = _fields(names, roles, options)
            wanted = {*roles.numbers, *roles.others, *fields}
            if _values_in(read.metadata, wanted) * 8 > options.limits.file_bytes:
                raise options.limits.exceeded("file_mb", "the size of its numbers")
            columns = [name for name in names if name in wanted]
            table = table_of_arrow(read.read(columns, use_threads=False), roles, fields)
            if data_set:
                _describe(table, data_set, options)
    except (pyarrow.ArrowException, OSError) as error:
        if schema is None:
            return None
        raise OatError(f"its columns cannot be read ({str(error).strip()}). Write the file again.") from None
    return _batches([table], file)


def _describe(table: Table, data_set: lerobot.DataSet, options: ReadOptions) -> None:
    """Add the channels' names, and the outcomes and tasks that are kept apart from the frames."""
    table.labels = data_set.channel_labels()
    for name, by_episode in data_set.episode_fields().items():
        is_outcome = has_usual("success", [name]) and not (table.roles.success or options.outcome)
        is_wanted = is_outcome or name in (options.outcome, options.task_id)
        if is_wanted and table.roles.episode and name not in table.cells:
            table.cells[name] = [by_episode.get(identifier(episode)) for episode in table.cells[table.roles.episode]]
            table.roles = table.roles._replace(success=name) if is_outcome else table.roles


def in_hdf5(file: InputFile, source: Path | BinaryIO, options: ReadOptions) -> Iterator[list[Episode]]:
    from oat._data.readers.episodes import robomimic
    from oat._data.readers.episodes.table import Table

    episodes = robomimic.episodes(source, options.limits)
    return _batches((Table(_roles(list(cells), file, options), cells) for cells in episodes), file)


def in_frame(file: InputFile, frame: Any, options: ReadOptions) -> Iterator[list[Episode]] | None:
    """A pandas or Polars data frame, an Arrow table or a Hugging Face data set."""
    listed = getattr(frame, "column_names", None) or list(getattr(frame, "columns", ()))
    if isinstance(listed, dict) or not (options.wants_episodes or has_usual("observation", map(str, listed))):
        return None
    import pyarrow

    from oat._data.readers.episodes.arrow import table_of_arrow

    try:
        arrow = frame.with_format("arrow")[:] if hasattr(frame, "with_format") else pyarrow.table(frame)
    except (pyarrow.ArrowException, TypeError, ValueError):
        if not hasattr(frame, "itertuples") or not (options.wants_episodes or has_usual("episode", map(str, listed))):
            return None
        # A column that mixes numbers and text. As text, its cells are looked at one by one.
        arrow = pyarrow.table(frame.astype(dict.fromkeys(frame.select_dtypes(object), "string")))
    if not (names := _names_if_episodes(arrow.schema, options.wants_episodes)):
        return None
    roles = _roles(names, file, options)
    return _batches([table_of_arrow(arrow, roles, _fields(names, roles, options))], file)


def _names_if_episodes(schema: Any, is_wanted: bool) -> list[str]:
    """The columns other than images, or none for a table of text runs, which may well have an `observation` too."""
    from oat._data.readers.episodes.arrow import is_media, is_numeric

    names = [field.name for field in schema if not is_media(field.type)]
    numeric = [field.name for field in schema if is_numeric(field.type)]
    holds_records = any(field.type.num_fields and field.name not in numeric for field in schema if field.name in names)
    is_episodes = has_usual("observation", numeric) and (has_usual("episode", names) or not holds_records)
    return names if is_wanted or (is_episodes and "messages" not in names) else []


def _roles(names: Sequence[str], file: InputFile, options: ReadOptions, columns: Columns | None = None) -> Roles:
    """In a folder, a file with no column of ids is one episode. The column that --outcome names has no other role."""
    roles = roles_of(names, columns or options.columns or {})
    if roles.episode is None and not file.found:
        raise OatError("it has no column `episode` to tell its episodes apart. Add one, or use --column episode=NAME.")
    if options.outcome is None:
        return roles
    observation, action = ([name for name in part if name != options.outcome] for part in roles[-2:])
    return roles._replace(success=None, observation=observation, action=action)


def _fields(names: Sequence[str], roles: Roles, options: ReadOptions) -> list[str]:
    return [name for name in names if name in (options.outcome, options.task_id) and name not in roles.numbers]


def _values_in(metadata: Any, columns: set[str]) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    stored = (group.column(number) for group in groups for number in range(group.num_columns))
    return sum(part.num_values for part in stored if part.path_in_schema.partition(".list.")[0] in columns)


def _batches(tables: Iterable[Table], file: InputFile) -> Iterator[list[Episode]]:
    from oat._data.readers.episodes.grouping import episodes_in

    batch: list[Episode] = []
    rows, is_empty = 0, True
    for found in (found for table in tables for found in episodes_in(table, str(file.path or file.name))):
        batch.append(found)
        rows, is_empty = rows + (1 if isinstance(found.run, OatError) else len(found.run.steps)), False
        if rows >= _ROWS_A_CHUNK:
            yield batch
            batch, rows = [], 0
    if is_empty:
        raise OatError("the table has no rows. Check that the tool finished writing it.")
    if batch:
        yield batch
