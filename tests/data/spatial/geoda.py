"""Writes geoda.csv, pygeoda's local Moran's I on Columbus: python geoda.py COLUMBUS_SHAPEFILE > geoda.csv

Its p-values are not stored: they differ from full enumeration by more than sampling error.
"""

import sys

import geopandas
import pygeoda

frame = geopandas.read_file(sys.argv[1])
weights = pygeoda.queen_weights(pygeoda.open(frame))
crime, house_values = frame["CRIME"].tolist(), frame["HOVAL"].tolist()
results = {
    "univariate": pygeoda.local_moran(weights, crime),
    "bivariate": pygeoda.local_bimoran(weights, crime, house_values),
}
print("name,values")
for name, result in results.items():
    print(f"columbus {name} i,{' '.join(f'{value:.8g}' for value in result.lisa_values())}")
