"""The gate, as the library offers it."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar, overload

import msgspec

from oat._apps.alarms import require_alarms
from oat._apps.judge.excerpt import raw_excerpt
from oat._apps.judge.options import GateOptions
from oat._apps.judge.results import Pick, Selection
from oat._apps.judge.selecting import Selector
from oat._data.masking import Masker
from oat._data.readers import Source, Tally, stream
from oat._data.readers.jsontext import plain
from oat._errors import OatError, OatWarning
from oat._model.scorer import Scorer

_Verdict = TypeVar("_Verdict")


class Gate:
    """Chooses the runs that are worth a judge's call, and cuts each to an excerpt, its `packet`.

    Threads may share one. `Model.gate` makes it, and describes its options.
    """

    def __init__(self, scorer: Scorer, options: GateOptions, masker: Masker) -> None:
        self._scorer, self._options, self._masker = scorer, options, masker
        if options.alpha is not None:
            require_alarms(scorer, options.alpha)

    def select(self, source: Source) -> Selection:
        """Choose from a batch: files, or runs in memory. A run that cannot be scored is passed on."""
        selector, tally = Selector(self._scorer, self._options, self._masker), Tally()
        picks = list(selector.picks(stream(source, tally=tally)))
        for text in filter(None, ["\n".join(tally.skip_report()), *selector.drift.warnings()]):
            warnings.warn(text, OatWarning, stacklevel=2)
        return Selection(picks, selector.summary())

    def check(self, run: Source) -> Pick | None:
        """Decide on one run, such as a list of messages. None means that it needs no judge."""
        options = self._options_for_one()
        items = list(islice(stream(run), 2))
        if len(items) > 1:
            raise OatError("check takes one run, and was given several. Use select for a batch.")
        if not items:
            raise OatError("check was given no run. Give a list of messages, or a dict with `messages`.")
        picks = list(Selector(self._scorer, options, self._masker).picks(items))
        if picks and picks[0].diagnosis is None:
            picks[0].packet = raw_excerpt(self._masker.text(_as_text(run)), options.packet_chars)
        return picks[0] if picks else None

    @overload
    def wrap(
        self, judge: Callable[..., Awaitable[_Verdict]], *, packet: bool = False
    ) -> Callable[..., Awaitable[_Verdict | None]]: ...

    @overload
    def wrap(self, judge: Callable[..., _Verdict], *, packet: bool = False) -> Callable[..., _Verdict | None]: ...

    def wrap(self, judge: Callable[..., Any], *, packet: bool = False) -> Callable[..., Any]:
        """Guard a function, sync or async, whose first argument is a run. It gives None for a run that is clean.

        With `packet=True` the function is handed the excerpt in place of the run.
        """
        self._options_for_one()

        def admitted(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any] | None:
            name = "" if args else next(iter(inspect.signature(judge).parameters), "")
            if not args and name not in kwargs:
                raise TypeError("a guarded judge takes the run as its first argument")
            pick = self.check(args[0] if args else kwargs[name])
            if pick and packet:
                args, kwargs = ((pick.packet, *args[1:]), kwargs) if args else (args, kwargs | {name: pick.packet})
            return functools.partial(judge, *args, **kwargs) if pick else None

        def guarded(*args: Any, **kwargs: Any) -> Any:
            call = admitted(args, kwargs)
            return call() if call else None

        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            import asyncio

            call = await asyncio.to_thread(admitted, args, kwargs)
            return await call() if call else None

        is_async = any(map(inspect.iscoroutinefunction, (judge, inspect.unwrap(judge), type(judge).__call__)))
        return functools.wraps(judge, updated=())(guarded_async if is_async else guarded)

    def _options_for_one(self) -> GateOptions:
        for name in ("budget", "limit", "per_pattern"):
            if getattr(self._options, name) is not None:
                raise OatError(f"{name} ranks a batch, so it cannot decide on one run. Give alpha, or use select.")
        require_alarms(self._scorer, self._options.flag_alpha)
        return replace(self._options, alpha=self._options.flag_alpha)


def _as_text(run: object) -> str:
    try:
        return msgspec.json.encode(plain(run)).decode()
    except OatError as error:
        return str(error)
