"""`init` in three steps: modules, then overrides, then the backend and providers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.overrides import placement, spec, sync
from fleetkeel.overrides.arguments import is_on, only
from fleetkeel.overrides.files import Changes, Transaction
from fleetkeel.overrides.formats import GUARD, LOCK, OVERRIDE_SUFFIX, SPEC, read_generated
from fleetkeel.overrides.modules import Module
from fleetkeel.overrides.references import FLEETKEEL_SOURCE
from fleetkeel.overrides.schemas import ProvidersMissing
from fleetkeel.overrides.terraform import Terraform


@dataclass(frozen=True)
class Initialiser:
    terraform: Terraform
    arguments: Sequence[str]
    """For `init`."""
    install_launcher: Callable[[], None]
    announce: Callable[[str], None]
    quiet: bool = False

    def run(self) -> tuple[sync.Plan | None, Transaction]:
        """There is no plan if the configuration has nothing to do with overrides."""
        with Transaction() as transaction:
            if not any((self.terraform.root / name).exists() for name in (SPEC, GUARD)):
                self._pass_through()
                return None, transaction
            spec.load(self.terraform.root)  # A slip in the spec should not cost a download.
            self.get_modules()
            return self.finish(transaction), transaction

    def get_modules(self) -> None:
        if not is_on(self._options, "get", default=True):
            return
        get = ["get", "-no-color", *only(self._options, ("var", "var-file", "test-directory"))]
        get += ["-update"] if is_on(self._options, "upgrade") else []
        self.announce("Installing modules...")
        with Transaction() as aside:
            while not self._loads(get):
                aside.apply(self._generated())
            # Back again, since they record who else uses a local module and what was adopted.
            aside.undo()

    def finish(self, transaction: Transaction) -> sync.Plan:
        """With the modules installed."""
        first = self._first_plan()
        transaction.apply({**first.changes, **first.cache})
        if first.needs_provider:
            self.install_launcher()
        transaction.remember(self.terraform.root / LOCK)
        self._init(first.needs_provider, *self.arguments, "-get=false")
        final = sync.plan(self.terraform)
        transaction.apply({**final.changes, **final.cache})
        final.warnings[:] = dict.fromkeys([*first.warnings, *final.warnings])
        return final

    @property
    def _options(self) -> list[str]:
        return [*self.terraform.implied_arguments("init"), *self.arguments]

    def _first_plan(self) -> sync.Plan:
        # Which providers to install depends on the overrides, and checking those needs providers.
        if not is_on(self._options, "upgrade"):
            with suppress(ProvidersMissing):
                return sync.plan(self.terraform)
        return sync.plan(self.terraform, provisional=True)

    def _loads(self, get: list[str]) -> bool:
        """An override of something that has gone stops Terraform from loading the module."""
        try:
            self.terraform.output(*get)
        except Refusal as refusal:
            if OVERRIDE_SUFFIX in str(refusal) and self._generated():
                return False
            raise
        return True

    def _generated(self) -> Changes:
        folders = sync.known_folders(self.terraform)
        paths = [path for folder in folders for path in placement.generated_files(folder)]
        return {path: None for path in paths if read_generated(path)}

    def _pass_through(self) -> None:
        required = Module(self.terraform.root, tofu=self.terraform.is_tofu).requirements
        needed = any(each.source == FLEETKEEL_SOURCE for each in required.values())
        if needed:
            self.install_launcher()
        self._init(needed, *self.arguments)

    def _init(self, needs_provider: bool, *arguments: str) -> None:
        try:
            (self.terraform.output if self.quiet else self.terraform.run)("init", *arguments)
        except Refusal as refusal:
            if (
                not needs_provider
                or (self.terraform.data_dir / "providers" / FLEETKEEL_SOURCE).exists()
            ):
                raise
            detail = (
                f"If {FLEETKEEL_SOURCE} was not found, your CLI configuration probably has a"
                " provider_installation block. List a filesystem_mirror in it and run"
                " `fleetkeel install --dir MIRROR`."
            )
            hint = Problem("Fleetkeel's provider is not installed", detail, warning=True)
            raise Refusal(*refusal.problems, hint) from refusal
