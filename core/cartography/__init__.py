"""Map design for the canvas, the reports and the print layout: frames, insets, marker sizes and labels."""
