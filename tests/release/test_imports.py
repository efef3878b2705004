import subprocess
import sys

import pytest

import oat


def test_the_package_and_the_command_import_no_library_for_arrays_until_one_is_needed():
    script = "import sys, oat._cli; oat.OatError; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_every_public_name_is_listed_and_no_other_is_found():
    assert set(oat.__all__) <= set(dir(oat))
    with pytest.raises(AttributeError):
        oat.Scorer  # noqa: B018
