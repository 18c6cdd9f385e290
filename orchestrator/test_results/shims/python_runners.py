"""Records the results of pytest and unittest, and gets the shims past tox."""

import json
import os
import re
import sys
from contextlib import suppress

HERE = os.path.dirname(__file__)
IN_TEST = "AGENTGUARD_IN_TEST"


class Run:
    def __init__(self, runner):
        self.entries = []
        self.outer = os.environ.get(IN_TEST, "")
        name = f"{runner}.{os.urandom(8).hex()}{'.nested' if self.outer else ''}"
        self.record = os.path.join(HERE, "runs", name)
        os.environ[IN_TEST] = "1"
        with suppress(Exception):
            open(self.record, "w").close()

    def end(self, complete=True):
        os.environ[IN_TEST] = self.outer
        if complete:
            with suppress(Exception), open(self.record, "w") as file:
                file.write(json.dumps(self.entries))


class Plugin:
    run = None

    def pytest_sessionstart(self, session):
        config = session.config
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        listing = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
        if not any(getattr(config.option, name, False) for name in listing):
            self.run = Run("pytest")

    def pytest_collectreport(self, report):
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report):
        counts = report.failed or report.skipped or (report.passed and report.when == "call")
        # A subtest that passes leaves the verdict to its test.
        if self.run and counts and not (report.passed and hasattr(report, "context")):
            file, mark, rest = report.nodeid.partition("::")
            self.run.entries.append([os.path.join(self.root, file), mark + rest, report.outcome])

    def pytest_sessionfinish(self, exitstatus):
        if self.run:  # 2 is an interruption, which an error in collecting causes too.
            failed = any(entry[2] == "failed" for entry in self.run.entries)
            self.run.end(exitstatus != 3 and (exitstatus != 2 or failed))


def patch_pytest(module):
    prepare = module._prepareconfig
    # Before xdist starts its workers, which must count as nested.
    module.hookimpl(tryfirst=True)(Plugin.pytest_sessionstart)
    flag, options = os.environ.get("AGENTGUARD_JUNIT"), os.environ.get("PYTEST_ADDOPTS")
    if flag and options:
        os.environ["PYTEST_ADDOPTS"] = options.replace(flag, "").strip()

    def prepare_with_plugin(*arguments, **options):
        try:
            config = prepare(*arguments, **options)
        except module.ConftestImportFailure as error:
            run = Run("pytest")
            run.entries.append([str(error.path), "", "failed"])
            run.end()
            raise
        with suppress(Exception):
            config.pluginmanager.register(Plugin(), "agentguard")
        return config

    module._prepareconfig = prepare_with_plugin


def patch_unittest(module):
    run_suite = module.TextTestRunner.run

    def run_and_record(self, test, *arguments, **options):
        run, names, result = Run("unittest"), None, None
        with suppress(Exception):
            names = {each.id(): unittest_name(each) for each in tests_in(test)}
            make_result = self._makeResult
            self._makeResult = lambda: noting_passes(make_result(), names, run.entries)
        try:
            result = run_suite(self, test, *arguments, **options)
            return result
        finally:
            vars(self).pop("_makeResult", None)
            try:
                run.entries += other_outcomes(result, names)
                run.end(bool(run.entries) or not vars(result)["testsRun"])
            except Exception:
                run.end(False)

    module.TextTestRunner.run = run_and_record


def tests_in(suite):
    if not hasattr(suite, "__iter__"):
        return [suite]
    return [test for part in suite for test in tests_in(part)]


def unittest_name(test):
    owner = type(test).__module__
    if owner == "unittest.loader":  # It stands for a module that was skipped or did not load.
        dotted = test._testMethodName
        files = (os.path.join(each, *dotted.split(".")) + ".py" for each in sys.path)
        file = next(filter(os.path.isfile, files), None)
        return [os.path.abspath(file), ""] if file else ["", dotted]
    file = getattr(sys.modules.get(owner), "__file__", None)
    if not file or not test.id().startswith(owner + "."):
        return ["", test.id()]
    return [os.path.abspath(file), test.id()[len(owner) :].replace(".", "::", 2)]


def noting_passes(result, names, entries):
    def note(method):
        def noted(test, *more):
            with suppress(Exception):
                entries.append([*(names.get(test.id()) or unittest_name(test)), "passed"])
            return method(test, *more)

        return noted

    # A subtest that failed is among the failures too, which win.
    for name in ("addSuccess", "addSubTest"):
        if hasattr(result, name):
            setattr(result, name, note(getattr(result, name)))
    return result


def other_outcomes(result, names):
    failed = result.failures + result.errors + result.unexpectedSuccesses
    for outcome, found in (
        ("failed", failed),
        ("skipped", result.skipped + result.expectedFailures),
    ):
        for each in found:
            test = each[0] if isinstance(each, tuple) else each
            test = test.test_case if type(test).__name__ == "_SubTest" else test
            # As in "setUpClass (module.Class)", which stands for all tests there.
            fixture = re.fullmatch(r"(?:setUp|tearDown)\w+ \((.+)\)", test.id())
            keys = [key for key in names if key.startswith(fixture[1] + ".")] if fixture else []
            for key in keys or [test.id()]:
                yield [*(names.get(key) or unittest_name(test)), outcome]


def patch_tox(module):
    """tox starts its commands without the variables that it was not told to pass."""
    import subprocess

    start = subprocess.Popen.__init__

    def start_with_shims(self, *arguments, **options):
        env = options.get("env")
        if env and "AGENTGUARD_TEST_SHIMS" not in env:
            path = ":".join(filter(None, (HERE, env.get("PYTHONPATH"))))
            ours = {"AGENTGUARD_TEST_SHIMS": HERE, IN_TEST: os.environ.get(IN_TEST, "")}
            options["env"] = {**env, **ours, "PYTHONPATH": path}
        start(self, *arguments, **options)

    subprocess.Popen.__init__ = start_with_shims
