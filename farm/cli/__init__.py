"""The `farm` command. The table in `main` says which module holds each subcommand."""
