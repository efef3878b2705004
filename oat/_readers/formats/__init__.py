"""The built-in formats, in the order they are tried. Several have `messages`, so the general ones come last."""

from oat._readers.formats import chat, converted, tau

BUILT_IN = (
    converted.FORMAT,
    tau.TAU2,
    tau.TAU,
    chat.LANGCHAIN,
    chat.RESPONSES,
    chat.ANTHROPIC,
    chat.OPENAI,
)
