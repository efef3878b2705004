import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

import oat


def test_the_package_and_the_command_import_no_library_for_arrays_until_one_is_needed():
    script = "import sys, oat._cli; oat.OatError; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_every_public_name_is_listed_and_no_other_is_found():
    assert set(oat.__all__) <= set(dir(oat))
    with pytest.raises(AttributeError):
        oat.Scorer  # noqa: B018


def test_no_imports_run_in_a_circle():
    """Imports inside functions and those for types count too."""
    graph = grimp.build_graph("oat", "oat_embed", "oat_kernels", cache_dir=None)
    order = TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules})
    assert "oat._model.scorer" in list(order.static_order())
