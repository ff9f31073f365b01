"""How long each part of the search for a lower bound goes on."""

from __future__ import annotations

from typing import NamedTuple

_SHORT_FORMULA = 100


class Effort(NamedTuple):
    #: The choice of lines: its rounds, the lines in a round, and the points on each.
    rounds: int
    lines: int
    probes: int
    #: The best lines, which are then searched for witnesses.
    finalists: int
    #: The survey of one line: the most cells, and the most times that one is cut.
    cells: int
    cuts: int
    #: The first grid: the most points, in all and for each piece.
    points: int
    points_a_piece: int
    #: The share of the witnesses that may be lost to a coarse grid.
    loss: float
    #: The bound from volume: the most variables, the anchors tried, the sizes of sub-box tried
    #: at each, and the tiles of one.
    variables: int
    anchors: int
    shrinks: int
    tiles: int
    #: The choice of rectangles: those in a round, the rounds, and whether loops are sought.
    patches: int
    patch_rounds: int
    loops: bool
    #: A saddle: the cells along each side when it is sought, and the tiles when it is proved.
    saddle_cells: int
    saddle_cuts: int
    #: The tiles along each side of a rectangle whose hills and hollows are all counted.
    terrain_cuts: int
    #: Scattered points: the most that are kept, the candidates, and the most pairs that are tried.
    scattered: int
    candidates: int
    pairs: int

    def for_size(self, nodes: int) -> Effort:
        """Look at fewer points of a long formula, where each costs more."""
        share = min(1.0, _SHORT_FORMULA / nodes)

        def fewer(count: int, least: int) -> int:
            return min(count, max(int(count * share), least))

        return self._replace(
            lines=fewer(self.lines, 16),
            finalists=fewer(self.finalists, 1),
            cells=fewer(self.cells, 300),
            points=fewer(self.points, 10_000),
            anchors=fewer(self.anchors, 1),
            tiles=fewer(self.tiles, 1),
            patches=fewer(self.patches, 8),
            saddle_cuts=max(int(self.saddle_cuts * share**0.5), 2),
            terrain_cuts=max(int(self.terrain_cuts * share**0.5), 2),
            scattered=int(self.scattered * share**0.5),
            pairs=fewer(self.pairs, 1),
        )


EFFORTS = {
    "quick": Effort(
        *(5, 96, 17, 1, 1500, 7, 20_000, 200, 0.05, 12, 3, 2, 16),
        *(32, 1, False, 6, 6, 24, 65, 192, 6000),
    ),
    "normal": Effort(
        *(30, 200, 65, 3, 30_000, 14, 600_000, 2000, 0.01, 48, 24, 6, 256),
        *(100, 10, True, 16, 32, 128, 520, 8192, 1_500_000),
    ),
    "high": Effort(
        *(120, 300, 129, 6, 100_000, 30, 2_000_000, 10_000, 0.003, 96, 64, 12, 2048),
        *(200, 40, True, 24, 96, 384, 2100, 32_768, 25_000_000),
    ),
}
