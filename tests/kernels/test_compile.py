import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from oat_kernels import _compile


def test_a_cached_kernel_follows_a_change_to_a_helper_in_another_file(tmp_path):
    shutil.copy(_compile.__file__, tmp_path)
    Path(tmp_path, "outer.py").write_text(
        "from _compile import in_place\nfrom inner import g\n@in_place\ndef f(): return g()\n"
    )
    for answer in (1, 22):
        Path(tmp_path, "inner.py").write_text(f"from _compile import helper\n@helper\ndef g(): return {answer}\n")
        script = [sys.executable, "-c", "import outer; print(outer.f())"]
        assert subprocess.check_output(script, cwd=tmp_path, text=True) == f"{answer}\n"


def test_a_helper_is_compiled_once_whatever_constants_it_is_passed():
    @_compile.helper
    def doubled(values, at):
        return 2 * values[at]

    @_compile.inlined
    def total(values):
        return doubled(values, 1) + doubled(values, 2)

    assert total(np.arange(3.0)) == 6
    assert len(doubled.signatures) == 1
