"""Measure deskbell against its targets. Exits with 1 if one is missed."""

import argparse
import asyncio
import gc
import importlib
import inspect
import os
import pkgutil
import sys
from pathlib import Path

from . import cases
from .workload import VARIANTS


async def measure(names, options):
    all_met = True
    for name in names:
        case = importlib.import_module(f"{cases.__name__}.{name}")
        print(f"\n{name}: {case.__doc__}", flush=True)
        wanted = {name: getattr(options, name) for name in inspect.signature(case.run).parameters}
        async for comparison in case.run(**wanted):
            print(f"\n{comparison}", flush=True)
            all_met &= comparison.met
    return all_met


def main():
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"all by default: {', '.join(known)}")
    parser.add_argument("--repeats", type=int, default=5, help="samples of a slow measurement (default: 5)")
    parser.add_argument("--only", choices=["deskbell"], help="skip the peers, and the ratios that need them")
    parser.add_argument("--variant", dest="variants", action="append", choices=VARIANTS, help="all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the load and the rests, to try a case out")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw delay against crowd size as SVG")
    options = parser.parse_args()
    options.variants = options.variants or list(VARIANTS)
    if unknown := sorted(set(options.cases) - set(known)):
        parser.error(f"no case named {', '.join(unknown)}; choose from {', '.join(known)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not options.scale > 0:
        parser.error("--scale must be above 0")
    if options.plot and not ("capacity" in (options.cases or known) and options.plot.parent.is_dir()):
        parser.error("--plot needs the case capacity, and a file in a folder that exists")
    if options.scale != 1:
        print(f"At a scale of {options.scale}, the verdicts say nothing about the targets.")
    gc.set_threshold(100_000)  # frequent collections would count as the server's delay
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the start")
    return 0 if asyncio.run(measure(options.cases or known, options)) else 1


if __name__ == "__main__":
    sys.exit(main())
