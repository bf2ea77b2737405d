"""The built-in games, one a file. Every class defined here is found by its name."""
