"""Random suites under random plugins: every report agrees with a simple model of the gate."""

from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.plugin.outcomes import CONFTESTS, RETRY_PLUGINS, causes_of_an_update, write

pytestmark = pytest.mark.usefixtures("fresh_retry_plugins")
INSTALLED = [each.values[0] for each in RETRY_PLUGINS if not each.marks[0].args[0]]
WORK = {
    "record": "record(tops)",
    "slow": "slow(tops)",
    "wrong": "record(tops); wrong(tops)",
    "caught": "record(tops); in_a_thread(wrong, tops)",
}
ENDINGS = ["pass", "pytest.skip()", "pytest.xfail()", "tops.measure(int, cold_l2=True, name='l2')"]
STYLES = {
    "function": "def test_{0}(tops): {1}",
    "xfail": "@pytest.mark.xfail\ndef test_{0}(tops): {1}",
    "unittest": "class Test{0}(Case):\n def test_{0}(self): tops = self.tops; {1}",
    "fixture": "@pytest.fixture\ndef model_{0}(tops): {1}\ndef test_{0}(model_{0}): pass",
}


class RandomTest(NamedTuple):
    style: str
    work: str
    ending: str


TESTS = st.builds(
    RandomTest,
    st.sampled_from(sorted(STYLES)),
    st.just("record") | st.sampled_from(sorted(WORK)),
    st.sampled_from(ENDINGS),
)


@settings(
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(
    tests=st.lists(TESTS, min_size=1, max_size=3),
    plugin=st.sampled_from([(), *INSTALLED]),
    conftest=st.sampled_from(["", *(CONFTESTS[name] for name in CONFTESTS if name != "exit")]),
)
def test_a_run_is_red_exactly_if_some_work_was_slow_or_wrong(project, tests, plugin, conftest):
    sources = [
        STYLES[test.style].format(number, f"{WORK[test.work]}; {test.ending}")
        for number, test in enumerate(tests)
    ]
    write(project, "\n".join(["pytestmark = floor", *sources]))
    project.write("conftest.py", f"import pytest\n{conftest}")
    (project.path / "tops.json").unlink(missing_ok=True)

    causes = causes_of_an_update(project, *plugin)
    good = {f"test_{number}" for number, test in enumerate(tests) if test.work == "record"}
    assert bool(causes) == (len(good) < len(tests))
    assert {name.rpartition("::")[2] for name in project.stored()} == {"test_healthy", *good}
