"""The dock that shows the selected stations against their types, and edits the types."""
