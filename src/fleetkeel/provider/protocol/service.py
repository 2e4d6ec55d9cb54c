"""Plugin protocol 6: turns each call into plain values, and every failure into diagnostics."""

import logging
import threading
from collections.abc import Iterable
from typing import Any

from fleetkeel.core.problems import Problem, Refusal, has_errors, printable
from fleetkeel.core.schema.field import Fields
from fleetkeel.core.values import Value, Values
from fleetkeel.engine.clock import SystemClock
from fleetkeel.provider import configuration
from fleetkeel.provider.context import Context
from fleetkeel.provider.protocol import codec
from fleetkeel.provider.protocol import messages_pb2 as pb
from fleetkeel.provider.protocol.schema import schema
from fleetkeel.provider.resources.catalogue import RESOURCE_TYPES, load_resources
from fleetkeel.provider.resources.resource import Resource, Result, problems_from

log = logging.getLogger(__name__)

_CAPABILITIES = pb.ServerCapabilities(
    plan_destroy=True, get_provider_schema_optional=True, move_resource_state=True
)


class Service:
    """Its methods are named after the protocol's calls."""

    def __init__(self, clock: SystemClock) -> None:
        self._clock = clock
        self._context: Context | None = None
        self._loading = threading.Thread(target=load_resources, daemon=True)

    def call(self, method: str, request: Any, response_type: Any) -> Any:
        try:
            return getattr(self, method)(request)
        except Exception as error:
            return response_type(diagnostics=_diagnostics(problems_from(error)))

    def GetMetadata(self, _: pb.GetMetadata.Request) -> pb.GetMetadata.Response:
        resources = [pb.ResourceMetadata(type_name=name) for name in RESOURCE_TYPES]
        return pb.GetMetadata.Response(server_capabilities=_CAPABILITIES, resources=resources)

    def GetProviderSchema(self, _: pb.GetProviderSchema.Request) -> pb.GetProviderSchema.Response:
        return pb.GetProviderSchema.Response(
            provider=schema(configuration.PROVIDER, "Fleetkeel"),
            resource_schemas={
                name: schema(each.fields, each.description, each.version)
                for name, each in RESOURCE_TYPES.items()
            },
            server_capabilities=_CAPABILITIES,
        )

    def GetFunctions(self, _: pb.GetFunctions.Request) -> pb.GetFunctions.Response:
        return pb.GetFunctions.Response()

    def ValidateProviderConfig(
        self, request: pb.ValidateProviderConfig.Request
    ) -> pb.ValidateProviderConfig.Response:
        problems = configuration.validate(_decode(configuration.PROVIDER, request.config))
        return pb.ValidateProviderConfig.Response(diagnostics=_diagnostics(problems))

    def ConfigureProvider(
        self, request: pb.ConfigureProvider.Request
    ) -> pb.ConfigureProvider.Response:
        self._context = Context(_decode(configuration.PROVIDER, request.config), self._clock)
        # In the background, while Terraform reads whatever the groups depend on.
        self._loading.start()
        return pb.ConfigureProvider.Response()

    def StopProvider(self, _: pb.StopProvider.Request) -> pb.StopProvider.Response:
        self._clock.interrupt()
        return pb.StopProvider.Response()

    def ValidateResourceConfig(
        self, request: pb.ValidateResourceConfig.Request
    ) -> pb.ValidateResourceConfig.Response:
        kind = RESOURCE_TYPES[request.type_name]
        problems = kind.validate(_decode(kind.fields, request.config))
        return pb.ValidateResourceConfig.Response(diagnostics=_diagnostics(problems))

    def UpgradeResourceState(
        self, request: pb.UpgradeResourceState.Request
    ) -> pb.UpgradeResourceState.Response:
        state = _upgraded(request.type_name, request.version, request.raw_state)
        return pb.UpgradeResourceState.Response(upgraded_state=state)

    def MoveResourceState(
        self, request: pb.MoveResourceState.Request
    ) -> pb.MoveResourceState.Response:
        source, target = request.source_type_name, request.target_type_name
        if source != target:
            detail = f"A {source} cannot become a {target}. Remove the moved block and import it."
            raise Refusal(Problem("Cannot move between resource types", detail))
        return pb.MoveResourceState.Response(
            target_state=_upgraded(target, request.source_schema_version, request.source_state),
            target_private=request.source_private,
        )

    def ReadResource(self, request: pb.ReadResource.Request) -> pb.ReadResource.Response:
        fields, resource = self._open(request.type_name)
        state = _decode(fields, request.current_state)
        result = resource.read(state, request.private)
        return pb.ReadResource.Response(
            new_state=_encode(fields, result.state),
            private=result.private,
            diagnostics=_diagnostics(result.problems, state),
        )

    def PlanResourceChange(
        self, request: pb.PlanResourceChange.Request
    ) -> pb.PlanResourceChange.Response:
        fields, resource = self._open(request.type_name)
        prior, config = _decode(fields, request.prior_state), _decode(fields, request.config)
        result = resource.plan(prior, request.prior_private, config)
        if has_errors(result.problems):
            raise Refusal(*result.problems)
        return pb.PlanResourceChange.Response(
            planned_state=_encode(fields, result.state),
            planned_private=result.private,
            requires_replace=[_path((name,)) for name in result.replace],
            diagnostics=_diagnostics(result.problems, prior),
            # Lets a plan keep the values that hashicorp/aws stores for omitted arguments.
            legacy_type_system=True,
        )

    def ApplyResourceChange(
        self, request: pb.ApplyResourceChange.Request
    ) -> pb.ApplyResourceChange.Response:
        fields, resource = self._open(request.type_name)
        prior, planned = (
            _decode(fields, request.prior_state),
            _decode(fields, request.planned_state),
        )
        try:
            config = _decode(fields, request.config)
            result = resource.apply(prior, planned, request.planned_private, config)
        except Exception as error:
            result = Result(prior, request.planned_private, problems_from(error))
        return pb.ApplyResourceChange.Response(
            new_state=_encode(fields, result.state),
            private=result.private,
            diagnostics=_diagnostics(result.problems, result.state or prior),
        )

    def ImportResourceState(
        self, request: pb.ImportResourceState.Request
    ) -> pb.ImportResourceState.Response:
        fields, resource = self._open(request.type_name)
        result = resource.import_(request.id)
        imported = pb.ImportedResource(
            type_name=request.type_name, state=_encode(fields, result.state), private=result.private
        )
        return pb.ImportResourceState.Response(imported_resources=[imported])

    def _open(self, type_name: str) -> tuple[Fields, Resource]:
        assert self._context is not None, "Terraform configures a provider before it uses it"
        self._loading.join()
        kind = RESOURCE_TYPES[type_name]
        return kind.fields, kind.open(self._context)


