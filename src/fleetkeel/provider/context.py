"""What a configured provider gives its resources."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING

from fleetkeel.core.clock import Clock
from fleetkeel.core.model import marks
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.values import UNKNOWN, Unknown, Values
from fleetkeel.provider import configuration
from fleetkeel.provider.run import Run

if TYPE_CHECKING:
    from fleetkeel.aws.client.region import Region
    from fleetkeel.aws.client.session import Session
    from fleetkeel.core.model.group import Group
    from fleetkeel.engine.observe import Identity


def is_teardown() -> bool:
    return os.environ.get("FLEETKEEL_TEARDOWN") == "1"


class Context:
    def __init__(self, config: Values, clock: Clock) -> None:
        self.clock = clock
        self.defaults = configuration.defaults(config)
        self.run = Run()
        self._config = config
        self._terraform = os.getppid()
        self._unknown = configuration.unknown_settings(config)
        self._lock = threading.RLock()
        self._session: Session | None = None

    @property
    def session(self) -> Session:
        if self._unknown:
            detail = (
                f"The provider's {', '.join(self._unknown)} will not be known until apply, so AWS "
                "cannot be read. Apply what it depends on first, with -target."
            )
            raise Refusal(Problem("Provider settings not known yet", detail))
        with self._lock:
            if self._session is None:
                from fleetkeel.aws.client.session import Session

                # Terraform runs a process for each provider block, so these reach no other.
                os.environ.update(configuration.environment(self._config))
                self._session = Session(configuration.connection(self._config), self.clock)
            return self._session

    @property
    def can_connect(self) -> bool:
        return not self._unknown

    @property
    def is_terraform_running(self) -> bool:
        """A provider outlives a `kill -9` of its parent by a moment."""
        return os.getppid() == self._terraform

    @property
    def may_read_for_a_new_group(self) -> bool:
        """That read is also how a plan that only creates finds bad credentials in time."""
        return not self._config["skip_credentials_validation"]

    @property
    def default_region(self) -> str | Unknown:
        return self.session.default_region if self.can_connect else UNKNOWN

    def aws(self, region: str) -> Region:
        return self.session.region(region)

    def unfinished_creates(self, region: str) -> list[Group]:
        """Listed once, before this process has created any group of its own."""
        with self._lock:
            if region not in self.run.unfinished:
                self.run.unfinished[region] = self.aws(region).groups.marked(marks.STARTING)
            return self.run.unfinished[region]

    def confirm_gone(self, region: str, identity: Identity) -> None:
        from fleetkeel.engine import observe

        if not self._config["skip_requesting_account_id"]:
            observe.check_account(self.aws(region), identity)

    def check_region(self, name: str, region: str) -> None:
        """For a resource that does not name its own."""
        if self.default_region != region:
            detail = (
                f"{name} is in {region}, but the provider's region is {self.default_region}. Set "
                f'AWS_REGION or the provider\'s region to "{region}", or give the resource a '
                "region argument."
            )
            raise Refusal(Problem("Wrong AWS region", detail))
