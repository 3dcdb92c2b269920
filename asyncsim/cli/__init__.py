"""The command line. Importing it loads no numerical library, so that `--help` is quick."""
