"""A group's configuration, and the edits that people make to it."""

from dataclasses import dataclass, field, replace
from random import Random

from devtools.simulation.account import ATTACHMENT, HOOK, PROCESS, TAG, Account, Key
from fleetkeel.core.values import UNKNOWN

CLUSTER = "prod"
DISCOVERY = {f"k8s.io/cluster-autoscaler/{key}": "true" for key in ("enabled", CLUSTER)}
LARGEST_FLEET = 6
ROOMY_MAXIMUM = 8
AMPLE_MAXIMUM = 20
"""With room for a surge, whatever an autoscaler has added."""
# Other people choose from the same names, so that an entry can change hands.
TAGS = ("team", "cost", "owner")
HOOKS = {"boot": "LAUNCHING", "audit": "LAUNCHING", "drain": "TERMINATING"}
PROCESSES = ("AZRebalance", "ScheduledActions", "HealthCheck")
MAY_BE_UNKNOWN = ("desired_capacity", "min_size", "max_size", "version", "target_group_arns")

_COLLECTIONS = {
    TAG: ("tag",),
    HOOK: ("initial_lifecycle_hook",),
    PROCESS: ("suspended_processes",),
    ATTACHMENT: ("traffic_source",),
}
_POLICIES = {
    "shared": ([], ["desired_capacity", "min_size"]),
    "ignore_changes": (["desired_capacity"], ["tag:team"], ["suspended_processes"]),
    "exclusive": (["tag"], ["initial_lifecycle_hook"], ["target_group_arns"], ["traffic_source"]),
    "prevent_destroy": (True,),
    "on_hook_change": ("refresh", "replace"),
    "on_timeout": ("warn",),
    "max_scale_in_percent": (0, 30, 60),
    "wait_for_refresh": (True,),
}


@dataclass(frozen=True)
class Config:
    name: str
    is_prefix: bool = False
    min_size: int = 0
    max_size: int = ROOMY_MAXIMUM
    desired: int | None = None
    version: str = "1"
    grace: int = 0
    entries: dict[Key, object] = field(default_factory=dict)
    as_traffic_sources: bool = False
    refreshes: bool = False
    force_delete: bool = False
    policy: dict = field(default_factory=dict)
    policy_in_tags: bool = False
    ignored_by_terraform: tuple[str, ...] = ()
    weight: int | None = None
    warm_pool: str | None = None
    """"plain", or "reusing" if scale-in returns instances to it."""
    protects: bool = False
    wait: str = "40s"
    """For capacity. It is short, so that waits which cannot succeed end soon."""

    @property
    def shares_size(self) -> bool:
        return "desired_capacity" in self.policy.get("shared", ["desired_capacity"])

    @property
    def drains_edits(self) -> bool:
        """The seeds set drain_on only to leave out both refreshes and cuts."""
        return "drain" in self.policy and "drain_on" not in self.policy

    def ignores(self, name: str) -> bool:
        return name in (*self.policy.get("ignore_changes", ()), *self.ignored_by_terraform)

    def ignores_entry(self, key: Key) -> bool:
        return self.ignores(":".join(key)) or any(map(self.ignores, _COLLECTIONS[key[0]]))

    def owns_all_like(self, key: Key) -> bool:
        names = {*_COLLECTIONS[key[0]], *["target_group_arns"] * (":targetgroup/" in key[1])}
        return not names.isdisjoint(self.policy.get("exclusive", ()))

    def of(self, kind: str) -> dict:
        return {name: value for (each, name), value in self.entries.items() if each == kind}

    def arguments(self, account: Account) -> dict:
        tags, attached = self.of(TAG), list(self.of(ATTACHMENT))
        if self.policy_in_tags:
            tags |= {f"fleetkeel:{name}": _as_tag(value) for name, value in self.policy.items()}
        sources = [{"identifier": arn} for arn in attached]
        preferences = {"min_healthy_percentage": 50}
        if self.protects:
            preferences["scale_in_protected_instances"] = "Refresh"
        refresh = {"strategy": "Rolling", "preferences": [preferences]}
        return {
            "name_prefix" if self.is_prefix else "name": self.name,
            "min_size": self.min_size,
            "max_size": self.max_size,
            "desired_capacity": self.desired,
            **self._launch_arguments(account),
            "warm_pool": [_pool(self.warm_pool == "reusing")] if self.warm_pool else [],
            "protect_from_scale_in": self.protects,
            "vpc_zone_identifier": account.subnets,
            "health_check_grace_period": self.grace,
            "tag": [{"key": k, "value": v, "propagate_at_launch": False} for k, v in tags.items()],
            "initial_lifecycle_hook": [_hook(*each) for each in self.of(HOOK).items()],
            "suspended_processes": list(self.of(PROCESS)) or None,
            "target_group_arns": None if self.as_traffic_sources else attached or None,
            "traffic_source": sources if self.as_traffic_sources else [],
            "instance_refresh": [refresh] if self.refreshes else [],
            "force_delete": self.force_delete,
            "wait_for_capacity_timeout": self.wait,
            "timeouts": {"update": self.wait},
            "policy": [] if self.policy_in_tags else [self.policy],
        }

    def _launch_arguments(self, account: Account) -> dict:
        if not self.weight:
            return {"launch_template": [{"id": account.template, "version": self.version}]}
        specification = {"launch_template_id": account.template, "version": self.version}
        override = {"instance_type": "m5.large", "weighted_capacity": str(self.weight)}
        template = {"launch_template_specification": [specification], "override": [override]}
        return {"mixed_instances_policy": [{"launch_template": [template]}]}


