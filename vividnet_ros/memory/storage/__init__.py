"""Stores observations in `memory.sqlite`.

Each new frame is one row of the tail (`tail_codec`). A run of such frames later becomes a block of compressed columns
(`block_codec`, `rounding`). Start with `schema`, which has the tables. `database` is the connection, `block_rows`
writes and loads the rows, and `reader` searches them. `retention` enforces the size budget, and `quarantine` sets
unreadable data aside. `read_only` opens a file that cannot be written.
"""
