import sys

from edge_runtime.cli.main import main

raise SystemExit(main(["export", *sys.argv[1:]]))
