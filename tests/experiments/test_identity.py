import subprocess
import sys
import types

import pytest

from asyncsim.experiments.identity import content_id

CODE = """
import dataclasses, functools, logging, threading
import numpy as np
import asyncsim as sim
import helpers

TABLE = np.array([1, 2])
WORDS = {"a", "b", "c"}
LOCK = threading.Lock()

@functools.lru_cache
def cut(level=3):
    return level / 10 if level else cut(1)

class Base(sim.Protocol):
    factor = 4
    @property
    def scale(self):
        return 5
    @staticmethod
    def offset():
        return 6

@dataclasses.dataclass(frozen=True)
class Mine(Base):
    option: int = 7
    def speak(self, players):
        with LOCK:
            return [x < cut() + TABLE[0] + helpers.lift() + 8 for x in players.x if "a" in WORDS]

def unused():
    return 9
"""


def identity(monkeypatch, code=CODE, helper="def lift(): return 0", name="mine"):
    for module_name, text in (("helpers", helper), (name, code)):
        module = types.ModuleType(module_name)
        module.__file__ = f"/somewhere/{module_name}.py"
        monkeypatch.setitem(sys.modules, module_name, module)
        exec(compile(text, module.__file__, "exec"), vars(module))
    return content_id(module.Mine())


@pytest.mark.parametrize("old", ["2]", "=3", "= 4", "n 5", "n 6", "= 7", "+ 8"])
def test_any_reachable_edit_changes_it(monkeypatch, old):
    edited = CODE.replace(old, old.replace(old.strip("]")[-1], "11"))
    assert edited != CODE
    assert identity(monkeypatch, edited) != identity(monkeypatch)


def test_an_edit_in_a_helper_module_changes_it(monkeypatch):
    assert identity(monkeypatch, helper="def lift(): return 1") != identity(monkeypatch)


def test_comments_unused_code_and_the_files_name_do_not(monkeypatch):
    edited = "# new\n\n" + CODE.replace("return 9", "return 10")
    assert identity(monkeypatch, edited, name="other") == identity(monkeypatch)


def test_it_is_the_same_in_another_process(monkeypatch, workplace):
    (workplace / "helpers.py").write_text("def lift(): return 0")
    ending = "from asyncsim.experiments.identity import content_id\nprint(content_id(Mine()))"
    (workplace / "script.py").write_text(CODE + ending)
    printed = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert printed.strip() == identity(monkeypatch)


def test_a_module_imported_inside_a_function_counts(workplace, monkeypatch):
    def loss():
        import imported_late

        return imported_late.SIZE

    monkeypatch.syspath_prepend(workplace)
    found = set()
    for size in (1, 2):
        (workplace / "imported_late.py").write_text(f"SIZE = {size}")
        monkeypatch.delitem(sys.path_importer_cache, str(workplace), raising=False)
        found.add(content_id(loss))
    assert len(found) == 2
