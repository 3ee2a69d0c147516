"""Rendered faces, for use where no database is at hand. They depict nobody."""
