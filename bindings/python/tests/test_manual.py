"""The Python code of the README and of the manual."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BLOCKS = [
    pytest.param(code, id=f"{page}-{number}", marks=[pytest.mark.gpu] if "cupy" in code else [])
    for page in ["README.md", "docs/python.md"]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
]


@pytest.mark.parametrize("code", BLOCKS)
def test_the_block_gives_a_finite_answer(code):
    names = {}
    exec(code, names)
    assert 0 < abs(names["x"]).max() < 1e9
