"""Inspect's 50 checks, unchanged."""

import pytest
from inspect_ai.util import SandboxUserUnsupportedError
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

from sandsmith.integrations.inspect import SandsmithEnvironment

pytestmark = pytest.mark.anyio

NEED_ROOT = ("test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user")


@pytest.fixture(scope="module")
def box(isolated):
    with isolated.open_sandbox() as box:
        yield box


@pytest.fixture
def sandbox_env(box, request):
    if request.node.originalname in NEED_ROOT:
        reason = "it creates an account as root, and a sandbox has one unprivileged user"
        mark = pytest.mark.xfail(reason=reason, raises=SandboxUserUnsupportedError, strict=True)
        request.applymarker(mark)
    return SandsmithEnvironment(box)
