"""One function per job, files in and files out. The commands and the Nipype interfaces both call these.

Import a step from its own module: each loads only the libraries that its job needs.
"""
