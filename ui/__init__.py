"""The menu, dialogs and dock."""
