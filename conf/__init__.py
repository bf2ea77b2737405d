"""Hydra's config groups, and the typed schema that every composed config is checked against."""
