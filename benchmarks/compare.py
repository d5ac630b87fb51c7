"""Compare aiocl with every OpenCL implementation that is installed, in one run.

    python benchmarks/compare.py [--vendors DIR ...] [--chart docs/images/kernels.svg]

Peers are the `.icd` files in the given folders, in OCL_ICD_VENDORS and in /etc/OpenCL/vendors, and
Oclgrind if it is on the PATH. They need PyOpenCL; the chart needs Matplotlib. Implementations take
turns for several rounds, and each figure is the best seen. aiocl runs both as it usually does, with
native code in its cache, and as the interpreter alone.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).parent
SUITES = {
    "The twelve kernels": "workloads.py",
    "Other shapes": "more_workloads.py",
    "The hardest shapes": "hard_workloads.py",
    "Optional features": "feature_workloads.py",
}
ALONE = "interpreter"
LATENCIES = ("first_result_ms", "round_trip_us", "chain_us")
IDENTIFY = (
    "import pyopencl as cl; p = cl.get_platforms()[0]; print(p.get_devices()[0].driver_version)"
)

Times = dict[str, dict[str, float]]
"""By row, then by implementation."""


@dataclass
class Implementation:
    name: str
    api: str = "pyopencl"
    prefix: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    is_slow: bool = False

    def python(self, *arguments: str | Path) -> str:
        # NumPy's BLAS threads spin after computing a reference, and would take the cores.
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **self.environment}
        command = [*self.prefix, sys.executable, *arguments]
        return subprocess.check_output(command, env=environment, text=True)

    def rows(self, script: str, *arguments: str | Path) -> list[dict[str, float]]:
        output = self.python(HERE / script, self.api, *arguments)
        rows = [json.loads(line) for line in output.splitlines()]
        if wrong := [row for row in rows if not row["correct"]]:
            sys.exit(f"{self.name} gave wrong results: {wrong}")
        return rows


def find_peers(folders: list[Path], scratch: Path) -> list[Implementation]:
    peers: dict[str, Implementation] = {}
    for icd in (icd for folder in folders for icd in sorted(folder.glob("*.icd"))):
        if icd.stem not in peers and icd.stem not in ("aiocl", "oclgrind"):
            (scratch / icd.stem).mkdir()
            shutil.copy(icd, scratch / icd.stem)
            environment = {"OCL_ICD_VENDORS": str(scratch / icd.stem)}
            peers[icd.stem] = Implementation(icd.stem, environment=environment)
    if shutil.which("oclgrind"):
        peers["oclgrind"] = Implementation("oclgrind", prefix=["oclgrind"], is_slow=True)
    for name, peer in list(peers.items()):
        try:
            print(f"{name}: {peer.python('-c', IDENTIFY).strip()}")
        except subprocess.CalledProcessError:
            print(f"{name}: left out, since it has no working device")
            del peers[name]
    return list(peers.values())


def keep_best(times: Times, row: str, name: str, value: float) -> None:
    by_name = times.setdefault(row, {})
    by_name[name] = min(value, by_name.get(name, value))


def time_kernels(implementations: list[Implementation], workloads: str, rounds: int) -> Times:
    """Milliseconds. A slow peer runs once on less work, and its time is scaled up."""
    times: Times = {}
    work: dict[str, float] = {}
    implementations[0].rows("run.py", "--workloads", HERE / workloads, "--seconds", "1.5")
    for turn in range(rounds):
        for each in implementations:
            if each.is_slow and turn:
                continue
            less = ("--scale", "256", "--runs", "1") if each.is_slow else ("--seconds", "0.15")
            for row in each.rows("run.py", "--workloads", HERE / workloads, *less):
                kernel = str(row["kernel"])
                share = row["work"] / work.setdefault(kernel, row["work"])
                keep_best(times, kernel, each.name, row["seconds"] * 1e3 / share)
    return times


def time_latencies(implementations: list[Implementation], rounds: int) -> Times:
    times: Times = {}
    for _ in range(rounds):
        for each in implementations:
            for row in [] if each.is_slow else each.rows("latency.py"):
                for key in LATENCIES:
                    keep_best(times, key, each.name, row[key])
    return times


def ratios_to(peer: str, times: Times, ours: str = "aiocl") -> dict[str, float]:
    return {row: by[ours] / by[peer] for row, by in times.items() if peer in by and ours in by}


def print_table(title: str, times: Times, with_mean: bool) -> None:
    """A peer that lacks what a kernel needs gets empty cells."""
    names = list(dict.fromkeys(name for by_name in times.values() for name in by_name))
    ratios = {peer: ratios_to(peer, times) for peer in names[1:] if peer != ALONE}
    ratios = {f"aiocl / {peer}": by_row for peer, by_row in ratios.items()}
    if ALONE in names[:-1]:
        first = names[names.index(ALONE) + 1]
        ratios[f"{ALONE} / {first}"] = ratios_to(first, times, ALONE)
    header = [title, *names, *ratios]
    rows = [header, ["---"] * len(header)]
    for row, by_name in times.items():
        values = [f"{by_name[name]:,.1f}" if name in by_name else "" for name in names]
        values += [f"{by_row[row]:.2g}" if row in by_row else "" for by_row in ratios.values()]
        rows.append([f"`{row}`", *values])
    if with_mean:
        means = [f"**{geometric_mean(by_row.values()):.2g}**" for by_row in ratios.values()]
        rows.append(["**Geometric mean**", *[""] * len(names), *means])
    print("", *(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)


def draw_chart(suites: dict[str, Times], peers: list[str], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, len(suites), figsize=(12, 4.5), layout="constrained")
    for panel, (title, times) in zip(panels, suites.items(), strict=True):
        for peer, marker in zip(peers, "osD^v", strict=False):
            # The first peer's order becomes that of the axis.
            kernels, ratios = zip(
                *sorted(ratios_to(peer, times).items(), key=lambda pair: -pair[1]), strict=True
            )
            panel.plot(ratios, kernels, marker, label=f"against {peer}")
        panel.axvline(1, color="grey")
        panel.set(title=title, xlabel="aiocl's time / the peer's (left is faster)")
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vendors", nargs="+", type=Path, default=[], metavar="DIR")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, metavar="FILE")
    options = parser.parse_args()
    usual = filter(None, (os.environ.get("OCL_ICD_VENDORS"), "/etc/OpenCL/vendors"))
    with tempfile.TemporaryDirectory() as scratch:
        peers = find_peers([*options.vendors, *map(Path, usual)], Path(scratch))
        ours = Implementation("aiocl", "aiocl", environment={"AIOCL_CACHE_DIR": f"{scratch}/cache"})
        alone = Implementation(ALONE, "aiocl", environment={"AIOCL_NATIVE": "0"})
        suites = {}
        for title, workloads in SUITES.items():
            suites[title] = time_kernels([ours, alone, *peers], workloads, options.rounds)
            print_table(f"{title}, ms", suites[title], with_mean=True)
        print_table("Host side", time_latencies([ours, *peers], options.rounds), with_mean=False)
    if options.chart:
        draw_chart(suites, [peer.name for peer in peers if not peer.is_slow], options.chart)


if __name__ == "__main__":
    main()
