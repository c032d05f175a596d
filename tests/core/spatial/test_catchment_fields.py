from tapatlas.core.spatial.catchment_fields import create_field_names


def test_create_field_names_are_unique_and_fit_a_shapefile():
    labels = ["Food and drink", "Food court stalls", "Total", "Residential", "Residents", "食堂と市場"]
    assert create_field_names(labels) == [
        "c_food",
        "c_food2",
        "c_total2",
        "c_resident",
        "c_residen2",
        "c_食堂",
    ]
