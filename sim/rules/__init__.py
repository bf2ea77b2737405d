"""The built-in learning rules, one a file. Every class defined here is found by its name."""
