"""Which tests a run leaves out. Each folder's conftest.py has this as a plugin."""

import os


def pytest_collection_modifyitems(config, items):
    """A test for root alone has no variation for anyone else, and must not count as skipped."""
    marks = ["skip"] * (os.geteuid() != 0) + ["only_full"] * (not config.getoption("full"))
    left_out = [item for item in items if any(map(item.get_closest_marker, marks))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
