import pytest

from tests.support.command_line import spending


@pytest.fixture(name="frame")
def frame_in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = spending()
    frame.to_csv("data.csv", index=False)
    return frame
