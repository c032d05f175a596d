import random

import pytest

from tapatlas.core.stations.name_rules import NameIndex, pair_by_rules

TREES = ["Alder", "Birch", "Cedar", "Damson", "Elder", "Fir"]


def pair(table_names, layer_names):
    exact = {name: name for name in table_names if name in layer_names}
    return pair_by_rules(NameIndex(table_names), NameIndex(layer_names), exact)


@pytest.mark.parametrize(
    ("table_name", "layer_name", "rule"),
    [
        ("0101", "101", "leading zeros"),
        ("A01", "a1", "leading zeros"),
        ("5329.10", "5329.1", "leading zeros"),
        ("101.0", "0101", "leading zeros"),
        ("Republique", "République", "accents"),
        ("Norreport", "Nørreport", "accents"),
        ("St. John’s Wood", "St Johns Wood", "punctuation"),
        ("Whitefield - Kadugodi", "Whitefield (Kadugodi)", "punctuation"),
        ("W 4th Street", "West 4 St", "abbreviation"),
        ("Elephant and Castle", "Elephant & Castle", "abbreviation"),
        ("Turmstr.", "Turmstraße", "abbreviation"),
        ("11-Quay", "Quay", "numbering"),
        ("Quay", "Quay Underground Station", "prefix or suffix"),
        ("Estación Sol", "Sol", "prefix or suffix"),
        ("罗湖站", "罗湖", "prefix or suffix"),
        ("서울역", "서울역역", "prefix or suffix"),
        ("잠실(송파구청)", "잠실역", "brackets"),
        ("Quay (Bak)", "Quay (B)", "brackets"),
    ],
)
def test_pair_by_rules_matches_in_both_directions(table_name, layer_name, rule):
    assert pair([table_name], [layer_name]) == {table_name: (layer_name, rule)}
    assert pair([layer_name], [table_name]) == {layer_name: (table_name, rule)}


@pytest.mark.parametrize(
    ("table_name", "layer_name"),
    [
        ("Wood Lane", "Wood Green"),
        ("Wealdstone", "Wealdston"),
        ("Terminal 5", "Terminal 4"),
        ("14 St", "23 St"),
        ("14-Quay", "23-Quay"),
        ("Quay (North)", "Quay (South)"),
        ("Quay (N)", "Quay (NE)"),
        ("Quay (Line 1)", "Quay (Line 10)"),
        ("Quay East", "Quay"),
        ("1-23", "12-3"),
        ("1.05", "1.5"),
        ("-1", "1"),
        ("100", "1"),
        ("?", "-"),
        ("かき", "がき"),
        ("काम", "कीम"),
    ],
)
def test_pair_by_rules_rejects_different_stations(table_name, layer_name):
    assert pair([table_name], [layer_name]) == {}


@pytest.mark.parametrize(
    ("several", "single"),
    [
        (["Quay (East)", "Quay (West)"], "Quay"),
        (["007", "07"], "7"),
        (["Quay", "Quay Station"], "Quay"),
        (["1-Quay", "2-Quay"], "Quay"),
    ],
)
def test_pair_by_rules_requires_one_to_one(several, single):
    assert pair(several, [single]) == {}
    assert pair([single], several) == {}


@pytest.mark.parametrize(
    "template", ["Tramlink {}", "{} Halt", "{}정류장", "P{index} {}", "{} #{index}", "{} DLR"]
)
def test_pair_by_rules_removes_shared_parts(template):
    names = [template.format(tree, index=index) for index, tree in enumerate(TREES)]
    assert [pair(names, TREES)[name][0] for name in names] == TREES
    assert pair([*names[:3], "Oak", "Pine", "Yew"], TREES) == {}


def test_pair_by_rules_counts_rare_tag_as_rival():
    names = [*(f"{tree} NR" for tree in TREES[:4]), "Alder TfL", "Oak", "Pine"]
    assert sorted(pair(names, TREES)) == ["Birch NR", "Cedar NR", "Damson NR"]


def test_pair_by_rules_keeps_identifying_numbers():
    names = [f"Stop {number}" for number in range(1, 7)]
    assert pair(names, list("123456"))["Stop 4"] == ("4", "prefix or suffix")
    assert pair([f"A{number}" for number in range(6)], [f"B{number}" for number in range(6)]) == {}


def test_pair_by_rules_rejects_contradicting_suffixes():
    assert pair([f"{tree} North" for tree in TREES], [f"{tree} South" for tree in TREES]) == {}


@pytest.mark.parametrize("seed", range(5))
def test_pair_by_rules_never_pairs_different_stations(seed):
    generator = random.Random(seed)
    names = [
        f"{tree} {kind} {number}" for tree in TREES for kind in ("Road", "Park") for number in (1, 2, 12)
    ]
    templates = ["{} Station", "{} (Metro)", "{}.", "7-{}"]
    originals = {generator.choice(templates).format(name): name for name in generator.sample(names, 24)}
    layer_names = generator.sample(names, 24)
    matches = {name: match for name, (match, _) in pair(list(originals), layer_names).items()}
    assert matches == {name: original for name, original in originals.items() if original in layer_names}
