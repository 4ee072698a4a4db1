"""Audits, and the report that they give."""
