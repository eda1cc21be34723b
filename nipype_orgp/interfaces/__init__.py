"""Nipype interfaces: files in, one step, files out. None returns a stale result from Nipype's cache."""

import os

import lazy_loader

# Nipype asks a server for its latest version on import and whenever an interface is made, unless this is
# set. It reads the variable each time, and worker processes inherit it.
os.environ.setdefault("NIPYPE_NO_ET", "1")

# Loaded on first use: Nipype's FreeSurfer package is slow to import, and most graphs do without it.

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
