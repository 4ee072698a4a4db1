"""Migrations of what earlier releases stored. Each turns old plain data into today's."""
