"""Loaded by every Python that a check starts. It waits for a test runner to be imported."""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
WAITING = {
    "_pytest.config": "patch_pytest",
    "unittest.runner": "patch_unittest",
    "tox": "patch_tox",
}


def patch(module):
    try:
        path = os.path.join(HERE, "python_runners.py")
        shim = type(sys)("agentguard_python_runners")
        shim.__file__ = path
        with open(path, "rb") as file:
            exec(compile(file.read(), path, "exec"), vars(shim))
        getattr(shim, WAITING[module.__name__])(module)
    except Exception:
        pass


class Finder:
    def find_spec(self, name, path=None, target=None):
        if name not in WAITING:
            return None
        later = [each for each in sys.meta_path if each is not self and hasattr(each, "find_spec")]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
        loader = spec.loader if spec else None
        if loader and type(loader).__name__ == "SourceFileLoader":
            execute = loader.exec_module

            def execute_and_patch(module):
                del loader.exec_module
                execute(module)
                patch(module)

            loader.exec_module = execute_and_patch
        return spec


sys.path[:] = [each for each in sys.path if os.path.abspath(each) != HERE]
if sys.version_info >= (3, 6) and os.path.abspath(os.getenv("AGENTGUARD_TEST_SHIMS", "")) == HERE:
    sys.meta_path.insert(0, Finder())

# This file hides the user's own, or the system's.
ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", ours)
