"""The same algorithms on SPAMS, SciPy, OpenCV and NumPy, written to be as fast as those allow.

A peer runs on one core, and `workers` spreads the samples. Products are float32, as ours are, and
the exact solvers get a Gram matrix: that of a working set, where a code uses few of many atoms.
Whatever depends on the gallery alone is prepared before the clock starts, on both sides. SPAMS and
OpenCV are an extra, and are imported when used.
"""
