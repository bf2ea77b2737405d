"""From a request to results: plan everything, then compute what is missing, then publish."""

import json
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from gamesweep.conf.schema import EVERYWHERE, USES, Settings
from gamesweep.config.compose import Tree, assign, compose, leaves, resolve, top_key, typed
from gamesweep.config.grid import first_values
from gamesweep.config.request import Request
from gamesweep.config.scenario import make_game, make_rules
from gamesweep.files.laboratory import read_laboratory
from gamesweep.files.log import Log
from gamesweep.manifest import MANIFEST, Manifest, Section, checksum
from gamesweep.pipelines.calibration import CalibrationPlan
from gamesweep.pipelines.check import check_contract
from gamesweep.pipelines.luig_paper import luig_studies
from gamesweep.pipelines.plan import Plan, estimate
from gamesweep.pipelines.round_robin import RoundRobinPlan
from gamesweep.pipelines.study import StudyPlan
from gamesweep.pipelines.sweep import SweepPlan
from gamesweep.publish import publish
from gamesweep.results import Results
from gamesweep.session import Session
from gamesweep.sim.errors import GamesweepError
from gamesweep.sim.game import Game
from gamesweep.sim.parameters import fields
from gamesweep.sweeps.folder import Folder, without_credentials
from gamesweep.sweeps.job import engine_fingerprint

log = logging.getLogger("gamesweep")
LIBRARIES = ("gamesweep", "hydra-core", "llvmlite", "numpy", "pandas", "pyarrow", "ray", "scipy")


class FailedCellsError(GamesweepError):
    """Some cells failed. The others are published, and `results` holds them."""

    def __init__(self, results: Results) -> None:
        self.results, failures = results, results.frames()["failures"]
        lines = [f"{len(failures):,} cells failed; failures.csv lists them, and the others are kept:"]
        for cause, cells in failures.groupby("cause"):
            rows = cells.drop(columns=["cause", "source"], errors="ignore").head(5).to_dict("records")
            named = "; ".join(" ".join(f"{key}={value}" for key, value in row.items()) for row in rows if row)
            lines.append(f"  {named or 'the only cell'}{'; ...' * (len(cells) > 5)}: {cause}")
        super().__init__("\n".join(lines))


def _plans(request: Request, settings: Settings, name: str) -> list[Plan]:
    catalogue = request.catalogue
    for file in settings.models:
        catalogue.load(file, "models")
    if request.axes and "grid" not in USES.get(settings.kind, ()):
        raise GamesweepError(f"{next(iter(request.axes))}: only a sweep or a round robin takes several values of a key")
    match settings.kind:
        case "sweep":
            return [SweepPlan(request, settings, name)]
        case "round_robin":
            return [RoundRobinPlan.of(request, settings, name)]
        case "calibrate" | "study":
            laboratory = read_laboratory(Log.read(settings.data), make_game(catalogue, settings))
            return [(StudyPlan if settings.kind == "study" else CalibrationPlan)(catalogue, settings, name, laboratory)]
        case "luig_paper":
            return list(luig_studies(catalogue, settings))
        case "collection":
            return _collection(request, settings)
    raise GamesweepError(f"an experiment of kind {settings.kind} computes nothing, so it has no plan")


def _included(request: Request, settings: Settings, depth: int = 0) -> Iterator[tuple[str, Settings]]:
    if not settings.include or depth > 5:
        raise GamesweepError("include must list experiments, and none may include itself")
    for experiment in settings.include:
        own = typed(compose(request, {"experiment": experiment}))
        yield from _included(request, own, depth + 1) if own.kind == "collection" else [(experiment, own)]


def _takes(request: Request, part: Settings, key: str) -> bool:
    """Whether an override means anything to one part of a collection."""
    if key.startswith("game."):
        return key.split(".")[1] in fields(request.catalogue.find(Game, part.game["name"], "game"))
    return top_key(key) in (EVERYWHERE | USES[part.kind]) - {"title", "kind", "game"}


