"""What the menu entries do: workflows, the sample project, map layers and the print layout."""
