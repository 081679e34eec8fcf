# First, because it needs the environment's libstdc++, and a wheel imported earlier would load the system's.
import sqlite3  # noqa: F401
