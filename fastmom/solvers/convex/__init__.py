"""The Lasso, SLOPE and their square-root forms."""
