"""Credentials and clients."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import botocore.exceptions
import botocore.session
from botocore import credentials
from botocore.config import Config

from fleetkeel import __version__, bundle, logs
from fleetkeel.aws.client import large_replies, retries
from fleetkeel.aws.client.connection import Role, Settings
from fleetkeel.aws.client.region import Region
from fleetkeel.core.clock import Clock
from fleetkeel.core.problems import Problem, Refusal

# About half a minute of back-off: rides out throttling, yet a wrong endpoint is soon reported.
DEFAULT_ATTEMPTS = 8
# Before a role's credentials expire. botocore's 15 minutes would renew a short one for every call.
RENEW_ROLE_SECONDS = 300

# The only parameters that are logged. Others, such as tags and hook metadata, can hold secrets.
_LOGGED_NAMES = (
    "AutoScalingGroupName",
    "AutoScalingGroupNames",
    "InstanceId",
    "LifecycleHookName",
    "LoadBalancerName",
    "RoleArn",
    "TargetGroupArn",
    "clusterName",
    "nodegroupName",
)
_LOGGED_SIZES = ("MinSize", "DesiredCapacity", "MaxSize")


class Session:
    """One set of credentials. Safe to share between threads."""

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self.clock = clock
        self._settings = settings
        self._lock = threading.RLock()
        self._clients: dict[tuple[str, str, bool], Any] = {}
        self._regions: dict[str, Region] = {}
        self._account: str | None = None
        trusted = os.environ.get("REQUESTS_CA_BUNDLE") or bundle.authorities()
        defaults: Any = {"ca_bundle": ("ca_bundle", "AWS_CA_BUNDLE", trusted, None)}
        # Not boto3, which adds nothing that we use and would slow every plan.
        self.botocore = botocore.session.Session(defaults, profile=settings.profile)
        for name, value in settings.variables.items():
            self.botocore.set_config_variable(name, value)
        self.botocore.register("before-parameter-build", _note_call)
        self.botocore.register("response-received", _log_attempt)
        self.botocore.register("after-call", _name_the_action)
        for event in large_replies.EVENTS:
            self.botocore.register(event, large_replies.parse)
        self._credentials: Any = None

    @property
    def default_region(self) -> str:
        # botocore reads only AWS_DEFAULT_REGION; every other AWS tool prefers AWS_REGION.
        region: str | None = (
            self._settings.region
            or os.environ.get("AWS_REGION")
            or self.botocore.get_config_variable("region")
        )
        if not region:
            remedy = 'Set AWS_REGION, or region in the provider "fleetkeel" block.'
            raise Refusal(Problem("No AWS region", remedy))
        return region

    def region(self, name: str | None = None) -> Region:
        name = name or self.default_region
        with self._lock:
            if name not in self._regions:
                self._check_account_is_allowed(name)
                self._regions[name] = Region(name, self, self.clock)
            return self._regions[name]

    def account(self, region: str) -> str:
        with self._lock:
            if self._account is None:
                self._account = self.client("sts", region).get_caller_identity()["Account"]
            return self._account

    def client(self, service: str, region: str, *, retrying: bool = True) -> Any:
        with self._lock:
            if self._credentials is None:
                self._credentials = self._sign_in(region)
            key = (service, region, retrying)
            if key not in self._clients:
                self._clients[key] = self._new_client(service, region, retrying)
            return self._clients[key]

    def _check_account_is_allowed(self, region: str) -> None:
        allowed, forbidden = self._settings.allowed_accounts, self._settings.forbidden_accounts
        if not allowed and not forbidden:
            return
        account = self.account(region)
        if account in forbidden or (allowed and account not in allowed):
            guard = "forbidden_account_ids" if account in forbidden else "allowed_account_ids"
            detail = f"These credentials are for account {account}, which {guard} rules out."
            raise Refusal(Problem("Wrong AWS account", f"{detail} Use the right credentials."))

    def _sign_in(self, region: str) -> Any:
        settings = self._settings
        if settings.access_key:
            self.botocore.set_credentials(
                settings.access_key, settings.secret_key or "", settings.token
            )
        current = None
        for role in settings.roles:
            fetcher = self._fetcher(role, current, region)
            current = credentials.DeferredRefreshableCredentials(
                fetcher.fetch_credentials, "assume-role"
            )
        if current is None:
            return self.botocore.get_credentials()
        # botocore has no public setter for credentials that refresh themselves.
        self.botocore._credentials = current  # type: ignore[attr-defined]
        return current

    def _fetcher(self, role: Role, source: Any, region: str) -> Any:
        def new_sts_client(service: str, **options: Any) -> Any:
            return self._new_client(service, region, True, **options)

        if role.web_identity_token or role.web_identity_token_file:
            return credentials.AssumeRoleWithWebIdentityCredentialFetcher(
                new_sts_client,
                _token_loader(role),
                role.arn,
                dict(role.options),
                expiry_window_seconds=RENEW_ROLE_SECONDS,
            )
        source = source or self.botocore.get_credentials()
        if source is None:
            raise botocore.exceptions.NoCredentialsError
        return credentials.AssumeRoleCredentialFetcher(
            new_sts_client,
            source,
            role.arn,
            dict(role.options),
            expiry_window_seconds=RENEW_ROLE_SECONDS,
        )

    def _new_client(self, service: str, region: str, retrying: bool, **options: Any) -> Any:
        settings = self._settings
        attempts = self.botocore.get_config_variable("max_attempts") or DEFAULT_ATTEMPTS
        adaptive = self.botocore.get_config_variable("retry_mode") == "adaptive"
        config = Config(
            retries={
                "mode": "adaptive" if adaptive else "standard",
                "total_max_attempts": int(attempts) if retrying else 1,
            },
            connect_timeout=10,
            max_pool_connections=50,
            user_agent_extra=f"fleetkeel/{__version__} {settings.user_agent or ''}".strip(),
        )
        if "config" in options:
            config = config.merge(options.pop("config"))
        try:
            client: Any = self.botocore.create_client(
                service,
                region_name=(service == "sts" and settings.sts_region) or region,
                endpoint_url=settings.endpoints.get(service),
                verify=False if settings.insecure else None,
                config=config,
                **options,
            )
        except ValueError as error:
            remedy = "Correct the region, AWS_ENDPOINT_URL or the provider's endpoints."
            raise Refusal(Problem("Cannot call AWS", f"{error}. {remedy}")) from error
        if retrying:
            client.meta.events.register("needs-retry", retries.further_delay)
        return client


def _token_loader(role: Role) -> Callable[[], str]:
    def load() -> str:
        if not (file := role.web_identity_token_file):
            return role.web_identity_token or ""
        try:
            return Path(file).read_text()
        except OSError as error:
            detail = f"Cannot read web_identity_token_file {file}: {error.strerror}. Check it."
            raise Refusal(Problem("No usable AWS credentials", detail)) from error

    return load


def _note_call(**event: Any) -> None:
    params, model = event["params"], event["model"]
    words = [f"{model.service_model.service_name}:{model.name}"]
    for value in (params[name] for name in _LOGGED_NAMES if name in params):
        words += value if isinstance(value, list) else [value]
    words += [f"{name}={params[name]}" for name in _LOGGED_SIZES if name in params]
    event["context"]["fleetkeel_call"] = (" ".join(map(str, words)), time.monotonic())


def _log_attempt(**event: Any) -> None:
    """Every attempt has its own request ID. The duration runs from the start of the first."""
    context = event["context"]
    what, start = context["fleetkeel_call"]
    reply = event["parsed_response"] or {}
    metadata = reply.get("ResponseMetadata", {})
    status = metadata.get("HTTPStatusCode") or type(event["exception"]).__name__
    if code := reply.get("Error", {}).get("Code"):
        status = f"{status} error={code}"
    retries = context["retries"]["attempt"] - 1
    logs.call(what, status, metadata.get("RequestId"), retries, time.monotonic() - start)


def _name_the_action(**event: Any) -> None:
    """Lets an AccessDenied be reported under the name that IAM policies use."""
    parsed, model = event["parsed"], event["model"]
    if "Error" in parsed:
        parsed["IamAction"] = iam_action(model.service_model.signing_name, model.name)


def iam_action(signing_name: str, operation: str) -> str:
    return f"{'cloudwatch' if signing_name == 'monitoring' else signing_name}:{operation}"
