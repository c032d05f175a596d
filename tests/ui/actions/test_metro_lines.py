import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.simulation import sample
from tapatlas.ui.actions.metro_lines import open_line_layer


def test_open_line_layer_rejects_file_without_lines(directory):
    with pytest.raises(InputError, match=r"simulated_stations\.geojson holds no lines"):
        open_line_layer(directory / sample.STATIONS_FILE)
