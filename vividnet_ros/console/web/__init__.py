"""The web console: a single page, and the HTTP server that connects it to the nodes.

Start with `server`, which checks each request with `access_control` and passes the page's calls to `api`. `api` gets
live frames from `frame_feed` and remembered ones from `history` and `forks`, and `page_data` converts scenes to JSON.
The page itself is in `page/`, and starts at `main.js`.
"""
