"""Scripts that measure the figures in docs/benchmarks, in one folder for each page.

Run one as ``python -m benchmarks.PAGE.NAME``. The modules at this level are what they share.
"""
