import logging

from longdoc.progress import progress, show_notices


def on_screen(output):
    """The lines that a terminal shows, where a carriage return writes over the line's start."""
    for line in output.split("\n"):
        shown = ""
        for piece in line.split("\r"):
            shown = piece + shown[len(piece) :]
        yield shown.rstrip()


def test_a_notice_during_quick_work_leaves_no_bar_behind(capsys):
    show_notices()
    for _ in progress(range(1), "Predicting"):
        logging.getLogger("longdoc").warning("A notice.")
    assert list(on_screen(capsys.readouterr().err)) == ["A notice.", ""]


def test_quick_work_shows_nothing(capsys):
    assert list(progress(range(3), "Predicting")) == [0, 1, 2]
    assert capsys.readouterr().err == ""