def _upgraded(type_name: str, version: int, raw: pb.RawState) -> pb.DynamicValue:
    kind = RESOURCE_TYPES[type_name]
    if version > kind.version or not raw.json:
        detail = (
            f"This {type_name} was stored in a form (schema version {version}) that this release "
            "cannot read. Upgrade Fleetkeel; or, if the state predates Terraform 0.12, apply it "
            "once with hashicorp/aws."
        )
        raise Refusal(Problem("State from another release", detail))
    return _encode(kind.fields, kind.upgrade(codec.decode_json(kind.fields, raw.json)))


def _decode(fields: Fields, value: pb.DynamicValue) -> Any:
    return (
        codec.decode_json(fields, value.json) if value.json else codec.decode(fields, value.msgpack)
    )


def _encode(fields: Fields, value: Value) -> pb.DynamicValue:
    return pb.DynamicValue(msgpack=codec.encode(fields, value))


def _path(steps: Iterable[str | int]) -> pb.AttributePath:
    return pb.AttributePath(
        steps=[
            pb.Step(attribute_name=step) if isinstance(step, str) else pb.Step(element_key_int=step)
            for step in steps
        ]
    )


def _diagnostics(problems: Iterable[Problem], state: Values | None = None) -> list[pb.Diagnostic]:
    # Of warnings with the same summary the CLIs show only the first, so each names its subject.
    subject = f" ({state['id']})" if state else ""
    diagnostics = []
    for problem in problems:
        log.info("%s%s", problem.summary, subject)  # The detail may quote a sensitive value.
        diagnostic = pb.Diagnostic(
            severity=pb.WARNING if problem.warning else pb.ERROR,
            summary=_text(problem.summary + subject * problem.warning),
            detail=_text(problem.detail),
            attribute=_path(problem.path) if problem.path else None,
        )
        diagnostics.append(diagnostic)
    return diagnostics


def _text(text: str) -> str:
    """protobuf refuses a lone surrogate, which is how Python holds a path that is not UTF-8."""
    return printable(text).encode(errors="backslashreplace").decode()
