"""The five thin nodes, their messages, and the link that commands reach them through."""
