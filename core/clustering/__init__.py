"""General clustering methods, which know nothing about transit."""
