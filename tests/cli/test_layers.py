"""The lint step for the order of includes."""

import sys

import pytest
from support import ROOT, run


@pytest.mark.parametrize(
    ("file", "header", "status"),
    [
        ("oracles/a.cc", "core/graph/graph.h", 0),
        ("oracles/a.cc", "core/emit/script.h", 1),
        ("core/ops/view/a.cc", "core/backends/info.h", 1),
        ("core/new/a.cc", "core/base/text.h", 1),
    ],
)
def test_a_folder_includes_only_those_before_it(file, header, status, tmp_path):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{header}"\n')
    lint = ROOT / "scripts/check_includes.py"
    assert run(sys.executable, lint, file, cwd=tmp_path).returncode == status
