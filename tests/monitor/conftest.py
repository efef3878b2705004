"""The commands are run as in the tests of the judge."""

from tests.judge.conftest import fitted_with_a_mask, oat_here  # noqa: F401
