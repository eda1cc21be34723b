import io
import sys

import pytest

from nipype_orgp.progress import track


@pytest.mark.parametrize(
    ("is_terminal", "total", "shown"), [(True, 3, True), (True, 1, False), (False, 3, False)]
)
def test_only_a_terminal_gets_a_bar_and_only_for_several_items(
    monkeypatch, capsys, is_terminal, total, shown
):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", screen)
        assert list(track(iter(range(total)), "Reading", total)) == list(range(total))
    assert ("Reading" in screen.getvalue()) == shown
    assert capsys.readouterr().out == ""
