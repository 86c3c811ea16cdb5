"""The programs that run inside a sandbox.

They start once for each command, and under bubblewrap they run on the system's Python (3.9 or later). They therefore
import few modules, and no project module from outside this package.
"""
