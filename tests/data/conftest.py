import pytest

from evidence_fw.data.dataset import DataSettings, load_dataset


@pytest.fixture
def load(tmp_path):
    """Load a path, or text or bytes saved as a file. No rows are held out unless asked."""

    def load(source, name="table.csv", fold=None, **settings):
        if isinstance(source, str | bytes):
            (tmp_path / name).write_bytes(source.encode() if isinstance(source, str) else source)
            source = tmp_path / name
        defaults = {"target": "y", "test_fraction": 0}
        return load_dataset(DataSettings(path=str(source), **defaults | settings), fold)

    return load
