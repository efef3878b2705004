"""How spans nest, and whether the outermost has ended."""

from __future__ import annotations

from collections.abc import Iterator

from oat._data.readers.spans.span import Span

_LONGEST_ANCESTRY = 200


class SpanTree:
    def __init__(self, spans: list[Span]) -> None:
        self._spans = spans
        self._by_id = {(span.trace, span.id): span for span in spans if span.id}

    def ancestors(self, span: Span) -> Iterator[Span]:
        # Bounded, as parents may form a ring.
        above = span
        for _ in range(_LONGEST_ANCESTRY):
            parent = self._by_id.get((above.trace, above.parent or ""))
            if parent is None or parent is span:
                return
            yield (above := parent)

    def root(self, trace: str | None) -> Span | None:
        """The span above all of a trace's work, or None where it has not been exported.

        Its own parent may be missing, as that can belong to another service or be filtered out.
        """
        spans = [span for span in self._spans if span.trace == trace and span.id]
        roots = [span for span in spans if span.parent is None]
        if len(roots) == 1:
            return roots[0]
        acting = [span for span in spans if span.kind in ("model", "tool")]
        tops = dict.fromkeys([span, *self.ancestors(span)][-1] for span in acting or spans)
        # A remote parent alone makes no root: a service that a tool calls has one too.
        if roots or len(tops) != 1:
            return next((span for span in (*tops, *roots) if span.parent is None), None)
        (top,) = tops
        # A span around a lone call may be only the first node of a graph.
        return top if top.has_remote_parent or top.kind == "agent" or len(acting) != 1 else None

    def has_ended(self, trace: str | None) -> bool:
        """A span is exported when it ends, the root last. Tools that show open spans give them no end time."""
        root = self.root(trace)
        if root is None:
            return not any(span.parent for span in self._spans if span.trace == trace)
        return bool(root.end) or not any(span.end for span in self._spans if span.parent == root.id)

    def has_output(self, span: Span) -> bool:
        return bool(span.outputs) or any(above.kind == "model" and above.outputs for above in self.ancestors(span))

    def without_wrappers(self) -> list[Span]:
        """The model and tool spans, each once though two instrumentations may have wrapped it."""
        twice: set[Span] = set()
        for span in self._spans:
            if span.kind == "model" and span.outputs:
                for above in self.ancestors(span):
                    if above.kind in ("tool", "agent"):
                        break
                    if above.kind == "model":
                        twice.add(above)
            elif span.kind == "tool":
                outer = next((above for above in self.ancestors(span) if above.kind != "other"), None)
                if outer and outer.kind == "tool" and outer.name == span.name:
                    twice.add(span if outer.returned is not None else outer)
        return [span for span in self._spans if span.kind in ("model", "tool") and span not in twice]
