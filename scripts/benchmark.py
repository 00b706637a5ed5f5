#!/usr/bin/env python3
"""Time facedetect beside its peers, on the same inputs, in one run."""

import argparse
import importlib
import pkgutil
import sys

import benchmarks


def main() -> None:
    suites = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if not module.name.startswith("_")]
    chooser = argparse.ArgumentParser(description=__doc__)
    chooser.add_argument("suite", choices=suites, help="follow it with --help for its options")
    name = chooser.parse_args(sys.argv[1:2]).suite
    suite = importlib.import_module(f"benchmarks.{name}")
    parser = argparse.ArgumentParser(prog=f"{chooser.prog} {name}", description=suite.__doc__)
    suite.add_arguments(parser)
    suite.run(parser.parse_args(sys.argv[2:]))


if __name__ == "__main__":
    main()
