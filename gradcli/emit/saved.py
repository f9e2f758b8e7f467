"""The values that one sweep of a loop keeps from each round, for a later sweep to read."""

from collections import defaultdict

from gradcli.emit.schedule import Schedule, home_of
from gradcli.graph.loops import sees
from gradcli.graph.nodes import Node, Sweep


class Saved:
    def __init__(self, schedule: Schedule) -> None:
        self.by: dict[Sweep, dict[Node, None]] = defaultdict(dict)
        self.restored_in: dict[Sweep, dict[Sweep, None]] = defaultdict(dict)  # from which sweeps
        self.bounds: list[Node] = []  # the variables that later sweeps' ranges read
        for line, reads in schedule.reads_of.items():
            if line.sweep:
                self._note(reads, home_of(line))
        for sweep in filter(None, schedule.held):
            if sweep is not sweep.counter.sweep:
                reads = schedule.variables_read(sweep.counter, sweep.parent)
                self.bounds += reads
                self._note(reads, sweep.parent)
        self.nodes = {node for nodes in self.by.values() for node in nodes}

    def _note(self, reads: list[Node], home: Sweep | None) -> None:
        for node in reads:
            if node.sweep and home and len(node.sweep.chain) <= len(home.chain):
                reader = home.chain[len(node.sweep.chain) - 1]
                if not sees(home, node) and reader.counter is node.sweep.counter:
                    self.by[node.sweep][node] = None
                    self.restored_in[reader][node.sweep] = None
