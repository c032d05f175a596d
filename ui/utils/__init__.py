"""Background tasks, result layer detection and QGIS version differences."""
