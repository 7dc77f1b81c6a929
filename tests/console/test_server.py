import asyncio
from contextlib import closing

import pytest
from django.core.exceptions import RequestAborted

from console.server.daphne import report_stray_error


@pytest.mark.parametrize(("error", "is_logged"), [(RequestAborted(), False), (ValueError("a bug"), True)])
def test_a_client_that_left_is_no_error_but_anything_else_is(caplog, error, is_logged):
    with closing(asyncio.new_event_loop()) as loop:
        loop.set_exception_handler(report_stray_error)
        loop.call_exception_handler({"message": "Task exception was never retrieved", "exception": error})

    assert ("never retrieved" in caplog.text) is is_logged
