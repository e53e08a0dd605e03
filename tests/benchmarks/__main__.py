"""Measure deskbell against its targets. Exits with 1 if one is missed."""

import argparse
import asyncio
import gc
import importlib
import os
import pkgutil
import sys

from . import cases


async def measure(names, repeats):
    all_met = True
    for name in names:
        case = importlib.import_module(f"{cases.__name__}.{name}")
        print(f"\n{name}: {case.__doc__}", flush=True)
        async for comparison in case.run(repeats):
            print(f"\n{comparison}", flush=True)
            all_met &= comparison.met
    return all_met


def main():
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"all by default: {', '.join(known)}")
    parser.add_argument("--repeats", type=int, default=5, help="samples of a slow measurement (default: 5)")
    options = parser.parse_args()
    if unknown := sorted(set(options.cases) - set(known)):
        parser.error(f"no case named {', '.join(unknown)}; choose from {', '.join(known)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    gc.set_threshold(100_000)  # frequent collections would count as the server's delay
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the start")
    return 0 if asyncio.run(measure(options.cases or known, options.repeats)) else 1


if __name__ == "__main__":
    sys.exit(main())
