"""Classify the stations of a simulated city, or of your files, and write a map, a project and a report."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import headless
from qgis.core import QgsLayoutExporter, QgsProcessingFeedback, QgsProject

PROJECT_FILE = "tapatlas.qgz"
MAP_FILE = "map.png"
MAP_DPI = 144  # gives an image 1920 pixels wide


class ConsoleFeedback(QgsProcessingFeedback):
    """Prints warnings and errors, and omits informational messages."""

    def pushWarning(self, text: str) -> None:
        print(f"Note: {text}")

    def reportError(self, text: str, fatal: bool = False) -> None:
        print(text, file=sys.stderr)


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 tools/dev.py demo", description=__doc__)
    parser.add_argument("--stations", type=Path, help="a layer with a feature for each station")
    parser.add_argument(
        "--counts", type=Path, help="entries and exits by station and hour: a file or directory"
    )
    parser.add_argument("--exits", type=Path, help="the exits, if they are in a second table")
    parser.add_argument("--station-field", help="the layer's field with the fare system's station names")
    parser.add_argument("--lines", type=Path, help="a file with the metro lines, to draw underneath")
    parser.add_argument("--title", default="Station types", help="the title of the map")
    parser.add_argument("--credit", default="", help="the sources, to print under the map")
    parser.add_argument("--output", type=Path, default=Path("demo"), help="the output directory (demo)")
    options = parser.parse_args(arguments)
    paths = [options.stations, options.counts, options.exits, options.lines]
    if any([*paths, options.station_field]) and not (options.stations and options.counts):
        parser.error("your own city needs both --stations and --counts")
    for path in filter(None, paths):
        if not path.exists():
            parser.error(f"{path} does not exist")
    return options


def write_simulated_inputs(options: argparse.Namespace, output_directory: Path) -> None:
    """Write the sample city's files, and point `options` at them."""
    from tapatlas.core.simulation import sample

    sample.write_counts_sample(output_directory)
    options.stations = output_directory / sample.STATIONS_FILE
    options.counts = output_directory / sample.MARCH_COUNTS_FILE
    options.lines = output_directory / sample.LINES_FILE
    options.credit = "Simulated data. None of it is real."
    options.title += " in a simulated city"


def run_demo(options: argparse.Namespace) -> None:
    from tapatlas.ui.actions import station_project
    from tapatlas.ui.actions.result_layout import create_result_layout

    output_directory = options.output.resolve()
    output_directory.mkdir(parents=True, exist_ok=True)
    if not options.stations:
        write_simulated_inputs(options, output_directory)
    paths = {"STATIONS": options.stations, "INPUT": options.counts, "EXITS_INPUT": options.exits}
    inputs = {name: str(path.resolve()) for name, path in paths.items() if path}
    inputs["STATION_FIELD"] = options.station_field
    station_project.run_station_types_workflow(inputs, output_directory, ConsoleFeedback())

    project = QgsProject.instance()
    lines_path = options.lines.resolve() if options.lines else None
    layer = station_project.populate_project(
        project, output_directory, options.title, lines_path, options.credit
    )
    image = QgsLayoutExporter(create_result_layout(project, layer)).renderPageToImage(0, dpi=MAP_DPI)
    if not image.save(str(output_directory / MAP_FILE)):
        raise OSError(f"Cannot write {output_directory / MAP_FILE}.")
    if not project.write(str(output_directory / PROJECT_FILE)):
        raise OSError(f"Cannot write {output_directory / PROJECT_FILE}.")

    for item in layer.renderer().legendSymbolItems():
        if item.ruleKey():  # the key for marker size has none
            print(f"  {item.label()}")
    file_names = [MAP_FILE, station_project.REPORT_FILE, PROJECT_FILE]
    file_names += [station_project.TYPES_FILE, station_project.PROFILES_FILE]
    print(f"In {output_directory}: {', '.join(file_names)}")


def main() -> str | None:
    """Return the error message for `sys.exit`, or None."""
    options = parse_arguments(sys.argv[1:])
    headless.start_qgis()
    from tapatlas.core.exceptions import InputError

    try:
        run_demo(options)
    except (InputError, OSError) as error:
        return str(error)
    finally:
        QgsProject.instance().clear()
    return None


if __name__ == "__main__":
    sys.exit(main())
