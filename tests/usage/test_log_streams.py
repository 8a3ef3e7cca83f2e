"""A usage log that is no file, as in a container."""

import json
import os
import socket
import subprocess
import sys

import pytest

from promptkit import ConfigError, Kit, UsageLog

APP = """
from promptkit import Kit, UsageLog
kit = Kit.load(observers=[UsageLog("/dev/stdout", include_query=True)])
kit.build("one")
kit.build("two")
"""


def queries(lines):
    return [json.loads(line)["query"] for line in lines]


def test_standard_output_may_be_a_pipe_or_a_socket():
    command = [sys.executable, "-c", APP]
    assert queries(subprocess.check_output(command).splitlines()) == ["one", "two"]
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            subprocess.run(command, stdout=theirs, check=True)
        assert queries(ours.makefile()) == ["one", "two"]


def test_a_named_pipe_needs_a_reader():
    os.mkfifo("pipe")
    with pytest.raises(ConfigError, match="cannot be written"):
        UsageLog("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        Kit.load(observers=[UsageLog("pipe", include_query=True)]).build("one")
        assert queries(reader) == ["one"]
