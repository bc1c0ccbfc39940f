import pytest

from gpuboost.export.writer import export_model


@pytest.fixture
def export(tmp_path):
    def write(model, format):
        path = tmp_path / f"{format}.json"
        export_model(model._state.model, model._state.classes, path, format)
        return path

    return write
