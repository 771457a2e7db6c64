"""Groups the tests by the costly fixtures that they share, and runs the shared control plane and broker.

Each server runs only while a group needs it, since an idle one still takes a few percent of a core.
"""

from collections import defaultdict
from contextlib import ExitStack

import pytest

from testbed.broker import Broker
from testbed.control_plane import ControlPlane
from testbed.programs import MissingProgramError

_SERVERS = {"shared_broker": Broker, "shared_control_plane": ControlPlane}
# On each test: those of `_SERVERS` that any test of its group uses.
_NEEDED = pytest.StashKey[set]()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep on one worker each file, and all the tests that need the same costly fixture."""
    by_file = {
        item.path: group
        for fixture, group in (("shared_broker", "broker"), ("demo_store", "demo"), ("demo_truth", "demo"))
        for item in items
        if fixture in item.fixturenames
    }
    groups = defaultdict(list)
    for item in items:
        of_file = by_file.get(item.path, f"{item.path.parent.name}-{item.path.stem}")
        groups["broker" if "shared_broker" in item.fixturenames else of_file].append(item)

    ranks = {}
    for name, group in groups.items():
        needed = {fixture for item in group for fixture in item.fixturenames if fixture in _SERVERS}
        for item in group:
            item.add_marker(pytest.mark.xdist_group(name))
            item.stash[_NEEDED] = needed
        # Groups that share a server run one after another, so that it starts once. The long groups go
        # first, so that the workers end together. One test on a server can take a minute.
        is_on_servers = any(item.get_closest_marker("servers") for item in group)
        ranks[name] = (*(server not in needed for server in _SERVERS), not is_on_servers, -len(group), name)
    items[:] = [item for name in sorted(groups, key=ranks.get) for item in groups[name]]


class _Servers:
    def __init__(self, folders):
        self._folders, self._running = folders, {}

    def get(self, name):
        if name not in self._running:
            stack = ExitStack()
            try:
                self._running[name] = stack.enter_context(_SERVERS[name](self._folders.mktemp(name))), stack
            except MissingProgramError as error:
                pytest.skip(str(error))
        return self._running[name][0]

    def stop_all_but(self, names):
        for name in self._running.keys() - names:
            self._running.pop(name)[1].close()


@pytest.fixture(scope="session")
def _servers(tmp_path_factory):
    servers = _Servers(tmp_path_factory)
    yield servers
    servers.stop_all_but(set())


@pytest.fixture(autouse=True)
def _stop_idle_servers(request, _servers):
    _servers.stop_all_but(request.node.stash[_NEEDED])


@pytest.fixture(scope="module")
def shared_control_plane(_servers):
    return _servers.get("shared_control_plane")


@pytest.fixture
def control_plane(shared_control_plane):
    """The control plane, emptied of pods, nodes and events after the test."""
    yield shared_control_plane
    shared_control_plane.clear()


@pytest.fixture(scope="module")
def shared_broker(_servers):
    return _servers.get("shared_broker")


@pytest.fixture
def broker(shared_broker):
    """The broker, running, whatever an earlier test did to it."""
    if not shared_broker.running:
        shared_broker.start()
    return shared_broker
