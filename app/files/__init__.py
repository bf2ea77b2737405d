"""Readers for users' files: laboratory logs and agents."""
