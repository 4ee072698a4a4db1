"""Recognising the frames and series of any library that narwhals reads.

A caller may have wrapped them with another of narwhals' namespaces, which `isinstance` and the
stable namespace's own ``is_into_*`` do not recognise.
"""

from narwhals.stable.v2 import dependencies


def is_frame(data: object) -> bool:
    """Whether `data` is an eager frame, native or wrapped."""
    return dependencies.is_narwhals_dataframe(data) or dependencies.is_into_dataframe(data)


def is_series(data: object) -> bool:
    """Whether `data` is a series, native or wrapped."""
    return dependencies.is_narwhals_series(data) or dependencies.is_into_series(data)
