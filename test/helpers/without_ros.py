"""A pytest plug-in for a Python without ROS. It skips each test or test module that tries to import ROS."""

import re
from importlib.util import find_spec

import pytest

# How an ImportError names ROS's packages, our built interfaces, or Playwright, whose tests all start the nodes.
_MISSING = re.compile(r"'(rclpy|cv_bridge|\w+_(msgs|srvs|interfaces)|(vividnet_ros\.)?(msg|srv|action)|playwright)'")
_HAS_ROS = find_spec("rclpy") is not None


def _skip_if_ros_was_missed(report, call, path):
    error = call and call.excinfo and call.excinfo.value
    # pytest reports a module's ImportError as the cause of an error of its own.
    error = error and (error.__cause__ or error)
    if not _HAS_ROS and isinstance(error, ImportError) and _MISSING.search(str(error)):
        report.outcome, report.longrepr = "skipped", (str(path), 1, "needs ROS")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return _skip_if_ros_was_missed(report, getattr(report, "call", None), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _skip_if_ros_was_missed((yield), call, item.path)
