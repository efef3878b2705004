"""What oat raises and warns with."""


class OatError(Exception):
    """A problem the user can mend. The message says where it is and what to change."""


class OatWarning(UserWarning):
    """The work went on, but the result promises less than was asked."""


class WrongKindError(OatError):
    """Text runs were given to a model of numeric episodes."""