def _collection(request: Request, settings: Settings) -> list[Plan]:
    included = list(_included(request, settings))
    if len(parts := {Path(experiment).stem: (experiment, own) for experiment, own in included}) < len(included):
        raise GamesweepError("include: two experiments have the same file name; rename one")
    for key in request.values.keys() - {"experiment", "include", "title", "kind"}:
        if not any(_takes(request, own, key) for _, own in parts.values()):
            raise GamesweepError(f"{key} has no effect in any part of this experiment")
    plans = []
    for name, (experiment, own) in parts.items():
        values = {key: value for key, value in request.values.items() if _takes(request, own, key)}
        part = replace(request, values=values | {"experiment": experiment})
        plans += _plans(part, typed(compose(part, part.values)), name)
    return plans


class Run:
    """A checked request. Nothing is written until `execute`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.tree = compose(request, request.values | first_values(request.axes))
        self.settings = typed(self.tree)
        self.name = Path(str(request.values.get("experiment") or "sweep")).stem

    def config(self) -> Tree:
        """Resolved, but for what comes from the environment or may hold a password."""
        secret = {key: text for key, text in leaves(self.tree) if "oc.env" in str(text)}
        config = assign(resolve(self.tree), secret)
        if self.settings.out and "out" not in secret:
            config["out"] = without_credentials(self.settings.out)
        return json.loads(
            json.dumps(config | ({"multirun": self.request.axes} if self.request.axes else {}), default=repr)
        )

    def plans(self) -> list[Plan]:
        return _plans(self.request, self.settings, self.name)

    def estimate(self) -> dict[str, float]:
        return estimate([load for plan in self.plans() for load in plan.loads()])

    def check(self) -> list[str]:
        game = make_game(self.request.catalogue, self.settings)
        return list(check_contract(game, make_rules(self.request.catalogue, self.settings, game)[0]))

    def default_out(self) -> str:
        """The same command finds its folder again, and a different one gets its own."""
        incidental = ("workers", "backend", "report", "dry_run")
        config = {key: value for key, value in self.config().items() if key not in incidental}
        return f"results/{self.name}-{checksum(json.dumps(config, sort_keys=True).encode())[:8]}"

    def folder(self) -> Folder:
        out = self.settings.out or self.default_out()
        if (
            "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
            and "://" not in out
            and not Path(out).expanduser().is_absolute()
        ):
            raise GamesweepError("out must be an absolute path or a URI in a Ray job, whose own folder is deleted")
        return Folder(out)

    def execute(self, owner: object = None) -> Results:
        settings, folder = self.settings, self.folder()
        if settings.dry_run:
            raise GamesweepError("dry_run is for the command; in Python, call gamesweep.estimate")
        if settings.kind == "report":
            results = open_folder(folder)
            with folder.locked():
                publish(results, report=True)
            return results
        plans = self.plans()
        with folder.locked():
            if folder.exists(MANIFEST):
                Manifest.read(folder)  # a later format, or another program's folder, is refused now
            else:
                folder.write(MANIFEST, Manifest().encode())
            with closing(Session(settings, folder)) as session:
                sections = [section for plan in plans for section in plan.run(session)]
            results = Results(folder, self._manifest(sections), session.shelf, owner)
            inputs = [Path(file).expanduser().resolve() for file in (settings.agents, settings.data.path) if file]
            publish(results, settings.report, inputs)
        if "failures.csv" in results.manifest.outputs:
            raise FailedCellsError(results)
        return results

    def _manifest(self, sections: list[Section]) -> Manifest:
        libraries = {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}
        title, now = sections[0].title, datetime.now(UTC).isoformat(timespec="seconds")
        title = self.settings.title or (f"Study of {self.settings.game['name']}" if len(sections) > 1 else title)
        return Manifest(title, self.config(), self.settings.seed, now, engine_fingerprint(), libraries, sections)


def open_folder(folder: Folder, run: str | None = None) -> Results:
    manifest = Manifest.read(folder, f"history/{run}/{MANIFEST}" if run else MANIFEST)
    if not manifest.sections:
        raise GamesweepError(f"out: the run in {folder.shown} has not finished; run its command again")
    return Results(folder, manifest)
