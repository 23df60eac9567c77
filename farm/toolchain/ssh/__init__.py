"""Commands and files on another host, over SSH."""