def with_unknown(values: object, name: str) -> object:
    """As a plan sees arguments of which that one comes from a resource that is yet to change."""
    if isinstance(values, dict):
        return {k: UNKNOWN if k == name else with_unknown(v, name) for k, v in values.items()}
    return [with_unknown(each, name) for each in values] if isinstance(values, list) else values


def _pool(reuses: bool) -> dict:
    reuse = [{"reuse_on_scale_in": reuses}]
    return {"min_size": 1, "max_group_prepared_capacity": 1, "instance_reuse_policy": reuse}


def _as_tag(value: object) -> str:
    return " ".join(value) if isinstance(value, list) else str(value).lower()


def _hook(name: str, heartbeat: int) -> dict:
    return {
        "name": name,
        "lifecycle_transition": f"autoscaling:EC2_INSTANCE_{HOOKS[name]}",
        "default_result": "CONTINUE",
        "heartbeat_timeout": heartbeat,
    }


class Editor:
    """`roomy` keeps max_size above any fleet, as a shift needs."""

    def __init__(self, random: Random, account: Account, *, roomy: bool) -> None:
        self._random, self._account, self._roomy = random, account, roomy
        self.edits = {
            "edit desired_capacity": self._desired,
            "edit bounds": self._bounds,
            "edit tags": lambda config: self._entry(config, TAG, TAGS, ("a", "b")),
            "edit hooks": lambda config: self._entry(config, HOOK, list(HOOKS), (30, 60)),
            "edit suspensions": lambda config: self._entry(config, PROCESS, PROCESSES, (True,)),
            "edit attachments": self._attachments,
            "edit template": lambda c: replace(c, version=random.choice(account.versions)),
            "edit a setting": lambda config: replace(config, grace=1 - config.grace),
            "edit policy": self._policy,
            "edit ignore_changes": self._ignore_changes,
        }

    def first(self, name: str, **policy: object) -> Config:
        random = self._random
        config = Config(
            name,
            is_prefix="lineage" in policy or random.random() < 0.4,
            desired=random.randint(1, 3),
            entries={(TAG, key): value for key, value in DISCOVERY.items()},
            refreshes=random.random() < 0.4,
            force_delete=random.random() < 0.2,
            policy={"timeout": "4m", "min_ready_percent": random.choice((100, 100, 60)), **policy},
            policy_in_tags=random.random() < 0.3,
        )
        for edit in random.choices(list(self.edits.values()), k=random.randint(2, 8)):
            config = edit(config)
        return config

    def with_traits(self, *configs: Config) -> list[Config]:
        """For groups that take over from one another, so all are weighted or none is."""
        random = self._random
        if random.random() < 0.2:
            return [replace(each, weight=random.choice((2, 2, 3))) for each in configs]
        # AWS has no warm pools for weighted groups.
        pools = ({"warm_pool": "plain"}, {"warm_pool": "reusing"})
        traits = ({}, *pools, {"protects": True})
        return [replace(each, **random.choices(traits, (9, 1, 1, 2))[0]) for each in configs]

    def another_version(self, config: Config) -> Config:
        others = [each for each in self._account.versions if each != config.version]
        return replace(config, version=self._random.choice(others))

    def _desired(self, config: Config) -> Config:
        sizes = range(config.min_size, min(config.max_size, LARGEST_FLEET) + 1)
        return replace(config, desired=self._random.choice([*sizes, *sizes, None]))

    def _bounds(self, config: Config) -> Config:
        low = self._random.randint(0, 2)
        high = self._random.randint(LARGEST_FLEET if self._roomy else 2, ROOMY_MAXIMUM)
        desired = None if config.desired is None else max(low, min(high, config.desired))
        return replace(config, min_size=low, max_size=high, desired=desired)

    def _entry(self, config: Config, kind: str, names, values) -> Config:
        key, value = (kind, self._random.choice(names)), self._random.choice(values)
        entries = {**config.entries, key: value}
        if config.entries.get(key) == value or (key in config.entries and self._toss()):
            del entries[key]
        return replace(config, entries=entries)

    def _attachments(self, config: Config) -> Config:
        for _ in range(self._random.randint(1, 2)):
            config = self._entry(config, ATTACHMENT, self._account.target_groups, (True,))
        switch = self._random.random() < 0.2
        return replace(config, as_traffic_sources=config.as_traffic_sources ^ switch)

    def _policy(self, config: Config) -> Config:
        name = self._random.choice(list(_POLICIES))
        policy = {**config.policy, name: self._random.choice(_POLICIES[name])}
        if name in config.policy and self._toss():
            del policy[name]
        return replace(config, policy=policy)

    def _ignore_changes(self, config: Config) -> Config:
        ignored = ("desired_capacity",) if self._random.random() < 0.3 else ()
        return replace(config, ignored_by_terraform=ignored)

    def _toss(self) -> bool:
        return self._random.random() < 0.5


def without_obstacles(config: Config) -> Config:
    """Lifts the settings whose purpose is to refuse an apply, or to leave a difference alone."""
    lifted = {"max_scale_in_percent", "ignore_changes", "timeout"}
    if config.policy.get("on_hook_change") == "replace":
        lifted.add("on_hook_change")
    if "min_size" in config.policy.get("shared", ()):
        lifted.add("shared")
    roomy = ROOMY_MAXIMUM if "lineage" in config.policy else config.max_size
    return replace(
        config,
        policy={name: value for name, value in config.policy.items() if name not in lifted},
        ignored_by_terraform=(),
        wait="10m",
        max_size=AMPLE_MAXIMUM if "drain" in config.policy else roomy,
    )
